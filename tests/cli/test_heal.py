"""repair --from. What a store must come back to is what RocketMQ wrote, byte for byte."""
import json
import os
import shutil
import struct
import subprocess

import pytest

from damage import (BLANK, QUEUE_ID_AT, STORE_TIME_AT, Victim, load_table, read_log, read_queues,
                    segments_of, zero_file)
from failing_disk import failing_disk
from support import TINY, contents, jsonl, mqstore, patch, patch_log, snapshot, start

BORN_TIME_AT = 40


def clone(store, name):
    target = store.with_name(name)
    subprocess.run(["cp", "-a", "--sparse=always", store, target], check=True)
    return target


def log_of(store):
    return {path.name: path.read_bytes()
            for path in [*segments_of(store), *store.glob("dledger-*/data/*")]}


def naming(sources):
    return [word for source in sources for word in ("--from", source)]


def heal(store, *sources, options=()):
    """Repairs, and checks that the plan foretold it and that once is enough."""
    arguments = ["repair", store, "--json", *naming(sources), *options]
    plan = mqstore(*arguments).json
    report = mqstore(*arguments, "--execute").json
    assert {**plan, "executed": True} == report
    mqstore("verify", store, *[one for one in options if one != "--log-is-gone"])
    assert mqstore(*arguments).json["actions"] == []
    return report


def warned(report):
    return sorted({one["code"] for one in report["warnings"] if one["code"].startswith("source-")})


def lose_tail(victim, offset):
    """Zeros from `offset` on, and no later segment."""
    for segment in victim.segments:
        if int(segment.name) > offset:
            victim.remove(segment)
    victim.write(offset, bytes(victim.segment_size))


def lose_queues(store):
    for name in ("consumequeue", "index"):
        shutil.rmtree(store / name)


class Pair:
    """A store to harm, a slave to harm, and an untouched original."""

    def __init__(self, store, conf=None):
        self.store, self.original = store, clone(store, "original")
        self.options = ["-c", conf] if conf else []
        self.victim = Victim(store)
        self.records, self.size = self.victim.records, self.victim.segment_size

    def replica(self, name="slave"):
        return Victim(clone(self.original, name), self.records)

    def heal(self, *sources, options=()):
        paths = [getattr(source, "store", source) for source in sources]
        return heal(self.store, *paths, options=[*self.options, *options])

    def assert_whole(self, report=None):
        assert log_of(self.store) == log_of(self.original)
        assert read_queues(self.store) == read_queues(self.original)
        if report:
            assert (report["healed"], report["lost"]) == (len(self.victim.touched), [])


@pytest.fixture
def pair(unpack):
    fixture = unpack("broker-4.9.8")
    return Pair(fixture.store, fixture.conf)


def test_damage_a_missing_segment_and_a_lost_end_are_one_change_with_one_undo(pair):
    victim, slave = pair.victim, pair.replica()
    victim.write(5000, b"\xEE" * 9000)
    victim.write(pair.size - 3000, b"\xEE" * 3000)
    victim.remove(victim.segments[1])
    victim.cut(pair.records[-20].at + 50)
    damaged, source = contents(pair.store), snapshot(slave.store)
    report = pair.heal(slave)
    pair.assert_whole(report)
    assert snapshot(slave.store) == source
    assert contents(pair.store / "config") == contents(pair.original / "config")
    first = min(victim.touched)
    assert report["actions"][0]["code"] == "heal-log"
    assert f"at log offsets {first} to " in report["actions"][0]["message"]
    assert report["actions"][0]["message"].endswith(f"from {slave.store}")
    mqstore("repair", pair.store, "--undo", *pair.options)
    assert {name: digest for name, digest in contents(pair.store).items()
            if not name.startswith("mqstore")} == damaged


@pytest.mark.parametrize("name", ["broker-4.9.8", "store-5.3.3-batchcq"])
def test_lost_queues_and_index_get_the_file_sizes_of_a_source(unpack, name):
    def sizes(store):
        return {(path.relative_to(store).parts[0], path.stat().st_size)
                for pattern in ("*consumequeue/*/*/*", "index/*") for path in store.glob(pattern)}

    fixture = unpack(name)
    store, slave, bare = fixture.store, clone(fixture.store, "slave"), clone(fixture.store, "bare")
    for folder in [path for one in (store, bare) for pattern in ("*consumequeue", "index")
                   for path in one.glob(pattern)]:
        shutil.rmtree(folder)
    heal(store, bare, slave)
    assert sizes(store) == sizes(slave)
    mqstore("verify", store, "-c", fixture.conf)


