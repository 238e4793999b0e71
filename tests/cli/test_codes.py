"""Each fault has its finding, and the finding has its remedy. Scripts rely on these codes."""
import json
import re
import shutil
import struct

import pytest

import damage
from damage import KINDS, Victim, load_table
from support import PROJECT, TINY, contents, mqstore, patch


def edit_topic(victim, topic, **fields):
    path = victim.store / "config/topics.json"
    table = load_table(path)
    if fields:
        table["topicConfigTable"][topic].update(fields)
    else:
        del table["topicConfigTable"][topic]
    path.write_text(json.dumps(table))


def group_beyond_its_queue(victim):
    path = victim.store / "config/consumerOffset.json"
    table = load_table(path)
    table["offsetTable"]["orders@billing"]["0"] = 9999
    path.write_text(json.dumps(table))


def segment_far_beyond_the_end(victim):
    start = int(victim.segments[-1].name) + 3 * victim.segment_size
    victim.segment(start).write_bytes(bytes(victim.segment_size))


def index_ahead_and_switched_off(victim):
    damage.index_ahead(victim, 0.9)
    (victim.store / "mqstore").mkdir()
    (victim.store / "mqstore/broker.conf").write_text("messageIndexEnable=false\n")


def zero_tables(*names):
    return lambda victim: [damage.zero_file(victim.store / "config" / name) for name in names]


def of_kind(name):
    return lambda victim: KINDS[name](victim, 0.6)


# The harm, its only finding, and the actions that come before "close-store".
CASES = [
    (of_kind("flipped_body"), "log-damage", ["fill-damage", "rebuild-queues", "rebuild-index"]),
    (of_kind("stale_records"), "torn-tail", ["cut-tail"]),
    (of_kind("empty_next_segment"), "segment-size", ["remove-segment"]),
    (segment_far_beyond_the_end, "surplus-segment", ["remove-segment"]),
    (of_kind("stray_backup"), "stray-file", ["remove-stray"]),
    (lambda victim: victim.flip(victim.record(0.5), damage.QUEUE_OFFSET_AT + 5), "record-label",
     ["relabel-record"]),
    (lambda victim: patch(victim.queue_files()[-1], 2000, bytes(20)), "queue-file-size",
     ["resize-file"]),
    (of_kind("queue_behind"), "queue-behind", ["rebuild-queues"]),
    (of_kind("index_ahead"), "index-ahead", ["rebuild-index"]),
    (index_ahead_and_switched_off, "index-ahead", ["remove-index"]),
    (zero_tables("consumerOffset.json"), "config-damaged",
     ["restore-config", "check-transactions"]),
    (zero_tables("consumerOffset.json", "consumerOffset.json.bak"), "config-lost",
     ["reset-config", "check-transactions"]),
    (lambda victim: edit_topic(victim, "orders"), "topic-unlisted", ["list-topics"]),
    (group_beyond_its_queue, "position-ahead", ["pull-back"]),
    (Victim.crash, "not-closed", []),
]


def findings(store, *options):
    return [one["code"] for one in mqstore("verify", store, "--json", *options, code=None).json[
        "findings"]]


def actions(store, *options):
    return [one["code"] for one in mqstore("repair", store, "--json", *options).json["actions"]]


@pytest.mark.parametrize("harm, finding, remedy", CASES, ids=[case[1] for case in CASES])
def test_a_finding_and_its_remedy(victim, harm, finding, remedy):
    harm(victim)
    of_crash = {"index-dropped", "not-closed"} if (victim.store / "abort").exists() else set()
    assert sorted(findings(victim.store)) == sorted({finding} | of_crash)
    assert actions(victim.store, "--execute") == [*remedy, "close-store"]
    assert findings(victim.store) == ["stand-ins"] * (finding == "log-damage")


