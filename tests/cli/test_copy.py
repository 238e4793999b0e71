"""`copy`, judged by what RocketMQ read from the source, and by independent readers."""
import fcntl
import re
import shutil
import struct
from collections import Counter
from ipaddress import ip_address

import pytest

from damage import (REPAIR_FLAG, delete_topic, load_table, read_log, read_queues, remake_topic,
                    segments_of)
from support import TINY, as_dumped, body_of, jsonl, mqstore, patch, patch_log, snapshot
from waiting import DELAY, HALF, TIMER, checked, fired, key_of, properties_of, waiting_timers

NOW = 1798320000000
WAITING = "waiting/broker-5.3.3-timers"
MOVING = {"commitLogOffset", "offsetMsgId", "preparedTransactionOffset"}


def copy(source, target, *options):
    """Also checks that the copy is sound, and that each entry leads to its record."""
    report = mqstore("copy", source, target, "--json", *options).json
    findings = mqstore("verify", target, "--json").json["findings"]
    assert [one for one in findings if one["severity"] != "note"] == []
    records = {one.at: one for one in read_log(target)}
    start = int(segments_of(target)[0].name)
    for (topic, _), entries in read_queues(target).items():
        for offset, (at, size) in entries.items():
            if at >= start and size != 2**31 - 1:
                assert len(records[at].raw) == size
                assert records[at].offset == offset or topic.startswith("%LMQ%")
    return report


def unplaced(message):
    message = {field: value for field, value in message.items() if field not in MOVING}
    message["properties"] = {name: value for name, value in message["properties"].items()
                             if name != "__CRC32#"}
    if "UNIQ_KEY" not in message["properties"]:
        message.pop("msgId", None)
    return message


def messages(store, *options):
    return [unplaced(one) for one in mqstore("dump", store, *options).lines
            if one["flag"] != REPAIR_FLAG]


def ranges(store):
    return {(one["topic"], one["queueId"]): (one["minOffset"], one["maxOffset"])
            for one in mqstore("stat", store, "--json").json["queues"]}


def positions(store):
    return load_table(store / "config/consumerOffset.json")["offsetTable"]


def all_bytes(store):
    return b"".join(path.read_bytes().strip(b"\0") + str(path.relative_to(store)).encode()
                    for path in store.rglob("*") if path.is_file() and path.name != "timerwheel")


def delayed(store):
    """The UNIQ_KEYs that a broker's delay levels would deliver."""
    saved = load_table(store / "config/delayOffset.json")["offsetTable"]
    return Counter(key_of(one) for one in read_log(store) if one.topic == DELAY and key_of(one)
                   and one.offset >= saved.get(str(one.queue_id + 1), 0))


@pytest.mark.parametrize("name", [
    "broker-4.9.7-dledger-mixed", "broker-4.9.8-expired", "broker-4.9.8-killed", "broker-5.5.0",
    "store-5.3.3-batchcq", "store-5.3.3-cqext", "store-5.3.3-lmq", "store-5.3.3-multipath",
    "store-5.3.3-propcrc"])
def test_a_copy_in_other_sizes_holds_what_rocketmq_read(unpack, store, name):
    source = unpack(name)
    before = snapshot(source.store)
    report = copy(source.store, store, "-c", source.conf, "--segment-size", "300000",
                  "--queue-file-entries", "70", "--index-slots", "500")
    truth = source.truth("messages")
    assert snapshot(source.store) == before
    assert report["copied"] == len(truth) and report["offsetsChanged"]
    assert {"mappedFileSizeCommitLog=300000", "mappedFileSizeConsumeQueue=1400",
            "maxHashSlotNum=500", "maxIndexNum=2000"} <= set(report["settings"])
    assert ("enableDLegerCommitLog=false" in report["settings"]) == ("dledger" in name)
    assert messages(store) == [unplaced(as_dumped(one)) for one in truth]
    ends = {queue: max(entries) for queue, entries in read_queues(store).items()}
    if "batch" not in name:
        assert ends == {(one["topic"], one["queueId"]): one["maxOffset"] - 1
                        for one in source.truth("queues") if one["maxOffset"] > 0}
    if name.startswith("broker"):
        assert positions(store) == positions(source.store)
    assert not any(store.glob("dledger*")) and not (store / "abort").exists()


