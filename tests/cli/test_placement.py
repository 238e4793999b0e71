"""Every whole record is kept: segments under other names, copies, and misdirected writes."""
import os
import shutil
import struct

import pytest

import damage
from damage import PAGE, Victim, read_log
from support import TINY, contents, mqstore, patch


@pytest.fixture
def victim(unpack):
    return Victim(unpack("broker-4.9.8").store)


def run(victim, command, *options, code=0):
    return mqstore(command, victim.store, *victim.options, *options, code=code)


def errors(report):
    return [one["code"] for one in report["findings"] if one["severity"] == "error"]


def files(store):
    return {name: digest for name, digest in contents(store).items()
            if name not in ("lock", "mqstore/closed")}


def mend(victim, *codes):
    """Repairs once, checks all that must then hold, and undoes it. Returns verify's report."""
    before = files(victim.store)
    report = run(victim, "verify", "--json", code=1).json
    assert errors(report) == list(codes)
    assert report["messages"] == len(victim.intact)
    repair = run(victim, "repair", "--execute", "--json").json
    assert [(one["topic"], one["queueId"], one["queueOffset"]) for one in repair["lost"]] == sorted(
        (*one.queue, one.offset) for one in victim.records
        if one.at in victim.touched and one.queue)
    assert ("place-records" in [one["code"] for one in repair["actions"]]) == bool(
        {"segment-misnamed", "segment-copy", "record-misplaced"} & set(codes))
    victim.assert_repaired()
    assert {path.stat().st_size for path in damage.segments_of(victim.store)} == {
        victim.segment_size}
    assert victim.touched or read_log(victim.store) == victim.records
    assert errors(run(victim, "verify", "--json").json) == []
    assert run(victim, "repair", "--json").json["actions"] == []
    run(victim, "repair", "--undo")
    assert files(victim.store) == before
    return report


def refused(victim, code):
    before = files(victim.store)
    assert errors(run(victim, "verify", "--json", code=1).json)[0] == code
    for command in (["repair"], ["repair", "--execute"], ["reput"]):
        said = run(victim, *command, code=2).err
    assert files(victim.store) == before
    return said


def swap(one, other):
    spare = one.rename(one.with_name("spare"))
    other.rename(one)
    spare.rename(other)


def name_after(victim, segment, count):
    return segment.with_name(f"{int(segment.name) + count * victim.segment_size:020d}")


def rename(number, count):
    return lambda v: v.segments[number].rename(name_after(v, v.segments[number], count))


def shift_all_names(victim):
    for segment in reversed(victim.segments):
        segment.rename(name_after(victim, segment, 1))


def to_bak(*numbers):
    return lambda v: [v.segments[n].rename(v.segments[n].with_suffix(".bak")) for n in numbers]


def join_two_files(victim):
    with open(victim.segments[1], "ab") as file:
        file.write(victim.segments[2].read_bytes())
    victim.segments[2].unlink()


NAMES = {
    "swapped": (lambda v: swap(*v.segments[1:3]), "segment-misnamed"),
    "first and last swapped": (lambda v: swap(v.segments[0], v.segments[-1]), "segment-misnamed"),
    "named far beyond the end": (rename(2, 10**9), "segment-misnamed"),
    "first named after the end": (rename(0, 7), "segment-misnamed"),
    "all names shifted": (shift_all_names, "segment-misnamed"),
    "a name between two": (
        lambda v: v.segments[2].rename(v.segments[2].with_name(f"{12345:020d}")), "segment-copy"),
    "only as .bak": (to_bak(2), "segment-copy"),
    "both ends as .bak": (to_bak(0, 1, -1), "segment-copy"),
    "all as .bak": (to_bak(*range(6)), "segment-copy"),
    "two files joined": (join_two_files, "record-misplaced"),
}


@pytest.mark.parametrize("name", NAMES)
def test_a_segment_under_another_name(victim, name):
    harm, code = NAMES[name]
    harm(victim)
    victim.crash()
    assert "mqstore repair" in run(victim, "reput", code=2).err
    mend(victim, code, *["segment-size"] * (harm is join_two_files))


def test_swapped_and_damaged_segments_without_queues(victim):
    damage.flipped_body(victim, 0.3)
    swap(*victim.segments[1:3])
    damage.derived_files_gone(victim, 0)
    victim.options = ["-c", victim.store.parent / "broker.conf"]
    mend(victim, "segment-misnamed", "log-damage", "queue-behind")


def test_the_forecast_is_for_the_files_as_they_are(victim):
    """A broker does not check a record's own offset. It stops where the last segment's records end,
    and deletes the file after that."""
    swap(*victim.segments[-2:])
    start = int(victim.segments[-2].name)
    restart = mend(victim, "segment-misnamed")["restart"]
    assert restart["discardsMessages"] == sum(
        start <= one.at < start + victim.segment_size for one in victim.records)


