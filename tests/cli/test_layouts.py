"""Every store layout against every command: the evidence for docs/compatibility.md."""
import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

from support import as_dumped, contents, jsonl, mqstore, patch_log, snapshot

DLEDGER = ["broker-4.9.8-dledger", "broker-4.9.7-dledger-mixed"]
WRITABLE = ["broker-4.9.8", "broker-5.3.3", "broker-5.5.0", "store-5.3.3", "store-5.3.3-batchcq",
            "store-5.3.3-cqext", "store-5.3.3-lmq", "store-5.3.3-multipath", "store-5.3.3-propcrc"]
ROCKSDB, ROCKSDB_CONFIG = "broker-5.3.3-rocksdb", "broker-5.3.3-rocksdb-config"
COMPACTION = "broker-5.3.3-compaction"
FILE_QUEUES = WRITABLE + DLEDGER + [ROCKSDB_CONFIG, COMPACTION]
QUEUE_ROOTS = ("consumequeue", "batchconsumequeue")


def run(command, fixture, *options, **keywords):
    return mqstore(command, fixture.store, "-c", fixture.conf, *options, **keywords)


def queue_files(store):
    return {root: contents(store / root) for root in QUEUE_ROOTS}


def index_files(store):
    """In order, without the names, which are times of creation."""
    return list(contents(store / "index").values())


def remove(store, *names):
    for name in names:
        shutil.rmtree(store / name, ignore_errors=True)


def assert_refused(fixture, reason, command, *options):
    before = contents(fixture.store)
    assert reason in run(command, fixture, *options, stdin="body\n", code=2).err
    assert contents(fixture.store) == before


@pytest.mark.parametrize("name", FILE_QUEUES + [ROCKSDB])
def test_dump_reads_every_record(unpack, name):
    fixture = unpack(name)
    before = snapshot(fixture.store)
    assert run("dump", fixture).lines == list(map(as_dumped, fixture.truth("messages")))
    for asked in fixture.truth("keys")[::10]:
        found = run("dump", fixture, "-t", asked["topic"], "-k", asked["key"], code=None).lines
        assert [record["commitLogOffset"] for record in found] == asked["commitLogOffsets"]
    assert snapshot(fixture.store) == before


@pytest.mark.parametrize("name", FILE_QUEUES + [ROCKSDB])
def test_queues_are_read(unpack, name):
    fixture = unpack(name)
    entries = fixture.truth("cq")
    assert run("dump-cq", fixture).lines == entries
    for entry in (entries[0], entries[-1]):
        queue = ["-t", entry["topic"], "-q", entry["queueId"], "--json"]
        answer = run("check-in-disk", fixture, *queue, "-o", entry["queueOffset"]).json
        assert answer["commitLogOffset"] == entry["commitLogOffset"]
    for queue in fixture.truth("queues")[::4]:
        [answer] = run("query-offset", fixture, "-t", queue["topic"], "-q", queue["queueId"],
                       "--time", 4102444800000, "--json").json["queues"]
        assert (answer["minOffset"], answer["offset"]) == (queue["minOffset"], queue["maxOffset"])


@pytest.mark.parametrize("name", ["broker-4.9.8", "broker-5.3.3", "broker-5.5.0", DLEDGER[0]])
def test_committed_offsets_are_read(unpack, name):
    fixture = unpack(name)
    for row in fixture.truth("offsets"):
        answer = run("query-offset", fixture, "-g", row["group"], "-t", row["topic"],
                     "-q", row["queueId"])
        assert int(answer.out) == row["offset"]


@pytest.mark.parametrize("name", FILE_QUEUES)
@pytest.mark.parametrize("options", [[], ["--rebuild"]], ids=["dispatch", "rebuild"])
def test_reput_writes_the_brokers_queues(unpack, name, options):
    fixture = unpack(name)
    original = queue_files(fixture.store)
    if not options:
        remove(fixture.store, *QUEUE_ROOTS)
    run("reput", fixture, *options)
    assert run("dump-cq", fixture).lines == fixture.truth("cq")
    if name != "store-5.3.3-cqext":  # There we write tag codes, and the broker ext addresses.
        assert queue_files(fixture.store) == original


@pytest.mark.parametrize("name", FILE_QUEUES + [ROCKSDB])
def test_rebuild_index_writes_the_brokers_index(unpack, name):
    fixture = unpack(name)
    original = index_files(fixture.store)
    remove(fixture.store, "index")
    run("rebuild-index", fixture)
    assert index_files(fixture.store) == original


@pytest.mark.parametrize("name", WRITABLE)
def test_append_continues_a_queue(unpack, name):
    fixture = unpack(name)
    queue = next(queue for queue in fixture.truth("queues") if queue["topic"].lower() == "orders")
    place = ["-t", queue["topic"], "-q", queue["queueId"]]
    bodies = [f"{number:0900}" for number in range(600)]  # Two segments' worth.
    run("append", fixture, *place, stdin="\n".join(bodies))

    records = run("dump", fixture).lines
    assert records[:-600] == list(map(as_dumped, fixture.truth("messages")))
    assert [(record["queueOffset"], record["body"]) for record in records[-600:]] == list(
        enumerate(bodies, queue["maxOffset"]))
    entries = run("dump-cq", fixture, *place, "-o", queue["maxOffset"]).lines
    assert [entry["commitLogOffset"] for entry in entries] == [
        record["commitLogOffset"] for record in records[-600:]]


