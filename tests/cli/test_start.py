"""All that a broker loads or obeys when it starts: docs/start-up.md."""
import os
import shutil
import struct
import subprocess

import pytest

import damage
from damage import Victim
from support import MQSTORE, TINY, contents, mqstore, patch

KILLED = "broker-5.3.3-dledger-killed"


def verify(store, version=None, conf=None):
    options = [*(["--broker-version", version] if version else []), *(["-c", conf] if conf else [])]
    return mqstore("verify", store, "--json", *options, code=None).json


def codes(report, severity="error"):
    return [one["code"] for one in report["findings"]
            if one["severity"] == severity and one["code"] != "disk-full"]


def forecast(store, version, conf=None):
    restart = verify(store, version, conf)["restart"]
    return restart["discardsMessages"] if restart["starts"] else "refuses"


def repair_and_undo(store, *options):
    """Returns the actions, and leaves the store repaired."""
    before = {name: one for name, one in contents(store).items() if not name.startswith("mqstore/")}
    mqstore("repair", store, *options, "--execute")
    mqstore("repair", store, *options, "--undo")
    assert {name: one for name, one in contents(store).items() if name in before} == before
    report = mqstore("repair", store, *options, "--execute", "--json").json
    mqstore("verify", store, *options)
    assert mqstore("repair", store, *options, "--json").json["actions"] == []
    return [one["code"] for one in report["actions"]]


def conf_with(store, *lines):
    path = store.parent / "other.conf"
    saved = store / "mqstore/broker.conf"
    text = (saved if saved.exists() else store.parent / "broker.conf").read_text()
    sizes = [line for line in text.splitlines() if line.startswith(("mapped", "max"))]
    path.write_text("\n".join([*sizes, *lines]))
    return path


@pytest.fixture
def long_log(store):
    """40 messages in 14 segments."""
    mqstore("append", store, *TINY, "-t", "t", "-q", 0, stdin=("x" * 20000 + "\n") * 40)
    return Victim(store)


def test_4_x_hangs_if_its_log_ends_just_after_a_missing_segment(long_log):
    long_log.segments[-2].unlink()
    damage.zero_file(long_log.segments[-1])
    assert (forecast(long_log.store, "4.9.4"), forecast(long_log.store, "5.3.3")) == ("refuses", 0)
    repair_and_undo(long_log.store)


def test_an_end_of_file_character_in_a_name_stops_older_brokers(unpack):
    store = unpack("broker-5.3.3").store
    for path in store.glob("config/timermetrics*"):
        path.write_text(path.read_text().replace("reminders", "remin\x1aers"))
    assert (codes(verify(store)), forecast(store, "5.3.3")) == (["config-syntax"], "refuses")


def test_the_version_is_said_to_be_assumed(long_log):
    store = long_log.store
    assert verify(store)["restart"]["versionAssumed"] is True
    assert verify(store, "5.3.3")["restart"]["versionAssumed"] is False
    assert "broker (assumed) will start" in mqstore("verify", store).out
    assert "A 5.3.3 broker will start" in mqstore("verify", store, "--broker-version", "5.3.3").out


@pytest.mark.parametrize("name, left_out", [
    ("broker-4.9.8", []), ("broker-5.5.0", ["rocksdbstore"]),
    ("store-5.3.3-cqext", ["consumequeue_ext"]), ("broker-5.3.3-compaction", ["compactionLog"]),
    ("broker-5.3.3-rocksdb", [])])
def test_a_verdict_names_what_it_leaves_out(unpack, name, left_out):
    store = unpack(name).store
    assert [os.path.basename(path) for path in verify(store)["unchecked"]] == left_out
    head = mqstore("verify", store).out.split("\n\n")[0]
    assert head.count("as far as was checked") == 2 * bool(left_out)
    assert all(one in head for one in left_out)


def test_how_far_back_the_newest_broker_looks(long_log):
    store = long_log.store
    long_log.flip(long_log.records[1], 100)
    damage.zero_file(store / "checkpoint")
    long_log.crash()
    assert [forecast(store, "5.5.0", conf_with(store, f"commitLogRecoverMaxNum={most}"))
            for most in (30, 10, 0, "30 ")] == [38, 0, 0, 0]


