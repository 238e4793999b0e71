"""mqstore reads a broker's store as the broker does, and derives the same files from its log."""

import os
import shutil
from types import SimpleNamespace

import pytest

from checks import index_contents
from harness.servers import conf_text
from harness.store import copy_store, read_truth
from support import Fixture, as_dumped, contents, mqstore
from workloads import SMALL_FILES, Traffic, run_broker_features

SEED = int(os.environ.get("MQSTORE_SEED", "1"))
UPDATE_BROKER_CONFIG = 25

# group, topic, queue
COMMITTED = [("billing", "orders", 2), ("audit", "payments", 0), ("ahead", "orders", 0)]
UNCOMMITTED = [("audit", "payments", 1), ("newcomer", "orders", 3)]
EMPTY = ("audit", "unused", 0)


def answers(broker, questions, **fields):
    return [broker.consumer_offset(*question, **fields) for question in questions]


def query_offset(store, questions, *options):
    results = [mqstore("query-offset", store, "-g", group, "-t", topic, "-q", queue, *options,
                       code=None) for group, topic, queue in questions]
    assert all(result.code in (0, 1) for result in results), [result.err for result in results]
    return [int(result.out) if result.code == 0 else None for result in results]


@pytest.fixture(scope="module")
def written(rocketmq, tmp_path_factory):
    """A broker's cleanly closed store, and what the broker answered while it ran."""
    run = SimpleNamespace(store=tmp_path_factory.mktemp("written") / "store")
    (run.store.parent / "broker.conf").write_text(conf_text(SMALL_FILES))
    with rocketmq.cluster(run.store) as cluster:
        broker = cluster.broker
        run_broker_features(broker, Traffic(SEED), 700)
        broker.create_topic("unused", 1)
        broker.commit_offset("ahead", "orders", 0, 1_000_000)
        run.usual = answers(broker, COMMITTED + UNCOMMITTED)
        run.empty = answers(broker, [EMPTY])
        run.without_zero = answers(broker, COMMITTED + UNCOMMITTED, setZeroIfNotFound=False)
        broker.request(UPDATE_BROKER_CONFIG, body="accessMessageInMemoryMaxRatio=0\n")
        run.ratio_zero = answers(broker, COMMITTED + UNCOMMITTED)
        run.stored_at = [message["storeTimestamp"] for message in broker.pull("orders", 0)]
        run.by_time = {time + shift: broker.offset_at_time("orders", 0, time + shift)
                       for time in run.stored_at[::9] for shift in (-60_000, 0, 1, 60_000)}
        broker.stop()
    run.truth = read_truth(rocketmq, run.store, SMALL_FILES)
    return run


def test_records_and_queues_read_the_same(written):
    assert len(written.truth["messages"]) > 700
    assert mqstore("dump", written.store).lines == list(map(as_dumped, written.truth["messages"]))
    assert mqstore("dump-cq", written.store).lines == written.truth["cq"]


def test_queues_and_index_rebuild_to_the_same_bytes(written, tmp_path):
    store = copy_store(written.store, tmp_path / "store")
    for derived in ("consumequeue", "index"):
        shutil.rmtree(store / derived)
    conf = written.store.parent / "broker.conf"
    mqstore("reput", store, "--rebuild", "-c", conf)
    mqstore("rebuild-index", store, "-c", conf)
    assert contents(store / "consumequeue") == contents(written.store / "consumequeue")
    assert index_contents(store) == index_contents(written.store)


def test_query_offset_answers_as_the_broker(written):
    assert written.usual[1:] == [1, 1_000_000, 0, 0]
    assert query_offset(written.store, COMMITTED + UNCOMMITTED) == written.usual


def test_query_offset_without_the_fallback(written, rocketmq):
    """4.x gives up the 0 by its memory ratio, 5.x when the client says so."""
    by_ratio = query_offset(written.store, COMMITTED + UNCOMMITTED, "--ratio", 0)
    by_request = query_offset(written.store, COMMITTED + UNCOMMITTED, "--no-zero-fallback")
    assert by_ratio == by_request == written.usual[:3] + [None, None]
    assert (written.ratio_zero, written.without_zero) == (
        (by_ratio, written.usual) if rocketmq.number < (5,) else (written.usual, by_request))


def test_query_offset_on_an_empty_queue_answers_as_4_x(written, rocketmq):
    assert query_offset(written.store, [EMPTY]) == [0]
    assert written.empty == ([0] if rocketmq.number < (5,) else [None])


def test_query_offset_by_time_answers_as_5_x(written, rocketmq):
    ours = {time: int(mqstore("query-offset", written.store, "-t", "orders", "-q", 0,
                              "--time", time).out) for time in written.by_time}
    assert len(set(ours.values())) > 5
    if rocketmq.number >= (5,):
        assert ours == written.by_time
    else:  # 4.x gives the nearest message, so never the offset past the last.
        assert written.by_time[max(ours)] == ours[max(ours)] - 1 == len(written.stored_at) - 1


def test_query_offset_after_expiry(rocketmq, tmp_path):
    store = Fixture("broker-4.9.8-expired", tmp_path).store
    questions = [("newcomer", "orders", 0), ("billing", "orders", 0), ("newcomer", "retired", 0)]
    ours = query_offset(store, questions)
    assert ours[0] is None and ours[1] > 0 and ours[2] is None
    with rocketmq.cluster(store) as cluster:
        theirs = answers(cluster.broker, questions)
    # 4.x believes that a queue whose messages have all expired still starts at 0.
    assert theirs == (ours[:2] + [0] if rocketmq.number < (5,) else ours)
