"""repair --undo and --output, interrupted repairs, and undo data that cannot be trusted."""
import shutil
import zlib

import pytest

import damage
from damage import KINDS, Victim
from support import contents, mqstore, patch


@pytest.fixture
def victim(unpack):
    victim = Victim(unpack("broker-4.9.8").store)
    for name in ("flipped_body", "stale_records", "stray_backup", "queue_shifted", "short_segment",
                 "missing_segment", "empty_next_segment", "config_zeroed"):
        KINDS[name](victim, 0.1 if name == "missing_segment" else 0.7)
    return victim


@pytest.fixture
def journal(victim):
    mqstore("repair", victim.store, "--execute")
    return victim.store / "mqstore/repair/1"


def state(store):
    files = [path for path in store.rglob("*") if path.is_file()]
    return (contents(store), sorted(store.rglob("*")),
            {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in files})


def test_undo_restores_bytes_names_modes_and_times(victim):
    (victim.store / "commitlog/lost+found/deep").mkdir(parents=True)
    (victim.store / "commitlog/lost+found/deep/#12\t\xe9").write_text("found")
    shutil.rmtree(victim.store / "consumequeue/orders")
    before = state(victim.store)
    mqstore("repair", victim.store, "--execute")
    victim.assert_repaired()
    mqstore("repair", victim.store, "--undo")
    assert state(victim.store) == before
    assert "no repair to undo" in mqstore("repair", victim.store, "--undo", code=2).err


def test_an_empty_folder_of_undo_data_is_nothing_to_undo(victim):
    (victim.store / "mqstore/repair").mkdir(parents=True)
    assert "no repair to undo" in mqstore("repair", victim.store, "--undo", code=2).err


def test_undo_works_after_the_store_has_moved(victim, tmp_path):
    before = contents(victim.store)
    mqstore("repair", victim.store, "--execute")
    moved = shutil.copytree(victim.store, tmp_path / "moved", copy_function=shutil.copy)
    mqstore("repair", moved, "--undo")
    assert contents(moved) == before


def test_repairs_are_undone_one_at_a_time(unpack):
    victim = Victim(unpack("store-5.3.3").store)
    states = [contents(victim.store)]
    mqstore("repair", victim.store, "--create-config", "--execute")
    (victim.store / "abort").touch()
    states.append(contents(victim.store))
    mqstore("repair", victim.store, "--execute")
    mqstore("repair", victim.store, "--undo")
    assert contents(victim.store) == states.pop()
    (victim.store / "abort").unlink()
    mqstore("repair", victim.store, "--undo")
    assert contents(victim.store) == states.pop()


WRITES = {
    "append": lambda store: mqstore("append", store, "-t", "orders", stdin="newer\n"),
    "commit": lambda store: (store / "config/consumerOffset.json").write_text("{}"),
    "delivery": lambda store: (store / "config/delayOffset.json").write_text("{}"),
    "start": lambda store: patch(store / "checkpoint", 7, b"\x01\x02"),
    "expiry": lambda store: min((store / "commitlog").iterdir()).unlink(),
}


@pytest.mark.parametrize("write", WRITES)
def test_undo_refuses_once_the_store_has_been_written(victim, journal, write):
    WRITES[write](victim.store)
    before = contents(victim.store)
    assert "has been written since" in mqstore("repair", victim.store, "--undo", code=2).err
    assert contents(victim.store) == before


def interrupt(victim, journal):
    """Leaves the store as if the repair had stopped before the config files."""
    (journal / "done").unlink()
    shutil.copytree(journal / "before/config", victim.store / "config", dirs_exist_ok=True)
    victim.crash()


def test_the_next_repair_finishes_an_interrupted_one(victim):
    plan = mqstore("repair", victim.store, "--json").json
    before = contents(victim.store)
    mqstore("repair", victim.store, "--execute")
    interrupt(victim, victim.store / "mqstore/repair/1")
    assert "repair-unfinished" in mqstore("verify", victim.store, code=1).out
    assert mqstore("repair", victim.store, "--execute", "--json").json == {**plan, "executed": True}
    mqstore("verify", victim.store)
    interrupt(victim, victim.store / "mqstore/repair/1")
    mqstore("repair", victim.store, "--undo")
    assert contents(victim.store) == before


def test_finishing_a_repair_counts_what_it_took_from_a_source(victim, unpack):
    source = unpack("broker-4.9.8").store
    command = ("repair", victim.store, "--from", source, "--execute", "--json")
    healed = mqstore(*command).json["healed"]
    interrupt(victim, victim.store / "mqstore/repair/1")
    assert mqstore(*command).json["healed"] == healed > 0