def test_a_broker_that_checks_no_crc_keeps_a_damaged_body(long_log):
    store = long_log.store
    long_log.flip(long_log.records[-3], 100)
    assert forecast(store, "4.9.8") == 2
    assert forecast(store, "4.9.8", conf_with(store, "checkCRCOnRecover=false")) == 0


def test_a_broker_that_checks_a_records_own_offset(long_log):
    store = long_log.store
    long_log.flip(long_log.records[-3], damage.OWN_OFFSET_AT + 2)
    damage.zero_file(store / "checkpoint")
    long_log.crash()
    assert forecast(store, "5.5.0") == 0
    assert forecast(store, "5.5.0", conf_with(store, "checkCommitLogOffsetOnRecover=true")) == 2


def test_a_safe_index_makes_recovery_go_further_back(unpack):
    victim = Victim(unpack("broker-4.9.8").store)
    store = victim.store
    victim.flip(victim.records[5], 4)
    patch(store / "checkpoint", 0, struct.pack(">qqq", 1 << 50, 1 << 50, 0))
    victim.crash()
    assert forecast(store, "4.9.8") == 0
    assert forecast(store, "4.9.8", conf_with(store, "messageIndexSafe=true")) == len(
        victim.records) - 6


def test_a_bad_segment_does_not_stop_a_broker_that_looks_elsewhere(long_log):
    store = long_log.store
    os.truncate(long_log.segments[3], 0)
    assert forecast(store, "4.9.8") == "refuses"
    conf = conf_with(store, f"storePathRootDir={store}", f"storePathCommitLog={store}/unmounted")
    assert forecast(store, "4.9.8", conf) == 37


def test_duplication_needs_dup_info(store):
    line = '{"topic": "t", "body": "x", "properties": {"DUP_INFO": "%s"}}\n'
    mqstore("append", store, *TINY, stdin=line % "1_2" * 3 + line % "12" + line % "1_2")
    conf = conf_with(store, "duplicationEnable=true")
    assert (forecast(store, "4.9.8", conf), forecast(store, "5.3.3", conf)) == (0, 2)
    assert codes(verify(store, "5.3.3", conf)) == ["record-format"]


def test_with_duplication_a_broker_does_not_cut_at_a_stand_in(store):
    line = '{"topic": "t", "body": "%s", "properties": {"DUP_INFO": "1_2"}}\n' % ("x" * 300)
    mqstore("append", store, *TINY, stdin=line * 9)
    victim, conf = Victim(store), conf_with(store, "duplicationEnable=true")
    victim.flip(victim.records[2], 100)
    mqstore("repair", store, "-c", conf, "--execute")
    [stand_in] = mqstore("dump", store, "--all", "--at", victim.records[2].at).lines
    assert stand_in["properties"] == {"TAGS": "MQSTORE_LOST", "DUP_INFO": "0_0"}
    assert forecast(store, "5.3.3", conf) == 0


def test_an_index_that_is_not_written_lacks_nothing(long_log):
    store = long_log.store
    shutil.rmtree(store / "index")
    assert codes(verify(store), "warning") == ["index-partial"]
    conf = conf_with(store, "indexFileWriteEnable=false")
    assert codes(verify(store, "5.5.0", conf), "warning") == []
    assert mqstore("repair", store, "-c", conf, "--json").json["actions"] == []


def test_accelerated_recovery_needs_the_checkpoints_offset(long_log):
    store = long_log.store
    conf = conf_with(store, "enableAcceleratedRecovery=true")
    mqstore("append", store, "-t", "t", "--no-reput", stdin="x\ny\n")
    assert (forecast(store, "5.3.3", conf), forecast(store, "5.5.0", conf)) == (0, "refuses")
    patch(store / "checkpoint", 40, struct.pack(">q", long_log.records[-1].at))
    assert verify(store, "5.5.0", conf)["ok"]
    patch(store / "checkpoint", 40, struct.pack(">q", long_log.records[-1].at + 9))
    assert (forecast(store, "5.5.0", conf), codes(verify(store, "5.5.0", conf))) == (
        3, ["checkpoint"])
    repair_and_undo(store, "-c", conf)


@pytest.mark.parametrize("size, code", [(200, "queue-file-empty"), (0, "queue-file-size")])
def test_an_empty_file_after_a_full_one_is_removed(long_log, size, code):
    store = long_log.store
    empty = store / f"consumequeue/t/0/{800:020d}"
    empty.write_bytes(bytes(size))
    assert codes(verify(store)) == [code]
    repair_and_undo(store)
    assert not empty.exists()
    long_log.assert_repaired()


