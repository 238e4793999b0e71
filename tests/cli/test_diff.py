"""Real replicas, and others made by cutting, expiring and damaging copies of one real store."""
import fcntl
import json
import random
import re
import shlex
import shutil
import struct
import subprocess

import pytest

from failing_disk import failing_disk
from support import jsonl, mqstore, patch, patch_log, snapshot

SEGMENT = 262144


@pytest.fixture
def pair(unpack):
    return unpack("broker-4.9.8"), unpack("broker-4.9.8")


def cut(store, offset):
    patch_log(store, offset, bytes(SEGMENT - offset % SEGMENT))
    for segment in (store / "commitlog").iterdir():
        if int(segment.name) > offset:
            segment.unlink()


def expire(store, segments):
    for segment in sorted((store / "commitlog").iterdir())[:segments]:
        segment.unlink()


def diff(a, b, *arguments, code):
    a, b = (getattr(one, "store", one) for one in (a, b))
    return mqstore("diff", a, b, "--json", *arguments, code=code).json


def advice(report, a, b, master="a"):
    """The commands for that master, with A and B for the paths."""
    names = {str(getattr(a, "store", a)): "A", str(getattr(b, "store", b)): "B"}
    return [" ".join(names.get(word, word) for word in shlex.split(step["command"])[1:])
            for step in report["next"] if step["when"] in ("always", f"{master}-is-master")]


def between(fixture, begin, end=1 << 62):
    return [m for m in fixture.truth("messages") if begin <= m["commitLogOffset"] < end]


def offset_table(store):
    text = (store / "config/consumerOffset.json").read_text()
    return json.loads(re.sub(r"([{,]\s*)(\d+):", r'\1"\2":', text))["offsetTable"]


@pytest.mark.parametrize("name", ["broker-4.9.8-default", "broker-4.9.8-dledger"])
def test_copies_are_identical(unpack, name):
    a, b = unpack(name), unpack(name)
    before = snapshot(a.store), snapshot(b.store)
    report = diff(a, b, code=0)
    assert report["identical"] and (report["firstDifference"], report["trust"]) == (None, "either")
    assert (snapshot(a.store), snapshot(b.store)) == before


@pytest.mark.parametrize("name, code", [(f"{5 * SEGMENT:020}.bak", 1), (f"{6 * SEGMENT:020}", 4)])
def test_messages_in_a_misnamed_segment_are_not_overlooked(pair, name, code):
    a, b = pair
    last = f"commitlog/{5 * SEGMENT:020}"
    (b.store / last).rename(b.store / "commitlog" / name)
    assert diff(a, b, code=code)["trust"] == "a"
    (a.store / last).unlink()
    report = diff(a, b, code=4)
    assert (report["trust"], report["b"]["misplaced"]) == ("neither", len(between(b, 5 * SEGMENT)))
    assert advice(report, a, b) == ["repair B --from A"]


def test_a_slave_that_joined_late_lacks_the_head(pair):
    a, b = pair
    expire(b.store, 2)
    head = between(a, 0, 2 * SEGMENT)
    for report, side in ((diff(a, b, code=1), "a"), (diff(b, a, code=1), "b")):
        assert (report["identical"], report["trust"], report["forkOffset"]) == (False, side, None)
        assert report[side]["onlyHere"] == report[side]["beforeOther"] == len(head)
    text = mqstore("diff", a.store, b.store, code=1).out
    assert "B has expired the 512 KiB before" in text and "identical" not in text
    assert text.splitlines()[-1].strip() == f"mqstore resync {b.store} --from {a.store}"
    log = a.store / "commitlog"
    assert advice(diff(log, b, code=1), log, b) == ["repair B --from A"]


def test_damage_before_the_others_start_is_found(pair):
    a, b = pair
    expire(b.store, 2)
    patch_log(a.store, a.truth("messages")[10]["commitLogOffset"] + 90, b"\xff\xfe")
    report = diff(a, b, code=4)
    assert (report["identical"], report["trust"], report["lostInBoth"]) == (False, "neither", 1)
    assert report["a"]["onlyHere"] == len(between(a, 0, 2 * SEGMENT)) - 1
    assert advice(report, a, b) == ["repair A --from B", "resync B --from A --compare-all"]


