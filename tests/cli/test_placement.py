"""Every whole record is kept: segments under other names, copies, and misdirected writes."""
import json
import os
import shutil
import struct
from types import SimpleNamespace

import pytest

import damage
from damage import PAGE, Victim, read_log
from support import TINY, contents, mqstore, patch


def run(victim, command, *options, code=0):
    return mqstore(command, victim.store, *victim.options, *options, code=code)


def errors(report):
    return [one["code"] for one in report["findings"] if one["severity"] == "error"]


def files(store, *folders):
    if folders:
        return [contents(store / folder) for folder in folders]
    return {name: digest for name, digest in contents(store).items()
            if name not in ("lock", "mqstore/closed")}


def lose_queues(victim):
    damage.derived_files_gone(victim, 0)
    victim.options = ["-c", victim.store.parent / "broker.conf"]


def mend(victim, *codes, places=True):
    """Repairs once, checks all that must then hold, and undoes it. Returns verify's report."""
    before = files(victim.store)
    report = run(victim, "verify", "--json", code=1).json
    assert errors(report) == list(codes)
    assert report["messages"] == len(victim.intact)
    repair = run(victim, "repair", "--execute", "--json").json
    assert [(one["topic"], one["queueId"], one["queueOffset"]) for one in repair["lost"]] == sorted(
        (*one.queue, one.offset) for one in victim.records
        if one.at in victim.touched and one.queue)
    assert ("place-records" in [one["code"] for one in repair["actions"]]) == places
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


def to_lost_and_found(victim):
    folder = victim.segments[2].with_name("lost+found")
    folder.mkdir()
    victim.segments[2].rename(folder / "#1207")


MISNAMED, ONLY_COPY = ["segment-misnamed"], ["missing-segment", "stray-file"]
NAMES = {
    "swapped": (lambda v: swap(*v.segments[1:3]), MISNAMED),
    "first and last swapped": (lambda v: swap(v.segments[0], v.segments[-1]), MISNAMED),
    "named far beyond the end": (rename(2, 10**9), MISNAMED),
    "first named after the end": (rename(0, 7), MISNAMED),
    "all names shifted": (shift_all_names, MISNAMED),
    "a name between two": (
        lambda v: v.segments[2].rename(v.segments[2].with_name(f"{12345:020d}")), ONLY_COPY),
    "only as .bak": (to_bak(2), ONLY_COPY),
    "in lost+found": (to_lost_and_found, ONLY_COPY),
    "both ends as .bak": (to_bak(0, 1, -1), ["stray-file"]),
    "all as .bak": (lambda v: to_bak(*range(len(v.segments)))(v), ["stray-file"]),
    "two files joined": (join_two_files, ["record-misplaced", "segment-size"]),
}


@pytest.mark.parametrize("has_queues", [True, False], ids=["queues", "no queues"])
@pytest.mark.parametrize("name", NAMES)
def test_a_segment_under_another_name(victim, name, has_queues):
    harm, codes = NAMES[name]
    harm(victim)
    victim.crash()
    if not has_queues:
        lose_queues(victim)
    assert "mqstore repair" in run(victim, "reput", code=2).err
    mend(victim, *codes, *["queue-behind"] * (not has_queues))


def dledger_victim(unpack, name):
    fixture = unpack(name)
    segments = sorted([*fixture.store.glob("commitlog/*"), *fixture.store.glob("dledger-*/data/*")],
                      key=lambda path: path.name)
    return SimpleNamespace(store=fixture.store, options=["-c", fixture.conf], segments=segments,
                           segment_size=segments[0].stat().st_size)


def damage_two_copies(victim):
    """The first page has the entry without a record that a new leader writes."""
    for segment in victim.segments[:2]:
        patch(shutil.copy(segment, segment.with_suffix(".bak")), 20 * PAGE, bytes(PAGE))
        patch(segment, 0, bytes(PAGE))
        os.truncate(segment, 40 * PAGE)


def cut_all_zeros_off(victim):
    for segment in victim.segments:
        os.truncate(segment, len(segment.read_bytes().rstrip(b"\0")) + 3)


DLEDGER_HARMS = {name: harm for name, (harm, _) in NAMES.items()} | {
    "two damaged copies": damage_two_copies, "cut short": cut_all_zeros_off}


