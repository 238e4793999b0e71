"""repair: what it mends. test_repair_undo.py has --undo, --output and interruptions."""
import fcntl
import json
import os
import random
import shutil
import struct

import pytest

import damage
from damage import KINDS, REPAIR_FLAG, Victim, load_table, read_log, read_queues
from support import TINY, contents, jsonl, mqstore, patch, snapshot

LAYOUTS = ["broker-4.9.8-expired", "store-5.3.3", "store-5.3.3-batchcq", "store-5.3.3-cqext",
           "store-5.3.3-lmq", "store-5.3.3-multipath", "store-5.3.3-propcrc", "broker-5.5.0"]


def open_victim(fixture):
    return Victim(fixture.store, conf=fixture.conf)


@pytest.fixture
def victim(unpack):
    return open_victim(unpack("broker-4.9.8"))


def repair(victim, *options):
    """Repairs, and checks what must hold after every repair. Returns the report."""
    def run(*arguments):
        return mqstore(*arguments, victim.store, *victim.options, "--json").json

    report = run("repair", *options, "--execute")
    victim.assert_repaired()
    run("verify")
    assert run("repair")["actions"] == []
    assert not (victim.store / "abort").exists()
    return report


def lost(report):
    return {(one["topic"], one["queueId"], one["queueOffset"]) for one in report["lost"]}


def touched(victim):
    return {(*one.queue, one.offset) for one in victim.records
            if one.at in victim.touched and one.queue}


@pytest.mark.parametrize("place", [0, 0.9])
@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_damage(victim, name, place):
    KINDS[name](victim, place)
    assert lost(repair(victim)) == touched(victim)