def test_commits_name_their_moved_halves_and_segments_follow_their_records(unpack, store):
    copy(unpack("broker-4.9.8-dledger").store, store)
    dumped = mqstore("dump", store).lines
    by_offset = {one["commitLogOffset"]: one for one in dumped}
    commits = [one for one in dumped if one["sysFlag"] & 12 == 8]
    assert len(commits) > 5
    for commit in commits:
        half = by_offset[commit["preparedTransactionOffset"]]
        assert (half["topic"], half["msgId"]) == (HALF, commit["msgId"])
    for path in segments_of(store):
        last = [one for at, one in by_offset.items() if at < int(path.name) + path.stat().st_size]
        assert path.stat().st_mtime_ns == last[-1]["storeTimestamp"] * 10**6


def test_uncommitted_dledger_entries_are_kept_and_reported(unpack, store):
    source = unpack("broker-4.9.8-dledger")
    [checkpoint] = source.store.glob("dledger-*/checkpoint")
    checkpoint.write_text("endIndex=1937\ncommittedIndex=1899\n")
    shutil.rmtree(source.store / "consumequeue")
    shutil.rmtree(source.store / "index")
    for name in ("consumerOffset", "delayOffset"):
        (source.store / f"config/{name}.json").write_text('{"offsetTable":{}}')
    result = mqstore("copy", source.store, store, "--json", code=None)
    assert (result.json["copied"], result.json["uncommitted"]) == (1938, 38)
    assert "38 messages" in result.err
    assert sum(map(len, read_queues(store).values())) == 1938


def test_what_was_pending_is_delivered_once(unpack, store):
    source = unpack(WAITING).store
    copy(source, store, "--segment-size", "50000")
    waiting = waiting_timers(read_log(source))
    assert len(waiting) > 100
    assert {key for key, _ in fired(store, NOW)} == set(waiting)
    assert fired(store, NOW) == fired(source, NOW)
    assert checked(store) == checked(source) != Counter()
    assert delayed(store) == delayed(source) != Counter()


def test_delayed_messages_keep_due_times_that_only_the_entries_tell(unpack, store):
    source = unpack("broker-4.9.8").store
    queue = max(source.glob(f"consumequeue/{DELAY}/*"), key=lambda path: int(path.name))
    first = min(queue.iterdir())
    patch(first, 12, struct.pack(">q", NOW + 12345))
    copy(source, store)
    assert (store / first.relative_to(source)).read_bytes()[12:20] == struct.pack(">q", NOW + 12345)


@pytest.mark.parametrize("name, topic", [("broker-4.9.8", "orders"), ("broker-5.3.3", "orders"),
                                         ("broker-5.3.3", "payments"),
                                         ("broker-5.3.3", "reminders")])
def test_a_topic_comes_with_its_parked_messages_and_with_nothing_else(unpack, store, name, topic):
    source = unpack(name)
    copy(source.store, store, "-t", topic)

    def is_of_topic(one):
        properties = one["properties"]
        return (topic in (one["topic"], properties.get("REAL_TOPIC"), properties.get("RETRY_TOPIC"))
                or one["topic"].endswith("_" + topic) or f'"t":"{topic}"'.encode() in body_of(one))

    truth = [unplaced(as_dumped(one)) for one in source.truth("messages")]
    assert [one for one in messages(store) if "OP_HALF" not in one["topic"]] == [
        one for one in truth if is_of_topic(one)]
    everything = all_bytes(store)
    for other in {"orders", "payments", "reminders", "app-logs"} - {topic}:
        assert other.encode() not in everything
    keys = {one.get("msgId") for one in truth if is_of_topic(one)}
    for pending in (checked, delayed):
        assert pending(store) == Counter(key for key in pending(source.store) if key in keys)
    assert {name: queues for name, queues in positions(source.store).items()
            if name.startswith(topic + "@")}.items() <= positions(store).items()
    assert messages(store, "--pending") == [
        one for one in messages(source.store, "--pending") if is_of_topic(one)]


def test_a_begin_time_keeps_counters_and_what_still_waits(unpack, store):
    source = unpack(WAITING).store
    copy(source, store, "-b", "2100-01-01")
    for queue, (_, end) in ranges(source).items():
        if queue[0] not in (DELAY, TIMER, HALF):
            assert ranges(store)[queue] == (end, end)
    assert checked(store) == checked(source) and delayed(store) == delayed(source)
    assert {key for key, _ in fired(store, NOW)} == {
        key for key in waiting_timers(read_log(source)) if "@" not in key}
    mqstore("append", store, "-t", "orders", "-q", "0", stdin="next\n")
    assert read_log(store)[-1].offset == ranges(source)["orders", 0][1]


