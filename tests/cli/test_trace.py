"""`trace` on stores that RocketMQ wrote. tests/interop/test_trace.py has the real clients."""
import json
import os
import re
import shutil
from collections import defaultdict

import pytest

from damage import delete_topic, read_log
from support import TINY, jsonl, mqstore, patch_log, snapshot

HALF, SCHEDULE, TIMER = "RMQ_SYS_TRANS_HALF_TOPIC", "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer"


def trace(store, *arguments, code=0):
    return mqstore("trace", store, *arguments, "--json", code=code).json


def trace_one(store, key, *arguments, code=0):
    [message] = trace(store, "--id", key, *arguments, code=code)["messages"]
    return message


def groups_of(message):
    return {one["group"]: one["state"] for one in message["groups"]}


def kinds_of(message):
    return [event["kind"] for event in message["events"]]


def id_of(record):
    return record["properties"]["UNIQ_KEY"]


def copies_by_id(fixture):
    """The records of each message, without the broker's own."""
    copies = defaultdict(list)
    for record in fixture.truth("messages"):
        properties = record["properties"]
        if ("UNIQ_KEY" in properties and "TIMER_DEL_UNIQKEY" not in properties
                and "REVIVE" not in properties.get("REAL_TOPIC", "")):
            copies[id_of(record)].append(record)
    return copies


def committed_offsets(fixture):
    return {(row["group"], row["topic"], row["queueId"]): row["offset"]
            for row in fixture.truth("offsets")}


def push_verdict(group, copies, topic, offsets):
    own = [one for one in copies if one["topic"] in (topic, f"%RETRY%{group}", f"%DLQ%{group}")
           or one["properties"].get("REAL_TOPIC") == f"%RETRY%{group}"]
    if not own:
        return "waiting"
    last = own[-1]
    if last["topic"].startswith("%DLQ%"):
        return "dead-letter"
    if offsets.get((group, last["topic"], last["queueId"]), 0) > last["queueOffset"]:
        return "consumed"
    return "waiting" if last["topic"] == topic else "retrying"


@pytest.mark.parametrize("name", ["broker-4.9.8", "broker-4.9.8-dledger", "broker-5.5.0"])
def test_copies_and_verdicts_follow_from_what_rocketmq_read(unpack, name):
    fixture = unpack(name)
    offsets, before = committed_offsets(fixture), snapshot(fixture.store)
    by_route = defaultdict(list)
    for copies in copies_by_id(fixture).values():
        topic = copies[0]["properties"].get("REAL_TOPIC", copies[0]["topic"])
        verdicts = {group: push_verdict(group, copies, topic, offsets)
                    for group, read, _ in offsets if read == topic}
        if any(one["topic"] == topic for one in copies):
            by_route[str([one["topic"] for one in copies]), str(verdicts)].append(
                (copies, topic, verdicts))
    seen = set()
    # The two ends of each kind lie next to the committed offsets.
    for copies, topic, verdicts in [kind[end] for kind in by_route.values() for end in (0, -1)]:
        message = trace_one(fixture.store, id_of(copies[0]))
        assert (message["topic"], message["state"]) == (topic, "queued")
        assert groups_of(message) == verdicts
        fields = ("commitLogOffset", "topic", "queueId", "queueOffset", "reconsumeTimes")
        assert [[event[field] for field in fields + ("timestamp",)]
                for event in message["events"]] == [
                    [one[field] for field in fields + ("storeTimestamp",)] for one in copies]
        seen |= set(verdicts.values())
    assert {"waiting", "consumed", "dead-letter"} <= seen
    assert snapshot(fixture.store) == before


@pytest.mark.parametrize("name", ["broker-5.3.3", "broker-5.5.0"])
def test_what_never_reached_its_topic(unpack, name):
    fixture = unpack(name)
    waiting = {one["msgId"]: one["kind"] for one in fixture.truth("pending")}
    states = set()
    for key, copies in copies_by_id(fixture).items():
        if {one["topic"] for one in copies} <= {HALF, SCHEDULE, TIMER}:
            ended = "rolled-back" if copies[0]["topic"] == HALF else "cancelled"
            expected = {"delay": "delayed", "timer": "delayed", "half": "half"}.get(
                waiting.get(key), ended)
            message = trace_one(fixture.store, key)
            assert message["state"] == expected
            assert (ended in kinds_of(message)) == (expected == ended)
            assert set(groups_of(message).values()) <= ({"waiting"} if key in waiting else set())
            states.add(expected)
    assert states - {"cancelled"} == {"delayed", "half", "rolled-back"}
    assert ("cancelled" in states) == (name == "broker-5.3.3")


