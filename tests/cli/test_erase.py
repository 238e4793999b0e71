"""erase takes out a message with all its copies, and nothing else."""
import json
import shutil
import struct

import pytest

from support import (TINY, body_of, broker_files, contents, jsonl, mqstore, patch, patch_log,
                     snapshot)

SEGMENT = 65536
SECRET = b"the password is hunter2, do not tell"


def erased_at(report):
    return [one["commitLogOffset"] for one in report["records"]]


def faults(store, *options):
    report = mqstore("verify", store, *options, "--json", code=None).json
    return report["lostMessages"], {one["code"] for one in report["findings"]
                                    if one["severity"] != "note"}


def files_with(store, *needles):
    return {str(path.relative_to(store)) for path in store.rglob("*")
            if path.is_file() and any(needle in path.read_bytes() for needle in needles)}


def make_store(store):
    """Returns the dumped secret message, which lies in the first of two segments."""
    messages = [{"topic": "orders", "queueId": 0, "tags": "paid", "keys": [f"key-{n}", "shared"],
                 "body": f"{n:<900}"} for n in range(100)]
    messages[20] |= {"keys": ["leaked-key", "shared"], "body": SECRET.decode()}
    mqstore("append", store, *TINY, stdin=jsonl(messages))
    return mqstore("dump", store, "-k", "leaked-key").json


@pytest.mark.parametrize("name, topic, real_topic", [
    ("broker-4.9.8", "%DLQ%billing", None), ("broker-4.9.8", "SCHEDULE_TOPIC_XXXX", "reminders"),
    ("broker-4.9.8-dledger", "RMQ_SYS_TRANS_HALF_TOPIC", "ledger"),
    ("broker-5.3.3", "%RETRY%billing", None), ("broker-5.3.3", "%RETRY%shipping_orders", None),
    ("broker-5.3.3", "rmq_sys_wheel_timer", "reminders"), ("broker-5.5.0", "%DLQ%billing", None)])
def test_every_copy_goes_and_comes_back(unpack, name, topic, real_topic):
    fixture = unpack(name)
    store, conf, truth = fixture.store, ["-c", fixture.conf], fixture.truth("messages")
    chosen = next(one for one in truth if one["topic"] == topic
                  and real_topic in (None, one["properties"].get("REAL_TOPIC")))
    # The generator gave each message a body of its own.
    copies = [one["commitLogOffset"] for one in truth if body_of(one) == body_of(chosen)]
    assert len(copies) > 1
    before, files, sound = mqstore("dump", store).lines, broker_files(store), faults(store, *conf)

    report = mqstore("erase", store, *conf, "--at", copies[0], "--execute", "--json").json
    assert (report["erased"], erased_at(report)) == (len(copies), copies)
    assert mqstore("dump", store).lines == [one for one in before
                                            if one["commitLogOffset"] not in copies]
    assert faults(store, *conf) == sound
    mqstore("repair", store, *conf, "--undo")
    assert broker_files(store) == files
    assert erased_at(mqstore("erase", store, *conf, "--at", copies[-1], "--json").json) == copies


@pytest.mark.parametrize("name", ["broker-5.3.3", "waiting/broker-5.3.3-timers"])
def test_nothing_pending_arrives(unpack, name):
    fixture = unpack(name)
    store, conf = fixture.store, ["-c", fixture.conf]
    sound = faults(store, *conf)
    mqstore("erase", store, *conf, "--pending", "--execute")
    assert [one for one in mqstore("dump", store, *conf, "--pending").lines
            if "REVIVE" not in one["realTopic"]] == []
    assert faults(store, *conf) == sound
    parked = [one for one in mqstore("dump", store, "--all").lines
              if one["bornTimestamp"] == 0 and "REAL_TOPIC" in one["properties"]]
    assert {one["properties"]["REAL_TOPIC"] for one in parked} == {"SELF_TEST_TOPIC"}


def test_a_cancellation_goes_only_with_its_timer(unpack):
    fixture = unpack("broker-5.3.3")
    [cancellation] = [one for one in fixture.truth("messages")
                      if "TIMER_DEL_UNIQKEY" in one["properties"]]
    at = cancellation["commitLogOffset"]
    assert mqstore("erase", fixture.store, "--at", at, "--json").json["erased"] == 0
    key = cancellation["properties"]["TIMER_DEL_UNIQKEY"].split("+")[1]
    report = mqstore("erase", fixture.store, "--id", key, "--execute", "--json").json
    assert [one["reason"] for one in report["records"]] == ["selected", "mention"]
    assert faults(fixture.store, "-c", fixture.conf) == (0, set())


