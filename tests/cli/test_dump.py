"""What `dump` prints, against what RocketMQ reads from the same stores."""
import base64
import shutil
import struct
import zlib

import pytest

from support import STORES, as_dumped, body_of, mqstore, patch_log, snapshot, start


def places(messages):
    return [message["commitLogOffset"] for message in messages]


@pytest.mark.parametrize("name", STORES)
def test_prints_every_record_and_changes_nothing(unpack, name):
    fixture = unpack(name)
    before = snapshot(fixture.store)
    expected = [as_dumped(message) for message in fixture.truth("messages")]
    for jobs in (1, 3):
        assert mqstore("dump", fixture.store, "-c", fixture.conf, "-j", jobs).lines == expected
    assert snapshot(fixture.store) == before


@pytest.mark.parametrize("name", STORES)
def test_keys_give_what_rocketmq_finds_without_its_collisions(unpack, name):
    fixture = unpack(name)
    for asked in fixture.truth("keys")[::3]:
        expected = sorted(asked["commitLogOffsets"])
        found = mqstore("dump", fixture.store, "-c", fixture.conf, "-t", asked["topic"],
                        "--key=" + asked["key"], code=0 if expected else 1)
        assert places(found.lines) == expected, asked


@pytest.mark.parametrize("name", STORES)
def test_a_queue_is_read_as_rocketmq_lists_it(unpack, name):
    fixture = unpack(name)
    entries = fixture.truth("cq")
    for queue in fixture.truth("queues")[::3]:
        middle = (queue["minOffset"] + queue["maxOffset"]) // 2
        expected = [e for e in entries
                    if (e["topic"], e["queueId"]) == (queue["topic"], queue["queueId"])
                    and e["queueOffset"] + e.get("batchSize", 1) > middle]
        found = mqstore("dump", fixture.store, "-c", fixture.conf, "-t", queue["topic"],
                        "-q", queue["queueId"], "-o", middle)
        assert places(found.lines) == places(expected), queue


def test_takes_a_bare_log_or_one_segment(unpack):
    fixture = unpack("broker-4.9.8")
    orders = [m for m in fixture.truth("messages") if m["topic"] == "orders"]
    log = fixture.store / "commitlog"
    assert places(mqstore("dump", log, "-t", "orders").lines) == places(orders)
    second = [m for m in orders if 262144 <= m["commitLogOffset"] < 524288]
    segment = shutil.copy(log / f"{262144:020d}", fixture.root / "saved.bin")
    assert places(mqstore("dump", segment, "-t", "orders").lines) == places(second)
    key = second[0]["properties"]["UNIQ_KEY"]
    assert places(mqstore("dump", segment, "-t", "orders", "-k", key).lines) == places(second[:1])
    assert "whole store" in mqstore("dump", log, "-g", "billing", "--unconsumed", code=2).err


def test_formats(unpack):
    fixture = unpack("broker-4.9.8")
    blobs = [m for m in fixture.truth("messages") if m["topic"] == "blobs"]
    dump = ("dump", fixture.store, "-t", "blobs")
    assert mqstore(*dump, "--format", "body").raw == b"".join(body_of(m) + b"\n" for m in blobs)
    assert mqstore(*dump, "--count").out == f"{len(blobs)}\n"
    assert not any({"body", "bodyBase64"} & set(m) for m in mqstore(*dump, "--no-body").lines)
    table = mqstore(*dump, "--format", "table").out.split("\n")
    assert table[0].startswith("STORED") and len(table) == len(blobs) + 2
    assert not any(ord(c) < 32 for line in table for c in line)


def test_reads_on_past_damage_however_it_gets_there(unpack):
    fixture = unpack("broker-4.9.8")
    orders = [m for m in fixture.truth("messages") if m["topic"] == "orders" and m["queueId"] == 1]
    victim = orders.pop(150)
    patch_log(fixture.store, victim["commitLogOffset"] + 90, b"\xff\xfe")
    for way in (["--scan"], ["-t", "orders"], ["-t", "orders", "-o", "0"]):
        result = mqstore("dump", fixture.store, "-q", 1, *way, code=4)
        assert places(m for m in result.lines if m["topic"] == "orders") == places(orders)
        assert result.err.count(f"damage at log offset {victim['commitLogOffset']}") == 1
    assert mqstore("dump", fixture.store, "-t", "orders", "-q", 1, "--limit", 150).err == ""
    assert "damage at" in mqstore("dump", fixture.store, "--id", victim["properties"]["UNIQ_KEY"],
                                  code=4).err
    assert "damage at" in mqstore("dump", fixture.store, "--at", victim["commitLogOffset"],
                                  code=4).err


