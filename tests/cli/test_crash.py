"""Writers under a real SIGKILL, and on a file system that is really full.

tests/crash/ covers each single step, and power cuts. MQSTORE_CRASH_ROUNDS=N kills N times as often.
"""
import collections
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from support import contents, jsonl, mqstore, patch, start

ROUNDS = int(os.environ.get("MQSTORE_CRASH_ROUNDS", "1"))
SHAPE = ["--segment-size", "256KiB", "--queue-file-entries", "300",
         "--index-slots", "500", "--index-entries", "2000"]
PLACE = ("topic", "queueId", "queueOffset", "commitLogOffset")


@pytest.fixture
def store():
    """In memory: neither a kill nor these tests can tell whether a sync has happened."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield Path(directory) / "store"


def messages(label, count):
    return jsonl({"topic": f"topic-{n % 3}", "msgId": f"{label}-{n}", "keys": [f"key-{n % 50}"],
                  "body": f"{label}-{n} " + "x" * (n * 37 % 700)} for n in range(count))


def places(lines):
    return {line["msgId"]: [line[field] for field in PLACE] for line in lines}


def intact(store):
    result = mqstore("dump", store, "--scan", code=None)
    assert result.code in (0, 4), result.err  # 4 is a torn tail.
    assert all(line["body"].startswith(line["msgId"] + " ") for line in result.lines)
    return places(result.lines)


def assert_whole(store, owed):
    """The store has what it owes, and queues and index are what the log alone would give."""
    found = places(mqstore("dump", store, "--scan").lines)
    assert owed.items() <= found.items()
    counts = collections.Counter()
    for topic, queue, offset, _ in found.values():
        assert offset == counts[topic, queue], "a queue offset was skipped or given twice"
        counts[topic, queue] += 1
    entries = [[line[field] for field in PLACE] for line in mqstore("dump-cq", store).lines]
    assert entries == sorted(found.values())
    assert not (store / "abort").exists()
    by_key = ("dump", store, "-t", "topic-1", "-k", "key-1")
    assert mqstore(*by_key).out == mqstore(*by_key, "--scan").out


def feed(process, text):
    try:
        with process.stdin:
            process.stdin.write(text.encode())
            process.stdin.flush()
            process.wait()  # The input stays open, so the program is still there to be killed.
    except BrokenPipeError:
        pass


@pytest.mark.parametrize("options", [["--flush", "sync"], ["--flush", "async"], ["--no-reput"]],
                         ids=" ".join)
def test_append_is_killed_again_and_again(store, options):
    chance, owed = random.Random(1), {}
    for run in range(3 * ROUNDS):
        process = start("append", store, "--ack", *SHAPE, *options)
        feeder = threading.Thread(target=feed, args=(process, messages(run, 2000)))
        feeder.start()
        acks = [process.stdout.readline() for _ in range(chance.randint(1, 1000))]
        process.kill()
        acks += process.stdout.readlines()
        assert process.wait() == -signal.SIGKILL, process.stderr.read()
        feeder.join()
        owed |= places(json.loads(line) for line in acks if line.endswith(b"\n"))
        survivors = intact(store)
        assert owed.items() <= survivors.items()
        owed = survivors
    mqstore("reput", store)
    assert_whole(store, owed)


def kill_once_present(process, path, then_seconds):
    """Returns whether the program was still at work."""
    while process.poll() is None and not path.exists():
        time.sleep(0)
    time.sleep(then_seconds)
    process.kill()
    process.communicate()
    assert process.returncode in (0, -signal.SIGKILL)
    return process.returncode != 0


@pytest.mark.parametrize("command, first_trace", [
    (["reput"], "consumequeue"),
    (["reput", "--rebuild"], "mqstore/repair"),
    (["rebuild-index"], "mqstore/repair"),
], ids=["reput", "rebuild", "rebuild-index"])
def test_a_killed_run_is_finished_by_the_next(store, command, first_trace):
    shape = [*SHAPE[:3], "10", *SHAPE[4:]]  # Many queue files make for a long run.
    owed = places(mqstore("append", store, "--ack", *shape, stdin=messages("m", 3000)).lines)
    queues, log = contents(store / "consumequeue"), contents(store / "commitlog")
    chance, kills = random.Random(1), 0
    for _ in range(100 * ROUNDS):
        shutil.rmtree(store / first_trace, ignore_errors=True)
        process = start(command[0], store, *command[1:])
        if not kill_once_present(process, store / first_trace, chance.random() ** 3 / 100):
            continue
        mqstore(command[0], store, *command[1:])
        assert (contents(store / "consumequeue"), contents(store / "commitlog")) == (queues, log)
        assert not (store / "mqstore/repair/draft").exists()
        kills += 1
        if kills == 2 * ROUNDS:
            break
    assert kills > 0, "the program always finished before it could be killed"
    assert_whole(store, owed)


class SmallDisk:
    """A tmpfs in a mount namespace of its own, reached through the process that holds it."""
    PAGE = 4096

    def __init__(self, root):
        self.store = root / "store"
        self.ballast = root / "ballast"

    def leave_free(self, pages):
        self.free_all()
        status = os.statvfs(self.ballast.parent)
        self.ballast.write_bytes(bytes(status.f_bavail * status.f_frsize - pages * self.PAGE))

    def use_up_inodes(self):
        for number in range(os.statvfs(self.ballast).f_ffree):
            self.ballast.with_suffix(f".{number}").touch()

    def free_all(self):
        for path in self.ballast.parent.glob("ballast*"):
            path.unlink()


@pytest.fixture
def disk(tmp_path):
    script = 'mount -t tmpfs -o size=4m,nr_inodes=2000 small "$0" && echo mounted && read -r _'
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as holder:
        said = holder.stdout.readline().strip()
        if said != "mounted":
            pytest.skip(f"A FULL DISK IS NOT TESTED: cannot mount a small tmpfs here: {said}")
        yield SmallDisk(Path(f"/proc/{holder.pid}/root{tmp_path}"))


def assert_out_of_space(result):
    assert result.code == 2, result.err
    assert "No space left on device" in result.err and "free some space" in result.err


@pytest.mark.parametrize("pages", [0, 1, 2, 3, 5, 9, 30, 70, 130])
def test_append_fills_the_disk(disk, pages):
    disk.leave_free(pages)
    failed = mqstore("append", disk.store, "--ack", *SHAPE, stdin=messages("a", 1200), code=None)
    assert_out_of_space(failed)
    owed = places(failed.lines)
    if owed:
        survivors = intact(disk.store)
        assert owed.items() <= survivors.items()
        assert f"{len(survivors):,} messages were written" in failed.err
        owed = survivors
        assert_out_of_space(mqstore("append", disk.store, stdin=messages("b", 1200), code=None))

    disk.free_all()
    owed |= places(mqstore("append", disk.store, "--ack", *SHAPE, stdin=messages("c", 30)).lines)
    assert_whole(disk.store, owed)


@pytest.mark.parametrize("pages", [0, 1, 4])
@pytest.mark.parametrize("command", [["reput"], ["reput", "--rebuild"], ["rebuild-index"]],
                         ids=" ".join)
def test_derived_files_fill_the_disk(disk, command, pages):
    store = disk.store
    owed = places(mqstore("append", store, "--ack", *SHAPE, stdin=messages("m", 900)).lines)
    if command == ["reput"]:
        shutil.rmtree(store / "consumequeue")
    elif "--rebuild" in command:
        for path in store.glob("consumequeue/*/*/*"):
            patch(path, 0, b"\xff")
    before = contents(store)
    disk.leave_free(pages)
    assert_out_of_space(mqstore(command[0], store, *command[1:], code=None))
    assert before.items() <= contents(store).items()
    assert intact(store) == owed, "a full disk can still be read"

    disk.free_all()
    mqstore(command[0], store, *command[1:])
    assert_whole(store, owed)