@pytest.mark.parametrize("name", ["store-5.3.3", "store-5.3.3-propcrc", "store-5.3.3-lmq",
                                  "store-5.3.3-cqext", "store-5.3.3-batchcq",
                                  "store-5.3.3-multipath", "broker-4.9.8-killed",
                                  "rocksdb/5.3.3-v1", "rocksdb/5.3.3-v2-double-write"])
def test_every_layout_keeps_its_offsets(unpack, name):
    fixture = unpack(name)
    store, conf = fixture.store, ["-c", fixture.conf]

    def queues():
        return mqstore("stat", store, *conf, "--json").json["queues"]
    before, (lost, codes) = queues(), faults(store, *conf)
    mqstore("erase", store, *conf, "-b", 0, "--execute")
    assert queues() == before
    assert faults(store, *conf) == (lost, codes - {"index-partial"})
    assert {one["topic"] for one in mqstore("dump", store, *conf).lines} <= {
        "RMQ_SYS_TRANS_OP_HALF_TOPIC"}


def test_a_part_of_a_batch_and_a_compacted_topic_are_refused(unpack):
    store = unpack("store-5.3.3-batchcq").store
    batch = next(one for one in mqstore("dump", store).lines
                 if int(one["properties"].get("INNER_NUM", 0)) > 1)
    assert "inner batch" in mqstore("erase", store, "--at", batch["commitLogOffset"], "--limit", 1,
                                    code=2).err
    store = unpack("broker-5.3.3-compaction").store
    assert "compacted" in mqstore("erase", store, "-t", "prices", "--execute", code=2).err


def test_the_plan_the_selector_and_a_damaged_index(store):
    secret = make_store(store)
    untouched = snapshot(store)
    assert "selector" in mqstore("erase", store, "--execute", code=2).err
    mqstore("erase", store, "-k", "absent", code=1)
    plan = mqstore("erase", store, "-k", "leaked-key", "--shred").out
    assert "cannot be undone" in plan and "Replicas and backups" in plan
    assert snapshot(store) == untouched
    for index in (store / "index").iterdir():
        patch(index, 40, bytes(80))
    report = mqstore("erase", store, "-k", "leaked-key", "--execute", "--json").json
    assert erased_at(report) == [secret["commitLogOffset"]]
    stand_in = mqstore("dump", store, "--all", "--at", secret["commitLogOffset"]).json
    assert (stand_in["tags"], stand_in["body"].strip()) == ("MQSTORE_LOST", "MQSTORE_ERASED")


def test_an_equal_message_that_was_sent_again_stays(store):
    secret = make_store(store)
    mqstore("append", store, stdin=jsonl([secret]))
    result = mqstore("erase", store, "--at", secret["commitLogOffset"], "--json")
    assert result.json["erased"] == 1 and "will stay" in result.err


def test_no_replica_brings_it_back(store, tmp_path):
    make_store(store)
    other = shutil.copytree(store, tmp_path / "other")
    mqstore("erase", store, "-k", "leaked-key", "--execute")
    report = mqstore("diff", store, other, "--json", code=1).json
    assert (report["a"]["erased"], report["b"]["onlyHere"], report["forkOffset"]) == (1, 0, None)
    assert "erase" in mqstore("resync", store, "--from", other, "--compare-all", code=2).err

    neighbour = mqstore("dump", store, "-k", "key-21").json
    patch_log(store, neighbour["commitLogOffset"], b"\xff" * 200)
    assert mqstore("repair", store, "--from", other, "--execute", "--json").json["healed"] == 1
    mqstore("dump", store, "-k", "leaked-key", "--scan", code=1)

    mqstore("resync", other, "--from", store, "--compare-all", "--execute")
    assert contents(other / "commitlog") == contents(store / "commitlog")
    assert faults(other) == (0, set())


def java_hash(text):
    value = 0
    for letter in text:
        value = (value * 31 + ord(letter)) & 0xFFFFFFFF
    return abs(value - (value >> 31 << 32))