def test_a_body_that_does_not_decompress_comes_as_stored(unpack):
    fixture = unpack("broker-4.9.8")
    first = fixture.truth("messages")[0]
    patch_log(fixture.store, 36, struct.pack(">i", 1))
    result = mqstore("dump", fixture.store, "--limit", 1, code=4)
    assert base64.b64decode(result.json["bodyBase64"]) == body_of(first)
    assert zlib.crc32(body_of(first)) & 0x7FFFFFFF == result.json["bodyCRC"]
    assert "log offset 0" in result.err
    mqstore("dump", fixture.store, "--limit", 1, "--format", "table", code=4)


def test_unpack_splits_inner_batches(unpack):
    fixture = unpack("store-5.3.3-batchcq")
    batches = [m for m in fixture.truth("messages")
               if m["topic"] == "BatchEvents" and m["queueId"] == 1]
    dump = ("dump", fixture.store, "-t", "BatchEvents", "-q", 1, "--unpack")
    members = mqstore(*dump).lines
    total = sum(int(m["properties"].get("INNER_NUM", 1)) for m in batches)
    assert [m["queueOffset"] for m in members] == list(range(total))
    assert body_of(members[1]) in body_of(batches[0]) and members[1]["sysFlag"] == 0
    assert mqstore(*dump, "-o", 2, "--limit", 1).json == members[2]
    assert mqstore(*dump, "-k", members[1]["msgId"]).json == members[1]
    assert mqstore(*dump, "--tags", "shipped").lines == [
        m for m in members if m.get("tags") == "shipped"]


def test_a_miss_says_why(unpack):
    fixture = unpack("broker-4.9.8-expired")
    messages = fixture.truth("messages")
    first = messages[0]
    live = {(m["topic"], m["queueId"]) for m in messages}
    gone = next(q["topic"] for q in fixture.truth("queues")
                if q["maxOffset"] and not any(topic == q["topic"] for topic, _ in live))
    for arguments, code, reason in [
        (["--at", 0], 1, "has expired: the log starts at 786432"),
        (["--id", first["offsetMsgId"][:16] + "0" * 16], 1, "has expired"),
        (["--id", "0A" + first["offsetMsgId"][2:]], 1, "another broker"),
        (["--at", 10**12], 1, "beyond the end"),
        (["--at", first["commitLogOffset"] + 5], 1, "inside the record that starts at 786432"),
        (["--at", first["commitLogOffset"], "--tags", "none"], 1, "other conditions"),
        (["-k", "nobody"], 1, "may have expired"),
        (["-t", "oders"], 0, "no topic 'oders'; nearest: orders"),
        (["-t", "orders", "-q", 9], 0, "highest queue id in use is 3"),
        (["-t", "orders", "-q", 0, "-o", 10**6], 0, "beyond the end of queue orders/0"),
        (["-t", gone], 0, "has expired"),
        (["-e", "2001-01-01"], 0, "has expired"),
        (["-b", "2199-01-01"], 0, "beyond the end"),
        (["-g", "biling", "--unconsumed"], 0, "no group 'biling'; nearest: billing"),
    ]:
        result = mqstore("dump", fixture.store, *arguments, code=code)
        assert result.out == "" and reason in result.err, arguments
    late = mqstore("dump", fixture.store, "-t", "orders", "-q", 0, "-o", 0, "--limit", 1)
    assert f"starts at {late.json['queueOffset']}" in late.err


@pytest.mark.parametrize("arguments, reason", [
    (["--where", "a = 1 b = 2"], "character 7"),
    (["--tags", "||"], "names no tag"),
    (["--grep", "("], "regular expression"),
    (["-k", ""], "empty"),
    (["-g", "billing"], "--unconsumed"),
    (["--unconsumed"], "-g GROUP"),
    (["-b", "1h", "-e", "2h"], "after the end"),
    (["--format", "body", "--no-body"], "nothing"),
])
def test_refuses_what_makes_no_sense(unpack, arguments, reason):
    result = mqstore("dump", unpack("broker-4.9.8-default").store, *arguments, code=2)
    assert reason in result.err and result.out == ""


def test_counts_messages_on_which_the_filter_fails(unpack):
    fixture = unpack("store-5.3.3")
    tagged = sum("TAGS" in m["properties"] for m in fixture.truth("messages"))
    result = mqstore("dump", fixture.store, "--where", "TAGS > 1")
    assert result.out == "" and f"skipped {tagged:,} messages" in result.err


def test_ends_quietly_on_a_closed_pipe(unpack):
    with start("dump", unpack("broker-4.9.8").store) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0
