"""Consume queues in RocksDB: alone, in their separate directory, and written twice."""
import shutil

import pytest

from support import contents, mqstore, patch, patch_log, snapshot

ROCKSDB = "broker-5.3.3-rocksdb"
TWICE = "\nrocksdbCQDoubleWriteEnable=true\n"


def codes(store, *options):
    findings = mqstore("verify", store, *options, "--json", code=None).json["findings"]
    return [finding["code"] for finding in findings if finding["severity"] != "note"]


def entries(store):
    return mqstore("dump-cq", store).lines


def ranges(queues):
    return {(one["topic"], one["queueId"]): (one["minOffset"], one["maxOffset"])
            for one in queues if one["maxOffset"]}


def stored_ranges(store):
    return ranges(mqstore("stat", store, "--json").json["queues"])


def has_queue_files(store):
    return any(path.is_dir() for path in store.glob("consumequeue/*"))


def without_queue_files(store, copy):
    """A copy that has only the database. JSON tables beside it would mean a double write."""
    shutil.copytree(store, copy, ignore=shutil.ignore_patterns("mqstore", "topics.json*"))
    for path in copy.glob("consumequeue/*"):
        if path.is_dir():
            shutil.rmtree(path)
    return copy


def with_lost_log_end(fixture):
    lost = fixture.truth("messages")[-5]["commitLogOffset"]
    patch_log(fixture.store, lost, bytes(262144 - lost))
    return [entry for entry in fixture.truth("cq") if entry["commitLogOffset"] < lost]


@pytest.fixture
def rocks(unpack):
    return unpack(ROCKSDB)


@pytest.fixture
def twice(unpack):
    """Queue files from a broker, and a database beside them."""
    fixture = unpack("broker-4.9.8-expired")
    fixture.conf.write_text(fixture.conf.read_text() + TWICE)
    assert codes(fixture.store, "-c", fixture.conf) == ["double-write"]
    mqstore("reput", fixture.store, "-c", fixture.conf)
    return fixture


@pytest.mark.parametrize("directory", ["consumequeue", "consumequeue_rocksdb"])
def test_reading_changes_no_file_and_loads_no_options(rocks, directory):
    database = (rocks.store / "consumequeue").rename(rocks.store / directory)
    (database / "OPTIONS-000007").write_text(
        "[Version]\nrocksdb_version=8.4.0\noptions_file_version=1.1\n[DBOptions]\nunknown=1\n")
    before = snapshot(rocks.store)
    assert entries(rocks.store) == rocks.truth("cq")
    assert stored_ranges(rocks.store) == ranges(rocks.truth("queues"))
    assert codes(rocks.store) == []
    assert mqstore("repair", rocks.store, "--json").json["actions"] == []
    mqstore("diff", rocks.store, rocks.store)
    assert snapshot(rocks.store) == before


DAMAGE = {
    "lost": (shutil.rmtree, "queue-behind"),
    "no CURRENT": (lambda path: (path / "CURRENT").unlink(), "queue-database"),
    "manifest": (lambda path: patch(path / "MANIFEST-000005", 40, b"?" * 9), "queue-database"),
    "ends": (lambda path: (path / "000010.sst").unlink(), "queue-database"),
    "entries": (lambda path: patch(path / "000011.sst", 100, b"?" * 9), "queue-database")}


@pytest.mark.parametrize("kind, command, directory", [
    ("lost", ["repair", "--execute"], "consumequeue"),
    ("lost", ["reput"], "consumequeue"),
    ("no CURRENT", ["reput", "--rebuild"], "consumequeue"),
    ("manifest", ["reput"], "consumequeue_rocksdb"),
    ("ends", ["repair", "--execute"], "consumequeue_rocksdb"),
    ("entries", ["repair", "--execute"], "consumequeue")])
def test_a_damaged_database_is_built_again_with_undo(rocks, kind, command, directory):
    harm, code = DAMAGE[kind]
    database = (rocks.store / "consumequeue").rename(rocks.store / directory)
    harm(database)
    before = contents(rocks.store)
    assert codes(rocks.store) == [code]
    assert len(mqstore("dump", rocks.store, "-t", "orders", "-q", 1).lines) == 16
    if kind != "lost":
        assert "is damaged" in mqstore("dump-cq", rocks.store, code=None).err
    mqstore(command[0], rocks.store, *command[1:])
    assert entries(rocks.store) == rocks.truth("cq")
    assert codes(rocks.store) == [] and not has_queue_files(rocks.store)
    assert (database / "CURRENT").exists()
    mqstore("repair", rocks.store, "--undo")
    assert contents(rocks.store) == before


def test_a_later_format_is_left_alone(rocks):
    table = rocks.store / "consumequeue/000011.sst"
    patch(table, table.stat().st_size - 12, b"\6")
    before = contents(rocks.store)
    assert codes(rocks.store) == ["not-checked"]
    assert len(mqstore("dump", rocks.store, "-t", "orders", "-q", 1).lines) == 16
    assert "queues not read" in mqstore("stat", rocks.store).out
    for command in (["dump-cq"], ["reput"], ["repair", "--execute"]):
        assert "later format" in mqstore(command[0], rocks.store, *command[1:], code=2).err
    assert contents(rocks.store) == before