def test_a_wrong_queue_type_is_left_to_the_operator(victim):
    edit_topic(victim, "orders", attributes={"queue.type": "BatchCQ"})
    report = mqstore("repair", victim.store, "--execute", "--json", code=4).json
    assert (report["actions"], [one["code"] for one in report["unmended"]]) == ([], ["topic-type"])


def test_an_index_that_a_recovery_has_added_to_again(store):
    mqstore("append", store, *TINY, "-t", "t", stdin="one")
    [index] = (store / "index").iterdir()
    entries_at = 40 + 4 * 20
    entry = index.read_bytes()[entries_at + 20:entries_at + 36]
    patch(index, entries_at + 40, entry + struct.pack(">i", 1))
    patch(index, 40 + 4 * (int.from_bytes(entry[:4], "big") % 20), struct.pack(">i", 2))
    patch(index, 36, struct.pack(">i", 3))
    assert findings(store) == ["index-duplicates"]


def test_holes_that_repeat_a_neighbour_satisfy_every_writer(victim):
    damage.flipped_body(victim, 0.5)
    mqstore("repair", victim.store, "--execute", "--holes", "repeat")
    queues = contents(victim.store / "consumequeue")
    mqstore("reput", victim.store, "--rebuild")
    assert contents(victim.store / "consumequeue") == queues
    assert (findings(victim.store), actions(victim.store)) == (["queue-repeats"], [])
    mqstore("append", victim.store, "-t", victim.busiest_queue()[0], stdin="x\n" * 8)


@pytest.mark.parametrize("has_queues", [True, False])
def test_two_records_with_one_queue_offset_satisfy_every_writer(store, has_queues):
    mqstore("append", store, *TINY, "-t", "t", "-q", 0, stdin="message\n" * 6)
    victim = Victim(store)
    for record in victim.records[3:]:
        victim.write(record.at + damage.QUEUE_OFFSET_AT, struct.pack(">q", record.offset - 1))
    [queue] = victim.queue_files()
    entries = queue.read_bytes()
    queue.write_bytes(entries[:40] + entries[60:] + bytes(20))
    if not has_queues:
        shutil.rmtree(store / "consumequeue")
    mqstore("reput", store)
    assert (findings(store), actions(store)) == (["record-shadowed"], [])
    mqstore("reput", store, "--rebuild")
    [ack] = mqstore("append", store, "-t", "t", "-q", 0, "--ack", stdin="x").lines
    assert ack["queueOffset"] == 5


def test_an_interrupted_change_is_planned_first(victim):
    damage.flipped_body(victim, 0.5)
    mqstore("repair", victim.store, "--execute")
    (victim.store / "mqstore/repair/1/done").unlink()
    assert "repair-unfinished" in findings(victim.store)
    assert actions(victim.store)[0] == "finish-repair"


def test_a_writers_change_is_named_when_it_is_undone(victim):
    mqstore("offsets", victim.store, "-g", "billing", "-t", "orders", "--set", "min", "--execute")
    assert actions(victim.store, "--undo") == ["by-writer"]


def test_every_code_of_the_source_is_in_the_manual_and_in_a_test():
    def text_of(*patterns):
        return "".join(path.read_text() for pattern in patterns for path in PROJECT.glob(pattern))
    source = text_of("libstore/verify/*_check.cpp", "libstore/repair/*repair*.cpp",
                     "libstore/repair/placing.cpp", "libstore/repair/store_copy.cpp",
                     "libstore/journal/journal.hpp")
    codes = set(re.findall(r'(?<!command\()"([a-z]+(?:-[a-z]+)+|checkpoint)"', source))
    codes -= {"stand-in", "finished-copy", "mqstore-trim"}  # A noun, and files.
    assert len(codes) > 50
    manual = text_of("man/mqstore-verify.1.scd", "man/mqstore-repair.1.scd")
    tests = text_of("tests/cli/*.py", "tests/unit/*.cpp")
    assert {code for code in codes if f"*{code}*" not in manual} == set()
    assert {code for code in codes if f'"{code}"' not in tests} == set()