def test_a_due_time_is_that_of_the_queue_entry_whatever_the_conf_says(unpack, tmp_path):
    fixture = unpack("broker-5.5.0")
    key = next(one["msgId"] for one in fixture.truth("pending") if one["kind"] == "delay")
    (tmp_path / "other.conf").write_text("messageDelayLevel=" + "1s " * 18)
    [event] = trace_one(fixture.store, key, "-c", tmp_path / "other.conf")["events"]
    [entry] = [one for one in fixture.truth("cq")
               if one["commitLogOffset"] == event["commitLogOffset"]]
    assert event["dueTimestamp"] == entry["tagsCode"]


def test_pops_that_were_acknowledged_or_ran_out(unpack):
    fixture = unpack("broker-5.3.3")
    records = fixture.truth("messages")
    retried = {id_of(one) for one in records if one["topic"] == "%RETRY%shipping_orders"}
    queue = [one for one in records if (one["topic"], one["queueId"]) == ("orders", 1)]
    for record in queue[:9]:
        message = trace_one(fixture.store, id_of(record))
        assert (groups_of(message)["shipping"], kinds_of(message)[1:]) == (
            ("waiting", []) if record is queue[8] else
            ("retrying", ["popped", "retry"]) if id_of(record) in retried else
            ("consumed", ["popped", "acked"]))


@pytest.mark.parametrize("name", ["5.3.3-v1", "5.5.0-separate-single"])
def test_queues_and_offsets_in_rocksdb(unpack, name):
    fixture = unpack(f"rocksdb/{name}")
    offsets, states = committed_offsets(fixture), set()
    for record in fixture.truth("messages"):
        for (group, *queue), offset in offsets.items():
            behind = offset - record["queueOffset"]
            if queue == [record["topic"], record["queueId"]] and behind in (0, 1):
                state = groups_of(trace_one(fixture.store, id_of(record)))[group]
                assert state == ("consumed" if behind else "waiting")
                states.add(state)
    assert len(states) == 2


def test_pops_and_transactions_in_rocksdb(unpack):
    fixture = unpack("rocksdb/5.5.0-rocksdbstore")
    for popped in fixture.truth("popped"):
        message = trace_one(fixture.store, id_of(popped))
        assert list(groups_of(message).values()) == ["in-flight"]
        assert message["events"][1]["timestamp"] < message["events"][1]["dueTimestamp"]
    timer, half = fixture.truth("pending")
    assert trace_one(fixture.store, timer["msgId"])["state"] == "delayed"
    assert trace_one(fixture.store, half["msgId"])["state"] == "unknown"


def test_a_killed_broker_agrees_with_dump_and_says_that_offsets_may_be_old(unpack):
    store = unpack("waiting/broker-5.3.3-timers").store
    parked = {(one["pending"], one["realTopic"]): one
              for one in mqstore("dump", store, "--pending").lines}
    for (kind, topic), record in parked.items():
        if "REVIVE" in topic:
            continue
        report = trace(store, "--id", record["offsetMsgId"])
        [message] = report["messages"]
        if topic == "%RETRY%billing":
            assert groups_of(message)["billing"] == "retrying"
        else:
            assert message["state"] == ("half" if kind == "half" else "delayed")
        assert any("did not stop cleanly" in note for note in report["notes"])
    assert len(parked) == 5


def test_pops_in_flight_whose_checkpoints_still_wait_as_timers(unpack):
    store = unpack("waiting/broker-5.3.3-timers").store
    records, messages = read_log(store), mqstore("dump", store, "-t", "popped").lines
    notes = [json.loads(re.search(rb'\{".*"so":.*?\}', one.raw)[0]) for one in records
             if one.topic == TIMER and b"REVIVE" in one.raw]
    popped = {(one["q"], one["so"] + step) for one in notes for step in one.get("d", [])}
    acked = {(one["q"], one["ao"]) for one in notes if "ao" in one}
    assert acked and popped - acked
    for message in messages:
        if (place := (message["queueId"], message["queueOffset"])) in popped:
            assert list(groups_of(trace_one(store, message["msgId"])).values()) == [
                "consumed" if place in acked else "in-flight"]


