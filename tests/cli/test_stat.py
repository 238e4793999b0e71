"""`stat` against the truth, and as a terminal shows it."""
import collections
import os
import shutil
import time

import pytest

from support import STORES, jsonl, mqstore, patch_log, snapshot
from terminal import cells, on_terminal


def ranges(queues):
    return {(q["topic"], q["queueId"]): (q["minOffset"], q["maxOffset"])
            for q in queues if q["maxOffset"]}


def true_ranges(fixture):
    """4.x gives a fully expired queue min 0, where 5.x and mqstore give its max."""
    live = {(entry["topic"], entry["queueId"]) for entry in fixture.truth("cq")}
    return {queue: (low if queue in live else high, high)
            for queue, (low, high) in ranges(fixture.truth("queues")).items()}


def totals(messages, name_of):
    found = collections.defaultdict(lambda: (0, 0))
    for message in messages:
        count, size = found[name_of(message)]
        found[name_of(message)] = (count + 1, size + message["storeSize"])
    return dict(found)


@pytest.mark.parametrize("name", STORES)
def test_overview_agrees_with_rocketmq(unpack, name):
    fixture = unpack(name)
    messages = fixture.truth("messages")
    before = snapshot(fixture.store)
    report = mqstore("stat", fixture.store, "-c", fixture.conf, "--json").json
    assert snapshot(fixture.store) == before
    assert report["messages"] == len(messages)
    last = messages[-1]
    assert report["maxCommitLogOffset"] == last["commitLogOffset"] + last["storeSize"]
    assert report["firstTimestamp"] == messages[0]["storeTimestamp"]
    assert report["lastTimestamp"] == last["storeTimestamp"]
    assert ranges(report["queues"]) == true_ranges(fixture)
    assert ({t["topic"]: (t["messages"], t["bytes"]) for t in report["topics"] if t["messages"]} ==
            totals((m for m in messages if not m["sysFlag"] & 4), lambda m: m["topic"]))
    killed = name.endswith("killed")
    assert report["state"] == ("crashed" if killed else "clean")
    assert report["undispatchedMessages"] == (434 if killed else 0)
    assert (report["unindexedBytes"] > 0) == killed


def test_says_what_queues_and_index_lack(unpack):
    fixture = unpack("broker-4.9.8")
    shutil.rmtree(fixture.store / "consumequeue/payments")
    min((fixture.store / "consumequeue/orders/0").iterdir()).unlink()
    sorted((fixture.store / "index").iterdir())[1].unlink()
    report = mqstore("stat", fixture.store, "--json").json
    assert ranges(report["queues"]) == true_ranges(fixture)
    payments = sum(m["topic"] == "payments" for m in fixture.truth("messages"))
    assert report["undispatchedMessages"] == payments + 100
    text = mqstore("stat", fixture.store).out
    assert f"queues lack {payments + 100} messages, index lacks" in text


def test_damage_that_it_meets_is_exit_4(unpack):
    fixture = unpack("broker-4.9.8")
    patch_log(fixture.store, 100, b"\xff\xfe")
    assert "damaged" in mqstore("stat", fixture.store, code=4).out
    mqstore("stat", fixture.store, "--by", "tag", code=4)


@pytest.mark.parametrize("by, name_of", [
    ("topic", lambda m: m["topic"]),
    ("queue", lambda m: f"{m['topic']}/{m['queueId']}"),
    ("tag", lambda m: m["properties"].get("TAGS", "")),
    ("producer", lambda m: m["bornHost"].rsplit(":", 1)[0].replace("0:0:0:0:0:0:0:1", "[::1]")),
    ("hour", lambda m: time.strftime("%F %H:00", time.gmtime(m["storeTimestamp"] / 1000 + 19800))),
])
def test_by(unpack, by, name_of):
    fixture = unpack("broker-4.9.8")
    messages = fixture.truth("messages")
    begin = messages[1000]["storeTimestamp"]
    later_orders = [m for m in messages if m["topic"] == "orders" and m["storeTimestamp"] >= begin]
    for narrowing, expected in (([], messages), (["-t", "orders", "-b", begin], later_orders)):
        shares = mqstore("stat", fixture.store, "--by", by, "--json", *narrowing,
                         env={**os.environ, "TZ": "IST-5:30"}).json["shares"]
        assert {s["name"]: (s["messages"], s["bytes"]) for s in shares} == totals(expected, name_of)
        assert by == "hour" or shares == sorted(shares, key=lambda share: -share["bytes"])


def test_the_overview_fits_a_screen_and_a_pipe_gets_whole_names(unpack):
    fixture = unpack("broker-4.9.8")
    lines = on_terminal("stat", fixture.store, NO_COLOR="1").splitlines()
    assert len(lines) < 24 and max(map(cells, lines)) == 80
    assert "long-" + "x" * 122 in mqstore("stat", fixture.store, "--all").out


def test_colour_only_on_a_terminal_that_wants_it(unpack):
    store = unpack("broker-4.9.8-default").store
    assert "\x1b[" in on_terminal("stat", store)
    assert "\x1b" not in on_terminal("stat", store, NO_COLOR="1") + mqstore("stat", store).out


def test_wide_characters_keep_columns_aligned(unpack):
    store = unpack("broker-4.9.8").store
    lines = on_terminal("stat", store, "--by", "tag", NO_COLOR="1").splitlines()[1:]
    assert any("已发货" in line for line in lines) and any("🚀" in line for line in lines)
    assert len({cells(line[:line.index("%")]) for line in lines}) == 1
    table = on_terminal("dump", store, "--format", "table", NO_COLOR="1").splitlines()
    assert max(map(cells, table)) == 80


def test_a_json_report_cannot_drive_a_terminal(store):
    tag = "\x1b[2J\x7f\u009b订单"
    mqstore("append", store, "-t", "t", "--tags", tag, stdin="x\n")
    result = mqstore("stat", store, "--by", "tag", "--json")
    assert result.json["shares"][0]["name"] == tag
    assert "\\u001b[2J\\u007f\\u009b订单" in result.out


@pytest.mark.parametrize("with_keys", [range(0), range(150, 250), range(399, 400)])
def test_keys_are_sought_in_all_of_a_gap_in_the_index(store, with_keys):
    mqstore("append", store, stdin=jsonl(
        {"topic": "t", "body": os.urandom(8000).hex(), "msgId": f"ID{n}"}
        for n in range(400)))
    for n, message in enumerate(mqstore("dump", store).lines):
        if n not in with_keys:
            end = message["commitLogOffset"] + message["storeSize"]
            with open(store / "commitlog" / f"{0:020d}", "rb") as log:
                at = os.pread(log.fileno(), 100, end - 100).index(b"UNIQ_KEY")
            patch_log(store, end - 100 + at, b"X")
    shutil.rmtree(store / "index")
    report = mqstore("stat", store, "--json").json
    assert report["unindexedBytes"] == (report["maxCommitLogOffset"] if with_keys else 0)
    assert ("no gap found in the index" in mqstore("stat", store).out) == (not with_keys)


def test_long_names_are_counted_separately_only_up_to_a_limit(store):
    mqstore("append", store, stdin=jsonl(
        {"topic": "t", "body": "x", "tags": f"{n:016384}"} for n in range(1030)))
    report = mqstore("stat", store, "--by", "tag", "--json").json
    assert (report["messages"], len(report["shares"])) == (1030, 1024)