def strike_together(victim, seed):
    chance = random.Random(seed)
    # Later ones remove what earlier ones work on.
    order = ["flipped_body", "lost_page", "garbage_and_no_checkpoint", "stale_records",
             "half_written_properties", "stray_backup", "queue_shifted", "index_ahead",
             "short_segment", "empty_next_segment", "queue_behind", "derived_files_gone"]
    for name in sorted(chance.sample(order, 6), key=order.index):
        KINDS[name](victim, chance.random())


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_kinds_together_on_other_layouts(unpack, layout, seed):
    victim = open_victim(unpack(layout))
    strike_together(victim, f"{layout}{seed}")
    assert repair(victim)["actions"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_queue_shrinks_on_other_layouts(unpack, layout):
    victim = open_victim(unpack(layout))
    ends = {queue: max(entries) for queue, entries in read_queues(victim.store).items()}
    victim.write(int(victim.segments[0].name) + 100_000, bytes(victim.segment_size))
    assert lost(repair(victim)) >= touched(victim)
    assert {queue: max(entries) for queue, entries in read_queues(victim.store).items()} == ends


def test_log_damage_with_queues_and_config_gone(victim):
    for name in ("flipped_body", "missing_segment", "config_zeroed", "derived_files_gone"):
        KINDS[name](victim, 0.3)
    found = lost(repair(victim))
    # Nothing tells of a queue whose last messages were in the missing segment.
    assert len(touched(victim)) - 10 < len(found) and found <= touched(victim)


@pytest.mark.parametrize("name", ["broker-4.9.8", "store-5.3.3", "broker-4.9.8-dledger"])
def test_a_sound_store_is_left_alone(unpack, name):
    store = unpack(name).store
    before = snapshot(store)
    assert mqstore("repair", store, "--execute").out == "Nothing to repair.\n"
    assert snapshot(store) == before


def test_the_plan_changes_nothing_and_is_what_is_then_done(victim):
    strike_together(victim, 0)
    before = snapshot(victim.store)
    plan = mqstore("repair", victim.store, *victim.options, "--json").json
    assert snapshot(victim.store) == before
    assert repair(victim) == {**plan, "executed": True} != plan


def test_a_crashed_store_gets_the_queues_that_the_broker_gave_it(unpack):
    fixture = unpack("broker-4.9.8-killed")
    assert repair(open_victim(fixture))["lost"] == []
    fields = ("topic", "queueId", "queueOffset", "commitLogOffset", "size", "tagsCode")
    found, truth = ({tuple(one[field] for field in fields) for one in entries} for entries in (
        mqstore("dump-cq", fixture.store).lines, fixture.truth("cq")))
    assert found == truth


def test_a_stand_in_takes_the_lost_offset_and_is_hidden(victim):
    record = victim.record(0.5)
    victim.flip(record, record.body_at)
    repair(victim)
    selection = ["-t", record.topic, "-q", record.queue_id, "-o", record.offset, "--limit", 1]
    stand_in, = mqstore("dump", victim.store, *selection, "--all").lines
    assert (stand_in["queueOffset"], stand_in["tags"], stand_in["flag"]) == (
        record.offset, "MQSTORE_LOST", REPAIR_FLAG)
    assert mqstore("dump", victim.store, *selection).lines[0]["queueOffset"] == record.offset + 1


def test_stand_ins_fit_where_the_smallest_records_were(store):
    mqstore("append", store, *TINY, stdin=jsonl(
        [{"topic": "t", "body": "", "msgId": "1"}] * 3 + [{"topic": "t", "body": "x"}] * 30))
    victim = Victim(store)
    victim.write(0, b"\xff" * victim.records[2].end)
    assert lost(repair(victim)) == touched(victim)
    assert [one.flag for one in read_log(store)[:4]] == [REPAIR_FLAG] * 3 + [0]


@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_holes_can_repeat_a_neighbour(victim, place):
    record = victim.record(place)
    victim.flip(record, record.body_at)
    assert lost(repair(victim, "--holes", "repeat")) == touched(victim)
    entries = read_queues(victim.store)[record.queue]
    assert entries[record.offset] == entries[record.offset + (1 if place == 0 else -1)]
    assert not [one for one in read_log(victim.store) if one.flag == REPAIR_FLAG and one.queue]


def test_a_damaged_header_tells_of_a_loss_that_nothing_else_does(victim):
    damage.flipped_body(victim, 1)
    damage.derived_files_gone(victim, 0)
    assert lost(repair(victim)) == touched(victim) != set()


HEADER_BITS = {
    "queue id": lambda record: (damage.QUEUE_ID_AT + 3, 1),
    "negative queue id": lambda record: (damage.QUEUE_ID_AT, 0x80),
    "near offset": lambda record: (damage.QUEUE_OFFSET_AT + 7, 1),
    "far offset": lambda record: (damage.QUEUE_OFFSET_AT + 1, 4),
    "transaction type": lambda record: (damage.SYS_FLAG_AT + 3, 4),
    "topic": lambda record: (record.topic_at, 0x40),
}


@pytest.mark.parametrize("has_queues", [True, False])
@pytest.mark.parametrize("field", HEADER_BITS)
def test_a_flipped_bit_that_no_crc_covers_is_put_right(store, field, has_queues):
    mqstore("append", store, *TINY, "-t", "orders", stdin="the same body\n" * 120)
    victim = Victim(store)
    for place in (0.3, 0.7):
        record = victim.record(place)
        victim.flip(record, *HEADER_BITS[field](record))
    if not has_queues:
        shutil.rmtree(store / "consumequeue")
    assert "record-label" in mqstore("verify", store, code=1).out
    assert repair(victim)["lost"] == []
    assert read_log(store) == victim.records


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("field", HEADER_BITS)
def test_a_flipped_bit_at_either_end_of_a_queue(store, field, place):
    mqstore("append", store, *TINY, "-t", "orders", stdin="the same body\n" * 40)
    victim = Victim(store)
    record = victim.record(place)
    victim.flip(record, *HEADER_BITS[field](record))
    repair(victim)
    assert read_log(store) == victim.records


@pytest.mark.parametrize("number", [1, 8])
def test_an_offset_that_leaps_a_little_is_put_right(store, number):
    mqstore("append", store, *TINY, "-t", "orders", "-q", 0, stdin="message\n" * 9)
    victim = Victim(store)
    victim.flip(victim.records[number], damage.QUEUE_OFFSET_AT + 7, 2)
    victim.write(victim.records[5].at, bytes(8))
    assert lost(repair(victim)) == {("orders", 0, 5)}
    assert victim.records[number] in read_log(store)


def test_a_segments_lost_blank_costs_no_message(victim):
    end = max(one.end for one in victim.records if one.at < victim.segment_size)
    victim.write(end, bytes(8))
    assert repair(victim)["lost"] == []


def test_a_long_span_is_filled_with_records_of_bounded_size(store):
    mqstore("append", store, "--segment-size", "8MiB", *TINY[2:], "-t", "t", "-q", 0,
            stdin="a\n" + "b" * 3_000_000 + "\nc\n")
    victim = Victim(store)
    victim.flip(victim.records[1], 1000)
    repair(victim)
    assert max(len(record.raw) for record in read_log(store)) <= 1 << 20


def test_the_only_segment_is_short(store):
    mqstore("append", store, *TINY, "-t", "t", stdin="message\n" * 20)
    victim = Victim(store)
    victim.cut(victim.records[10].at + 30)
    assert lost(repair(victim)) == touched(victim)
    assert victim.segments[0].stat().st_size == victim.segment_size


def test_a_segment_that_is_too_long(victim):
    with open(victim.segments[2], "ab") as file:
        file.write(b"more")
    assert repair(victim)["lost"] == []


def test_an_empty_segment_beyond_a_lost_one_is_removed(victim):
    spare = victim.segment(victim.end + victim.segment_size)
    spare.write_bytes(bytes(victim.segment_size))
    victim.remove(victim.segments[-1])
    assert lost(repair(victim)) == touched(victim)
    assert not spare.exists()


def test_expired_entries_and_queues_keep_their_offsets(unpack):
    victim = open_victim(unpack("broker-4.9.8-expired"))
    before = contents(victim.store / "consumequeue")
    patch(victim.queue_files()[-1], 0, b"\x7f" * 40)
    repair(victim)
    assert contents(victim.store / "consumequeue") == before


def test_owners_modes_and_segment_times_are_kept(victim):
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    damage.flipped_body(victim, 0.9)
    damage.short_segment(victim, 0.6)
    damage.missing_segment(victim, 0)
    damage.config_zeroed(victim, 0)
    damage.queue_behind(victim, 0.5)
    for path in [victim.store, *victim.store.rglob("*")]:
        os.chown(path, *owner)
        path.chmod(0o750 if path.is_dir() else 0o640)
        os.utime(path, (1_700_000_000, 1_700_000_000))
    repair(victim)
    for path in victim.store.glob("[ci]*/**/*"):
        status = path.stat()
        assert (status.st_uid, status.st_gid) == owner
        assert status.st_mode & 0o777 == (0o750 if path.is_dir() else 0o640), path
    assert {path.stat().st_mtime for path in victim.segments} == {1_700_000_000}


def test_it_saves_only_what_it_replaces(unpack):
    fixture = unpack("broker-4.9.8-default")
    at = fixture.truth("messages")[100]["commitLogOffset"]
    patch(fixture.store / "commitlog" / ("0" * 20), at, b"damage")
    mqstore("repair", fixture.store, "--execute")
    saved = fixture.store.glob("mqstore/repair/1/*/commitlog/*")
    assert 0 < sum(path.stat().st_blocks * 512 for path in saved) <= 64 << 10


def test_config_comes_from_its_backup_or_the_log(victim):
    config = victim.store / "config"
    offsets, topics = load_table(config / "consumerOffset.json.bak"), load_table(
        config / "topics.json")["topicConfigTable"]
    damage.config_zeroed(victim, 0)
    for name in ("subscriptionGroup.json", "subscriptionGroup.json.bak"):
        (config / name).write_text('{"subscriptionGroupTable":{"bil')
    assert "cannot tell empty topics" in json.dumps(repair(victim))
    # The log shows that the broker's own positions had moved on since.
    offsets["offsetTable"]["RMQ_SYS_TRANS_HALF_TOPIC@CID_RMQ_SYS_TRANS"] = {"0": 51}
    offsets["offsetTable"]["RMQ_SYS_TRANS_OP_HALF_TOPIC@CID_RMQ_SYS_TRANS"] = {"0": 41}
    assert load_table(config / "consumerOffset.json") == offsets
    assert "billing" in load_table(config / "subscriptionGroup.json")["subscriptionGroupTable"]
    rebuilt = load_table(config / "topics.json")["topicConfigTable"]
    assert {"orders", "%RETRY%billing", "%DLQ%billing"} <= rebuilt.keys() <= topics.keys()
    assert rebuilt["orders"]["readQueueNums"] == topics["orders"]["readQueueNums"]


def test_lost_consumer_offsets_are_spelt_out(victim):
    for path in victim.store.glob("config/consumerOffset.json*"):
        damage.zero_file(path)
    assert "all consumer offsets are lost" in json.dumps(repair(victim))


def test_a_store_without_config_gets_one_on_request(unpack):
    victim = open_victim(unpack("store-5.3.3-cqext"))
    repair(victim, "--create-config")
    assert "Orders" in load_table(victim.store / "config/topics.json")["topicConfigTable"]


def test_positions_beyond_a_queue_are_pulled_back_and_reported(unpack):
    victim = open_victim(unpack("broker-5.3.3"))
    config = victim.store / "config"
    ends = {queue: max(entries) + 1 for queue, entries in read_queues(victim.store).items()}
    level = next(number for topic, number in ends if topic == "SCHEDULE_TOPIC_XXXX") + 1
    (config / "consumerOffset.json").write_text('{"offsetTable":{"orders@g":{0:99999,1:2}},"x":1}')
    (config / "delayOffset.json").write_text('{"offsetTable":{%d:99999}}' % level)
    patch(config / "timercheck", 16, struct.pack(">qq", 99999, 99999))
    assert mqstore("verify", victim.store, code=1).out.count("error position-ahead") == 3
    assert json.dumps(repair(victim)).count("from offset 99999 back to") == 3
    assert load_table(config / "consumerOffset.json") == {
        "offsetTable": {"orders@g": {"0": ends["orders", 0], "1": 2},
                        "RMQ_SYS_TRANS_HALF_TOPIC@CID_RMQ_SYS_TRANS": {"0": 24},
                        "RMQ_SYS_TRANS_OP_HALF_TOPIC@CID_RMQ_SYS_TRANS": {"0": 1}}, "x": 1}
    assert load_table(config / "delayOffset.json")["offsetTable"] == {
        "1": 11, str(level): ends["SCHEDULE_TOPIC_XXXX", level - 1]}
    assert (config / "timercheck").read_bytes()[16:32] == struct.pack(
        ">qq", *[ends["rmq_sys_wheel_timer", 0]] * 2)


def test_a_deleted_topic_stays_deleted_unless_it_is_named(victim):
    damage.delete_topic(victim.store, "payments")
    damage.flipped_body(victim, 0.5)
    mqstore("repair", victim.store, "--execute")
    assert not (victim.store / "consumequeue/payments").exists()
    assert "no message of it" in mqstore("repair", victim.store, "--restore-topic", "x", code=2).err
    repair(victim, "--restore-topic", "payments")


def test_a_topic_that_was_made_again_gets_only_its_new_messages(store, tmp_path):
    new = damage.remake_topic(store, tmp_path / "new", 30, 9)
    shutil.rmtree(store / "consumequeue")
    mqstore("repair", store, "--execute")
    assert {at for entries in read_queues(store).values() for at, _ in entries.values()} == {
        record.at for record in new}


def test_offsets_that_a_broker_has_reused_are_reported_and_left(store):
    mqstore("append", store, *TINY, "-t", "t", "-q", 0, stdin="message\n" * 20)
    victim = Victim(store)
    for record in victim.records[10:]:
        victim.write(record.at + damage.QUEUE_OFFSET_AT, struct.pack(">q", record.offset - 3))
    before = contents(store)
    report = mqstore("repair", store, "--execute", "--json", code=4).json
    assert [one["code"] for one in report["unmended"]] == ["queue-disorder"]
    assert contents(store) == before


def test_a_dledger_log_is_never_written_but_its_queues_are_mended(unpack):
    fixture = unpack("broker-4.9.8-dledger")
    queues = contents(fixture.store / "consumequeue")
    shutil.rmtree(fixture.store / "consumequeue/orders")
    mqstore("repair", fixture.store, "--execute")
    assert contents(fixture.store / "consumequeue") == queues

    patch(min(fixture.store.glob("dledger-n0/data/*")), 50_000, bytes(2000))
    before = contents(fixture.store)
    assert "does not write a DLedger log" in mqstore("verify", fixture.store, code=1).out
    assert "DLedger" in mqstore("repair", fixture.store, "--execute", code=2).err
    assert contents(fixture.store) == before


def test_rocksdb_config_is_left_alone(unpack):
    for name in ("broker-5.3.3-rocksdb", "broker-5.3.3-rocksdb-config"):
        fixture = unpack(name)
        patch(min(fixture.store.glob("commitlog/*")), 2000, bytes(500))
        before = contents(fixture.store / "config")
        assert "log-damage" in mqstore("verify", fixture.store, code=1).out
        mqstore("repair", fixture.store, "--execute")
        assert contents(fixture.store / "config") == before


def test_a_link_in_the_log_is_refused_before_anything_changes(victim, tmp_path):
    damage.flipped_body(victim, 0.5)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/precious").write_text("keep")
    (victim.store / "commitlog/link").symlink_to(tmp_path / "elsewhere")
    before = contents(victim.store)
    assert "is a link" in mqstore("repair", victim.store, "--execute", code=2).err
    assert contents(victim.store) == before and (tmp_path / "elsewhere/precious").exists()


@pytest.mark.parametrize("options", [[], ["--execute"], ["--undo"], ["--output", "copy"]])
def test_a_running_broker_is_left_alone(victim, tmp_path, options):
    damage.flipped_body(victim, 0.5)
    before = snapshot(victim.store)
    with open(victim.store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        mqstore("repair", victim.store, *options, code=3, cwd=tmp_path)
    assert snapshot(victim.store) == before and not (tmp_path / "copy").exists()
