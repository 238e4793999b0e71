"""append: what it stores, and how it opens, shares and leaves a store."""
import fcntl
import json
import os
import shutil
import signal

import pytest

from support import (TINY, body_of, contents, eventually, jsonl, mqstore, patch_log, snapshot,
                     start)

POSITIONAL = {"__CRC32#", "INNER_MULTI_QUEUE_OFFSET", "INNER_BASE"}


def bodies(store):
    return mqstore("dump", store, "--format", "body").out.splitlines()


def append_one(store, *options, **more):
    [ack] = mqstore("append", store, "--ack", *options, stdin="x", **more).lines
    return ack


@pytest.mark.parametrize("name", [
    "broker-4.9.8", "broker-4.9.8-default", "broker-4.9.8-killed", "broker-4.9.8-expired",
    "store-5.3.3", "store-5.3.3-propcrc", "store-5.3.3-lmq", "broker-5.3.3"])
def test_dump_into_append_keeps_every_body_and_property(unpack, store, name):
    fixture = unpack(name)
    mqstore("append", store, "--keep-store-time", "--segment-size", "256KiB",
            stdin=mqstore("dump", fixture.store).raw)
    copies = mqstore("dump", store).lines
    originals = fixture.truth("messages")
    assert len(copies) == len(originals)
    for copy, original in zip(copies, originals):
        assert body_of(copy) == body_of(original)
        kept = {k: v for k, v in original["properties"].items() if k not in POSITIONAL}
        assert copy["properties"] == {"UNIQ_KEY": copy["msgId"], **kept}
        for field in ("topic", "queueId", "flag", "sysFlag", "bornTimestamp", "storeTimestamp",
                      "reconsumeTimes", "preparedTransactionOffset"):
            assert copy[field] == original[field]


def test_queues_are_taken_in_turn_across_runs_and_listed_for_the_broker(store):
    turns = [append_one(store, "-t", "t", "--queues", 3)["queueId"] for _ in range(4)]
    assert turns == [0, 1, 2, 0]
    append_one(store, "-t", "t", "-q", 9)
    topic = json.loads((store / "config/topics.json").read_text())["topicConfigTable"]["t"]
    assert (topic["readQueueNums"], topic["writeQueueNums"], topic["perm"]) == (10, 10, 6)


def test_by_key_picks_the_queue_that_the_java_selector_would(store):
    # |"TagA".hashCode() % 7| and |Integer.MIN_VALUE % 7|
    lines = jsonl({"topic": "t", "body": "x", "keys": key}
                  for key in ("TagA", "polygenelubricants"))
    acks = mqstore("append", store, "--by-key", "--queues", 7, "--ack", stdin=lines).lines
    assert [ack["queueId"] for ack in acks] == [2598919 % 7, 2 ** 31 % 7]


@pytest.mark.parametrize("codec, flags", [("zlib", 0x301), ("lz4", 0x101), ("zstd", 0x201)])
def test_bodies_are_compressed_from_4_kib(store, codec, flags):
    mqstore("append", store, "-t", "t", "--compress", codec, stdin="a" * 4095 + "\n" + "a" * 4096)
    small, large = mqstore("dump", store).lines
    assert (small["sysFlag"], large["sysFlag"]) == (0, flags)
    assert large["body"] == "a" * 4096 and large["storeSize"] < 500


def test_a_store_of_one_message_stays_small(store):
    append_one(store, "-t", "t")
    assert sum(path.stat().st_blocks for path in store.rglob("*")) * 512 < 256 * 1024


def test_a_brokers_store_is_continued_with_its_own_sizes(unpack):
    fixture = unpack("broker-4.9.8-killed")
    end = next(row["maxOffset"] for row in fixture.truth("queues")
               if (row["topic"], row["queueId"]) == ("orders", 0))
    assert append_one(fixture.store, "-t", "orders", "-q", 0)["queueOffset"] == end
    append_one(fixture.store, "-t", "fresh")
    assert (fixture.store / "consumequeue/fresh/0" / ("0" * 20)).stat().st_size == 2000
    assert len(mqstore("dump-cq", fixture.store).lines) == len(fixture.truth("cq")) + 2
    assert not (fixture.store / "abort").exists()


