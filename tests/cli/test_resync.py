"""resync: the replica ends with the master's log, and loses nothing without saving it first."""
import fcntl
import json
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from damage import read_log
from support import (MQSTORE, TINY, Fixture, broker_files, contents, eventually, jsonl, mqstore,
                     patch, patch_log, snapshot, start)

SEGMENT = 65536


def resync(replica, master, *options, **how):
    return mqstore("resync", replica, "--from", master, *options, **how)


def mend(replica, master, *options):
    """Checks that the plan says what then happens, and that only the replica changes."""
    before = snapshot(master), replica.exists() and snapshot(replica)
    plan = resync(replica, master, "--json", *options).json
    assert (snapshot(master), replica.exists() and snapshot(replica)) == before
    report = resync(replica, master, "--json", "--execute", *options).json
    assert report == {**plan, "executed": True} and snapshot(master) == before[0]
    assert resync(replica, master, "--json", *options).json["actions"] == []
    return report


def refusal(replica, master, *options):
    before = broker_files(replica)
    said = {resync(replica, master, *options, *more, code=2).err for more in ([], ["--execute"])}
    assert len(said) == 1 and broker_files(replica) == before
    return said.pop()


def copy(store, to):
    subprocess.run(["cp", "-a", "--sparse=always", store, to], check=True)
    return to


def append(store, count, body="m", topics=("orders", "audit"), options=TINY, size=300):
    mqstore("append", store, *options, stdin=jsonl(
        {"topic": topics[n % len(topics)], "queueId": n % 3, "keys": [f"{body}{n}"],
         "body": f"{body}{n:06}".ljust(size, ".")} for n in range(count)))


def dump(store, *options):
    return mqstore("dump", store, *options).lines


def saved(report):
    return [json.loads(line) for line in Path(report["savedTo"]).read_bytes().splitlines()]


def problems(store, *options):
    return [one["code"] for one in mqstore("verify", store, "--json", *options).json["findings"]
            if one["severity"] != "note"]


def assert_follows(replica, master):
    assert contents(replica / "commitlog") == contents(master / "commitlog")
    assert contents(replica / "consumequeue") == contents(master / "consumequeue")
    assert problems(replica) == []


def segment(store, number):
    return store / "commitlog" / f"{number * SEGMENT:020d}"


@pytest.fixture(scope="module")
def five_segments(tmp_path_factory):
    store = tmp_path_factory.mktemp("resync") / "store"
    append(store, 700)
    return store


@pytest.fixture
def pair(five_segments, tmp_path):
    """An equal replica and master."""
    return copy(five_segments, tmp_path / "replica"), copy(five_segments, tmp_path / "master")


def test_the_slave_that_a_repaired_master_corrupted(tmp_path):
    fixture = Fixture("replicas/broker-4.9.7-forked", tmp_path)
    slave, master = fixture.root / "slave", fixture.store
    before, theirs = broker_files(slave), dump(master)
    own = [one for one in mqstore("dump", slave, code=4).lines if one not in theirs]
    report = mend(slave, master, "-c", fixture.conf)
    assert saved(report) == own and report["discarded"] == len(own) == 13
    assert report["forkOffset"] == own[0]["commitLogOffset"]
    assert 0 < report["copiedBytes"] < 20000 and report["notCompared"] == []
    assert_follows(slave, master)
    mqstore("append", tmp_path / "again", *TINY, stdin=Path(report["savedTo"]).read_bytes())
    assert [one["msgId"] for one in dump(tmp_path / "again")] == [one["msgId"] for one in own]
    mqstore("repair", slave, "--undo")
    assert broker_files(slave) == before


@pytest.mark.parametrize("name", [
    "broker-4.9.7-dledger-mixed", "broker-4.9.8-expired", "broker-4.9.8-killed", "broker-5.5.0",
    "broker-5.3.3-rocksdb", "broker-5.3.3-rocksdb-config", "store-5.3.3-batchcq",
    "store-5.3.3-cqext", "store-5.3.3-lmq", "store-5.3.3-multipath"])
def test_a_seed_of_a_real_store_answers_as_its_master(name, tmp_path):
    fixture = Fixture(name, tmp_path)
    replica, conf = tmp_path / "new", ["-c", fixture.conf]
    report = resync(replica, fixture.store, *conf, "--execute", "--json").json
    assert (report["forkOffset"], report["discarded"], report["savedTo"]) == (None, 0, None)
    assert dump(replica, *conf) == dump(fixture.store, *conf)
    # A new DLedger node has no term yet.
    assert problems(replica, *conf) == (["dledger-state"] if "dledger" in name else [])

    def ranges(store):
        return [queue for queue in mqstore("stat", store, *conf, "--json").json["queues"]
                if queue["maxOffset"]]
    assert ranges(replica) == ranges(fixture.store)
    assert resync(replica, fixture.store, *conf, "--json").json["actions"] == []
    mqstore("repair", replica, *conf, "--undo")
    assert broker_files(replica) == {}