def test_a_writer_does_not_fill_an_empty_queue_file_with_zeros(long_log):
    empty = long_log.store / f"consumequeue/t/0/{800:020d}"
    empty.touch()
    long_log.crash()
    mqstore("reput", long_log.store)
    assert not empty.exists()


def test_which_brokers_exit_at_an_empty_queue_file(long_log):
    store = long_log.store
    mqstore("append", store, "-t", "other", "--no-reput", stdin="x")
    (store / "abort").unlink()
    (store / f"consumequeue/t/0/{800:020d}").write_bytes(bytes(200))
    assert [forecast(store, one) for one in ("4.9.8", "5.3.3", "5.5.0")] == [0, "refuses", 0]


def test_dispatch_after_a_crash_fills_an_empty_queue_file(long_log):
    store = long_log.store
    mqstore("append", store, "-t", "t", "-q", 0, "--no-reput", stdin="x")
    (store / f"consumequeue/t/0/{800:020d}").write_bytes(bytes(200))
    assert verify(store, "5.3.3")["ok"] and forecast(store, "5.3.3") == 0


def test_an_expired_queue_keeps_its_offset_when_its_only_file_is_empty(long_log):
    store = long_log.store
    mqstore("append", store, "-t", "other", stdin=("x" * 20000 + "\n") * 9)
    for segment in long_log.segments:
        segment.unlink()
    for file in long_log.queue_files():
        file.unlink()
    (store / f"consumequeue/t/0/{800:020d}").write_bytes(bytes(200))
    repair_and_undo(store)
    [ack] = mqstore("append", store, "-t", "t", "-q", 0, "--ack", stdin="x").lines
    assert ack["queueOffset"] == 40


def test_a_killed_dledger_node_loses_queue_entries_unless_it_is_repaired(unpack):
    store = unpack(f"start/{KILLED}").store
    assert [forecast(store, one) for one in (None, "5.1.4", "5.3.3", "5.5.0")] == [10, 0, 10, 0]
    assert codes(verify(store)) == ["start-cuts-queues"]
    log = contents(store / "dledger-n0")
    assert repair_and_undo(store) == ["close-store"]
    assert (forecast(store, "5.3.3"), contents(store / "dledger-n0")) == (0, log)


def test_a_start_after_a_crash_drops_old_keys(unpack):
    store = unpack("broker-4.9.8").store
    patch(store / "checkpoint", 0, struct.pack(">qqq", 1 << 50, 1 << 50, 0))
    (store / "abort").touch()
    assert "index-dropped" in codes(verify(store, "4.9.8"), "warning")
    index = contents(store / "index")
    repair_and_undo(store)
    (store / "abort").touch()
    assert (codes(verify(store, "4.9.8"), "warning"), contents(store / "index")) == ([], index)


def test_empty_index_files_are_set_aside(unpack):
    store = unpack("broker-4.9.8").store
    index, newest = contents(store / "index"), max((store / "index").iterdir())
    for number in (1, 2, 3):
        newest.with_name(str(int(newest.name) + number)).write_bytes(bytes(newest.stat().st_size))
    assert codes(verify(store), "warning") == ["index-empty-files"]
    assert repair_and_undo(store) == ["set-aside"] * 3 + ["close-store"]
    assert contents(store / "index") == index


@pytest.mark.parametrize("harm, outcome", [
    (lambda file: os.truncate(file, 100), "refuses"),
    (lambda file: patch(file, 0, b"\x7f\x00"), "refuses"),
    (lambda file: file.with_suffix(".bak").write_text("x"), "refuses"),
    (lambda file: patch(file, 18, b"\x7f\x00"), 0),
    (os.unlink, 0), (damage.zero_file, 0), (lambda file: os.truncate(file, 0), 0)])
def test_a_bad_ext_file(unpack, harm, outcome):
    fixture = unpack("store-5.3.3-cqext")
    store = fixture.store
    harm(max((store / "consumequeue_ext/Payments/0").iterdir()))
    assert (codes(verify(store)), forecast(store, "5.3.3", fixture.conf)) == (["ext-file"], outcome)
    assert repair_and_undo(store, "-c", fixture.conf)[:2] == ["set-aside", "rebuild-queues"]
    entries = b"".join(path.read_bytes() for path in store.glob("consumequeue/Payments/0/*"))
    assert all(code >= -2 ** 31 for code, in struct.iter_unpack(">12xq", entries))