@pytest.mark.parametrize("sample, name", [
    *(("broker-4.9.8-dledger", name) for name in DLEDGER_HARMS),
    *(("broker-4.9.7-dledger-mixed", name) for name in (
        "first and last swapped", "all as .bak", "two damaged copies"))])
def test_a_dledger_log_gets_its_own_bytes_back(unpack, sample, name):
    victim = dledger_victim(unpack, sample)
    log = [segment.read_bytes() for segment in victim.segments]
    messages = run(victim, "dump", "--count").out
    DLEDGER_HARMS[name](victim)
    before = files(victim.store, "dledger-n0/data", "commitlog")
    assert "does not write" not in run(victim, "verify", code=1).out
    assert run(victim, "repair", "--execute", "--json").json["lost"] == []
    assert [segment.read_bytes() for segment in victim.segments] == log
    run(victim, "verify")
    assert run(victim, "dump", "--count").out == messages
    assert run(victim, "repair", "--json").json["actions"] == []
    run(victim, "repair", "--undo")
    assert files(victim.store, "dledger-n0/data", "commitlog") == before


def test_a_dledger_log_that_would_still_need_fillers_is_left_alone(unpack):
    victim = dledger_victim(unpack, "broker-4.9.8-dledger")
    swap(*victim.segments[1:3])
    patch(victim.segments[1], 9 * PAGE, bytes(PAGE))
    before = files(victim.store, "dledger-n0/data")
    assert "DLedger" in run(victim, "repair", "--execute", code=2).err
    assert files(victim.store, "dledger-n0/data") == before


def test_swapped_and_damaged_segments_without_queues(victim):
    damage.flipped_body(victim, 0.3)
    swap(*victim.segments[1:3])
    lose_queues(victim)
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
    mend(victim, *["segment-size"] * len(victim.segments), places=False)