@pytest.mark.parametrize("name", ["broker-5.5.0", "store-5.3.3-batchcq", "store-5.3.3-lmq",
                                  "store-5.3.3-propcrc", "store-5.3.3-multipath",
                                  "waiting/broker-5.3.3-timers"])
def test_every_layout_comes_back_with_its_derived_files(unpack, name):
    fixture = unpack(name)
    mqstore("repair", fixture.store, "--execute", "-c", fixture.conf)
    pair = Pair(fixture.store, fixture.conf)
    pair.victim.write(pair.records[len(pair.records) // 3].at + 10, bytes(5000))
    last = next(one for one in reversed(pair.records[:-15]) if one.flag == 0)
    lose_tail(pair.victim, last.at)
    report = pair.heal(pair.original, options=["--log-is-gone"] if "multi" in name else [])
    if "timers" not in name:
        pair.assert_whole(report)
    assert not {"pull-back", "rebuild-timers"} & {one["code"] for one in report["actions"]}


def test_a_master_that_lost_its_tail_and_looks_sound_gets_it_from_its_slave(pair):
    lose_tail(pair.victim, pair.records[-13].at)
    mqstore("repair", pair.store, "--execute", *pair.options)
    mqstore("verify", pair.store)
    pair.assert_whole(pair.heal(pair.replica()))


def test_the_plan_without_a_source_points_to_one(pair):
    lose_tail(pair.victim, pair.records[-13].at)
    assert "add --from PATH" in mqstore("repair", pair.store).out


def test_a_lagging_slaves_last_segment_destroys_nothing(pair):
    slave, last = pair.replica(), pair.victim.segments[-1]
    inside = [one for one in pair.records if one.at >= int(last.name)]
    lose_tail(slave, inside[len(inside) // 2].at)
    pair.victim.write(inside[3].at, bytes(inside[9].at - inside[3].at))
    saved = shutil.copy(slave.segments[-1], pair.store.with_name("from-the-slave.bin"))
    report = pair.heal(saved)
    pair.assert_whole(report)
    assert report["healed"] == 6


@pytest.mark.parametrize("has_queues", [True, False])
def test_one_gap_is_filled_from_several_damaged_sources(pair, has_queues):
    early, late = pair.replica("early"), pair.replica("late")
    pair.victim.write(pair.size // 2, bytes(pair.size))
    pair.victim.remove(pair.victim.segments[1])
    lose_tail(early, pair.size + 20000)
    early.write(pair.size + 4096, bytes(4096))
    late.remove(late.segments[0])
    late.write(pair.size + 10000, b"\xEE" * 4096)
    if not has_queues:
        lose_queues(pair.store)
    pair.assert_whole(pair.heal(late, early.store / "commitlog"))


def test_a_source_is_proven_by_what_another_has_filled(pair):
    first, second = pair.replica("first"), pair.replica("second")
    lose_tail(pair.victim, pair.records[40].at)
    lose_queues(pair.store)
    lose_tail(first, 2 * pair.size + 9000)
    for segment in second.segments[:2]:
        second.remove(segment)
    alone = mqstore("repair", pair.store, "--json", "--from", second.store).json
    assert (alone["healed"], warned(alone)) == (0, ["source-unproven"])
    pair.assert_whole(pair.heal(second, first))


@pytest.mark.parametrize("holes", ["stand-in", "repeat"])
def test_stand_ins_give_way_and_only_what_no_source_has_is_lost(pair, holes):
    lost, slave = pair.victim.record(0.5), pair.replica()
    pair.victim.write(lost.at - 3000, bytes(9000))
    mqstore("repair", pair.store, "--execute", "--holes", holes, *pair.options)
    slave.flip(lost, lost.body_at + 1)
    mqstore("repair", slave.store, "--execute")
    report = pair.heal(slave)
    assert report["healed"] == len(pair.victim.touched) - 1
    assert [(one["topic"], one["queueOffset"]) for one in report["lost"]] == [
        (lost.topic, lost.offset)]
    assert pair.heal(pair.original)["healed"] == 1
    pair.assert_whole()


@pytest.mark.parametrize("is_damaged_again", [False, True])
def test_the_entries_and_keys_of_stand_ins_are_no_sign_of_a_fork(unpack, is_damaged_again):
    fixture = unpack("broker-5.5.0")
    pair = Pair(fixture.store, fixture.conf)
    pair.victim.write(172000, bytes(4096))
    mqstore("repair", pair.store, "--execute", *pair.options)
    if is_damaged_again:
        pair.victim.write(172000, b"\xEE" * 4096)
        pair.victim.write(min(pair.victim.touched), b"\xEE" * 4096)
    pair.assert_whole(pair.heal(pair.original))


def test_stand_ins_of_the_first_release_give_way(unpack):
    root = unpack("releases/f2254c0").root
    assert heal(root / "repaired", root / "store")["healed"] == 1
    assert log_of(root / "repaired") == log_of(root / "store")


def test_a_wholly_lost_log_is_proven_by_the_queues(pair, unpack):
    for segment in pair.victim.segments:
        pair.victim.remove(segment)
    assert "--log-is-gone" in mqstore("repair", pair.store, "--from", pair.original, code=2).err
    other = unpack("broker-4.9.8-killed").store
    report = pair.heal(other, pair.original, options=["--log-is-gone"])
    pair.assert_whole(report)
    assert [one["file"] for one in report["warnings"] if "source" in one["code"]][0] == str(other)


def test_a_lost_first_segment_comes_back(pair):
    pair.victim.remove(pair.victim.segments[0])
    pair.assert_whole(pair.heal(pair.original))


def test_an_expired_first_segment_stays_away(pair):
    pair.victim.remove(pair.victim.segments[0])
    dropped = 0
    for directory in pair.store.glob("consumequeue/*/*"):
        for path in sorted(directory.iterdir())[:-1]:
            if struct.unpack(">q", path.read_bytes()[-20:-12])[0] < pair.size:
                path.unlink()
                dropped += 1
    report = pair.heal(pair.original)
    assert dropped and (report["healed"], warned(report)) == (0, ["source-older"])


def test_what_follows_a_blank_is_not_taken_from_a_source_that_has_garbage_there(pair):
    last = max((one for one in pair.records if one.end < pair.size), key=lambda one: one.at)
    slave = pair.replica()
    assert struct.unpack_from(">I", log_of(pair.store)[f"{0:020d}"], last.end + 4) == (BLANK,)
    slave.write(last.end + 8, b"garbage")
    pair.victim.write(last.at + 20, b"\xEE" * pair.size)
    pair.assert_whole(pair.heal(slave, pair.original))


class TestForks:
    FORK, EQUAL_AGAIN = 1010942, 1021576

    @pytest.mark.parametrize("has_queues", [True, False])
    @pytest.mark.parametrize("begin, end", [(FORK + 2000, FORK + 5000), (FORK - 3000, FORK + 3000),
                                            (FORK - 3000, EQUAL_AGAIN + 3000)])
    def test_none_of_a_fork_gets_in_and_the_rest_is_healed(self, unpack, begin, end, has_queues):
        fixture = unpack("replicas/broker-4.9.7-forked")
        victim = Victim(fixture.store)
        victim.write(9000, bytes(4096))
        early = len(victim.touched)
        victim.write(begin, bytes(end - begin))
        if not has_queues:
            lose_queues(fixture.store)
        report = heal(fixture.store, fixture.root / "slave", options=["-c", fixture.conf])
        assert (report["healed"], warned(report)) == (early, ["source-forked"])
        assert {one for one in read_log(fixture.store) if one.flag == 0} <= set(victim.records)

    @staticmethod
    def histories(store):
        """Two that differ only in bodies, ids and times. `store` is their common start."""
        def send(target, word, count, now):
            lines = [{"topic": "t", "queueId": n % 2, "body": f"{word} {n}"} for n in range(count)]
            mqstore("append", target, *TINY, stdin=jsonl(lines),
                    env={**os.environ, "MQSTORE_NOW": str(1798320000000 + now)})
        send(store, "all", 10, 0)
        one, other = clone(store, "one"), clone(store, "other")
        send(one, "one", 8, 9000)
        send(other, "two", 8, 5000)
        return one, other

    def test_of_two_tails_neither_is_taken(self, store):
        one, other = self.histories(store)
        report = heal(store, one, other)
        assert (report["healed"], warned(report)[0]) == (0, "source-conflict")

    def test_a_tail_that_nothing_confirms_is_taken_with_a_warning(self, store):
        report = heal(store, self.histories(store)[0])
        assert report["healed"] == 8
        assert "history-one-sided" in [one["code"] for one in report["warnings"]]

    def test_the_checkpoint_tells_which_tail_the_store_had(self, store):
        one, other = self.histories(store)
        shutil.copy(one / "checkpoint", store)
        assert heal(store, other, one)["healed"] == 8
        assert log_of(store) == log_of(one)

    def test_the_key_index_tells_records_of_equal_size_apart(self, store):
        one, other = self.histories(store)
        original = clone(one, "original")
        victim = Victim(one)
        lose_tail(victim, victim.records[10].at)
        report = heal(one, other, original)
        assert (report["healed"], warned(report)) == (8, ["source-forked"])
        assert log_of(one) == log_of(original)

    def test_an_entry_of_another_queue_shows_a_fork(self, store):
        def send(target, queue, size):
            mqstore("append", target, *TINY,
                    stdin=jsonl([{"topic": "t", "queueId": queue, "body": "x" * size}] * 3))
        send(store, 0, 10)
        other = clone(store, "other")
        send(store, 0, 10)
        send(other, 1, 300)
        victim = Victim(store)
        lose_tail(victim, victim.records[1].at)
        shutil.rmtree(store / "index")
        assert warned(heal(store, other)) == ["source-forked"]
        assert read_log(store) == victim.records[:3]

    def test_a_refused_tail_stays_refused_once_the_evidence_is_rebuilt(self, store):
        one, other = self.histories(store)
        victim = Victim(one)
        lose_tail(victim, victim.records[10].at)
        report = heal(one, other)
        assert (len(report["lost"]), report["actions"][-1]["code"]) == (8, "note-refused")
        assert "refused-records" in mqstore("repair", one, "--from", other).out
        mqstore("repair", one, "--undo")
        assert not (one / "mqstore/refused-records").exists()

    def test_nothing_is_taken_above_the_common_point_of_the_epochs(self, unpack):
        fixture = unpack("replicas/broker-5.5.0-controller")
        victim = Victim(fixture.store)
        lose_tail(victim, next(one.at for one in victim.records if one.at > 205000))
        lose_queues(fixture.store)
        report = heal(fixture.store, fixture.root / "slave", options=["-c", fixture.conf])
        assert read_log(fixture.store) == [one for one in victim.records if one.at < 213372]
        assert warned(report) == ["source-forked"]


class TestFieldsWithoutCrc:
    @staticmethod
    def place_of(field, record):
        return {"queue": QUEUE_ID_AT + 3, "time": STORE_TIME_AT + 2, "topic": record.topic_at,
                "tags": record.raw.rindex(b"TAGS\1") + 5,
                "id": record.raw.rindex(b"UNIQ_KEY\1") + 20}[field]

    @pytest.mark.parametrize("field", ["queue", "time", "topic", "tags", "id"])
    def test_the_right_copy_wins_in_a_source_and_in_the_store(self, pair, field):
        tagged = [one for one in pair.records if one.topic == "orders" and b"TAGS\1" in one.raw]
        slave, gone, kept = pair.replica(), tagged[40], tagged[-40]
        slave.flip(gone, self.place_of(field, gone))
        pair.victim.write(gone.at, bytes(len(gone.raw)))
        pair.victim.flip(kept, self.place_of(field, kept))
        pair.assert_whole(pair.heal(slave, pair.original))

    def test_a_wrong_light_queue_is_healed(self, unpack):
        fixture = unpack("store-5.3.3-lmq")
        pair = Pair(fixture.store, fixture.conf)
        record = [one for one in pair.records if b"%LMQ%device" in one.raw][50]
        pair.victim.flip(record, record.raw.rindex(b"INNER_MULTI_DISPATCH") + 3, 0x10)
        pair.assert_whole(pair.heal(pair.original))

    def test_the_only_copy_is_taken_with_a_warning_if_its_tags_are_in_doubt(self, pair):
        slave = pair.replica()
        record = [one for one in pair.records if one.topic == "orders" and b"TAGS\1" in one.raw][40]
        slave.flip(record, self.place_of("tags", record))
        pair.victim.write(record.at, bytes(len(record.raw)))
        report = pair.heal(slave)
        assert (report["healed"], warned(report)) == (1, ["source-doubtful"])

    def test_properties_in_which_damage_begins_are_healed(self, pair):
        record = pair.victim.record(0.5)
        pair.victim.write(record.end - 3, b"x" * 400)
        pair.assert_whole(pair.heal(pair.original))

    def test_where_nothing_decides_the_first_is_taken_and_a_third_source_does(self, pair):
        slave, record = pair.replica(), pair.victim.record(0.5)
        slave.flip(record, BORN_TIME_AT + 7)
        pair.victim.write(record.at, bytes(len(record.raw)))
        report = pair.heal(pair.original, slave)
        assert warned(report)[0] == "source-conflict"
        pair.assert_whole(report)
        pair.victim.write(record.at, bytes(len(record.raw)))
        pair.assert_whole(pair.heal(slave, pair.original, pair.replica("third")))


class TestDLedger:
    @pytest.fixture
    def group(self, unpack):
        return unpack("replicas/broker-4.9.4-dledger-group")

    def test_a_node_is_healed_from_two_damaged_peers(self, group):
        original = log_of(group.store)
        files = sorted(group.store.glob("dledger-*/data/*"))
        patch(files[0], 0, b"\xEE" * 9000)
        files[1].unlink()
        patch(files[2], 60000, bytes(files[2].stat().st_size - 60000))
        files[-1].unlink()
        sorted(group.root.glob("n1/dledger-*/data/*"))[1].unlink()
        patch(min(group.root.glob("n2/dledger-*/data/*")), 2000, bytes(4096))
        report = heal(group.store, group.root / "n1", group.root / "n2/dledger-n2",
                      options=["-c", group.conf])
        assert log_of(group.store) == original and report["lost"] == []

    def test_an_entry_with_a_wrong_term_is_not_taken(self, group):
        original = log_of(group.store)
        first = min(group.store.glob("dledger-*/data/*"))
        entry = first.read_bytes().index(b"\xDA\xA3\x20\xA7", 5000) - 52
        patch(first, 4096, bytes(4096))
        patch(min(group.root.glob("n1/dledger-*/data/*")), entry + 23, b"\7")
        heal(group.store, group.root / "n1", group.root / "n2", options=["-c", group.conf])
        assert log_of(group.store) == original


class TestTables:
    NAMES = ("topics.json", "subscriptionGroup.json", "consumerOffset.json", "delayOffset.json")

    @pytest.mark.parametrize("lose", [shutil.rmtree,
                                      lambda config: list(map(zero_file, config.glob("*.json*")))])
    def test_lost_tables_come_from_a_source(self, pair, lose):
        lose(pair.store / "config")
        (pair.original / "brokerIdentity").write_text("cluster#broker#2")
        pair.heal(pair.original)
        for name in self.NAMES:
            assert load_table(pair.store / "config" / name) == load_table(
                pair.original / "config" / name)
        assert not (pair.store / "brokerIdentity").exists()

    def test_their_offsets_are_held_within_the_healed_log(self, pair):
        slave = pair.replica()
        for one in (pair.victim, slave):
            lose_tail(one, pair.records[100].at)
        shutil.rmtree(pair.store / "config")
        codes = {one["code"] for one in pair.heal(slave)["actions"]}
        assert {"heal-config", "pull-back"} <= codes

    def test_none_comes_from_another_store(self, pair, unpack):
        shutil.rmtree(pair.store / "config")
        report = pair.heal(unpack("broker-4.9.8-killed").store)
        assert "heal-config" not in {one["code"] for one in report["actions"]}
        assert warned(report) == ["source-foreign"]


class TestSources:
    def test_a_wrong_path_is_named_and_nothing_is_changed(self, pair, tmp_path):
        pair.victim.write(5000, bytes(4096))
        (tmp_path / "empty").mkdir()
        (tmp_path / "backup.tar").write_text("no records")
        (tmp_path / "link").symlink_to(pair.store)
        before = contents(pair.store)
        for path, words in [(tmp_path / "absent", "does not exist"),
                            (tmp_path / "empty", "no commitlog"),
                            (tmp_path / "backup.tar", "holds no record"),
                            (tmp_path / "link", "own log"), (pair.victim.segments[1], "own log")]:
            error = mqstore("repair", pair.store, "--execute", "--from", path, code=2).err
            assert words in error and str(path) in error
        assert contents(pair.store) == before

    def test_a_useless_source_is_named_and_blocks_nothing(self, pair, unpack, tmp_path):
        pair.victim.write(5000, bytes(4096))
        tiny = tmp_path / "tiny"
        mqstore("append", tiny, "-t", "t", *TINY, stdin=jsonl([{"body": "x" * 40000}] * 2))
        report = pair.heal(tiny, unpack("broker-4.9.8-killed").store, pair.original, pair.replica())
        pair.assert_whole(report)
        assert warned(report) == ["source-foreign", "source-unused"]
        assert "segment size is 65536" in json.dumps(report["warnings"])

    def test_segments_of_one_folder_are_one_source(self, pair):
        lose_tail(pair.victim, pair.records[40].at)
        lose_queues(pair.store)
        slave = pair.replica()
        report = pair.heal(*reversed(slave.segments))
        pair.assert_whole(report)
        assert report["actions"][0]["message"].endswith(f"from {slave.store / 'commitlog'}")

    def test_a_copy_is_healed_and_the_store_left_alone(self, pair, tmp_path):
        pair.victim.remove(pair.victim.segments[1])
        before = snapshot(pair.store)
        arguments = ["repair", pair.store, "--json", "--from", pair.original, "--output"]
        assert "only read" in mqstore(*arguments, pair.original / "inside", code=2).err
        assert mqstore(*arguments, tmp_path / "copy").json["healed"] == len(pair.victim.touched)
        assert log_of(tmp_path / "copy") == log_of(pair.original)
        assert snapshot(pair.store) == before

    def test_a_source_may_fail_to_read_and_is_read_only_where_needed(self, pair):
        slave, names = pair.replica(), [f"commitlog/{one.name}" for one in pair.victim.segments]
        pair.victim.remove(pair.victim.segments[1])
        with failing_disk(slave.store, {names[0]: range(65536, 131072)}) as view:
            plan = mqstore("repair", pair.store, "--json", "--from", view).json
        assert (plan["lost"], warned(plan)) == ([], [])
        with failing_disk(slave.store, {names[1]: range(65536, 69632)}) as view:
            report = pair.heal(view, pair.original)
        pair.assert_whole(report)
        assert warned(report) == ["source-read-error"]

    def test_a_source_may_be_in_use(self, store):
        mqstore("append", store, "-t", "t", *TINY, stdin=jsonl([{"body": "x" * 100}] * 9))
        master = clone(store, "master")
        patch_log(store, 500, bytes(300))
        with start("append", master, "-t", "t", "--ack") as writer:
            writer.stdin.write(b'{"body": "new"}\n')
            writer.stdin.flush()
            assert writer.stdout.readline()
            heal(store, master)
            assert log_of(store) == log_of(master)


@pytest.mark.parametrize("part", ["", "commitlog"])
def test_a_topic_that_begins_in_the_healed_tail_is_not_taken_for_deleted(unpack, tmp_path, part):
    store = unpack("broker-4.9.8").store
    replica = tmp_path / "ahead"
    shutil.copytree(store, replica)
    mqstore("append", replica, stdin='{"topic": "newer", "body": "first"}\n')
    assert heal(store, replica / part)["healed"] == 1
    assert (store / "consumequeue/newer/0").is_dir()
    assert '"newer"' in (store / "config/topics.json").read_text()


def test_a_note_is_still_a_note_when_the_repair_is_resumed(pair):
    pair.victim.flip(pair.victim.records[10], pair.victim.records[10].body_at)
    sources = naming([pair.original, clone(pair.original, "second")])
    first = mqstore("repair", pair.store, *sources, "--execute", "--json").json["warnings"]
    assert [(one["code"], one["severity"]) for one in first] == [("source-unused", "note")]
    (pair.store / "mqstore/repair/1/done").unlink()
    assert mqstore("repair", pair.store, "--execute", "--json").json["warnings"] == first