def test_repair_keeps_every_offset_across_damage(rocks, tmp_path):
    victim = rocks.truth("messages")[20]
    patch_log(rocks.store, victim["commitLogOffset"], bytes(60))
    assert "log-damage" in codes(rocks.store)
    mqstore("repair", rocks.store, "--output", tmp_path / "copy")
    mqstore("repair", rocks.store, "--execute")
    for store in (rocks.store, tmp_path / "copy"):
        assert codes(store) == [] and not has_queue_files(store)
        changed = [old for old, new in zip(rocks.truth("cq"), entries(store), strict=True)
                   if old != new]
        assert {old["commitLogOffset"] for old in changed} <= {victim["commitLogOffset"]}


def test_repair_takes_a_lost_record_from_a_replica(rocks, unpack):
    patch_log(rocks.store, rocks.truth("messages")[20]["commitLogOffset"], bytes(60))
    mqstore("repair", rocks.store, "--from", unpack(ROCKSDB).store, "--execute")
    assert entries(rocks.store) == rocks.truth("cq") and codes(rocks.store) == []


def test_queues_follow_a_log_that_has_lost_its_end(rocks, unpack):
    kept = with_lost_log_end(rocks)
    assert "queue-ahead" in codes(rocks.store)
    actions = mqstore("repair", rocks.store, "--execute", "--json").json["actions"]
    assert "rebuild-queue-database" in [action["code"] for action in actions]
    assert entries(rocks.store) == kept and codes(rocks.store) == []
    mqstore("resync", rocks.store, "--from", unpack(ROCKSDB).store, "--execute")
    assert entries(rocks.store) == rocks.truth("cq") and not has_queue_files(rocks.store)


def test_lag_is_normal_after_a_crash_and_reput_adds_to_the_database(rocks, unpack):
    shorter = unpack(ROCKSDB)
    with_lost_log_end(shorter)
    mqstore("repair", shorter.store, "--execute")
    shutil.rmtree(rocks.store / "consumequeue")
    shutil.copytree(shorter.store / "consumequeue", rocks.store / "consumequeue")
    assert stored_ranges(rocks.store) == ranges(rocks.truth("queues"))
    assert codes(rocks.store) == ["queue-behind"]
    (rocks.store / "abort").touch()
    assert "dispatch-pending" in codes(rocks.store) and "queue-behind" not in codes(rocks.store)
    mqstore("reput", rocks.store)
    assert entries(rocks.store) == rocks.truth("cq") and codes(rocks.store) == []
    assert not (rocks.store / "mqstore/repair").exists()


def test_a_conf_that_ignores_the_database_is_named(rocks):
    rocks.conf.write_text(rocks.conf.read_text().replace("defaultRocksDB", "default"))
    assert codes(rocks.store, "-c", rocks.conf) == ["conf-mismatch"]


def test_append_makes_and_continues_a_database(store, tmp_path):
    conf = tmp_path / "broker.conf"
    conf.write_text("storeType=defaultRocksDB\nmappedFileSizeCommitLog=65536\n"
                    "maxHashSlotNum=20\nmaxIndexNum=80\n")
    receipts = []
    for options in (["-c", conf], [], ["--no-reput"], []):
        receipts += mqstore("append", store, *options, "-t", "a", "-q", 0, "--ack",
                            stdin="x\ny\n").lines
    assert [(one["queueOffset"], one["commitLogOffset"]) for one in entries(store)] == [
        (offset, one["commitLogOffset"]) for offset, one in zip(range(8), receipts, strict=True)]
    assert codes(store) == [] and not has_queue_files(store)
    patch(max(store.glob("consumequeue/*.sst")), 10, b"?" * 9)
    assert "mqstore repair" in mqstore("append", store, "-t", "a", stdin="z\n", code=2).err


def test_expired_queues_keep_their_counters(twice, tmp_path):
    alone = without_queue_files(twice.store, tmp_path / "alone")
    truth = ranges(twice.truth("queues"))
    served = {(one["topic"], one["queueId"]) for one in twice.truth("cq")}
    # 4.x gives a fully expired queue the min 0.
    truth |= {queue: (end, end) for queue, (_, end) in truth.items() if queue not in served}
    assert "config-damaged" in codes(alone)  # No broker would import the offsets of 4.9.8.
    mqstore("repair", alone, "--execute")
    for _ in range(2):
        assert stored_ranges(alone) == truth and entries(alone) == twice.truth("cq")
        assert codes(alone) == []
        mqstore("reput", alone, "--rebuild")
    (topic, queue), (_, end) = next(one for one in truth.items() if one[1][0] == one[1][1])
    mqstore("append", alone, "-t", topic, "-q", queue, stdin="x\n")
    assert stored_ranges(alone)[topic, queue] == (end, end + 1) and codes(alone) == []


def test_double_write_keeps_both_right(twice, tmp_path):
    store = twice.store
    assert "double-write" in mqstore("stat", store, "--json").json["layout"]
    mqstore("append", store, "-t", "orders", stdin="x\ny\n")
    assert codes(store) == [] and len(entries(store)) == len(twice.truth("cq")) + 2
    assert entries(without_queue_files(store, tmp_path / "appended")) == entries(store)

    patch_log(store, mqstore("dump", store).lines[-2]["commitLogOffset"], bytes(600))
    assert "double-write" in codes(store)
    mqstore("repair", store, "--execute")
    assert codes(store) == [] and entries(store) == twice.truth("cq")
    assert entries(without_queue_files(store, tmp_path / "repaired")) == twice.truth("cq")
