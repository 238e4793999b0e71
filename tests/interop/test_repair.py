"""Real brokers judge verify's forecast on damaged stores, and then serve the repaired ones.

By default the kinds of damage are struck together, which saves broker starts. With MQSTORE_LONG=1
each is also struck alone, at two places.
"""

import os
import shutil

import pytest

import damage
from damage import KINDS, REPAIR_FLAG, Victim
from harness import DidNotStart
from harness.client import GET_RUNTIME_INFO
from harness.jvm import wait_until
from support import TINY, Fixture, jsonl, mqstore

TOGETHER = [
    [("flipped_body", 0.7), ("queue_shifted", 0.5), ("index_ahead", 1)],
    [("lost_page", 0.95), ("half_written_record", 0.3), ("queue_behind", 0.9)],
    [("garbage_and_no_checkpoint", 0.1), ("missing_segment", 0.5), ("stale_records", 0),
     ("derived_files_gone", 0)],
    [("empty_next_segment", 0), ("half_written_properties", 1)],
    [("short_segment", 0.6), ("stray_backup", 1)],
    [("config_zeroed", 0)],
]
ALONE = [[(name, place)] for name in KINDS for place in (0.1, 0.8)]
CASES = TOGETHER + (ALONE if os.environ.get("MQSTORE_LONG") else [])
# Or the broker would at once append the delayed and half messages that have come due.
QUIET = {"messageDelayLevel": "1s", "transactionCheckInterval": 1 << 30}


def test_every_kind_is_struck():
    assert {name for case in TOGETHER for name, _ in case} == set(KINDS)


def destroyed_by_a_start(rocketmq, victim, copy):
    """How many intact records lie beyond where recovery ends the log; None if it does not start."""
    shutil.copytree(victim.store.parent, copy)
    try:
        with rocketmq.cluster(copy / "store", conf=QUIET) as cluster:
            cluster.broker.await_dispatch()
            end = int(cluster.broker.request_json(GET_RUNTIME_INFO)["table"]["commitLogMaxOffset"])
    except DidNotStart:
        return None
    return sum(record.at >= end for record in victim.intact)


def assert_served(broker, victim, lost):
    """Each untouched message is pulled at its old offset, and each other one is a stand-in."""
    topics = broker.topics()
    expected = {(*one.queue, one.offset): one.at for one in victim.intact
                if one.queue and not one.topic.startswith(("SCHEDULE_", "RMQ_SYS_", "rmq_sys_"))}
    pulled = {}
    for topic, queue in {key[:2] for key in expected}:
        assert queue < topics[topic]["readQueueNums"]
        for message in broker.pull(topic, queue):
            assert message["position"] == message["queueOffset"]
            pulled[topic, queue, message["position"]] = message
    assert {key: pulled[key]["commitLogOffset"] for key in expected} == expected
    # The broker adds messages of its own, such as delayed ones that have come due.
    others = {key for key, one in pulled.items()
              if key not in expected and one["commitLogOffset"] < victim.intact[-1].end}
    assert others <= lost and all(pulled[key]["flag"] == REPAIR_FLAG for key in others)
    return pulled


def repair(victim):
    report = mqstore("repair", victim.store, *victim.options, "--execute", "--json").json
    return {(one["topic"], one["queueId"], one["queueOffset"]) for one in report["lost"]}


def unpack(name, directory):
    fixture = Fixture(name, directory)
    return Victim(fixture.store, conf=fixture.conf)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "+".join(f"{a}@{b}" for a, b in case))
def test_forecast_and_repair(rocketmq, tmp_path, case):
    victim = unpack("broker-4.9.8", tmp_path)
    for name, place in case:
        KINDS[name](victim, place)
    restart = mqstore("verify", victim.store, "--json", "--broker-version", rocketmq.version,
                      code=1).json["restart"]
    assert destroyed_by_a_start(rocketmq, victim, tmp_path / "unrepaired") == (
        restart["discardsMessages"] if restart["starts"] else None)

    lost = repair(victim)
    with rocketmq.cluster(victim.store) as cluster:
        pulled = assert_served(cluster.broker, victim, lost)
        old = next(one for one in pulled.values() if one["topic"] == "orders" and "keys" in one)
        assert old["msgId"] in [
            one["msgId"] for one in cluster.broker.find_by_key("orders", old["keys"][0])]
        end = cluster.broker.queue_range("orders", 0)[1]
        receipt, = cluster.broker.send([{"topic": "orders", "queueId": 0, "body": "new"}])
        assert receipt["queueOffset"] == end
        # No false alarm beside a broker that is at work on the repaired store.
        mqstore("verify", victim.store)


def test_a_broker_that_rebuilds_its_queues_keeps_the_offsets(rocketmq, tmp_path):
    victim = unpack("broker-4.9.8", tmp_path)
    damage.missing_segment(victim, 0)
    damage.lost_page(victim, 0.6)
    lost = repair(victim)
    damage.derived_files_gone(victim, 0)
    damage.zero_file(victim.store / "checkpoint")
    with rocketmq.cluster(victim.store) as cluster:
        assert_served(cluster.broker, victim, lost)


@pytest.mark.releases("5.3.3")
@pytest.mark.parametrize("layout", ["store-5.3.3-batchcq", "store-5.3.3-propcrc"])
def test_recovery_steps_over_the_patches_of_other_layouts(rocketmq, tmp_path, layout):
    victim = unpack(layout, tmp_path)
    victim.write(50_000, bytes(20_000))
    repair(victim)
    victim.assert_repaired()
    queues = damage.read_queues(victim.store)
    damage.derived_files_gone(victim, 0)
    damage.zero_file(victim.store / "checkpoint")
    with rocketmq.cluster(victim.store, conf=QUIET):  # Recovery has dispatched all by now.
        rebuilt = damage.read_queues(victim.store)
    assert {queue: {offset: rebuilt[queue][offset] for offset in entries}
            for queue, entries in queues.items()} == queues


def test_a_stand_in_does_not_stall_delayed_delivery(rocketmq, tmp_path):
    store = tmp_path / "store"
    parked = [{"topic": "SCHEDULE_TOPIC_XXXX", "queueId": 0, "body": body, "properties": {
        "DELAY": "1", "REAL_TOPIC": "orders", "REAL_QID": "0"}} for body in ("lost", "kept")]
    mqstore("append", store, *TINY, stdin=jsonl([{"topic": "orders", "body": "first"}] + parked))
    victim = Victim(store)
    victim.flip(victim.records[1], victim.records[1].body_at)
    assert repair(victim) == {("SCHEDULE_TOPIC_XXXX", 0, 0)}
    with rocketmq.cluster(store) as cluster:
        wait_until(lambda: "kept" in [one["body"] for one in cluster.broker.pull("orders")],
                   "the message behind the stand-in")


def test_no_broker_starts_on_an_unfinished_copy(rocketmq, tmp_path):
    store, copy = tmp_path / "store", tmp_path / "copy/store"
    mqstore("append", store, "-t", "orders", *TINY, stdin="one\ntwo\n")
    mqstore("repair", store, "--output", copy, "--restore-topic", "none", code=2)
    with pytest.raises(DidNotStart, match="Is a directory"), rocketmq.cluster(copy):
        pass
    mqstore("repair", store, "--output", copy)
    with rocketmq.cluster(copy) as cluster:
        cluster.broker.await_dispatch()
        end = int(cluster.broker.request_json(GET_RUNTIME_INFO)["table"]["commitLogMaxOffset"])
    assert end == sum(message["storeSize"] for message in mqstore("dump", store).lines)