@pytest.mark.parametrize("keep", [1 / 2, 0.9, None], ids=["half", "most", "no zeros"])
def test_all_segments_cut_short(victim, keep):
    for segment in victim.segments:
        size = len(segment.read_bytes().rstrip(b"\0")) + 2
        victim.cut(int(segment.name) + int(keep * victim.segment_size if keep else size))
    mend(victim, *["segment-size"] * len(victim.segments))


def test_the_intact_records_of_two_copies_are_used(victim):
    segment = victim.segments[2]
    copy, start = shutil.copy(segment, segment.with_suffix(".bak")), int(segment.name)
    patch(segment, 3 * PAGE, bytes(9 * PAGE))
    os.truncate(segment, 40 * PAGE)
    patch(copy, 20 * PAGE, bytes(PAGE))
    patch(copy, 5 * PAGE, bytes(PAGE))
    victim.touch(start + 5 * PAGE, start + 6 * PAGE)
    mend(victim, "segment-copy", "log-damage")


def test_a_copy_that_is_ahead_of_the_last_segment(victim):
    last = victim.segments[-1]
    shutil.copy(last, last.with_name("newer"))
    patch(last, victim.records[-20].at - int(last.name), bytes(victim.end - victim.records[-20].at))
    mend(victim, "segment-copy")


def test_one_name_in_two_directories(unpack):
    fixture = unpack("store-5.3.3-multipath")
    victim = Victim(fixture.store, conf=fixture.conf)
    segment = victim.segments[1]
    other = next(path.parent for path in victim.segments if path.parent != segment.parent)
    patch(shutil.copy(segment, other), PAGE, bytes(PAGE))
    patch(segment, 9 * PAGE, bytes(PAGE))
    mend(victim, "segment-copy")


def test_a_copy_takes_the_place_of_earlier_stand_ins(victim, tmp_path):
    segment = victim.segments[2]
    good = shutil.copy(segment, tmp_path / "good")
    patch(segment, 3 * PAGE, bytes(2 * PAGE))
    patch(segment, victim.segment_size - 2 * PAGE, bytes(2 * PAGE))
    run(victim, "repair", "--execute")
    shutil.copy(good, segment.with_suffix(".good"))
    run(victim, "repair", "--execute")
    assert read_log(victim.store) == victim.records
    victim.assert_repaired()
    assert run(victim, "verify", "--json").json["findings"] == []


def test_a_copy_of_a_segment_that_expired_long_ago_stays_out(victim):
    victim.segments[0].rename(victim.segments[0].with_suffix(".bak"))
    victim.segments[1].unlink()
    assert errors(run(victim, "verify", "--json", code=1).json) == ["stray-file"]


@pytest.mark.parametrize("has_own", [True, False])
def test_a_copy_of_another_history_stops_everything(victim, tmp_path, has_own):
    mqstore("append", tmp_path / "other", "--segment-size", victim.segment_size, *TINY[2:],
            "--keep-store-time",
            stdin='{"topic":"t","body":"%s","storeTimestamp":5}\n' % ("x" * 900) * 600)
    segment = victim.segments[1]
    shutil.copy(tmp_path / "other/commitlog" / segment.name, segment.with_suffix(".bak"))
    if not has_own:
        segment.unlink()
    assert "another history" in refused(victim, "segment-conflict")


def test_a_segment_whose_records_are_far_beyond_the_end_is_refused(victim):
    far = name_after(victim, victim.segments[-1], 10**6)
    raw = victim.records[0].raw
    far.write_bytes((raw[:damage.OWN_OFFSET_AT] + struct.pack(">q", int(far.name))
                     + raw[damage.SYS_FLAG_AT:]).ljust(victim.segment_size, b"\0"))
    assert "999999 files" in refused(victim, "segment-far-off")


@pytest.mark.parametrize("to_end", [False, True], ids=["into the log", "beyond its end"])
def test_the_records_of_a_misdirected_write_are_put_back(victim, to_end):
    begin = int(victim.segments[1].name) + 7 * PAGE
    data = victim.segments[1].read_bytes()[7 * PAGE:9 * PAGE]
    victim.write(begin, bytes(len(data)))
    victim.touched -= {one.at for one in victim.records
                       if begin <= one.at and one.end <= begin + len(data)}
    target = victim.end // PAGE * PAGE + PAGE if to_end else begin + 2 * victim.segment_size
    victim.write(target, data)
    mend(victim, "record-misplaced", "log-damage", "log-damage",
         "torn-tail" if to_end else "log-damage")


def test_a_flipped_offset_does_not_move_a_record_into_other_damage(victim):
    record = next(one for one in victim.records if one.at > victim.segment_size + 9 * PAGE)
    victim.write(record.at + damage.OWN_OFFSET_AT,
                 struct.pack(">q", record.at ^ 2 * victim.segment_size))
    victim.write((record.at ^ 2 * victim.segment_size) - PAGE, bytes(4 * PAGE))
    mend(victim, "log-damage", "log-damage")


def test_segments_of_one_record_each(store):
    mqstore("append", store, *TINY, "-t", "t", stdin=("x" * 40000 + "\n") * 4)
    victim = Victim(store)
    swap(*victim.segments[2:4])
    mend(victim, "segment-misnamed")