def dead_letter_of(fixture):
    return next(copies for copies in copies_by_id(fixture).values()
                if copies[-1]["topic"] == "%DLQ%billing")


def test_every_name_and_every_way_leads_to_the_same_answer(unpack):
    fixture = unpack("broker-4.9.8")
    copies = dead_letter_of(fixture)
    message = trace_one(fixture.store, id_of(copies[0]))
    assert kinds_of(message) == ["queued", *["sent-back", "retry"] * 2, "dead-letter"]
    for record in copies:
        assert trace_one(fixture.store, record["offsetMsgId"]) == message
    assert message in trace(fixture.store, "-k", message["keys"][0], "-t", "orders")["messages"]
    assert trace_one(fixture.store / "commitlog", message["msgId"])["events"] == message["events"]
    for derived in ("index", "consumequeue"):
        shutil.rmtree(fixture.store / derived)
        assert trace_one(fixture.store, message["msgId"]) == message


def test_a_key_of_many_messages(unpack):
    fixture = unpack("broker-4.9.8")
    ids = [key for key, copies in copies_by_id(fixture).items()
           if "user-21" in copies[0]["properties"].get("KEYS", "").split()]
    report = trace(fixture.store, "-k", "user-21")
    assert [one["msgId"] for one in report["messages"]] == ids and not report["more"]
    result = mqstore("trace", fixture.store, "-k", "user-21", "--last", 2, "--json")
    assert result.json["messages"] == report["messages"][-2:]
    assert result.json["more"] and "only the newest 2 messages" in result.err


def test_a_hot_key_keeps_only_its_newest_records(store):
    mqstore("append", store, "-t", "orders", "-k", "hot", stdin="x\n" * 60_000)
    report = trace(store, "-k", "hot", "--last", 3)
    assert [one["msgId"] for one in report["messages"]] == [
        one["msgId"] for one in mqstore("dump", store, "--last", 3).lines]
    assert any("Too many records" in note for note in report["notes"])


def test_a_retry_outlives_its_first_copy(unpack):
    fixture = unpack("broker-4.9.8-expired")
    orphans = [copies for copies in copies_by_id(fixture).values()
               if copies[0]["reconsumeTimes"] > 0]
    assert orphans
    for copies in orphans:
        report = trace(fixture.store, "--id", id_of(copies[0]))
        [message] = report["messages"]
        assert (message["topic"], message["state"]) == ("orders", "queued")
        assert groups_of(message) == {
            "analytics": "unknown",
            "billing": push_verdict("billing", copies, "orders", committed_offsets(fixture))}
        assert any("may have expired" in note for note in report["notes"])


@pytest.mark.parametrize("arguments", [
    ["-k", "nothing"], ["--id", "AB" * 16], ["-k", "user-21", "-t", "order"],
    ["--id", "7F00000100002A9F0000000000000000"]])
def test_no_message_is_explained_as_dump_explains_it(unpack, arguments):
    store = unpack("broker-4.9.8-expired").store
    result = mqstore("trace", store, *arguments, code=1)
    assert (result.out, result.err) == ("", mqstore("dump", store, *arguments, code=1).err)
    assert trace(store, *arguments, code=1)["messages"] == []


@pytest.mark.parametrize("arguments", [[], ["-k", "a", "--id", "b"]])
def test_it_needs_either_a_key_or_an_id(unpack, arguments):
    assert "either by its key" in mqstore("trace", unpack("broker-5.5.0").store, *arguments,
                                          code=2).err


def test_a_damaged_retry_is_not_taken_for_success(unpack):
    fixture = unpack("broker-4.9.8")
    copies = dead_letter_of(fixture)
    patch_log(fixture.store, copies[-1]["commitLogOffset"] + 88, b"\xff\xfe")
    assert groups_of(trace_one(fixture.store, id_of(copies[0]), code=4))["billing"] == "unknown"


