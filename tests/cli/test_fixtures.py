"""Stores made for tests: typed and empty topics, small files, and the same bytes every time."""
import json
import os
import time

import pytest

from support import TINY, contents, eventually, fault_codes, jsonl, mqstore, start

EPOCH = 1_700_000_000


def at(epoch, **more):
    return {**os.environ, "SOURCE_DATE_EPOCH": str(epoch), **more}


def topics(store):
    return json.loads((store / "config/topics.json").read_text())["topicConfigTable"]


@pytest.mark.parametrize("kind", ["normal", "fifo", "delay", "transaction"])
def test_an_empty_topic_gets_its_type_and_takes_a_group(store, kind):
    mqstore("append", store, "-t", "t", "--topic-type", kind, "--queues", 2)
    assert topics(store)["t"]["attributes"] == {"message.type": kind.upper()}
    mqstore("offsets", store, "-g", "g", "-t", "t", "--set", 0, "--execute")
    assert fault_codes(store) == set()
    mqstore("append", store, "-t", "t", "--topic-type", kind, stdin="a\nb\nc")
    mqstore("append", store, "-t", "t", stdin="d")
    assert [(row["group"], row["lag"]) for row in
            mqstore("offsets", store, "--json").json["offsets"]] == [("g", 2), ("g", 2)]
    assert topics(store)["t"]["attributes"] == {"message.type": kind.upper()}


@pytest.mark.parametrize("made_with, found", [(["--topic-type", "fifo"], "FIFO"), ([], "NORMAL")])
@pytest.mark.parametrize("options, text", [
    (["-t", "t"], ""), (["-t", "t"], "x"), ([], '{"topic":"t","body":"x"}'),
    (["--as-broker"], '{"topic":"t","body":"x","properties":{"DELAY":1}}')])
def test_a_type_that_contradicts_the_topic_is_refused(store, made_with, found, options, text):
    mqstore("append", store, "-t", "t", *made_with)
    before = topics(store)
    result = mqstore("append", store, "--topic-type", "delay", *options, stdin=text, code=2)
    assert f"topic 't' is {found}, not DELAY" in result.err
    assert topics(store) == before and mqstore("dump", store, "--count").out == "0\n"


def test_small_files_still_take_the_largest_message_and_yield_to_a_size(store, tmp_path):
    mqstore("append", store, "-t", "t", "--small", stdin="x" * (4 << 20))
    mqstore("append", store, "-t", "t", "--small", stdin="x")
    assert sum(path.stat().st_size for path in store.rglob("*")) < 9 << 20
    other = tmp_path / "other"
    mqstore("append", other, "-t", "t", "--small", "--segment-size", "64KiB", stdin="x")
    assert sum(path.stat().st_size for path in other.rglob("*")) < 1 << 20


def test_quiet_leaves_only_what_was_asked_for(store):
    def run(*options):
        return mqstore("append", store, "-t", "t", "--quiet", *options, stdin="x")
    plain, acknowledged = run(), run("--ack")
    assert (plain.out, plain.err, len(acknowledged.lines), acknowledged.err) == ("", "", 1, "")
    assert run("--json").json["appended"] == 1


def test_equal_input_gives_equal_files_however_it_arrives(tmp_path):
    requests = [{}, {"DELAY": 2}, {"TIMER_DELAY_SEC": 60}, {"TRAN_MSG": True}]
    lines = [json.dumps({"topic": f"t{n // 2 % 3}", "body": "x" * 3000, "keys": "k",
                         "properties": requests[n % 4]}).encode() + b"\n" for n in range(800)]

    def make(store, jobs, zone, one_by_one):
        env = at(EPOCH, TZ=zone)
        mqstore("append", store, "-t", "empty", "--small", "--index-entries", 500,
                "--index-slots", 100, env=env)
        with start("append", store, "--as-broker", "--ack", "-j", jobs, env=env) as writer:
            for line in lines[:one_by_one]:
                writer.stdin.write(line)
                writer.stdin.flush()
                writer.stdout.readline()
            writer.communicate(b"".join(lines[one_by_one:]))
        assert writer.returncode == 0
        for topic in ("empty", "t0"):
            mqstore("offsets", store, "-g", f"of-{topic}", "-t", topic, "--set", "max",
                    "--execute", env=env)
        mqstore("append", store, "-t", "t0", stdin="same\nsame", env=env)
        return contents(store)

    first = make(tmp_path / "a", 1, "UTC", 0)
    assert make(tmp_path / "elsewhere/b", 4, "CST-8", 6) == first
    assert len([name for name in first if name.startswith("index/")]) > 2
    stored = mqstore("dump", tmp_path / "a", "--no-body").lines
    assert len({one["msgId"] for one in stored}) == 802
    assert {one[field] for one in stored for field in ("bornTimestamp", "storeTimestamp")} == {
        EPOCH * 1000}
    halves = [one for one in stored if "TRAN_MSG" in one["properties"]]
    assert halves and all(one["properties"]["__transactionId__"] == one["msgId"] for one in halves)
    assert fault_codes(tmp_path / "a") == {"timer-too-old"}