def test_a_seed_takes_the_sizes_of_its_conf_or_else_of_the_master(tmp_path):
    fixture = Fixture("broker-4.9.8-expired", tmp_path)
    mend(tmp_path / "same", fixture.store)
    assert contents(tmp_path / "same/commitlog") == contents(fixture.store / "commitlog")
    assert mqstore("offsets", tmp_path / "same", "--json").json == \
        mqstore("offsets", fixture.store, "--json").json
    conf = tmp_path / "slave.conf"
    conf.write_text(fixture.conf.read_text() + "\nmappedFileSizeConsumeQueue=140\n"
                    f"storePathRootDir={tmp_path}/own\n"
                    f"storePathCommitLog={tmp_path}/disk/a,{tmp_path}/disk/b\n")
    mend(tmp_path / "own", fixture.store, "-c", conf)
    assert {path.stat().st_size for path in tmp_path.glob("own/consumequeue/*/*/*")} == {140}
    halves = [contents(tmp_path / "disk" / half) for half in "ab"]
    assert all(halves) and {**halves[0], **halves[1]} == contents(fixture.store / "commitlog")
    assert problems(tmp_path / "own", "-c", conf) == []
    assert "overlaps" in refusal(tmp_path / "own/inner", tmp_path / "own")
    mend(tmp_path / "third", tmp_path / "own", "--master-conf", conf)
    assert contents(tmp_path / "third/commitlog") == contents(fixture.store / "commitlog")


def lose_head(replica):
    segment(replica, 0).unlink()
    segment(replica, 1).unlink()


def leave_stand_ins(replica):
    patch_log(replica, 70000, bytes(4096))
    mqstore("repair", replica, "--execute")


def keep_only_a_cut_file(replica):
    for number in range(1, 5):
        segment(replica, number).unlink()
    os.truncate(segment(replica, 0), 5000)


