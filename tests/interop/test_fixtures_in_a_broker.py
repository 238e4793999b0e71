"""A broker starts on a fixture, and delivers what waits in it."""

import os
import time
from collections import Counter

import pytest

from harness.jvm import wait_until
from support import fault_codes, jsonl, mqstore

LONG_AGO, DAY_IN_SECONDS = 1_700_000_000, 86_400


def at(epoch):
    return {**os.environ, "SOURCE_DATE_EPOCH": str(int(epoch))}


def park(store, requests, **options):
    """`requests` has the properties for each body."""
    mqstore("append", store, "--small", "--as-broker", "--topic-type", "delay", **options,
            stdin=jsonl({"topic": "reminders", "queueId": 2, "body": body, "properties": properties}
                        for body, properties in requests.items()))


def await_deliveries(broker, count):
    wait_until(lambda: broker.queue_range("reminders", 2)[1] >= count, "the deliveries",
               seconds=60, interval=0.5)
    time.sleep(2)  # A second delivery would come within a turn of the timer wheel.
    return broker.pull("reminders")


def test_a_broker_serves_a_fixture(rocketmq, tmp_path):
    store, is_5x = tmp_path / "store", rocketmq.number >= (5,)
    mqstore("append", store, "-t", "orders", "--small", "--topic-type", "fifo", env=at(LONG_AGO))
    mqstore("offsets", store, "-g", "billing", "-t", "orders", "--set", 0, "--execute",
            env=at(LONG_AGO))
    park(store, {"old delay": {"DELAY": 18}}, env=at(LONG_AGO))
    if is_5x:
        park(store, {"old timer": {"TIMER_DELAY_SEC": 600}},
             env=at(time.time() - 6 * DAY_IN_SECONDS))
        park(store, {"new timer": {"TIMER_DELAY_MS": 10_000},
                     "distant timer": {"TIMER_DELAY_SEC": 3600}})
    park(store, {"new delay": {"DELAY": 3}, "distant delay": {"DELAY": 17}})
    assert fault_codes(store, "--broker-version", rocketmq.version) == set()
    due = {one["body"]: one["dueTimestamp"] for one in mqstore("dump", store, "--pending").lines}
    owed = Counter(body for body in due if not body.startswith("distant"))
    assert len(owed) == (4 if is_5x else 2)

    with rocketmq.cluster(store, conf={"timerWheelEnable": True}) as cluster:
        broker = cluster.broker
        delivered = await_deliveries(broker, len(owed))
        assert Counter(one["body"] for one in delivered) == owed
        assert all(one["storeTimestamp"] >= due[one["body"]] for one in delivered)

        assert broker.consumer_offset("billing", "orders", 3, setZeroIfNotFound=False) == 0
        assert "billing" in broker.groups()
        table = broker.topics()
        assert table["orders"]["readQueueNums"] == 4
        if is_5x:
            assert [table[name]["attributes"] for name in ("orders", "reminders")] == [
                {"message.type": "FIFO"}, {"message.type": "DELAY"}]
    assert {one["body"] for one in mqstore("dump", store, "--pending").lines} == due.keys() - owed


@pytest.mark.releases("5.5.0")
def test_a_timer_from_long_ago_is_delivered_after_a_repair(rocketmq, tmp_path):
    store = tmp_path / "store"
    park(store, {"old timer": {"TIMER_DELAY_SEC": 600}}, env=at(LONG_AGO))
    assert fault_codes(store) == {"timer-too-old"}
    mqstore("repair", store, "--execute")
    with rocketmq.cluster(store, conf={"timerWheelEnable": True}) as cluster:
        assert [one["body"] for one in await_deliveries(cluster.broker, 1)] == ["old timer"]
