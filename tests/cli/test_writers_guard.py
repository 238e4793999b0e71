"""append, reput and rebuild-index finish a crash, and refuse every other kind of damage."""
import re
import shutil

import pytest

from damage import delete_topic
from support import contents, mqstore

WRITERS = {
    "append": ["append", "-t", "orders"],
    "append --no-reput": ["append", "-t", "orders", "--no-reput"],
    "reput": ["reput"],
    "reput --rebuild": ["reput", "--rebuild"],
    "reput -t": ["reput", "-t", "payments"],
    "rebuild-index": ["rebuild-index"],
}


def write(writer, store, code=0, stdin="x"):
    return mqstore(writer[0], store, *writer[1:], stdin=stdin, code=code)


def flip_last_record(victim):
    victim.flip(victim.records[-1], victim.records[-1].body_at)


def zero_last_records(victim):
    begin = victim.records[-3].at
    victim.write(begin, bytes(victim.end - begin))


def swap_last_segments(victim):
    one, other = victim.segments[-2:]
    spare = one.rename(victim.store.parent / "spare")
    other.rename(one)
    spare.rename(other)


def remove_last_segment(victim):
    victim.remove(victim.segments[-1])


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("harm, crashed", [
    (flip_last_record, False), (zero_last_records, False),
    (swap_last_segments, False), (swap_last_segments, True),
    (remove_last_segment, False), (remove_last_segment, True)])
def test_what_no_crash_explains_is_refused_and_nothing_changes(victim, writer, harm, crashed):
    harm(victim)
    if crashed:
        victim.crash()
    before = contents(victim.store)
    assert "mqstore repair" in write(WRITERS[writer], victim.store, code=2).err
    assert contents(victim.store) == before


@pytest.mark.parametrize("writer", WRITERS)
def test_a_torn_end_is_cut_through_the_journal_and_named(victim, writer):
    last = victim.records[-1]
    topic, queue = last.queue
    mqstore("offsets", victim.store, "-g", "g", "-t", topic, "--set", "max", "--execute")
    flip_last_record(victim)
    victim.crash()
    before = contents(victim.store)
    said = write(WRITERS[writer], victim.store, stdin="").err
    assert f"lost in the crash: {topic}/{queue} offsets {last.offset} to {last.offset}" in said
    [row] = mqstore("offsets", victim.store, "-g", "g", "-t", topic, "-q", queue, "--json").json[
        "offsets"]
    assert row["offset"] == row["maxOffset"] == last.offset
    mqstore("verify", victim.store)
    if WRITERS[writer][0] != "append":
        mqstore("repair", victim.store, "--undo")
        assert contents(victim.store) == before


def test_a_deleted_topic_that_a_recovery_gave_queue_files_stays_deleted(victim):
    topic, queue = victim.busiest_queue()
    newest = victim.queue_files()[-1]
    entries = newest.read_bytes()
    delete_topic(victim.store, topic)
    newest.parent.mkdir(parents=True)
    newest.write_bytes(entries)
    before = contents(victim.store / "consumequeue")
    assert mqstore("repair", victim.store, "--json").json["actions"] == []
    assert "--restore-topic" in mqstore("reput", victim.store).err
    assert contents(victim.store / "consumequeue") == before
    findings = mqstore("verify", victim.store, "--json").json["findings"]
    assert [one["code"] for one in findings] == ["topic-deleted"]


def test_reput_and_repair_stop_at_the_same_dledger_commit_point(unpack):
    made = []
    for command in (["reput"], ["repair", "--execute"]):
        fixture = unpack("broker-4.9.8-dledger")
        checkpoint = fixture.store / "dledger-n0/checkpoint"
        checkpoint.write_text(re.sub(r"(?<=committedIndex=)\d+", lambda old: str(int(old[0]) - 100),
                                     checkpoint.read_text()))
        shutil.rmtree(fixture.store / "consumequeue")
        mqstore(command[0], fixture.store, *command[1:])
        made.append(mqstore("dump-cq", fixture.store).lines)
    committed = {one["commitLogOffset"] for one in fixture.truth("messages")[:-100]}
    assert made[0] == made[1] == [
        entry for entry in fixture.truth("cq") if entry["commitLogOffset"] in committed]


def test_a_new_index_shape_is_part_of_the_same_change_as_the_index(victim):
    before = contents(victim.store)
    mqstore("rebuild-index", victim.store, "--index-slots", 7, "--index-entries", 1000)
    (victim.store / "mqstore/broker.conf").unlink()
    (victim.store / "mqstore/repair/1/done").unlink()
    mqstore("reput", victim.store)
    assert "maxHashSlotNum=7" in (victim.store / "mqstore/broker.conf").read_text()
    mqstore("repair", victim.store, "--undo")
    assert contents(victim.store) == before
