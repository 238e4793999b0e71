"""verify: no false alarms, one finding for each fault, and the forecast of a broker's start.

tests/interop/test_repair.py holds the forecasts against real brokers.
"""
import fcntl
import re
import struct
import threading

import pytest

import damage
from damage import KINDS, Victim
from support import PROJECT, TINY, jsonl, mqstore, patch, snapshot, start

FIXTURES = sorted(path.name[:-len(".tar.zst")] for path in PROJECT.glob("testdata/*.tar.zst"))


def verify(store, *options, ok):
    report = mqstore("verify", store, "--json", *options, code=0 if ok else 1).json
    assert report["ok"] is ok
    return report


def codes(report, severity="error"):
    return [one["code"] for one in report["findings"] if one["severity"] == severity]


def forecast(store, version):
    restart = mqstore("verify", store, "--json", "--broker-version", version, code=None).json[
        "restart"]
    return restart["discardsMessages"] if restart["starts"] else "refuses"


def append(store, topic, count, *options):
    mqstore("append", store, *TINY, "-t", topic, *options, stdin="message\n" * count)


@pytest.mark.parametrize("name", FIXTURES)
def test_a_store_that_rocketmq_wrote_is_sound_and_is_left_alone(unpack, name):
    fixture = unpack(name)
    before = snapshot(fixture.store)
    report = verify(fixture.store, "-c", fixture.conf, ok=True)
    expected = ["dispatch-pending", "index-partial"] if name.endswith("killed") else []
    assert [code for code in codes(report, "warning")
            if code not in ("no-config", "disk-full")] == expected
    assert report["messages"] == len(fixture.truth("messages"))
    assert (report["restart"]["starts"], report["restart"]["discardsMessages"]) == (True, 0)
    assert snapshot(fixture.store) == before


@pytest.mark.parametrize("name", KINDS)
def test_one_fault_is_one_finding(victim, name):
    KINDS[name](victim, 0.6)
    report = verify(victim.store, ok=False)
    assert sorted(codes(report)) == sorted(KINDS[name].codes)
    assert report["messages"] == len(victim.intact)
    first = report["findings"][0]
    assert first["fix"].endswith(f"see the plan with mqstore repair {victim.store}")
    may_be_on_replica = report["lostMessages"] > 0 or first["code"] == "torn-tail"
    assert first["fix"].startswith("first take what is lost") == may_be_on_replica
    if victim.touched:  # Every command gives the fault the same offset.
        said = mqstore("dump", victim.store, "--count", code=None).err + mqstore(
            "repair", victim.store).out
        assert set(re.findall(r"at (?:log )?offset (\d+)", said)) == {str(first["offset"])}
    dumped = mqstore("dump", victim.store, "--no-body", code=None).lines
    assert [one["commitLogOffset"] for one in dumped] == [one.at for one in victim.intact]


def test_the_report_opens_with_the_verdict_and_ends_with_a_map(victim):
    record = next(one for one in victim.records if one.at > 4.5 * victim.segment_size)
    victim.flip(record, 4)
    later = sum(one.at > record.at for one in victim.records)
    lines = mqstore("verify", victim.store, code=1).out.splitlines()
    assert f"cut the log at offset {record.at} and destroy {later} intact messages" in lines[0]
    assert lines[-2] == "[=========|=========|=========|=========|====X!!!!|!!!!     ]"


def test_much_damage_is_grouped(victim):
    for record in victim.records[10:2000:10]:
        victim.flip(record, 4)
    report = verify(victim.store, ok=False)
    assert codes(report) == ["log-damage"] * 20
    assert "180 more places" in report["findings"][19]["message"]


def test_the_fix_can_be_pasted_and_names_cannot_drive_the_terminal(victim, tmp_path):
    store = victim.store.rename(tmp_path / "it's here")
    (store / "commitlog" / "\x1b[2J").touch()
    text = mqstore("verify", store, code=1).out
    assert "\x1b" not in text and "it'\\''s here'\n" in text


def test_versions_differ_in_where_recovery_starts(victim):
    record = next(one for one in victim.records if one.at > 3.5 * victim.segment_size)
    victim.flip(record, 4)
    later = sum(one.at > record.at for one in victim.records)
    versions = ["4.9.8", "5.3.1", "5.3.3", "5.5.0"]
    assert [forecast(victim.store, version) for version in versions] == [later, later, 0, 0]


def test_versions_differ_in_what_they_load(victim):
    damage.empty_next_segment(victim, 0)
    assert [forecast(victim.store, one) for one in ("4.9", "4.9.2", "5.1.2", "5")] == [
        "refuses", 0, "refuses", 0]


def test_the_newest_broker_looks_back_ten_files(store):
    mqstore("append", store, *TINY, "-t", "t", stdin=("x" * 20000 + "\n") * 40)
    victim = Victim(store)
    victim.flip(victim.records[1], 100)
    damage.zero_file(store / "checkpoint")
    victim.crash()
    assert (forecast(store, "5.3.3"), forecast(store, "5.5.0")) == (38, 0)
    assert verify(store, ok=False)["restart"]["discardsMessages"] == 38


def test_a_broker_does_not_check_a_records_own_offset(victim):
    victim.flip(victim.record(0.95), damage.OWN_OFFSET_AT + 6)
    report = verify(victim.store, ok=False)
    assert (codes(report), report["restart"]["discardsMessages"]) == (["log-damage"], 0)