HARMS = {
    "late": lose_head,
    "page": lambda replica: patch_log(replica, 70000, b"\xee" * 4096),
    "stand-ins": leave_stand_ins,
    "gap": lambda replica: segment(replica, 2).unlink(),
    "short": lambda replica: os.truncate(segment(replica, 1), 1000),
    "lone": keep_only_a_cut_file,
    "debris": lambda replica: patch(segment(replica, 4), SEGMENT - 100, b"junk"),
    "stray": lambda replica: (replica / "commitlog/backup").write_text("x"),
    "no log": lambda replica: shutil.rmtree(replica / "commitlog"),
    "no queues": lambda replica: shutil.rmtree(replica / "consumequeue"),
    "no config": lambda replica: shutil.rmtree(replica / "config"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_what_the_replica_has_lost_comes_back(harm, pair):
    replica, master = pair
    HARMS[harm](replica)
    before = broker_files(replica)
    report = mend(replica, master)
    assert (report["forkOffset"], report["discarded"]) == (None, 0)
    assert_follows(replica, master)
    mqstore("repair", replica, "--undo")
    assert broker_files(replica) == before


def test_a_fork_of_equal_sizes_across_segments(pair):
    replica, master = pair
    append(replica, 400, "r", ("audit", "only-here"), [])
    append(master, 100, "x", ("other", "audit"), [])
    own = dump(replica)[700:]
    report = mend(replica, master)
    assert saved(report) == own and report["forkOffset"] == own[0]["commitLogOffset"]
    assert report["warnings"] == []
    assert_follows(replica, master)


def test_a_longer_replica_is_cut_only_with_a_warning_and_not_for_a_torn_master(pair):
    replica, master = pair
    append(replica, 5, "r", options=[])
    own = dump(replica)[700:]
    assert f"mqstore repair {master} --from {replica}" in resync(replica, master).out
    end = own[0]["commitLogOffset"]
    patch_log(master, end, b"\0\0\1\2")
    assert "torn tail" in refusal(replica, master)
    patch_log(master, end, bytes(4))
    report = mend(replica, master)
    assert saved(report) == own and [one["code"] for one in report["warnings"]] == ["replica-ahead"]
    assert_follows(replica, master)


def test_damage_and_stand_ins_of_the_master_never_replace_messages(pair, tmp_path):
    replica, master = pair
    patch_log(master, 70000, bytes(4096))
    assert f"mqstore repair {master} --from {replica}" in refusal(replica, master)
    assert "damaged at log offset" in refusal(tmp_path / "new", master)
    mqstore("repair", master, "--execute")
    assert "stand-ins" in refusal(replica, master)
    mend(tmp_path / "new", master)
    assert_follows(tmp_path / "new", master)


def test_a_wrong_header_in_the_master_is_not_copied(pair):
    replica, master = pair
    patch_log(master, dump(master)[300]["commitLogOffset"] + 25, b"\x01")
    assert "damaged at log offset" in refusal(replica, master)


def test_segments_that_the_master_has_let_expire_stay_unless_they_are_cut_off(pair):
    replica, master = pair
    old = dump(replica)
    append(master, 700, "x", options=[])
    lose_head(master)
    damaged, behind = (copy(replica, replica.with_name(name)) for name in ("damaged", "behind"))
    assert mend(replica, master)["discarded"] == 0
    assert dump(replica)[:700] == old and problems(replica) == []

    patch_log(damaged, 1000, b"\xee" * 10)
    expired = [one for one in old if one["commitLogOffset"] < 2 * SEGMENT]
    assert mend(damaged, master)["discarded"] == len(expired) - 1
    assert dump(damaged) == dump(master) and problems(damaged) == []

    for number in range(2, 6):
        segment(master, number).unlink()
    report = mend(behind, master)
    assert saved(report) == old and report["forkOffset"] is None
    assert contents(behind / "commitlog") == contents(master / "commitlog")
    assert problems(behind) == []


def test_arguments_that_make_no_sense(pair, tmp_path):
    replica, master = pair
    (tmp_path / "link").symlink_to(master)
    (tmp_path / "empty").mkdir()
    append(tmp_path / "unrelated", 100, "u")
    append(tmp_path / "large", 10, options=["--segment-size", "1MiB", *TINY[2:]])
    assert "same store" in refusal(tmp_path / "link", master)
    assert "is empty" in refusal(master, tmp_path / "empty")
    assert "does not exist" in refusal(master, tmp_path / "absent")
    assert "no history in common" in refusal(tmp_path / "unrelated", master)
    assert "mappedFileSizeCommitLog" in refusal(tmp_path / "large", master)
    assert "is inside one" in refusal(tmp_path / "unrelated/config", master)
    assert "storePathRootDir" in refusal(replica, master / "commitlog")
    append(master, 700, options=[])
    for number in range(6):
        segment(master, number).unlink()
    assert "replica as the first argument" in refusal(master, replica)


def test_a_replica_in_use(pair):
    replica, master = pair
    with open(replica / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        resync(replica, master, "--execute", code=3)
        resync(replica, master, code=3)


def test_a_master_that_is_being_written(pair):
    replica, master = pair
    with start("append", master, stdout=subprocess.DEVNULL) as writer:
        writer.stdin.write(jsonl({"topic": "live", "body": "x" * 500} for _ in range(300)).encode())
        writer.stdin.flush()
        eventually(lambda: len(dump(master)) == 1000)
        last = dump(master)[-1]
        patch_log(master, last["commitLogOffset"] + last["storeSize"], b"\0\0\2\0\xda\xa3")
        resync(replica, master, "--execute")
        patch_log(master, last["commitLogOffset"] + last["storeSize"], bytes(6))
        writer.communicate()
    assert dump(replica) == dump(master) and problems(replica) == []
    assert len(read_log(replica)) == 1000


def test_an_interrupted_seed_is_no_store_and_goes_on(tmp_path):
    """A limit on the size of files stops it at the index, after the segments."""
    master, replica = tmp_path / "master", tmp_path / "new"
    append(master, 700, options=[*TINY[:4], "--index-slots", "5000"])
    resync(replica, master, "--execute", code=2,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (SEGMENT, SEGMENT)))
    for gate in ([], ["--preflight"]):
        assert "unfinished replica" in mqstore("verify", replica, *gate, code=2).err
    inodes = {path.stat().st_ino for path in replica.glob("mqstore/repair/incoming/0*")}
    assert resync(replica, master, "--execute", "--json").json["copiedBytes"] == 0
    assert {path.stat().st_ino for path in replica.glob("commitlog/*")} == inodes
    assert_follows(replica, master)


def test_no_broker_may_start_on_an_interrupted_resync(tmp_path):
    master = tmp_path / "master"
    append(master, 100, options=[*TINY[:4], "--index-slots", "5000"])
    replica = copy(master, tmp_path / "replica")
    append(master, 300, options=[])
    resync(replica, master, "--execute", code=2,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (SEGMENT, SEGMENT)))
    assert "repair-unfinished" in mqstore("verify", replica, "--preflight", code=1).out


def test_a_master_on_a_read_only_mount(pair):
    replica, master = pair
    mounted = ["unshare", "-rm", "sh", "-c",
               'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"', master]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("this user can mount nothing")
    lose_head(replica)
    subprocess.run([*mounted, MQSTORE, "resync", replica, "--from", master, "--execute"],
                   check=True)
    assert_follows(replica, master)


@pytest.mark.parametrize("name", [f"{4 * SEGMENT:020}.bak", f"{5 * SEGMENT:020}"])
def test_messages_in_a_misnamed_segment_are_saved_too(pair, name):
    replica, master = pair
    append(replica, 5, "r", options=[])
    own = dump(replica)[700:]
    segment(replica, 4).rename(replica / "commitlog" / name)
    report = mend(replica, master)
    assert saved(report) == own and [one["code"] for one in report["warnings"]] == ["misplaced"]
    assert_follows(replica, master)


def test_a_log_on_another_disk(pair):
    replica, master = pair
    others = [place for place in ("/dev/shm", "/tmp", "/var/tmp") if os.path.isdir(place)
              and os.stat(place).st_dev != replica.stat().st_dev]
    if not others:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir=others[0]) as disk:
        append(replica, 400, "r", options=[])
        append(master, 10, "x", options=[])
        lose_head(replica)
        log = Path(shutil.move(replica / "commitlog", disk))
        (replica / "commitlog").symlink_to(log)
        before = contents(log), {path: path.stat().st_mtime_ns for path in log.iterdir()}
        mend(replica, master)
        assert contents(log) == contents(master / "commitlog") and problems(replica) == []
        mqstore("repair", replica, "--undo")
        assert (contents(log), {path: path.stat().st_mtime_ns for path in log.iterdir()}) == before