@pytest.mark.parametrize("option", [["--segment-size", "1MiB"], ["--queue-file-entries", 11],
                                    ["--index-slots", 21], ["--index-entries", 81]])
def test_sizes_that_contradict_the_store_are_refused(store, option):
    append_one(store, "-t", "t", *TINY)
    append_one(store, "-t", "t", *TINY)
    before = contents(store)
    assert "only for a new store" in mqstore("append", store, "-t", "t", *option, code=2).err
    assert contents(store) == before


@pytest.mark.parametrize("closed_by_us", [False, True])
@pytest.mark.parametrize("lose", [
    lambda queue: max(queue.iterdir()).unlink(), shutil.rmtree,
    lambda queue: shutil.rmtree(queue.parents[1])], ids=["last file", "queue", "all queues"])
def test_no_offset_is_given_twice_when_a_queue_has_lost_its_tail(unpack, lose, closed_by_us):
    fixture = unpack("broker-4.9.8")
    if closed_by_us:
        append_one(fixture.store, "-t", "other")
    lose(fixture.store / "consumequeue/orders/0")
    assert append_one(fixture.store, "-t", "orders", "-q", 0)["queueOffset"] == 353
    assert len(mqstore("dump-cq", fixture.store, "-t", "orders", "-q", 0).lines) == 354


def test_a_store_that_we_closed_is_not_read_again(store):
    """Damage that leaves no trace in the file times is found only by reading."""
    mqstore("append", store, "-t", "t", *TINY, stdin=("x" * 100 + "\n") * 1000)
    first = min((store / "commitlog").iterdir())
    times = first.stat()
    patch_log(store, 100, b"!")
    os.utime(first, ns=(times.st_atime_ns, times.st_mtime_ns))
    append_one(store, "-t", "t")
    os.utime(first)
    assert "repair" in mqstore("append", store, "-t", "t", code=2).err


@pytest.mark.parametrize("bytes_lost", [1, 10, 100])
def test_a_torn_tail_is_saved_and_written_over(store, bytes_lost):
    mqstore("append", store, "-t", "t", "-q", 0, *TINY, stdin="one\ntwo\n" + "3" * 106)
    last = mqstore("dump", store).lines[-1]
    end = last["commitLogOffset"] + last["storeSize"]
    assert end == 512 + 2  # So that the shortest tear can start on a sector.
    patch_log(store, end - bytes_lost - 1, bytes(bytes_lost + 1))
    torn = min((store / "commitlog").iterdir()).read_bytes()[last["commitLogOffset"]:end]
    (store / "abort").touch()

    ack = append_one(store, "-t", "t", "-q", 0)
    assert (ack["queueOffset"], ack["commitLogOffset"]) == (2, last["commitLogOffset"])
    assert bodies(store) == ["one", "two", "x"]
    [saved] = (store / "mqstore/repair/1/before/commitlog").iterdir()
    assert saved.read_bytes()[last["commitLogOffset"]:end] == torn


@pytest.mark.parametrize("harm", [
    lambda store: patch_log(store, 700000, b"\x01\x02\x03" * 200),
    lambda store: patch_log(store, 4096 * 300, bytes(4096)),
    lambda store: (store / "commitlog/00000000000000262144").unlink(),
    lambda store: (store / "commitlog/00000000000001310720").unlink(),
    lambda store: os.truncate(store / "commitlog/00000000000001310720", 50000),
], ids=["garbage", "zeroed page", "missing segment", "missing last segment", "short segment"])
def test_other_damage_is_refused_and_nothing_changes(unpack, harm):
    store = unpack("broker-4.9.8").store
    harm(store)
    before = snapshot(store)
    assert "mqstore repair" in mqstore("append", store, "-t", "orders", stdin="x", code=2).err
    assert snapshot(store) == before


def test_no_reput_leaves_the_dispatch_to_a_brokers_recovery(store):
    append_one(store, "-t", "t", *TINY)
    old = jsonl({"topic": "t", "body": "x" * 30000, "storeTimestamp": 5000} for _ in range(5))
    mqstore("append", store, "--no-reput", "--keep-store-time", stdin=old)
    assert (store / "abort").exists()
    # Recovery starts in the newest segment that begins at or before the queue time.
    assert int.from_bytes((store / "checkpoint").read_bytes()[8:16], "big") < 5000
    assert mqstore("reput", store, "--json").json["dispatched"] == 5