def test_a_longer_log_is_not_trusted_over_an_unconsumed_head(pair):
    a, b = pair
    cut(a.store, a.truth("messages")[-1]["commitLogOffset"])
    expire(b.store, 2)
    report = diff(a, b, code=1)
    assert (report["trust"], report["b"]["afterOther"]) == ("neither", 1)
    assert advice(report, a, b) == ["repair A --from B", "resync B --from A"]
    assert advice(report, a, b, "b") == ["resync A --from B", "resync B --from A"]


def test_unconsumed_goes_by_the_group_that_is_furthest_behind(pair):
    a, b = pair
    expire(b.store, 3)
    for group in ("billing", "analytics"):
        mqstore("offsets", a.store, "-g", group, "-t", "orders", "--execute",
                "--set", 50 if group == "billing" else 20)
    tables = {}
    for name, offsets in offset_table(a.store).items():
        tables.setdefault(name.split("@")[0], []).append(offsets)
    head = [m for m in between(a, 0, 3 * SEGMENT)
            if not m["topic"].startswith(("RMQ_SYS_", "SCHEDULE_"))]
    behind = [m for m in head if any(m["queueOffset"] >= offsets.get(str(m["queueId"]), 0)
                                     for offsets in tables.get(m["topic"], []))]
    unread = [m for m in head if m["topic"] not in tables]
    side = diff(a, b, code=1)["a"]
    assert 0 < len(behind) < len(head) - len(unread) and side["withoutGroup"] == len(unread)
    assert side["unconsumed"] - side["waiting"] == len(behind) + len(unread)


def test_parked_messages_are_unconsumed_while_they_wait(unpack, store):
    a = unpack("waiting/broker-5.3.3-timers")
    mqstore("append", store, stdin=jsonl([{"topic": "t", "body": "x"}]))
    pending = mqstore("dump", a.store, "--pending", "--no-body").lines
    report = diff(a, store, code=1)
    assert report["a"]["waiting"] == len(pending) > 0
    assert (report["forkOffset"], report["master"]) == (0, None)


def test_the_replica_that_is_ahead_is_the_one_to_trust(pair):
    a, b = pair
    ahead = [m["commitLogOffset"] for m in a.truth("messages")[2000:]]
    cut(b.store, ahead[0])
    for report, side in ((diff(a, b, code=1), "a"), (diff(b, a, code=1), "b")):
        assert (report["identical"], report["firstDifference"]) == (False, ahead[0])
        assert (report["trust"], report[side]["onlyHere"]) == (side, len(ahead))
        assert [m["commitLogOffset"] for m in report[side]["messages"]] == ahead[:10]
    assert "trust A" in mqstore("diff", a.store, b.store / "commitlog", code=1).out
    report = diff(a, b, code=1)
    assert (report["forkOffset"], report["master"]) == (None, None)
    assert advice(report, a, b) == ["resync B --from A"]
    assert advice(report, a, b, "b") == ["repair B --from A"]
    (a.store / "mqstore").mkdir()
    (a.store / "mqstore/broker.conf").write_text("brokerRole=SLAVE\n")
    assert advice(diff(a, b, code=1), a, b) == ["repair B --from A"]


def test_a_lagging_slave_mends_its_master_before_it_follows(pair):
    a, b = pair
    messages = a.truth("messages")
    cut(b.store, messages[2000]["commitLogOffset"])
    patch_log(a.store, messages[1990]["commitLogOffset"] + 90, b"\xff\xfe")
    mqstore("offsets", a.store, "-g", "billing", "-t", "orders", "--set", 0, "--execute")
    report = diff(a, b, code=4)
    assert (report["trust"], report["forkOffset"], report["b"]["onlyHere"]) == ("neither", None, 1)
    assert advice(report, a, b) == [
        "repair A --from B", "offsets A --merge-max B", "resync B --from A"]


def test_a_resync_is_told_to_compare_all_if_the_replica_is_damaged_within(pair):
    a, b = pair
    cut(b.store, a.truth("messages")[2000]["commitLogOffset"])
    patch_log(b.store, 90, b"\xff\xfe")
    assert advice(diff(a, b, code=4), a, b) == ["resync B --from A --compare-all"]


def test_stand_ins_are_no_fork(pair):
    a, b = pair
    patch_log(a.store, a.truth("messages")[700]["commitLogOffset"] + 90, b"\xff\xfe")
    mqstore("repair", a.store, "--execute")
    report = diff(a, b, code=1)
    assert (report["trust"], report["forkOffset"], report["b"]["onlyHere"]) == ("b", None, 1)
    assert advice(report, a, b) == advice(report, a, b, "b") == ["repair A --from B"]