@pytest.mark.parametrize("days, is_skipped", [(6, False), (8, True)])
def test_a_timer_that_a_broker_would_skip_is_named_and_can_be_scheduled(store, days, is_skipped):
    env = at(int(os.environ["MQSTORE_NOW"]) // 1000 - days * 86400)
    for _ in range(2):
        result = mqstore("append", store, "-t", "t", "--as-broker", "--property",
                         "TIMER_DELAY_SEC=5", stdin="x", env=env)
        assert ("mqstore repair --execute" in result.err) == is_skipped
    assert fault_codes(store) == ({"timer-too-old"} if is_skipped else set())
    mqstore("repair", store, "--execute")
    assert fault_codes(store) == set()
    assert len(mqstore("dump", store, "--pending").lines) == 2


def test_other_input_gets_other_ids(tmp_path):
    ids = {mqstore("append", tmp_path / body, "-t", "t", "--ack", stdin=body,
                   env=at(EPOCH)).lines[0]["msgId"] for body in "ab"}
    assert len(ids) == 2


def test_index_files_sort_before_those_of_a_broker_in_any_zone(store):
    now = int(time.time())
    mqstore("append", store, "-t", "t", stdin="x", env=at(now))
    [name] = [path.name for path in (store / "index").iterdir()]
    assert name <= time.strftime("%Y%m%d%H%M%S000", time.gmtime(now - 12 * 3600))


def test_an_epoch_before_the_last_message_is_warned_of(store):
    assert mqstore("append", store, "-t", "t", stdin="x", env=at("")).err == ""
    assert "SOURCE_DATE_EPOCH is before" in mqstore("append", store, "-t", "t", stdin="x",
                                                    env=at(EPOCH)).err


@pytest.mark.parametrize("value", ["yesterday", "-1", "1.5", "1700000000000", "12 "])
def test_a_malformed_epoch_is_refused(store, value):
    assert "SOURCE_DATE_EPOCH" in mqstore("append", store, "-t", "t", env=at(value), code=2).err
    assert not store.exists()
    mqstore("append", store, "-t", "t")
    assert "SOURCE_DATE_EPOCH" in mqstore("offsets", store, "-g", "g", "-t", "t", "--set", 0,
                                          "--execute", env=at(value), code=2).err


@pytest.mark.parametrize("options, text", [
    ([], "{"), (["-t", "t", "--segment-size", 256], "x" * 300), (["--no-reput"], "{"),
    (["-t", "t"], '{"topic":"t","queueOffset":0,"commitLogOffset":0}')])
def test_a_first_append_that_stores_nothing_leaves_nothing(tmp_path, options, text):
    mqstore("append", tmp_path / "new/store", *options, stdin=text, code=2)
    mqstore("append", tmp_path, *options, stdin=text, code=2)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_keeps_an_empty_store_that_was_there(store):
    mqstore("append", store, "-t", "t", *TINY)
    mqstore("append", store, stdin="{", code=2)
    assert "t" in topics(store)


def test_a_failure_keeps_a_new_store_that_another_writer_waits_for(store):
    def locks():
        with open("/proc/locks") as table:
            return sum(f":{(store / 'lock').stat().st_ino} " in row and "READ" in row
                       for row in table)

    with start("append", store) as failing:
        eventually((store / "abort").exists)
        with start("append", store) as waiting:
            eventually(lambda: locks() == 2)
            failing.communicate(b"{")
            waiting.communicate(jsonl([{"topic": "t", "body": "kept"}]).encode())
    assert (failing.returncode, waiting.returncode) == (2, 0)
    assert (store / "lock").exists() and mqstore("dump", store).json["body"] == "kept"
