"""Real brokers judge the forecast on files and settings that the random harm does not reach.

Each case costs a broker's start or two, so most run only with MQSTORE_LONG=1.
"""

import os
import shutil

import pytest

from damage import Victim
from harness import DidNotStart, read_conf
from support import TINY, Fixture, mqstore, patch

long = pytest.mark.skipif(not os.environ.get("MQSTORE_LONG"), reason="needs MQSTORE_LONG=1")


def forecast(rocketmq, store):
    return mqstore("verify", store, "-c", store.parent / "broker.conf", "--json",
                   "--broker-version", rocketmq.version, code=None).json["restart"]


def repair(store):
    mqstore("repair", store, "-c", store.parent / "broker.conf", "--execute")


def copy_of(store):
    return shutil.copytree(store.parent, store.parent.with_name("copy")) / "store"


def served(rocketmq, store, topics):
    """How many messages a broker serves; None if it does not start."""
    try:
        with rocketmq.cluster(store, conf=read_conf(store.parent / "broker.conf")) as cluster:
            cluster.broker.await_dispatch()
            return sum(len(cluster.broker.pull(topic)) for topic in topics)
    except DidNotStart:
        return None


def assert_forecast_and_repair(rocketmq, store, topics, count):
    restart = forecast(rocketmq, store)
    expected = count - restart["discardsMessages"] if restart["starts"] else None
    assert served(rocketmq, copy_of(store), topics) == expected
    repair(store)
    assert served(rocketmq, store, topics) == count


def queued_topics(store):
    dumped = mqstore("dump", store, "--no-body").lines
    names = [one["topic"] for one in dumped if one["topic"].islower() and "sys" not in one["topic"]]
    return set(names), len(names)


def small_store(directory, *settings):
    """20 messages, which fill two queue files."""
    store = directory / "small/store"
    line = '{"topic": "t", "queueId": 0, "body": "%s", "properties": {"DUP_INFO": "1_2"}}\n'
    mqstore("append", store, *TINY, stdin=line % ("x" * 300) * 20)
    conf = (store / "mqstore/broker.conf").read_text() + "\n".join(settings)
    (store.parent / "broker.conf").write_text(conf)
    return store


@pytest.mark.releases("5.3.3")
def test_a_killed_dledger_node(rocketmq, tmp_path):
    store = Fixture("start/broker-5.3.3-dledger-killed", tmp_path).store
    assert_forecast_and_repair(rocketmq, store, *queued_topics(store))


@long
@pytest.mark.releases("5.5.0")
def test_a_killed_dledger_node_in_the_newest_broker(rocketmq, tmp_path):
    store = Fixture("start/broker-5.3.3-dledger-killed", tmp_path).store
    assert_forecast_and_repair(rocketmq, store, *queued_topics(store))


@long
def test_dledgers_index_cut_short(rocketmq, tmp_path):
    store = Fixture("start/broker-5.3.3-dledger-killed", tmp_path).store
    repair(store)
    os.truncate(next(store.glob("dledger-*/index/*")), 4096)
    assert_forecast_and_repair(rocketmq, store, *queued_topics(store))


@long
def test_an_empty_queue_file(rocketmq, tmp_path):
    store = small_store(tmp_path)
    mqstore("append", store, "-t", "other", "--no-reput", stdin="x")
    (store / "abort").unlink()
    (store / f"consumequeue/t/0/{400:020d}").write_bytes(bytes(200))
    assert_forecast_and_repair(rocketmq, store, ["t"], 20)


@long
@pytest.mark.releases("5.5.0")
@pytest.mark.parametrize("record, past_start", [(None, 0), (15, 0), (15, 9)])
def test_accelerated_recovery(rocketmq, tmp_path, record, past_start):
    store = small_store(tmp_path, "enableAcceleratedRecovery=true")
    victim = Victim(store)
    victim.crash()
    if record:
        patch(store / "checkpoint", 40, (victim.records[record].at + past_start).to_bytes(8, "big"))
    assert_forecast_and_repair(rocketmq, store, ["t"], 20)


@long
@pytest.mark.releases("5.3.3")
def test_a_stand_in_with_duplication(rocketmq, tmp_path):
    store = small_store(tmp_path, "duplicationEnable=true")
    victim = Victim(store)
    victim.flip(victim.records[5], 100)
    repair(store)
    assert forecast(rocketmq, store)["discardsMessages"] == 0
    with rocketmq.cluster(store, conf={"duplicationEnable": True}) as cluster:
        assert cluster.broker.queue_range("t", 0)[1] == 20


@long
@pytest.mark.releases("5.3.3", "5.5.0")
@pytest.mark.parametrize("pattern", ["compactionCq/*/*/0*", "compactionLog/*/*/0*"])
def test_a_lost_compacted_file(rocketmq, tmp_path, pattern):
    store = Fixture("broker-5.3.3-compaction", tmp_path).store
    min(store.glob("compaction/" + pattern)).unlink()
    starts = forecast(rocketmq, store)["starts"]
    assert (served(rocketmq, store, []) is not None) == starts