@pytest.fixture(scope="module")
def large_store(tmp_path_factory):
    store = tmp_path_factory.mktemp("resync") / "large"
    append(store, 20, "old", ("expired",), ["--segment-size", "4MiB", *TINY[2:]])
    append(store, 850, options=[], size=100_000)
    yield store
    shutil.rmtree(store)


@pytest.fixture
def large(large_store, tmp_path):
    yield copy(large_store, tmp_path / "master")
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("has_joined_late", [False, True])
def test_a_head_is_filled_in_without_reading_the_rest(large, tmp_path, has_joined_late):
    replica, mib = copy(large, tmp_path / "replica"), 1 << 20
    min((replica / "commitlog").iterdir()).unlink()
    if has_joined_late:
        shutil.rmtree(replica / "consumequeue")
        shutil.rmtree(replica / "index")
        mqstore("repair", replica, "--execute")
    append(large, 5, "x", options=[])
    actions = resync(replica, large, "--execute", "--json").json["actions"]
    assert any(f"before log offset {4 * mib} and" in one["message"] for one in actions)
    assert contents(replica / "consumequeue") == contents(large / "consumequeue")
    assert problems(replica) == []
    assert len(dump(replica, "-t", "expired", "-k", "old3")) == 1


def test_a_damaged_head_is_not_filled_in(large, tmp_path):
    replica = copy(large, tmp_path / "replica")
    min((replica / "commitlog").iterdir()).unlink()
    patch_log(large, 25, b"\x01")
    assert "damaged at log offset 0" in resync(replica, large, "--execute", code=2).err


def test_a_large_log_is_compared_only_near_its_end_and_its_differences(large, tmp_path):
    master, mib = large, 1 << 20
    replica = copy(master, tmp_path / "replica")
    append(replica, 7, "r", options=[])
    append(master, 30, "x", ("audit", "fresh"), [])
    patch_log(replica, 3 * mib, b"\xee" * 10)
    report = resync(replica, master, "--execute", "--json").json
    [span] = report["notCompared"]
    assert span["begin"] == 0 and 3 * mib < span["end"] and report["discarded"] == 7
    assert "Not compared" in resync(replica, master).out
    assert contents(replica / "consumequeue") == contents(master / "consumequeue")
    assert list(contents(replica / "index").values()) == list(contents(master / "index").values())
    report = resync(replica, master, "--compare-all", "--execute", "--json").json
    assert (report["copiedBytes"], report["notCompared"]) == (10, [])
    assert problems(replica) == []

    patch_log(master, 3 * mib, b"\xee" * 10)
    plan = resync(tmp_path / "new", master, "--json").json
    assert [one["code"] for one in plan["warnings"]] == ["not-checked"]
    assert "damaged at log offset" in resync(tmp_path / "new", master, "--compare-all", code=2).err