@pytest.mark.parametrize("name", FILE_QUEUES + [ROCKSDB])
def test_stat_counts_every_record(unpack, name):
    fixture = unpack(name)
    assert run("stat", fixture, "--json").json["messages"] == len(fixture.truth("messages"))


@pytest.mark.parametrize("name", FILE_QUEUES + [ROCKSDB])
def test_verify_passes_what_a_broker_wrote(unpack, name):
    fixture = unpack(name)
    verdict = run("verify", fixture, "--json").json
    assert (verdict["ok"], verdict["messages"]) == (True, len(fixture.truth("messages")))


def test_new_segments_take_turns_among_the_log_directories(unpack):
    fixture = unpack("store-5.3.3-multipath")
    run("append", fixture, "-t", "Orders", stdin=("x" * 999 + "\n") * 800)
    for turn, letter in enumerate("abc"):
        names = [int(path.name) for path in (fixture.store / f"commitlog-{letter}").iterdir()]
        assert {name // 262144 % 3 for name in names} == {turn}


def test_a_property_crc_is_checked_without_being_asked(unpack):
    fixture = unpack("store-5.3.3-propcrc")
    records = fixture.truth("messages")
    patch_log(fixture.store, records[5]["commitLogOffset"] + 16, b"\x7f")  # In `flag`.
    read = mqstore("dump", fixture.store, code=4).lines
    assert read == list(map(as_dumped, records[:5] + records[6:]))


@pytest.mark.parametrize("name, written", [("store-5.3.3-propcrc", True), ("store-5.3.3", False)])
def test_a_property_crc_is_written_when_the_conf_asks(unpack, name, written):
    fixture = unpack(name)
    run("append", fixture, "-t", "Orders", stdin="body\n")
    assert ("__CRC32#" in run("dump", fixture).lines[-1]["properties"]) == written


@pytest.fixture
def in_memory():
    """Some disks take many minutes to delete 300,000 files and folders."""
    if shutil.disk_usage("/dev/shm").free < 1 << 30:
        pytest.skip("needs a gigabyte free in /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield Path(directory)


def test_reading_does_not_fill_the_holes_of_a_store_in_memory(in_memory):
    store = in_memory / "store"
    mqstore("append", store, "-t", "t", "--segment-size", "16MiB", stdin="x")
    mqstore("verify", store)
    mqstore("dump", store, "--scan")
    assert (store / "commitlog" / ("0" * 20)).stat().st_blocks * 512 <= 64 * 1024


@pytest.mark.skipif("MQSTORE_SANITIZED" in os.environ, reason="it takes minutes under ASan")
def test_a_hundred_thousand_light_queues_fit_the_default_limits(in_memory):
    """There are more queues than a process may have descriptors (1,024) or mappings (65,530)."""
    store, conf = in_memory / "store", in_memory / "broker.conf"

    def limited(command, *options, **keywords):
        return mqstore(command, store, *options, **keywords, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (1024, 1024)))

    conf.write_text("enableLmq=true\nenableMultiDispatch=true\nmappedFileSizeConsumeQueue=200\n"
                    "mappedFileSizeCommitLog=1048576\nmaxHashSlotNum=100\nmaxIndexNum=400\n")
    names = [f"%LMQ%{number:05}" for number in range(100_000)]
    groups = [names[first:first + 1000] for first in range(0, len(names), 1000)] + [names[::500]]
    acks = limited("append", "-c", conf, "--ack", stdin=jsonl(
        {"topic": "devices", "body": "x", "properties": {"INNER_MULTI_DISPATCH": ",".join(group)}}
        for group in groups)).lines

    expected = sorted((name, int(group is groups[-1]), ack["commitLogOffset"])
                      for group, ack in zip(groups, acks) for name in group)
    for name in names[::999]:
        shutil.rmtree(store / "consumequeue" / name)
    limited("reput")
    assert [(entry["topic"], entry["queueOffset"], entry["commitLogOffset"])
            for entry in limited("dump-cq").lines if entry["topic"] != "devices"] == expected


@pytest.mark.parametrize("name", DLEDGER)
def test_a_dledger_log_is_never_written(unpack, name):
    fixture = unpack(name)
    assert_refused(fixture, "DLedger", "append", "-t", "orders")
    before = contents(fixture.store / "dledger-n0")
    run("reput", fixture, "--rebuild")
    run("rebuild-index", fixture)
    assert contents(fixture.store / "dledger-n0") == before


def test_compaction_logs_are_left_alone(unpack):
    fixture = unpack(COMPACTION)
    before = snapshot(fixture.store / "compaction")
    assert "compaction" in run("append", fixture, "-t", "prices", stdin="body\n", code=2).err
    assert run("dump", fixture).lines == list(map(as_dumped, fixture.truth("messages")))
    run("append", fixture, "-t", "orders", stdin="body\n")
    run("reput", fixture, "--rebuild")
    run("rebuild-index", fixture)
    assert snapshot(fixture.store / "compaction") == before