def test_shred_leaves_it_in_no_file(store, tmp_path):
    secret = make_store(store)
    at, first = secret["commitLogOffset"], store / "commitlog" / f"{0:020d}"
    record = first.read_bytes()[at:at + secret["storeSize"]]
    trace = f"Pub\x011\x01region\x01group\x01orders\x01{secret['msgId']}\x01paid\x01leaked-key\x02"
    mqstore("append", store, "-t", "traces", stdin=trace)
    # Undo data with a spare segment, and with the message itself, lost and then healed.
    replica = shutil.copytree(store, tmp_path / "replica")
    shutil.copy(first, first.with_suffix(".bak"))
    mqstore("repair", store, "--execute")
    patch_log(store, at + 100, b"\xff")
    mqstore("repair", store, "--execute")
    mqstore("repair", store, "--from", replica, "--execute")
    for folder in ("saved", "discarded"):
        (store / "mqstore" / folder).mkdir()
    (store / "mqstore/saved/tail").write_bytes(record[:-30])
    kept = json.dumps(mqstore("dump", store, "-k", "key-1").json)
    (store / "mqstore/discarded/0-0.jsonl").write_text(f"{json.dumps(secret)}\n{kept}\n")
    patch(first, SEGMENT - 60, record[-60:])
    patch_log(store, 2 * SEGMENT - 1000, record)
    (store / "abort").touch()
    (store / "notes.txt").write_bytes(SECRET)
    others = [one for one in mqstore("dump", store, "-t", "orders", code=None).lines
              if one != secret]
    before = faults(store)

    report = mqstore("erase", store, "-k", "leaked-key", "--shred", "--execute", "--json",
                     code=4).json
    assert [one["reason"] for one in report["records"]] == ["selected", "mention"]
    assert [one["file"] for one in report["notCleaned"]] == [str(store / "notes.txt")]
    assert files_with(store, SECRET, SECRET[-12:], b"leaked-key", b"bGVha2VkLWtle",
                      secret["msgId"].encode(),
                      struct.pack(">i", java_hash("orders#leaked-key"))) == {"notes.txt"}
    assert kept in (store / "mqstore/discarded/0-0.jsonl").read_text()
    assert mqstore("dump", store, "-k", "shared", code=None).lines == others
    assert faults(store) == before
    assert "no longer be undone" in mqstore("repair", store, "--undo", code=2).err


def test_shred_after_a_plain_erase(store):
    make_store(store)
    mqstore("erase", store, "-k", "leaked-key", "--execute")
    assert files_with(store, SECRET)
    mqstore("erase", store, "-k", "leaked-key", "--shred", "--execute")
    assert not files_with(store, SECRET, b"leaked-key")
    assert "no longer be undone" in mqstore("repair", store, "--undo", code=2).err


def test_a_topic_goes_with_its_parked_messages(unpack):
    store = unpack("broker-4.9.8").store
    assert mqstore("dump", store, "-t", "reminders", "--pending").lines
    mqstore("erase", store, "-t", "reminders", "--execute")
    assert mqstore("dump", store, "--where", "REAL_TOPIC = 'reminders'").lines == []


def test_a_second_run_does_not_go_on_to_the_next_message(store):
    make_store(store)
    first = ["-t", "orders", "-q", 0, "-o", 20, "--limit", 1, "--execute", "--json"]
    assert [mqstore("erase", store, *first).json["erased"] for _ in range(2)] == [1, 0]
    mqstore("erase", store, *first, "--shred")
    assert not files_with(store, SECRET) and len(mqstore("dump", store).lines) == 99


def test_empty_tags_select_nothing_to_erase(store):
    make_store(store)
    assert "empty" in mqstore("erase", store, "-t", "orders", "--tags", "", code=2).err


def test_shred_finds_a_compressed_trace_record(store):
    secret = make_store(store)
    trace = f"Pub\x011\x01region\x01group\x01orders\x01{secret['msgId']}\x01paid\x01leaked-key\x02"
    mqstore("append", store, "-t", "traces", stdin=trace * 100)
    mqstore("erase", store, "-k", "leaked-key", "--shred", "--execute")
    assert mqstore("dump", store, "-t", "traces").lines == []


def test_of_very_many_equal_records_it_erases_only_all(store):
    first = {"topic": "orders", "queueId": 0, "body": "a", "msgId": "ID", "bornTimestamp": 1}
    retry = {**first, "topic": "%RETRY%g", "properties": {"RETRY_TOPIC": "orders"}}
    mqstore("append", store, *TINY, stdin=jsonl([first] * 1000 + [retry] * 1000))
    assert mqstore("erase", store, "--at", 0, "--json").json["erased"] == 1
    originals = ["-t", "orders", "-q", 0, "--json"]
    assert mqstore("erase", store, *originals).json["erased"] == 2000
    mqstore("append", store, stdin=jsonl([retry]))
    assert "2001 records have the id" in mqstore("erase", store, *originals, code=2).err
    assert mqstore("erase", store, "--id", "ID", "--json").json["erased"] == 2001