def test_an_end_time_revives_nothing_that_was_settled_later(unpack, store):
    source = unpack("broker-5.3.3")
    truth = source.truth("messages")
    begin = truth[100]["storeTimestamp"]
    end = next(one["storeTimestamp"] - 1 for one in truth
               if "TIMER_DEQUEUE_MS" in one["properties"])
    copy(source.store, store, "-b", begin, "-e", end)
    assert messages(store, "-t", "orders") == [
        unplaced(as_dumped(one)) for one in truth
        if one["topic"] == "orders" and begin <= one["storeTimestamp"] <= end]
    assert sorted(key for key, _ in fired(store, NOW).elements()) == sorted(
        waiting_timers(read_log(source.store)))
    assert checked(store) == checked(source.store) and delayed(store) == delayed(source.store)


def test_an_end_time_keeps_the_open_retries_of_earlier_messages(unpack, store):
    fixture = unpack("broker-4.9.8")
    first, *_, retry = mqstore("dump", fixture.store, "-k", "ord-1709").lines
    assert retry["properties"]["REAL_TOPIC"] == "%RETRY%billing"
    assert first["storeTimestamp"] < retry["storeTimestamp"]
    copy(fixture.store, store, "-e", first["storeTimestamp"])
    assert len(mqstore("dump", store, "-k", "ord-1709", "--pending").lines) == 1


def test_an_empty_destination_keeps_its_mode(unpack, store):
    store.mkdir(mode=0o700)
    copy(unpack("store-5.3.3").store, store)
    assert store.stat().st_mode & 0o777 == 0o700


def test_positions_beyond_an_end_time_move_back(unpack, store):
    source = unpack("broker-5.3.3")
    copy(source.store, store, "-e", source.truth("messages")[40]["storeTimestamp"])
    saved, ends = positions(source.store)["orders@billing"], ranges(store)
    assert saved != positions(store)["orders@billing"] == {
        queue: min(offset, ends["orders", int(queue)][1]) for queue, offset in saved.items()}


def test_an_empty_selection_keeps_batch_and_light_counters(unpack, tmp_path):
    for name in ("store-5.3.3-batchcq", "store-5.3.3-lmq"):
        source = unpack(name)
        assert copy(source.store, tmp_path / name, "-b", "2100-01-01")["copied"] == 0
        assert ranges(tmp_path / name) == {
            (one["topic"], one["queueId"]): (one["maxOffset"],) * 2
            for one in source.truth("queues")}


def test_deleted_topics_stay_deleted(unpack, store, tmp_path):
    source = unpack("broker-5.3.3").store
    delete_topic(source, "TopicAa")
    copy(source, store)
    assert not (store / "consumequeue/TopicAa").exists()
    copy(source, tmp_path / "part", "-e", "2100-01-01")
    assert b"TopicAa" not in all_bytes(tmp_path / "part/commitlog")

    new = remake_topic(tmp_path / "remade", tmp_path / "spare", 30, 9)
    for number, options in enumerate([[], ["-t", "orders"]]):
        target = tmp_path / f"again{number}"
        copy(tmp_path / "remade", target, *options)
        at = {one.at: one for one in read_log(target)}
        served = [at[entry[0]] for queue in read_queues(target).values()
                  for entry in queue.values()]
        assert sorted(map(key_of, served)) == sorted(map(key_of, new))


@pytest.mark.parametrize("holes", ["stand-in", "repeat"])
def test_damage_is_refused_until_it_is_repaired(unpack, store, holes):
    source = unpack("broker-5.3.3").store
    records = read_log(source)
    patch_log(source, records[50].at, bytes(records[53].at - records[50].at))
    assert "repair" in (error := mqstore("copy", source, store, code=2).err) and "--output" in error
    assert not store.exists()
    mqstore("repair", source, "--holes", holes, "--execute")
    report = copy(source, store)
    assert (report["copied"], report["standIns"]) == (len(records) - 3, 3)
    assert [one.offset for one in read_log(store) if one.queue == records[50].queue] == [
        one.offset for one in records if one.queue == records[50].queue]