def test_a_delay_level_that_is_no_number_ends_a_recovery(victim):
    record = [one for one in victim.records if one.topic == "SCHEDULE_TOPIC_XXXX"][-1]
    victim.flip(record, record.raw.index(b"DELAY\x01") + 6, 0x40)
    damage.zero_file(victim.store / "checkpoint")
    victim.crash()
    assert forecast(victim.store, "4.9.8") == sum(one.at > record.at for one in victim.records)


def test_a_format_that_is_too_new_for_the_broker(unpack):
    store = unpack("store-5.3.3").store
    assert codes(verify(store, "--broker-version", "4.9.8", ok=False)) == ["record-format"]


@pytest.mark.parametrize("version", ["3.2.6", "five", "4.9.8.1", "4..1"])
def test_an_unknown_version_is_refused(victim, version):
    assert "such as 4.9.8" in mqstore("verify", victim.store, "--broker-version", version,
                                      code=2).err


def test_an_entry_with_another_tags_code(victim):
    patch(victim.queue_files()[1], 3 * damage.ENTRY + 19, b"\x55")
    finding = verify(victim.store, ok=False)["findings"][0]
    assert (finding["code"], finding["offset"]) == ("queue-mismatch", 103)


def test_a_stale_entry_after_the_end_of_a_queue(victim):
    last = victim.queue_files()[-1]
    patch(last, 90 * damage.ENTRY, last.read_bytes()[:damage.ENTRY])
    assert codes(verify(victim.store, ok=False)) == ["queue-mismatch"]


def test_a_lost_last_segment(victim):
    victim.remove(victim.segments[-1])
    report = verify(victim.store, ok=False)
    assert "queue-ahead" in codes(report) and report["lostMessages"] == len(victim.touched)


def test_a_broken_index_chain_is_an_error_and_a_partial_index_a_warning(victim):
    oldest = min((victim.store / "index").iterdir())
    patch(oldest, 40 + 4 * 400 + 20 * 700 + 16, struct.pack(">i", 700))
    assert codes(verify(victim.store, ok=False)) == ["index-damaged"]
    oldest.unlink()
    assert codes(verify(victim.store, ok=True), "warning") == ["index-partial"]


def test_a_store_time_far_from_its_neighbours(victim):
    victim.flip(victim.record(0.5), damage.STORE_TIME_AT + 2, 0x10)
    assert codes(verify(victim.store, ok=True), "warning") == ["store-time"]


def test_a_checkpoint_ahead_of_the_log(victim):
    patch(victim.store / "checkpoint", 40, struct.pack(">q", victim.end + 1))
    assert codes(verify(victim.store, ok=True), "warning") == ["checkpoint"]


def test_a_renamed_segment_is_pointed_out(victim):
    victim.segments[2].rename(victim.segments[2].with_suffix(".bak"))
    report = verify(victim.store, ok=False)
    assert codes(report) == ["missing-segment", "stray-file"]
    assert "put it in that segment's place" in report["findings"][1]["fix"]


def test_a_topic_that_topics_json_lacks(store):
    append(store, "orders", 3)
    (store / "config/topics.json").write_text('{"topicConfigTable":{}}')
    assert codes(verify(store, ok=False)) == ["topic-unlisted"]


def test_a_deleted_topic(store):
    append(store, "orders", 30)
    append(store, "other", 3)
    damage.delete_topic(store, "orders")
    assert codes(verify(store, ok=True), "note") == ["topic-deleted"]


@pytest.mark.parametrize("old, new", [(30, 1), (30, 2), (30, 50), (4, 1), (1, 9)])
def test_a_topic_that_was_deleted_and_made_again(store, tmp_path, old, new):
    damage.remake_topic(store, tmp_path / "new", old, new)
    report = verify(store, ok=True)
    assert "topic-remade" in codes(report, "note")
    assert codes(report, "warning") == []


def test_dispatch_that_is_left_to_the_broker(store):
    append(store, "orders", 5)
    append(store, "orders", 5, "--no-reput")
    assert "dispatch-pending" in codes(verify(store, ok=True), "warning")
    (store / "abort").unlink()
    assert codes(verify(store, ok=False)) == ["queue-behind"]


def test_beside_a_broker_what_is_in_flight_is_no_damage(victim):
    damage.half_written_record(victim, 0.5)
    damage.empty_next_segment(victim, 0)
    damage.zero_file(victim.store / "config/consumerOffset.json")
    last = victim.records[-1]
    queue = victim.queue_files(last.queue)[-1]
    patch(queue, last.offset * damage.ENTRY - int(queue.name), bytes(damage.ENTRY))
    with open(victim.store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        assert "in-use" in codes(verify(victim.store, ok=True), "note")
    verify(victim.store, ok=False)


def test_beside_a_running_writer(store):
    append(store, "orders", 1)
    lines = jsonl({"topic": f"t{n % 3}", "body": "x" * 300} for n in range(20)).encode()
    done = threading.Event()
    with start("append", store, stdout=None, bufsize=0) as writer:
        def feed():
            while not done.wait(0.01):
                writer.stdin.write(lines)
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            counts = set()
            while len(counts) < 8:
                counts.add(verify(store, ok=True)["messages"])
        finally:
            done.set()
            feeder.join()
    assert writer.returncode == 0