def test_an_interrupted_repair_is_not_replayed_over_newer_messages(victim, journal):
    mqstore("append", victim.store, "-t", "orders", stdin="newer\n")
    interrupt(victim, journal)
    mqstore("repair", victim.store, "--undo", code=2)
    assert "abandoned-" in mqstore("repair", victim.store, "--execute").err
    victim.assert_repaired()
    assert mqstore("dump", victim.store, "--last", 1, "--format", "body").out == "newer\n"


def forge(journal, old, new):
    text = (journal / "manifest").read_text().split("\n", 1)[1]
    assert old in text
    text = text.replace(old, new)
    crc = zlib.crc32(text.encode()) & 0x7FFFFFFF
    (journal / "manifest").write_text(f"mqstore-repair\t2\t{crc}\n{text}")


def link_saved_file_elsewhere(journal):
    saved = journal / "before/config/topics.json"
    saved.symlink_to(saved.rename(journal.parents[3] / "outside"))


TAMPERING = {
    "points outside": lambda journal: forge(journal, "\tabort\n", "\tconfig/../../outside\n"),
    "not part of this store": lambda journal: forge(journal, "\tabort\n", f"\t{journal}/x\n"),
    "out of range": lambda journal: forge(journal, "file\t1\t262144", "file\t1\t-1"),
    "fails its CRC": lambda journal: patch(journal / "manifest", 60, b"#"),
    "another version": lambda journal: patch(journal / "manifest", 15, b"3"),
    "is damaged": lambda journal: damage.zero_file(next(journal.glob("before/commitlog/*.old"))),
    "is a link": link_saved_file_elsewhere,
}


@pytest.mark.parametrize("complaint", TAMPERING)
def test_bad_undo_data_is_refused_before_anything_changes(victim, journal, complaint):
    TAMPERING[complaint](journal)
    before = contents(victim.store.parent)
    assert complaint in mqstore("repair", victim.store, "--undo", code=2).err
    assert contents(victim.store.parent) == before


def test_output_is_a_repaired_copy(victim, tmp_path):
    before = state(victim.store)
    mqstore("repair", victim.store, "--output", tmp_path / "new/copy")
    assert state(victim.store) == before
    victim.assert_repaired(tmp_path / "new/copy")
    mqstore("verify", tmp_path / "new/copy")


@pytest.mark.parametrize("is_linked", [False, True])
def test_output_takes_in_a_log_that_lies_elsewhere(victim, tmp_path, is_linked):
    log = (victim.store / "commitlog").rename(tmp_path / "log")
    conf = tmp_path / "broker.conf"
    if is_linked:
        (victim.store / "commitlog").symlink_to(log)
    conf.write_text("" if is_linked else
                    f"storePathRootDir={victim.store}\nstorePathCommitLog={log}\n")
    before = contents(log)
    mqstore("repair", victim.store, "-c", conf, "--output", tmp_path / "copy")
    assert contents(log) == before
    shutil.rmtree(log)
    victim.assert_repaired(tmp_path / "copy")
    mqstore("verify", tmp_path / "copy")


def test_output_keeps_several_log_directories(unpack, tmp_path):
    fixture = unpack("store-5.3.3-multipath")
    victim = Victim(fixture.store)
    damage.missing_segment(victim, 0.5)
    mqstore("repair", victim.store, "-c", fixture.conf, "--output", tmp_path / "copy",
            "--log-is-gone")
    shutil.rmtree(victim.store)
    victim.assert_repaired(tmp_path / "copy")
    mqstore("verify", tmp_path / "copy")


def test_output_needs_a_place_of_its_own(victim, tmp_path):
    for output, complaint in ((tmp_path, "is not empty"), (victim.store / "x", "inside the store")):
        assert complaint in mqstore("repair", victim.store, "--output", output, code=2).err
    mqstore("repair", victim.store, "--output", tmp_path / "copy", "--execute", code=2)


def test_output_goes_on_after_a_wrong_option(victim, tmp_path):
    copy = tmp_path / "copy"
    refused = mqstore("repair", victim.store, "--output", copy, "--restore-topic", "typo", code=2)
    assert "unfinished" in refused.err
    for command in ("stat", "dump", "verify", "repair", "reput", "append", "offsets"):
        assert "unfinished copy" in mqstore(command, copy, code=2).err
    assert "unfinished copy" in mqstore("verify", copy, "--preflight", code=2).err
    mqstore("repair", victim.store, "--output", copy)
    victim.assert_repaired(copy)