@pytest.mark.parametrize("name", ["broker-5.3.3", "store-5.3.3-batchcq", "store-5.3.3-propcrc"])
def test_redaction_leaves_the_shape_and_nothing_private(unpack, store, name):
    source = unpack(name)
    if name.startswith("broker"):
        (source.store / "config/notes.txt").write_text("s3cret")
    copy(source.store, store, "--redact", "-c", source.conf)
    truth, redacted = source.truth("messages"), mqstore("dump", store).lines
    ids = {}
    for old, new in zip(truth, redacted, strict=True):
        assert all(old[field] == new[field] for field in ("topic", "queueId", "queueOffset"))
        assert len(body_of(new)) == len(body_of(old))
        assert {name: len(value.encode()) for name, value in old["properties"].items()} == {
            name: len(value.encode()) for name, value in new["properties"].items()}
        assert {new["bornHost"], new["storeHost"]} <= {"0.0.0.0:0", "[::]:0"}
        if "OP_HALF" in old["topic"] or "REVIVE" in old["properties"].get("REAL_TOPIC", ""):
            assert body_of(new) == body_of(old)
        elif not old["sysFlag"] & 0x40:
            assert not body_of(new).strip(b"x")
        if key := old["properties"].get("UNIQ_KEY"):
            assert ids.setdefault(key, new["msgId"]) == new["msgId"] != key
    assert len(set(ids.values())) == len(ids)
    everything = all_bytes(store)
    assert not re.findall(rb"7F000001|order-\d|eu-west|invoice|s3cret", everything)
    for host in {one[field] for one in truth for field in ("bornHost", "storeHost")}:
        address, port = host.rsplit(":", 1)
        host = ip_address(address.strip("[]")).packed + struct.pack(">i", int(port))
        assert host not in everything
    assert str(source.root.parent.parent).encode() not in everything
    if name.startswith("broker"):
        waiting = waiting_timers(read_log(store))
        assert len(waiting) == len(waiting_timers(read_log(source.store))) > 0
        assert {key for key, _ in fired(store, NOW)} == set(waiting)
        assert not any("order" in properties_of(one).get("KEYS", "") for one in read_log(store))


def test_a_compacted_topic_is_carried_over_or_refused(unpack, store):
    source = unpack("broker-5.3.3-compaction").store
    assert "compacted" in mqstore("copy", source, store, "--redact", code=2).err
    copy(source, store)
    for path in source.glob("compaction/*/*/*/*"):
        assert (store / path.relative_to(source)).read_bytes() == path.read_bytes()


@pytest.fixture
def small(tmp_path):
    mqstore("append", tmp_path / "small", *TINY,
            stdin=jsonl({"topic": "orders", "body": "b" * size} for size in (10, 2000, 10)))
    return tmp_path / "small"


@pytest.mark.parametrize("options, cause", [
    (["-t", "order"], "orders"), (["-t", TIMER], "by itself"), (["-t", ""], "topic"),
    (["--segment-size", "1024"], "does not fit"), (["--segment-size", "10"], "segment size"),
    (["-b", "2021-01-01", "-e", "2020-01-01"], "after")])
def test_a_refusal_leaves_the_destination_as_it_was(small, store, options, cause):
    assert cause in mqstore("copy", small, store, *options, code=2).err
    assert not store.exists()
    store.mkdir()
    mqstore("copy", small, store, *options, code=2)
    assert list(store.iterdir()) == []


def test_wrong_places_and_a_store_in_use_are_refused(small, store, tmp_path):
    before = snapshot(small)
    (tmp_path / "link").symlink_to(small)
    for inside in (small / "copy", tmp_path / "link/commitlog/copy"):
        assert "inside" in mqstore("copy", small, inside, code=2).err
    assert "is not empty" in mqstore("copy", small, tmp_path, code=2).err
    with open(small / "lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        mqstore("copy", small, store, code=3)
    assert snapshot(small) == before and not store.exists()


def test_an_unfinished_copy_is_no_store_and_is_started_again(small, store):
    mqstore("copy", small, store)
    (store / "lock").unlink()
    (store / "lock").mkdir()
    (store / "lock/unfinished-copy").write_text("mqstore copy, format 1\n")
    assert "unfinished" in mqstore("dump", store, code=2).err
    (store / "notes.txt").write_text("mine")
    assert "notes.txt" in mqstore("copy", small, store, code=2).err
    (store / "notes.txt").unlink()
    assert copy(small, store, "--segment-size", "8KiB")["copied"] == 3
    assert [path.stat().st_size for path in segments_of(store)] == [8192]