def test_ext_files_that_the_conf_gives_another_size_are_left_alone(unpack):
    store = unpack("store-5.3.3-cqext").store
    conf = conf_with(store, "enableConsumeQueueExt=true", "mappedFileSizeConsumeQueueExt=2048")
    assert forecast(store, "5.3.3", conf) == "refuses"
    assert mqstore("repair", store, "-c", conf, "--json", code=None).json["actions"] == []


def test_dledgers_index(unpack):
    store = unpack("broker-4.9.8-dledger").store
    [index] = store.glob("dledger-*/index/*")
    patch(index, 32 + 11, b"\x77")
    assert (codes(verify(store)), forecast(store, "4.9.8")) == (["dledger-index"], 0)
    os.truncate(index, 1 << 20)
    assert (codes(verify(store)), forecast(store, "4.9.8")) == (["dledger-index"], "refuses")
    assert repair_and_undo(store) == ["rebuild-dledger-index", "close-store"]


def test_dledgers_checkpoint_and_term(unpack):
    store = unpack("broker-4.9.8-dledger").store
    [directory] = store.glob("dledger-*")
    for path in directory.glob("currterm*"):
        path.unlink()
    assert codes(verify(store), "warning") == ["dledger-state"]
    (directory / "checkpoint").write_text("committedIndex=12x\n")
    assert (codes(verify(store)), forecast(store, "4.9.8")) == (["dledger-state"], "refuses")


def test_a_compacted_log_without_its_queue_file(unpack):
    store = unpack("broker-5.3.3-compaction").store
    min(store.glob("compaction/compactionCq/*/*/0*")).unlink()
    assert (codes(verify(store)), forecast(store, "5.3.3")) == (["compaction-file"], "refuses")


@pytest.mark.parametrize("text, found, outcome", [
    ("2\n0\n1-0\n2-65536\n", [], 0), ("3\n0\n1-0\n", ["epoch-file"], 0),
    ("\0\0\0", ["epoch-file"], "refuses")])
def test_the_list_of_epochs(long_log, text, found, outcome):
    store = long_log.store
    (store / "epochFileCheckpoint").write_text(text)
    assert (codes(verify(store, "5.3.3")), forecast(store, "5.3.3")) == (found, outcome)


@pytest.mark.parametrize("name", ["messageRequestMode.json", "transactionMetrics"])
def test_a_table_that_a_broker_can_do_without(long_log, name):
    store = long_log.store
    for suffix in ("", ".bak"):
        (store / "config" / (name + suffix)).write_text("{broken")
    assert (codes(verify(store)), forecast(store, "5.3.3")) == (["config-lost"], 0)
    repair_and_undo(store)


def test_a_file_that_the_owner_cannot_write(long_log):
    store = long_log.store
    if os.geteuid() == 0:
        for path in [store, *store.rglob("*")]:
            os.chown(path, 3000, 3000)
    assert verify(store)["ok"]
    if os.geteuid() == 0:  # As a copy by root leaves it.
        os.chown(store / "config/topics.json", 0, 0)
    (store / "config/topics.json").chmod(0o464 if os.geteuid() == 0 else 0o444)
    assert (codes(verify(store)), forecast(store, "5.3.3")) == (["not-writable"], 0)
    long_log.segments[0].chmod(0o444)
    assert forecast(store, "5.3.3") == "refuses"


@pytest.mark.parametrize("spare_kib, severity", [(0, "error"), (128, "warning")])
def test_a_full_disk(long_log, tmp_path, spare_kib, severity):
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=2m none {disk}"
    if not shutil.which("unshare") or subprocess.run([*unshare, "sh", "-c", mount]).returncode:
        pytest.skip("this user cannot mount a small disk")
    script = f"""{mount} && cp -r {long_log.store} {disk}/s
        cat /dev/zero > {disk}/filler; truncate -s -{spare_kib}K {disk}/filler
        {MQSTORE} verify {disk}/s -c {conf_with(long_log.store)}"""
    result = subprocess.run([*unshare, "sh", "-c", script], capture_output=True, text=True)
    assert f"{severity} disk-full" in result.stdout
    assert (result.returncode, "will NOT start" in result.stdout) == (severity == "error",) * 2