@pytest.mark.parametrize("number", [0, 1500, -1])
def test_the_same_damage_in_both(pair, number):
    for one in pair:
        patch_log(one.store, one.truth("messages")[number]["commitLogOffset"] + 8, b"\xff\xfe")
    report = diff(*pair, code=4)
    assert (report["identical"], report["trust"], report["lostInBoth"]) == (False, "neither", 1)
    assert report["a"]["damagedPlaces"] == report["b"]["damagedPlaces"] == 1


def test_a_message_that_was_sent_again_after_a_fork_is_in_both(pair):
    a, b = pair
    resent = {"topic": "orders", "body": "again", "properties": {"UNIQ_KEY": "AB" * 16}}
    mqstore("append", a.store, stdin=jsonl([{"topic": "orders", "body": "first"}, resent]))
    mqstore("append", b.store, stdin=jsonl([resent]))
    last = a.truth("messages")[-1]
    report = diff(a, b, code=1)
    assert report["forkOffset"] == last["commitLogOffset"] + last["storeSize"]
    assert (report["storedDifferently"], report["a"]["forked"], report["b"]["forked"]) == (1, 1, 0)


def test_bytes_after_a_blank_are_no_difference(pair):
    a, b = pair
    last = between(a, 0, SEGMENT)[-1]
    assert last["commitLogOffset"] + last["storeSize"] + 8 < SEGMENT
    patch_log(b.store, SEGMENT - 1, b"?")
    assert diff(a, b, code=0)["next"] == []


