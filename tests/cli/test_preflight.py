"""verify --preflight. tests/unit/preflight_test.cpp counts the bytes that it reads."""
import fcntl
import shutil
import struct

import pytest

import damage
from damage import KINDS, Victim
from support import STORES, TINY, mqstore, patch, snapshot


def preflight(store, *options, passes):
    report = mqstore("verify", store, "--preflight", "--json", *options, code=int(not passes)).json
    assert report["ok"] is passes
    return report


def codes(report, severity="error"):
    return [one["code"] for one in report["findings"] if one["severity"] == severity]


@pytest.mark.parametrize("name", STORES)
def test_a_store_that_rocketmq_wrote_passes_and_is_left_alone(unpack, name):
    fixture = unpack(name)
    before = snapshot(fixture.store)
    preflight(fixture.store, "-c", fixture.conf, passes=True)
    assert snapshot(fixture.store) == before


@pytest.mark.parametrize("name", KINDS)
def test_its_forecast_is_that_of_verify(victim, name):
    KINDS[name](victim, 0.9)
    for version in ("4.9.8", "5.3.3", "5.5.0"):
        whole, gate = (mqstore("verify", victim.store, "--json", "--broker-version", version,
                               *option, code=None).json for option in ([], ["--preflight"]))
        assert gate["restart"] == whole["restart"]
        assert not gate["ok"] or (gate["restart"]["starts"]
                                  and not gate["restart"]["discardsMessages"])
    mqstore("repair", victim.store, "--execute")
    preflight(victim.store, passes=True)


def test_damage_counts_only_where_this_broker_reads(victim):
    victim.flip(next(one for one in victim.records if one.at > 3.5 * victim.segment_size), 4)
    assert codes(preflight(victim.store, "--broker-version", "4.9.8", passes=False)) == [
        "log-damage"]
    report = preflight(victim.store, "--broker-version", "5.3.3", passes=True)
    assert report["readFrom"] == 5 * victim.segment_size
    assert str(victim.store / "commitlog") in report["unchecked"]
    text = mqstore("verify", victim.store, "--preflight", "--broker-version", "5.3.3").out
    assert "safe to start" in text and "sound" not in text


def test_a_torn_end_passes_only_after_a_crash(victim):
    damage.half_written_record(victim, 0.5)
    victim.crash()
    assert "torn-tail" in codes(preflight(victim.store, passes=True), "warning")
    (victim.store / "abort").unlink()
    assert codes(preflight(victim.store, passes=False)) == ["torn-tail"]


def test_a_torn_record_that_the_broker_would_serve(victim):
    damage.half_written_properties(victim, 0.5)
    victim.crash()
    assert "torn-tail" in codes(preflight(victim.store, passes=False))


def test_a_gap_at_which_a_broker_would_cut_a_queue(store):
    mqstore("append", store, *TINY, "-t", "old", "-q", 0, stdin="x\n" * 25)
    mqstore("append", store, "-t", "new", stdin=("x" * 20000 + "\n") * 20)
    assert preflight(store, passes=True)["readFrom"] > 0
    patch(min(store.glob("consumequeue/old/0/*")), 60, bytes(20))
    assert codes(preflight(store, passes=False)) == ["queue-mismatch"]
    assert "DO NOT START IT" in mqstore("verify", store, "--preflight", code=1).out


def test_a_lost_queue_that_only_a_groups_offset_shows(store):
    mqstore("append", store, *TINY, "-t", "old", "-q", 0, stdin="x\n" * 25)
    mqstore("append", store, "-t", "new", stdin=("x" * 20000 + "\n") * 20)
    mqstore("offsets", store, "-g", "g", "-t", "old", "--set", "max", "--execute")
    shutil.rmtree(store / "consumequeue/old")
    assert codes(preflight(store, passes=False)) == ["queue-behind"]


@pytest.mark.parametrize("files_lost", [1, 3])
def test_a_queue_of_which_recovery_would_make_only_the_end(store, files_lost):
    mqstore("append", store, *TINY, "-t", "t", "-q", 0, stdin=("x" * 20000 + "\n") * 30)
    last = Victim(store).records[-1]
    patch(store / "checkpoint", 0, struct.pack(">qq24xq", 1 << 50, 1 << 50, last.at))
    (store / "abort").touch()
    assert preflight(store, "--broker-version", "5.5.0", passes=True)["readFrom"] > 0
    for file in sorted(store.glob("consumequeue/t/0/*"))[:files_lost]:
        file.unlink()
    preflight(store, "--broker-version", "5.5.0", passes=False)


def test_old_damage_that_it_happens_to_read_does_not_close_the_gate(victim):
    victim.flip(victim.records[5], 4)
    table = victim.store / "config/consumerOffset.json"
    table.write_text('{"offsetTable": {"orders@g": {"77": 5}}}')
    assert "log-damage" in codes(preflight(victim.store, passes=True), "warning")


def test_a_table_passes_if_its_backup_can_be_used(victim):
    damage.zero_file(victim.store / "config/consumerOffset.json")
    preflight(victim.store, passes=True)
    (victim.store / "config/consumerOffset.json.bak").unlink()
    assert codes(preflight(victim.store, passes=False)) == ["config-lost"]


def test_the_first_start(store):
    mqstore("verify", store, "--preflight", code=2)
    (store / "lost+found").mkdir(parents=True)
    assert codes(preflight(store, passes=True), "warning") == ["no-store"]
    assert "safe to start" in mqstore("verify", store, "--preflight").out


def test_a_second_broker(victim):
    with open(victim.store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        report = preflight(victim.store, passes=False)
    assert (codes(report), report["restart"]["starts"]) == (["in-use"], False)