@pytest.mark.parametrize("command", [["append", "-t", "t"], ["reput"], ["reput", "--follow"],
                                     ["rebuild-index"]])
def test_a_brokers_lock_turns_writers_away_at_once(unpack, command):
    store = unpack("broker-4.9.8-killed").store
    before = snapshot(store)
    with open(store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1, 0)
        assert "broker" in mqstore(*command, store, stdin="x", code=3).err
    assert snapshot(store) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("flush", ["sync", "async"])
def test_a_slow_pipe_is_stored_as_it_arrives_and_a_signal_closes_the_store(store, flush, stop):
    process = start("append", store, "-t", "t", "-q", 0, "--ack", "--flush", flush, bufsize=0)
    try:
        for number in range(3):
            process.stdin.write(b"line %d\n" % number)
            assert json.loads(process.stdout.readline())["queueOffset"] == number
        eventually(lambda: len(mqstore("dump-cq", store).lines) == 3)
        assert "another mqstore" in mqstore("reput", store, "--wait", "0.05", code=3).err
        with open(store / "lock", "r+b") as lock, pytest.raises(OSError):
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 0)
        process.stdin.write(b"half a li")
    finally:
        process.send_signal(stop)
    assert process.wait(60) == 0
    assert bodies(store) == ["line 0", "line 1", "line 2"]
    assert not (store / "abort").exists()


def test_a_closed_output_stops_it_and_it_says_how_far_it_got(store):
    process = start("append", store, "-t", "t", "--ack")
    process.stdout.close()
    process.stdin.write(b"one\n")
    process.stdin.close()
    assert process.wait(60) == 2
    assert b"1 message was written" in process.stderr.read()
    assert not (store / "abort").exists()


def test_eight_processes_share_the_creation_of_one_store(tmp_path):
    store = tmp_path / "a/b/store"
    for job in range(8):
        (tmp_path / f"{job}.txt").write_text("".join(f"{job}-{n}\n" for n in range(200)))
    processes = [start("append", store, tmp_path / f"{job}.txt", "-t", "t", *TINY)
                 for job in range(8)]
    assert [(one.communicate()[1], one.returncode) for one in processes] == [(b"", 0)] * 8
    assert sorted(bodies(store)) == sorted(f"{job}-{n}" for job in range(8) for n in range(200))
    assert len(mqstore("dump-cq", store).lines) == 1600


def test_the_bytes_do_not_depend_on_the_number_of_jobs(tmp_path):
    lines = jsonl({"topic": f"t{n % 3}", "body": "x" * (n % 900), "msgId": f"id{n}",
                   "bornTimestamp": n, "storeTimestamp": n + 1} for n in range(8000))
    made = []
    for jobs in (1, 4):
        store = tmp_path / str(jobs)
        mqstore("append", store, "-j", jobs, "--keep-store-time", "--segment-size", "1MiB",
                "--index-slots", 500, stdin=lines)
        made.append([contents(store / part) for part in ("commitlog", "consumequeue", "index")])
    assert made[0] == made[1]


@pytest.mark.parametrize("flush", ["sync", "async"])
def test_nothing_after_a_bad_line_is_stored_though_later_blocks_are_ready(store, tmp_path, flush):
    good = jsonl({"topic": "t", "queueId": 0, "body": "x" * 10_000} for _ in range(350))
    (tmp_path / "input").write_text(good + "{}\n" + good)
    result = mqstore("append", store, tmp_path / "input", "--flush", flush, "--ack", code=2)
    assert [ack["queueOffset"] for ack in result.lines] == list(range(350))
    assert "line 351" in result.err and "350 messages were written" in result.err
    assert mqstore("dump", store, "--count").out == "350\n"


def test_a_topic_type_may_be_written_as_rocketmq_writes_it(store):
    mqstore("append", store, *TINY, "-t", "orders", "--topic-type", "FIFO", stdin="x")
    assert '"FIFO"' in (store / "config/topics.json").read_text()
