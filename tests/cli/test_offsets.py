"""Reading and editing committed offsets. tests/interop/ loads the edited files in real brokers."""
import fcntl
import json
import re

import pytest

from support import contents, mqstore, snapshot


def load(path):
    return json.loads(re.sub(r"([{,]\s*)(\d+):", r'\1"\2":', path.read_text()))


def table(store):
    return load(store / "config/consumerOffset.json")["offsetTable"]


def put(store, name, offsets):
    path = store / "config/consumerOffset.json"
    document = load(path)
    document["offsetTable"][name] = offsets
    path.write_text(json.dumps(document))


def of_queue(fixture, topic, queue):
    return [m for m in fixture.truth("messages") if (m["topic"], m["queueId"]) == (topic, queue)]


@pytest.mark.parametrize("name", ["broker-4.9.8", "broker-4.9.8-killed", "broker-4.9.8-expired",
                                  "broker-4.9.8-dledger", "broker-5.3.3"])
def test_lag_and_age_follow_from_the_truth(unpack, name):
    fixture = unpack(name)
    messages = fixture.truth("messages")
    rows = mqstore("offsets", fixture.store, "--json").json["offsets"]
    fields = ("group", "topic", "queueId", "offset")
    assert (sorted([row[field] for field in fields] for row in rows if row["committed"]) ==
            sorted([row[field] for field in fields] for row in fixture.truth("offsets")))
    for row in rows:
        waiting = [m for m in messages if m["queueOffset"] >= row["offset"]
                   and (m["topic"], m["queueId"]) == (row["topic"], row["queueId"])]
        assert row["lag"] == len(waiting)
        assert row["lag"] + row["expired"] == row["maxOffset"] - row["offset"]
        oldest = waiting[0]["storeTimestamp"] if waiting else None
        assert row["oldestUnconsumedTimestamp"] == oldest


def test_messages_that_a_crash_left_undispatched_count(unpack):
    fixture = unpack("broker-4.9.8-killed")
    last = of_queue(fixture, "orders", 0)[-1]
    queue = ("-g", "billing", "-t", "orders", "-q", 0)
    mqstore("offsets", fixture.store, *queue, "--set", last["queueOffset"], "--execute")
    [row] = mqstore("offsets", fixture.store, *queue, "--json").json["offsets"]
    assert (row["lag"], row["oldestUnconsumedTimestamp"]) == (1, last["storeTimestamp"])
    assert (fixture.store / "abort").exists()
    [answer] = mqstore("query-offset", fixture.store, *queue, "--json").json["queues"]
    assert answer["maxOffset"] == last["queueOffset"] + 1


def test_a_preview_writes_nothing(unpack):
    store = unpack("broker-4.9.8").store
    before = snapshot(store)
    edit = ("offsets", store, "-g", "billing", "-t", "orders", "-q", 0, "--set", 7)
    assert re.search(r"261 +7 +repeats 254\n\nNothing was written", mqstore(*edit).out)
    assert mqstore(*edit, "--json").json["executed"] is False
    assert snapshot(store) == before


def test_an_edit_keeps_all_else_and_the_old_file(unpack):
    store = unpack("broker-5.3.3").store
    path = store / "config/consumerOffset.json"
    old_text, expected, before = path.read_text(), load(path), contents(store)
    mqstore("offsets", store, "-g", "billing", "-t", "orders", "--set", "min", "--execute")
    expected["offsetTable"]["orders@billing"] = dict.fromkeys("0123", 0)
    assert json.loads(path.read_text()) == expected and "groupTopicMap" in expected
    assert (store / "config/consumerOffset.json.bak").read_text() == old_text
    changed = {name for name, _ in contents(store).items() ^ before.items()}
    assert {name for name in changed if not name.startswith("mqstore/repair/")} <= {
        "config/consumerOffset.json", "config/consumerOffset.json.bak"}
    mqstore("repair", store, "--undo")
    assert contents(store) == before


def test_set_creates_a_group(unpack):
    fixture = unpack("broker-4.9.8")
    result = mqstore("offsets", fixture.store, "-g", "biling", "-t", "payments", "--set", "max",
                     "--execute")
    assert "nearest: billing" in result.err
    assert table(fixture.store)["payments@biling"] == {
        str(queue): len(of_queue(fixture, "payments", queue)) for queue in (0, 1)}
    groups = load(fixture.store / "config/subscriptionGroup.json")["subscriptionGroupTable"]
    assert {"biling", "billing"} <= set(groups)