@pytest.mark.parametrize("seed", range(4))
def test_counts_under_random_damage(pair, seed):
    chance, messages = random.Random(seed), pair[0].truth("messages")
    shared, intact = chance.sample(messages, 3), []
    for one in pair:
        broken = shared + chance.sample(messages, 5)
        for message in broken:
            patch_log(one.store, message["commitLogOffset"] + chance.choice([0, 4, 8]), b"\x7f?")
        gone = chance.randrange(4)
        (one.store / "commitlog" / f"{gone * SEGMENT:020d}").unlink()
        intact.append({m["commitLogOffset"] for m in messages
                       if m not in broken and m["commitLogOffset"] // SEGMENT != gone})
    report = diff(*pair, "--limit", 9999, code=4)
    assert report["forkOffset"] is None
    for side, own, other in (("a", *intact), ("b", *intact[::-1])):
        assert [m["commitLogOffset"] for m in report[side]["messages"]] == sorted(own - other)


def test_each_has_what_damage_took_from_the_other(pair):
    a, b = pair
    early, late = (a.truth("messages")[n]["commitLogOffset"] for n in (10, 3000))
    patch_log(a.store, early + 90, b"\xff\xfe")
    patch_log(b.store, late + 90, b"\xff\xfe")
    report = diff(a, b, code=4)
    assert (report["firstDifference"], report["trust"]) == (early, "neither")
    for side, kept in (("a", late), ("b", early)):
        assert [m["commitLogOffset"] for m in report[side]["messages"]] == [kept]
        assert report[side]["damagedPlaces"] == 1


def test_a_changed_header_is_a_difference_though_no_crc_covers_it(pair):
    a, b = pair
    offset = a.truth("messages")[1500]["commitLogOffset"]
    patch_log(b.store, offset + 16, b"\x01")
    report = diff(a, b, code=1)
    assert (report["firstDifference"], report["storedDifferently"]) == (offset, 1)
    assert report["a"]["onlyHere"] == report["b"]["onlyHere"] == 0
    assert (report["forkOffset"], report["trust"], report["disputedPlaces"]) == (None, "neither", 1)
    assert advice(report, a, b) == ["verify A", "verify B"]


def test_logs_that_do_not_overlap(pair):
    a, b = pair
    cut(a.store, a.truth("messages")[100]["commitLogOffset"])
    expire(b.store, 3)
    text = mqstore("diff", a.store, b.store, code=1).out
    assert "nothing in common" in text and "Keep both" in text
    assert diff(a, b, code=1)["trust"] == "neither"


@pytest.mark.parametrize("options", [[], ["--keep-store-time"]])
@pytest.mark.parametrize("name", ["broker-4.9.8", "broker-4.9.8-expired", "broker-5.3.3",
                                  "store-5.3.3"])
def test_a_copy_through_dump_and_append_has_the_same_messages(unpack, store, name, options):
    original = unpack(name)
    mqstore("append", store, "--small", *options, stdin=mqstore("dump", original.store).raw)
    for a, b in ((original, store), (store, original)):
        report = diff(a, b, code=1)
        assert (report["a"]["onlyHere"], report["b"]["onlyHere"], report["trust"]) == (
            0, 0, "either")


def test_a_copy_with_other_bodies_is_not_taken_for_the_same(unpack, store):
    original = unpack("broker-4.9.8").store
    messages = mqstore("dump", original).lines
    compressed = next(one for one in messages if one["sysFlag"] & 1 and "body" in one)
    without_id = next(one for one in messages if "msgId" not in one)
    for one in (compressed, without_id):
        one["body"] += "0"
    mqstore("append", store, "--small", stdin=jsonl(messages))
    report = diff(original, store, code=1)
    assert (report["a"]["onlyHere"], report["b"]["onlyHere"], report["trust"]) == (2, 2, "neither")


def test_committed_offsets(pair):
    a, b = pair
    mqstore("offsets", b.store, "-g", "billing", "-t", "orders", "-q", 0, "--set", 5, "--execute")
    mqstore("offsets", b.store, "-g", "new", "-t", "orders", "-q", 1, "--set", 6, "--execute")
    report = diff(a, b, code=1)
    assert report["firstDifference"] is None and report["offsets"] == [
        {"group": "billing", "topic": "orders", "queueId": 0, "a": 261, "b": 5},
        {"group": "new", "topic": "orders", "queueId": 1, "a": None, "b": 6}]
    assert advice(report, a, b) == ["offsets A --merge-max B", "offsets B --merge-max A"]


def test_what_was_left_out_stands_beside_the_verdict(pair):
    a, b = pair
    text = mqstore("diff", a.store, b.store / "commitlog").out
    assert "identical, within the limits" in text and "B is only a CommitLog" in text
    with open(b.store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        assert "B is in use" in mqstore("diff", a.store, b.store).out
    (b.store / "config/consumerOffset.json.bak").unlink()
    (b.store / "config/consumerOffset.json").write_text("{")
    report = diff(a, b, code=4)
    assert (report["identical"], report["b"]["offsetTable"]) == (False, "unreadable")
    assert advice(report, a, b) == ["repair B --from A"]
    (b.store / "config/consumerOffset.json").unlink()
    assert diff(a, b, code=1)["limits"] == ["B has no consumer offset table"]


def test_a_read_error_is_not_taken_for_zeros(pair):
    a, b = pair
    with failing_disk(b.store, {f"commitlog/{SEGMENT:020d}": range(34816, 35328)}) as store:
        report = diff(a, store, code=4)
    assert (report["trust"], report["b"]["readErrors"], report["forkOffset"]) == ("a", True, None)


@pytest.mark.parametrize("name", ["it's a $store", "line\nbreak \x1b[0m"])
def test_commands_can_be_pasted(pair, name):
    a, b = pair
    expire(b.store, 1)
    moved = b.store.rename(b.root / name)
    line = mqstore("diff", a.store, moved, "-c", a.conf, code=1).out.splitlines()[-1]
    words = subprocess.check_output(["bash", "-c", "printf '%s\\0' " + line], text=True)
    assert words.split("\0")[1:-1] == [
        "resync", str(moved), "--from", str(a.store), "-c", str(a.conf)]


def test_the_slave_of_a_master_that_was_repaired_alone(unpack):
    master = unpack("replicas/broker-4.9.7-forked").store
    slave = master.parent / "slave"
    logs = [(store / f"commitlog/{3 * SEGMENT:020d}").read_bytes() for store in (master, slave)]
    first = next(at for at in range(SEGMENT) if logs[0][at] != logs[1][at])
    fork = 3 * SEGMENT + logs[0].rindex(bytes.fromhex("daa320a7"), 0, first + 8) - 4
    report = diff(master, slave, code=4)
    assert (report["forkOffset"], report["trust"], report["master"]) == (fork, "neither", "a")
    assert report["b"]["onlyHere"] == report["b"]["forked"] == 13
    assert advice(report, master, slave) == ["resync B --from A"]
    assert advice(diff(slave, master, code=4), slave, master) == ["resync A --from B"]


class TestControllerMode:
    COMMON, SLAVE_END, MASTER_END, SEGMENT = 213372, 218486, 225640, 65536

    @pytest.fixture
    def stores(self, unpack):
        root = unpack("replicas/broker-5.5.0-controller").root
        return root / "store", root / "slave"

    def test_the_old_masters_messages_will_be_discarded(self, stores):
        master, slave = stores
        report = diff(slave, master, "--limit", 99, code=1)
        assert report["forkOffset"] == report["commonPoint"] == self.COMMON
        assert ({m["msgId"] for m in report["a"]["messages"]}
                == set((master.parent / "forked.txt").read_text().split()))
        assert advice(report, slave, master) == ["resync A --from B"]
        assert "will be discarded" in mqstore("diff", *stores, code=1).out

    def test_a_tail_of_an_older_epoch_is_a_fork_and_no_lost_end(self, stores):
        patch_log(stores[0], self.COMMON, bytes(self.MASTER_END - self.COMMON))
        report = diff(*stores, code=1)
        assert (report["forkOffset"], report["b"]["forked"]) == (self.COMMON, 12)
        # Its queues still name what it has lost of its own epoch.
        assert advice(report, *stores) == ["repair A --from B", "resync B --from A"]

    def test_a_slave_that_ends_at_the_common_point_only_lags(self, stores):
        patch_log(stores[1], self.COMMON, bytes(self.SLAVE_END - self.COMMON))
        report = diff(*stores, code=1)
        assert (report["forkOffset"], report["trust"]) == (None, "a")

    def test_a_difference_below_the_common_point_is_damage(self, stores):
        patch_log(stores[1], 16, b"\x01")
        report = diff(*stores, code=4)
        assert (report["forkOffset"], report["disputedPlaces"]) == (self.COMMON, 1)

    def test_no_common_epoch(self, stores):
        (stores[1] / "epochFileCheckpoint").write_text("1\n0\n3-0\n")
        report = diff(*stores, code=1)
        assert (report["commonPoint"], report["forkOffset"]) == (None, self.COMMON)
        assert any("no common epoch" in limit for limit in report["limits"])

    def test_what_a_broker_has_cut_off_is_left_out(self, stores):
        master, slave = stores
        at = self.COMMON % self.SEGMENT
        log = (master / f"commitlog/{self.COMMON - at:020d}").read_bytes()
        first = log[at:at + struct.unpack_from(">i", log, at)[0]]
        patch_log(slave, self.COMMON, first)
        shutil.copy(master / "epochFileCheckpoint", slave)
        report = diff(master, slave, code=1)
        assert (report["forkOffset"], report["trust"]) == (None, "a")
        assert report["b"]["maxCommitLogOffset"] == self.COMMON + len(first)


class TestDLedger:
    LAST = 4 * 65536

    @pytest.fixture
    def peers(self, unpack):
        root = unpack("replicas/broker-4.9.4-dledger-group").root
        return root / "store", root / "n1"

    def last_file(self, peers):
        return peers[1] / f"dledger-n1/data/{self.LAST:020d}"

    def test_damage_is_mended_from_a_peer(self, peers):
        assert diff(*peers, code=0)["identical"]
        patch(peers[1] / f"dledger-n1/data/{65536:020d}", 4096, b"?" * 4096)
        report = diff(*peers, code=4)
        assert (report["trust"], report["forkOffset"]) == ("a", None)
        assert advice(report, *peers) == ["repair B --from A"]

    @pytest.mark.parametrize("term, fork, code", [(3, LAST, 1), (2, None, 4)])
    def test_terms_tell_a_fork_from_damage(self, peers, term, fork, code):
        patch(self.last_file(peers), 16, struct.pack(">q", term))
        patch(self.last_file(peers), 48 + 40, b"\x01" * 24)  # Both of its times.
        report = diff(*peers, code=code)
        assert (report["forkOffset"], report["master"]) == (fork, fork and "b")

    def test_entries_above_the_committed_index(self, peers):
        (peers[0] / "dledger-n0/checkpoint").write_text("committedIndex=638\nendIndex=639\n")
        patch(self.last_file(peers), 0, bytes(4096))
        report = diff(*peers, code=1)
        assert (report["a"]["uncommitted"], report["a"]["afterOther"]) == (1, 1)
        assert (report["forkOffset"], advice(report, *peers)) == (None, ["resync B --from A"])