def test_an_old_master_in_controller_mode(tmp_path):
    fixture = Fixture("replicas/broker-5.5.0-controller", tmp_path)
    old, master, conf = fixture.root / "slave", fixture.store, ["-c", fixture.conf]
    identity = (old / "brokerIdentity").read_bytes()
    assert "older epoch 2" in refusal(master, old, *conf)
    report = mend(old, master, *conf)
    assert report["forkOffset"] == 213372
    forked = (fixture.root / "forked.txt").read_text().split()
    assert [one["msgId"] for one in saved(report)] == forked
    assert contents(old / "commitlog") == contents(master / "commitlog")
    assert contents(old)["epochFileCheckpoint"] == contents(master)["epochFileCheckpoint"]
    assert (old / "brokerIdentity").read_bytes() == identity and problems(old, *conf) == []
    mend(tmp_path / "new", master, *conf)
    assert not (tmp_path / "new/brokerIdentity").exists()


def test_a_dledger_node_gets_the_files_of_its_peer_and_keeps_its_term(tmp_path):
    fixture = Fixture("replicas/broker-4.9.4-dledger-group", tmp_path)
    node, peer = fixture.root / "n1", fixture.store
    own, theirs = node / "dledger-n1", peer / "dledger-n0"
    term = (own / "currterm").read_bytes()
    files = sorted((own / "data").iterdir())
    patch(files[0], 5000, bytes(4096))
    files[-1].unlink()
    shutil.rmtree(own / "index")
    mend(node, peer)
    assert "dLegerSelfId" in refusal(tmp_path / "new", peer)
    mend(tmp_path / "new", peer, "-c", fixture.root / "n2.conf")
    for directory in (own, tmp_path / "new/dledger-n2"):
        for part in ("data", "index"):
            assert contents(directory / part) == contents(theirs / part)
        assert "committedIndex=639" in (directory / "checkpoint").read_text()
    assert (own / "currterm").read_bytes() == term and problems(node) == []
    assert not (tmp_path / "new/dledger-n2/currterm").exists()
    sorted((theirs / "data").iterdir())[-1].unlink()
    assert "they are committed" in refusal(node, peer)


def test_an_uncommitted_entry_of_an_older_term_is_cut(tmp_path):
    fixture = Fixture("replicas/broker-4.9.4-dledger-group", tmp_path)
    node, peer = fixture.root / "n1", fixture.store
    last = dump(node)[-1]
    entry = max((peer / "dledger-n0/data").iterdir())
    patch(entry, 16, (3).to_bytes(8, "big"))
    patch(min((peer / "dledger-n0/index").iterdir()), 639 * 32 + 24, (3).to_bytes(8, "big"))
    (peer / "dledger-n0/currterm").write_text("currTerm=3\nvoteLeader=n0\n")
    patch(entry, 48 + 40, (last["bornTimestamp"] + 9).to_bytes(8, "big"))
    patch(entry, 48 + 56, (last["storeTimestamp"] + 9).to_bytes(8, "big"))
    (node / "dledger-n1/checkpoint").write_text("committedIndex=638\nendIndex=639\n")
    report = mend(node, peer)
    assert (report["forkOffset"], saved(report)) == (int(entry.name), [last])
    assert contents(node / "dledger-n1/data") == contents(peer / "dledger-n0/data")
    assert problems(node) == []


@pytest.mark.parametrize("name, replica, identity", [
    ("broker-5.5.0-controller", "slave", "brokerIdentity"),
    ("broker-4.9.4-dledger-group", "n1", "dledger-n1/currterm")])
def test_a_replica_that_has_only_its_identity_left(name, replica, identity, tmp_path):
    fixture = Fixture(f"replicas/{name}", tmp_path)
    wiped, own = tmp_path / "wiped", (fixture.root / replica / identity).read_bytes()
    (wiped / identity).parent.mkdir(parents=True)
    (wiped / identity).write_bytes(own)
    mend(wiped, fixture.store)
    mqstore("diff", fixture.store, wiped)
    assert (wiped / identity).read_bytes() == own and problems(wiped) == []