def test_a_lost_commit_is_not_taken_for_a_rollback(unpack):
    fixture = unpack("broker-4.9.8")
    commit = next(one for one in fixture.truth("messages") if one["preparedTransactionOffset"])
    patch_log(fixture.store, commit["commitLogOffset"] + 88, b"\xff\xfe")
    assert trace_one(fixture.store, id_of(commit), code=4)["state"] == "unknown"
    mqstore("repair", fixture.store, "--execute")
    assert trace_one(fixture.store, id_of(commit))["state"] == "unknown"


def test_offsets_that_cannot_be_used(unpack):
    fixture = unpack("broker-4.9.8")
    first = fixture.truth("messages")[0]
    assert groups_of(trace_one(fixture.store, id_of(first)))["billing"] == "consumed"
    table = fixture.store / "config/consumerOffset.json"
    table.write_text(json.dumps({"offsetTable": {"orders@billing": {first["queueId"]: 10**6}}}))
    assert groups_of(trace_one(fixture.store, id_of(first))) == {"billing": "unknown"}
    for path in (table, table.with_suffix(".json.bak")):
        path.write_text("{")
    report = trace(fixture.store, "--id", id_of(first), code=4)
    assert any("groups may be missing" in note for note in report["notes"])


def test_an_offset_says_nothing_of_a_deleted_topic(unpack):
    fixture = unpack("broker-4.9.8")
    first = fixture.truth("messages")[0]
    offsets = (fixture.store / "config/consumerOffset.json").read_bytes()
    delete_topic(fixture.store, first["topic"])
    (fixture.store / "config/consumerOffset.json").write_bytes(offsets)
    assert set(groups_of(trace_one(fixture.store, first["offsetMsgId"])).values()) == {"unknown"}


def test_a_message_inside_an_inner_batch(unpack):
    fixture = unpack("store-5.3.3-batchcq")
    batch = next(one for one in fixture.truth("messages")
                 if int(one["properties"].get("INNER_NUM", 0)) > 2)
    members = mqstore("dump", fixture.store, "--at", batch["commitLogOffset"], "--unpack").lines
    mqstore("offsets", fixture.store, "-c", fixture.conf, "-g", "g", "-t", batch["topic"],
            "-q", batch["queueId"], "--set", batch["queueOffset"] + 2, "--execute")
    for number, state in ((1, "consumed"), (2, "waiting")):
        message = trace_one(fixture.store, members[number]["msgId"])
        assert message["events"][0]["queueOffset"] == batch["queueOffset"] + number
        assert groups_of(message) == {"g": state}
    assert groups_of(trace_one(fixture.store, batch["offsetMsgId"])) == {"g": "waiting"}


def test_light_queues(unpack):
    fixture = unpack("store-5.3.3-lmq")
    name = "%LMQ%device-1"
    mqstore("offsets", fixture.store, "-c", fixture.conf, "-g", "%LMQ%g", "-t", name, "--set", 1,
            "--execute")
    records = {one["commitLogOffset"]: one for one in fixture.truth("messages")}
    entries = [one for one in fixture.truth("cq") if one["topic"] == name]
    for entry, state in zip(entries, ("consumed", "waiting")):
        message = trace_one(fixture.store, id_of(records[entry["commitLogOffset"]]), "-t", name)
        assert (name, entry["queueOffset"]) in [
            (event["topic"], event["queueOffset"]) for event in message["events"]]
        assert groups_of(message) == {"%LMQ%g": state}


def test_equal_ids_are_different_messages(store):
    first = {"topic": "orders", "queueId": 0, "body": "a", "msgId": "AB" * 16, "bornTimestamp": 1}
    retry = {**first, "topic": "%DLQ%g", "reconsumeTimes": 1, "bornTimestamp": 2,
             "properties": {"RETRY_TOPIC": "orders"}}
    mqstore("append", store, *TINY, stdin=jsonl([
        first, {**first, "bornTimestamp": 2}, {**first, "body": "b", "bornTimestamp": 2}, retry]))
    assert [kinds_of(one) for one in trace(store, "--id", "AB" * 16)["messages"]] == [
        ["queued"], ["queued", "dead-letter"], ["queued"]]