@pytest.mark.parametrize("name", ["broker-4.9.8", "broker-4.9.8-killed", "broker-4.9.8-expired"])
def test_to_time_is_the_first_message_at_or_after(unpack, name):
    fixture = unpack(name)
    queue = of_queue(fixture, "orders", 2)
    newest = queue[-1]["storeTimestamp"]
    for moment in (0, queue[len(queue) // 2]["storeTimestamp"], newest, newest + 1):
        expected = next((m["queueOffset"] for m in queue if m["storeTimestamp"] >= moment),
                        queue[-1]["queueOffset"] + 1)
        mqstore("offsets", fixture.store, "-g", "billing", "-t", "orders", "--to-time", moment,
                "--execute")
        assert table(fixture.store)["orders@billing"]["2"] == expected
        asked = mqstore("query-offset", fixture.store, "-t", "orders", "-q", 2, "--time", moment)
        assert int(asked.out) == expected


def test_clamp_moves_only_what_is_outside(unpack):
    fixture = unpack("broker-4.9.8-expired")
    first, second, third = (of_queue(fixture, "orders", queue) for queue in range(3))
    inside = third[5]["queueOffset"]
    put(fixture.store, "orders@billing", {0: 1, 1: 10**9, 2: inside, 3: -1})
    assert "See --clamp" in mqstore("offsets", fixture.store, "-g", "billing").out
    others = table(fixture.store)["orders@analytics"]
    mqstore("offsets", fixture.store, "-g", "billing", "--clamp", "--execute")
    assert table(fixture.store)["orders@billing"] == {
        "0": first[0]["queueOffset"], "1": second[-1]["queueOffset"] + 1, "2": inside, "3": -1}
    assert table(fixture.store)["orders@analytics"] == others


def test_merge_max_raises_and_never_past_the_queue(unpack):
    fixture, other = unpack("broker-4.9.8"), unpack("broker-4.9.8")
    own = table(fixture.store)["orders@billing"]
    put(other.store, "orders@billing", {0: 3, 1: 300, 2: 10**6})
    put(other.store, "payments@audit", {1: 9})
    untouched = snapshot(other.store)
    result = mqstore("offsets", fixture.store, "--merge-max", other.store, "--execute")
    assert "past the end" in result.err
    assert table(fixture.store)["orders@billing"] == {
        **own, "1": 300, "2": len(of_queue(fixture, "orders", 2))}
    assert table(fixture.store)["payments@audit"] == {"1": 9}
    assert snapshot(other.store) == untouched


@pytest.mark.parametrize("file, given", [
    ("consumerOffset.json", "consumerOffset.json"), ("slave (1).json", "slave (1).json"),
    ("consumerOffset.json", "."), ("config/consumerOffset.json", "."),
    ("config/consumerOffset.json", "config"), ("consumerOffset.json.bak", ".")])
def test_merge_max_takes_a_copied_table(unpack, tmp_path, file, given):
    store, copied = unpack("broker-4.9.8").store, tmp_path / "copied"
    (copied / file).parent.mkdir(parents=True)
    (copied / file).write_bytes(
        b'\xef\xbb\xbf{\r\n\t"offsetTable":{\r\n\t\t"orders@billing":{1:300}\r\n\t}\r\n}')
    untouched = snapshot(copied)
    mqstore("offsets", store, "--merge-max", given, "--execute", cwd=copied)
    assert table(store)["orders@billing"]["1"] == 300 and snapshot(copied) == untouched


@pytest.mark.parametrize("given, reason", [
    ("config/topics.json", "holds no consumer offsets"), ("checkpoint", "cannot be used"),
    ("config/delayOffset.json", "holds no consumer offsets"), ("absent", "does not exist"),
    ("index", "found no consumerOffset.json")])
def test_merge_max_refuses_other_files(unpack, given, reason):
    store = unpack("broker-4.9.8").store
    assert reason in mqstore("offsets", store, "--merge-max", store / given, code=2).err


def test_light_groups_go_to_their_own_table(unpack):
    fixture = unpack("store-5.3.3-lmq")
    edit = ("offsets", fixture.store, "-c", fixture.conf, "-g", "%LMQ%g", "-t", "%LMQ%device-1")
    mqstore(*edit, "--set", 2, "--execute")
    assert load(fixture.store / "config/lmqConsumerOffset.json") == {
        "lmqOffsetTable": {"%LMQ%device-1@%LMQ%g": 2}}
    assert mqstore(*edit, "--json").json["offsets"][0]["offset"] == 2


@pytest.mark.parametrize("arguments, reason", [
    ("-g billing -t orders --set 360", "queue orders/0 goes from 0 to 353"),
    ("-g billing -t orders --set=-1", "out of range"),
    ("-g billing -t orders --set last", "an offset, min or max"),
    ("-g billing -t oders --set 0", "nearest: orders"),
    ("-g billing -t orders -q 4 --set 0", "no queue 4"),
    ("-g a@b -t orders --set 0", "no consumer could have"),
    ("-t orders --set 0", "needs a group"),
    ("-g billing --to-time now", "needs a group"),
    ("-g billing -t orders --set 0 --clamp", "only one of"),
    ("", "--execute needs"),
])
def test_a_refused_edit_changes_nothing(unpack, arguments, reason):
    store = unpack("broker-4.9.8").store
    before = contents(store)
    assert reason in mqstore("offsets", store, *arguments.split(), "--execute", code=2).err
    assert contents(store) == before


def test_a_running_broker_allows_only_the_preview(unpack):
    store = unpack("broker-4.9.8").store
    before = contents(store)
    edit = ("offsets", store, "-g", "billing", "-t", "orders", "--set", 0)
    with open(store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        mqstore(*edit)
        mqstore(*edit, "--execute", code=3)
        assert mqstore("stat", store, "--json").json["state"] == "live"
    assert contents(store) == before
