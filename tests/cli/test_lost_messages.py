"""The list of lost messages tells whom to call, and about what."""
import shutil

import pytest

from damage import QUEUE_ID_AT, QUEUE_OFFSET_AT, Victim
from support import TINY, jsonl, mqstore


@pytest.fixture
def fixture(unpack):
    return unpack("broker-5.3.3")


def first_of(fixture, topic):
    """A message with keys, and the ones before and after it."""
    messages = fixture.truth("messages")
    at = next(at for at, one in enumerate(messages) if one["topic"] == topic and at > 0
              and one["queueOffset"] > 0 and "KEYS" in one["properties"])
    return messages[at - 1:at + 2]


@pytest.mark.parametrize("has_queues", [True, False])
@pytest.mark.parametrize("topic", ["orders", "rmq_sys_wheel_timer", "SCHEDULE_TOPIC_XXXX",
                                   "RMQ_SYS_TRANS_HALF_TOPIC"])
def test_a_lost_message_has_its_real_topic_times_and_keys(fixture, topic, has_queues):
    before, message, after = first_of(fixture, topic)
    victim = Victim(fixture.store)
    # With no queue to say where the record ends, its lengths must be whole.
    victim.write(message["commitLogOffset"] + 8, bytes(90) if has_queues else b"!")
    if not has_queues:
        shutil.rmtree(fixture.store / "consumequeue")
    properties = message["properties"]
    assert mqstore("repair", fixture.store, "--json").json["lost"] == [{
        "topic": topic, "queueId": message["queueId"], "queueOffset": message["queueOffset"],
        "realTopic": properties.get("REAL_TOPIC"), "storedFrom": before["storeTimestamp"],
        "storedUntil": after["storeTimestamp"], "msgId": properties["UNIQ_KEY"],
        "keys": properties["KEYS"].split()}]
    plan = mqstore("repair", fixture.store).out
    [row] = [line for line in plan.splitlines() if properties["KEYS"] in line]
    assert row.split()[0] == properties.get("REAL_TOPIC", topic)
    assert plan.index("replica") < plan.index("--execute")


def test_a_message_that_left_no_bytes_has_only_its_times(fixture):
    before, message, after = first_of(fixture, "orders")
    Victim(fixture.store).write(message["commitLogOffset"], bytes(message["storeSize"]))
    [lost] = mqstore("repair", fixture.store, "--json").json["lost"]
    assert list(lost.values())[3:] == [
        None, before["storeTimestamp"], after["storeTimestamp"], None, []]


def test_removing_abort_alone_is_not_called_a_repair(fixture):
    Victim(fixture.store).crash()
    said = mqstore("repair", fixture.store, "--execute").out
    assert "marked as cleanly closed" in said and "Repaired" not in said


def test_a_message_lost_without_damage_has_the_times_of_its_neighbours(store):
    times = [1_700_000_000_000 + 60_000 * number for number in range(20)]
    mqstore("append", store, *TINY, "--keep-store-time", stdin=jsonl(
        {"topic": "orders", "queueId": 0, "body": "x", "storeTimestamp": time} for time in times))
    victim = Victim(store)
    record = victim.records[8]
    victim.write(record.at + record.topic_at, b"zzzzzz")
    victim.write(record.at + QUEUE_ID_AT, (7).to_bytes(4, "big"))
    victim.write(record.at + QUEUE_OFFSET_AT, (12345).to_bytes(8, "big"))
    shutil.rmtree(store / "consumequeue")
    [lost] = mqstore("repair", store, "--json").json["lost"]
    assert (lost["queueOffset"], lost["storedFrom"], lost["storedUntil"]) == (8, times[7], times[9])