def trace_record(*entries, topic="RMQ_SYS_TRACE_TOPIC"):
    body = "".join(entry.replace("|", "\1") + "\2" for entry in entries)
    return {"topic": topic, "keys": ["ID", "k"], "body": body}


RECEIVED = "SubBefore|2000|DefaultRegion|g|request|ID|0|k"


@pytest.mark.parametrize("entries, passed, state", [
    ([RECEIVED], False, "in-flight"),
    ([RECEIVED, "SubAfter|request|ID|7|true|k|0|2007|g"], False, "consumed"),
    ([RECEIVED, "SubAfter|request|ID|7|true|k|0"], False, "consumed"),
    ([RECEIVED, "SubAfter|request|ID|7|false|k|2|"], False, "retrying"),
    ([RECEIVED, "SubAfter|request|ID|7|false|k|2"], True, "unknown"),
    ([RECEIVED, "SubAfter|request|OTHER|7|true|k|0|2007|g"], False, "in-flight"),
    (["SubBefore|soon|DefaultRegion|g|request|ID|0|k"], False, "waiting")])
def test_what_a_client_reported_in_each_form(store, entries, passed, state):
    mqstore("append", store, *TINY, stdin=jsonl([
        {"topic": "orders", "queueId": 0, "body": "x", "msgId": "ID", "keys": ["k"]},
        trace_record(*entries, "Other|" + "x" * 5000, topic="own-traces")]))
    mqstore("offsets", store, "-g", "g", "-t", "orders", "-q", 0, "--set", int(passed), "--execute")
    [message] = trace(store, "-k", "k")["messages"]
    assert groups_of(message) == {"g": state}
    assert {event["timestamp"] for event in message["events"] if event["group"]} <= {2000, 2007}


def test_a_report_decides_nothing_if_another_topic_has_the_same_id(store):
    message = {"topic": "orders", "body": "x", "msgId": "ID", "keys": ["k"]}
    mqstore("append", store, *TINY, stdin=jsonl([
        message, {**message, "topic": "forwarded"},
        trace_record(RECEIVED, "SubAfter|request|ID|7|true|k|0|2007|g")]))
    assert groups_of(trace_one(store, "ID", "-t", "orders")) == {"g": "unknown"}


def test_a_trace_record_that_was_sent_twice_counts_once(store):
    mqstore("append", store, *TINY, stdin=jsonl([
        {"topic": "orders", "body": "x", "msgId": "ID", "keys": ["k"]},
        trace_record(RECEIVED), trace_record(RECEIVED)]))
    assert kinds_of(trace_one(store, "ID")).count("client-received") == 1


def test_a_trace_record_alone_is_no_message(store):
    mqstore("append", store, *TINY, stdin=jsonl([trace_record(RECEIVED)]))
    assert "may be on another broker" in mqstore("trace", store, "-k", "k", code=1).err


def test_text_names_the_zone_and_escapes_what_the_store_holds(store):
    mqstore("append", store, *TINY, stdin=jsonl([
        {"topic": "orders", "body": "x", "msgId": "ID", "keys": ["k"], "tags": "\x1b[2J"},
        trace_record(RECEIVED.replace("|g|", "|\x1b[31m\n|"))]))
    text = mqstore("trace", store, "-k", "k", env={**os.environ, "TZ": "CST-8"}).out
    assert re.search(r"^1970-01-01 08:00:02.000 \+0800 +client-received", text, re.M)
    assert re.search(r"^Group .*31m.* in-flight: ", text, re.M) and "\x1b" not in text
    assert "not proof of processing" in text and "filter is not stored" in text


@pytest.mark.parametrize("reports, is_cut", [(2000, False), (2001, True)])
def test_it_says_when_it_leaves_out_client_reports(store, reports, is_cut):
    mqstore("append", store, stdin=jsonl([
        {"topic": "orders", "body": "x", "msgId": "ID", "keys": ["k"]},
        trace_record(*(RECEIVED.replace("request", f"r{n}") for n in range(reports)))]))
    report = trace(store, "--id", "ID", code=None)
    assert kinds_of(report["messages"][0]).count("client-received") == 2000
    assert any("events may be missing" in note for note in report["notes"]) == is_cut