@pytest.mark.parametrize("has_conf", [True, False])
def test_all_segments_cut_to_half_and_misnamed(victim, has_conf):
    for segment in victim.segments:
        victim.cut(int(segment.name) + victim.segment_size // 2)
    shift_all_names(victim)
    victim.options = ["-c", victim.store.parent / "broker.conf"] * has_conf
    assert "follows the files" not in run(victim, "repair", "--execute").err
    victim.assert_repaired()
    assert victim.segments[0].stat().st_size == victim.segment_size
    run(victim, "verify")


def test_the_intact_records_of_two_copies_are_used(victim):
    segment = victim.segments[2]
    copy, start = shutil.copy(segment, segment.with_suffix(".bak")), int(segment.name)
    patch(segment, 3 * PAGE, bytes(9 * PAGE))
    os.truncate(segment, 40 * PAGE)
    patch(copy, 20 * PAGE, bytes(PAGE))
    patch(copy, 5 * PAGE, bytes(PAGE))
    victim.touch(start + 5 * PAGE, start + 6 * PAGE)
    mend(victim, "stray-file", "log-damage")


def test_a_copy_that_is_ahead_of_the_last_segment(victim):
    last = victim.segments[-1]
    shutil.copy(last, last.with_name("newer"))
    patch(last, victim.records[-20].at - int(last.name), bytes(victim.end - victim.records[-20].at))
    mend(victim, "stray-file")


def test_one_name_in_two_directories(unpack, tmp_path):
    fixture = unpack("store-5.3.3-multipath")
    victim = Victim(fixture.store, conf=fixture.conf)
    segment = victim.segments[1]
    other = next(path.parent for path in victim.segments if path.parent != segment.parent)
    patch(shutil.copy(segment, other), PAGE, bytes(PAGE))
    patch(segment, 9 * PAGE, bytes(PAGE))
    run(victim, "repair", "--output", tmp_path / "copy")
    victim.assert_repaired(tmp_path / "copy")
    mend(victim, "stray-file")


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
    removal, _ = run(victim, "repair", "--json").json["actions"]
    assert removal["code"] == "remove-stray" and "count as expired" in removal["message"]


def write_messages(store, lines):
    mqstore("append", store, *TINY, "--keep-store-time", stdin="".join(
        json.dumps({"topic": topic, "queueId": 0, "body": body, "storeTimestamp": time}) + "\n"
        for topic, body, time in lines))


def history(count, size=900, topic="t", time=10**12):
    return [(topic, f"{number:0{size}}", time + number) for number in range(count)]


@pytest.mark.parametrize("has_queues", [True, False], ids=["queues", "no queues"])
@pytest.mark.parametrize("number, other", [
    (1, history(260, time=5)),
    (1, history(400, size=500)),
    (-1, history(500, size=500, time=2 * 10**12)),
    (-1, history(260, size=950, topic="u", time=2 * 10**12)),
], ids=["older", "at the same time", "newer", "other topic"])
def test_a_copy_from_another_store_does_not_fill_a_gap(store, tmp_path, number, other, has_queues):
    write_messages(store, history(260))
    write_messages(tmp_path / "other", other)
    victim = Victim(store)
    segment = victim.segments[number]
    segment.unlink()
    shutil.copy(tmp_path / "other/commitlog" / segment.name, segment.with_suffix(".bak"))
    if not has_queues:
        damage.derived_files_gone(victim, 0)
    assert "another history" in refused(victim, "segment-conflict")


@pytest.fixture
def forked(store, tmp_path):
    """A store, and its second segment from a replica that went another way in the middle of it."""
    write_messages(store, history(100))
    shutil.copytree(store, tmp_path / "fork")
    write_messages(store, history(100, size=800, time=10**12 + 500))
    write_messages(tmp_path / "fork", history(100, size=700, time=10**12 + 500))
    victim = Victim(store)
    return victim, tmp_path / "fork/commitlog" / victim.segments[1].name


def test_a_spare_copy_counts_only_up_to_its_fork(forked):
    victim, copy = forked
    shutil.copy(copy, victim.segments[1].with_suffix(".bak"))
    patch(victim.segments[1], 2 * PAGE, bytes(PAGE))
    victim.write(victim.records[110].at, bytes(PAGE))
    assert "another history" in run(victim, "repair", "--json").out
    mend(victim, "stray-file", "log-damage")


def test_a_copy_that_forks_inside_the_damage_is_not_used(forked):
    victim, copy = forked
    shutil.copy(copy, victim.segments[1].with_suffix(".bak"))
    victim.cut(victim.records[98].at)
    refused(victim, "segment-conflict")


def test_the_true_segment_is_not_removed_as_a_spare(forked):
    victim, copy = forked
    victim.segments[1].rename(victim.segments[1].with_suffix(".bak"))
    shutil.copy(copy, victim.segments[1])
    refused(victim, "segment-conflict")


def test_two_histories_under_one_name_in_two_directories(unpack):
    fixture = unpack("store-5.3.3-multipath")
    victim = Victim(fixture.store, conf=fixture.conf)
    segment = victim.segments[0]
    other = next(path.parent for path in victim.segments if path.parent != segment.parent)
    shutil.copy(unpack("broker-5.3.3").store / "commitlog" / segment.name, other)
    refused(victim, "segment-conflict")


def test_the_only_segment_is_cut_short_beside_a_whole_copy(store):
    write_messages(store, history(30))
    victim = Victim(store)
    (store / "mqstore/broker.conf").unlink()
    shutil.copy(victim.segments[0], victim.segments[0].with_suffix(".bak"))
    os.truncate(victim.segments[0], 9000)
    mend(victim, "stray-file")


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
    mend(victim, "log-damage", "log-damage", places=False)


def test_segments_of_one_record_each(store):
    mqstore("append", store, *TINY, "-t", "t", stdin=("x" * 40000 + "\n") * 4)
    victim = Victim(store)
    swap(*victim.segments[2:4])
    mend(victim, "segment-misnamed")


@pytest.mark.parametrize("way", ["--execute", "--undo"])
def test_a_swap_that_was_half_taken_back_when_the_power_failed(victim, way):
    """One segment is then in the store twice, and the other only in the journal."""
    swap(*victim.segments[1:3])
    before = files(victim.store)
    run(victim, "repair", "--execute")
    (victim.store / "mqstore/repair/1/done").unlink()
    shutil.copyfile(victim.segments[1], victim.segments[2])
    run(victim, "reput", code=2)
    assert run(victim, "repair", way, "--json").json["lost"] == []
    if way == "--undo":
        assert files(victim.store) == before
    else:
        assert read_log(victim.store) == victim.records
