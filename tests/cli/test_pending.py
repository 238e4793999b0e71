"""`dump --pending` against the messages that real brokers were sent and never gave out."""
import shutil
import struct

import pytest

from support import jsonl, mqstore, patch, patch_log


def pending(fixture, *arguments):
    return mqstore("dump", fixture.store, "--pending", *arguments).lines


def as_it_was(store):
    pass


def crash_before_any_save(store):
    shutil.rmtree(store / "config")
    (store / "abort").touch()


def lose_queues(store):
    shutil.rmtree(store / "consumequeue")


@pytest.mark.parametrize("harm", [as_it_was, crash_before_any_save, lose_queues])
@pytest.mark.parametrize("name", ["broker-5.3.3", "broker-5.5.0"])
def test_gives_each_waiting_message_once(unpack, name, harm):
    fixture = unpack(name)
    harm(fixture.store)
    found = pending(fixture)
    assert (sorted((m["pending"], m["realTopic"], m["msgId"]) for m in found) ==
            sorted((m["kind"], m["topic"], m["msgId"]) for m in fixture.truth("pending")))
    assert pending(fixture, "--scan") == found
    assert pending(fixture, "--last", 2) == found[-2:]


def test_due_times_are_the_brokers(unpack):
    fixture = unpack("broker-5.3.3")
    # Wrong delay levels must not matter while the queue's entries are there.
    (fixture.root / "other.conf").write_text("messageDelayLevel=1s 2s\n")
    entries = {e["commitLogOffset"]: e["tagsCode"] for e in fixture.truth("cq")}
    found = pending(fixture, "-c", fixture.root / "other.conf")
    assert {m["pending"] for m in found} == {"delay", "timer", "half"}
    for message in found:
        assert message.get("dueTimestamp") == {
            "delay": entries[message["commitLogOffset"]], "half": None,
            "timer": int(message["properties"].get("TIMER_OUT_MS", 0))}[message["pending"]]


def test_a_topic_selects_by_destination_too(unpack):
    fixture = unpack("broker-5.3.3")
    everything = pending(fixture)
    assert pending(fixture, "-t", "payments", "-q", 1) == [
        m for m in everything if (m["realTopic"], m["realQueueId"]) == ("payments", 1)] != []
    assert pending(fixture, "-t", "rmq_sys_wheel_timer") == [
        m for m in everything if m["pending"] == "timer"]


def test_says_that_transactions_in_rocksdb_are_left_out(unpack):
    store = unpack("broker-5.5.0").store
    assert mqstore("dump", store, "--pending").err == ""
    (store / "consumequeue/RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC").mkdir()
    assert "RocksDB" in mqstore("dump", store, "--pending").err


def test_4x_with_and_without_its_saved_positions(unpack):
    fixture = unpack("broker-4.9.8")
    messages = fixture.truth("messages")
    found = pending(fixture)
    # Its delayOffset.json has levels 1 and 2 at their ends, and the producer left some open.
    assert [m["commitLogOffset"] for m in found if m["pending"] == "delay"] == [
        m["commitLogOffset"] for m in messages
        if m["topic"] == "SCHEDULE_TOPIC_XXXX" and m["queueId"] > 1]
    assert sorted(m["msgId"] for m in found if m["pending"] == "half") == sorted({
        m["properties"]["UNIQ_KEY"] for m in messages
        if m["topic"] == "RMQ_SYS_TRANS_HALF_TOPIC" and m["properties"]["TAGS"] == "pending"})
    assert mqstore("dump", fixture.store / "commitlog", "--pending").lines == found


def test_stand_ins_are_not_pending(unpack):
    fixture = unpack("broker-4.9.8")
    before = pending(fixture)
    lost = [next(m for m in before if m["pending"] == kind) for kind in ("delay", "half")]
    for message in lost:
        patch_log(fixture.store, message["commitLogOffset"] + 88, b"\xff\xfe")
    mqstore("repair", fixture.store, "--execute")
    assert {m["msgId"] for m in pending(fixture)} <= {m["msgId"] for m in before} - {
        lost[0]["msgId"]}


def test_retries_of_one_batch_are_different_messages(store):
    mqstore("append", store, stdin=jsonl(
        {"topic": "SCHEDULE_TOPIC_XXXX", "queueId": 2, "body": body, "reconsumeTimes": 1,
         "bornTimestamp": 1000,
         "properties": {"UNIQ_KEY": "AB" * 16, "ORIGIN_MESSAGE_ID": origin, "DELAY": "3",
                        "REAL_TOPIC": "%RETRY%g", "REAL_QID": "0"}}
        for body, origin in (("a", "01"), ("b", "01"), ("b", "02"))))
    assert len(mqstore("dump", store, "--pending").lines) == 3


def test_many_delayed_messages_are_each_given_once_in_order(store):
    count = 70_000  # More than are fetched at a time.
    mqstore("append", store, "--as-broker", "-t", "orders", "--property", "DELAY=18",
            stdin="".join(f"{n}\n" for n in range(count)))
    found = mqstore("dump", store, "--pending", "--fields", "body").lines
    assert [int(one["body"]) for one in found] == list(range(count))


def test_a_due_time_is_read_through_an_ext_address(store):
    mqstore("append", store, "--as-broker", "-t", "orders", "--property", "DELAY=18", stdin="x")
    due = mqstore("dump", store, "--pending").json["dueTimestamp"] + 12345
    file = f"SCHEDULE_TOPIC_XXXX/17/{0:020d}"
    patch(store / "consumequeue" / file, 12, struct.pack(">q", -2**63))
    (store / "consumequeue_ext" / file).parent.mkdir(parents=True)
    (store / "consumequeue_ext" / file).write_bytes(struct.pack(">hqqh", 20, due, 0, 0))
    assert mqstore("dump", store, "--pending").json["dueTimestamp"] == due
