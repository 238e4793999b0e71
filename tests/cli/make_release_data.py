"""Has a release of mqstore write its own files, for testdata/releases/. It needs strace.

    MQSTORE=path/to/its/mqstore python3 -B make_release_data.py ARCHIVE.tar.zst
"""
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fake_rocketmq import ILLEGAL, FakeCluster
from support import MQSTORE, TINY, contents, jsonl, mqstore, patch_log

MESSAGES = [{"topic": ("orders", "payments")[n % 2], "queueId": n // 2 % 2, "keys": [f"key-{n}"],
             "tags": ("new", "paid", "late")[n % 3], "body": f"message {n} " + "x" * 800}
            for n in range(100)]


def copy(source, name):
    shutil.rmtree(name, ignore_errors=True)
    return Path(shutil.copytree(source, name))


def interrupt_repair(damaged):
    """Kills the repair at one sync after another, until one comes after it has changed the log."""
    for number in itertools.count(1):
        store = copy(damaged, "interrupted")
        killed = subprocess.run(
            ["strace", "-f", "-e", f"inject=fdatasync:signal=KILL:when={number}",
             MQSTORE, "repair", store, "--execute", "-j", "1"], capture_output=True)
        assert killed.returncode == -9, killed.stderr
        if contents(store / "commitlog") != contents(damaged / "commitlog"):
            return


def interrupt_replay(store):
    cluster = FakeCluster()
    cluster.intercept = lambda request: ILLEGAL if len(cluster.sends()) > 6 else None
    mqstore("replay", store, "-n", cluster.address, "--create-topics", "--batch-size", 5,
            "--resume", "resume.json", code=2)
    cluster.close()
    Path("replayed.txt").write_text("".join(body + "\n" for body in cluster.bodies()))


def write_all():
    store = Path("store")
    mqstore("append", store, *TINY, stdin=jsonl(MESSAGES))
    dumped = mqstore("dump", store)
    Path("messages.jsonl").write_bytes(dumped.raw)
    interrupt_replay(store)

    damaged = copy(store, "damaged")
    patch_log(damaged, dumped.lines[30]["commitLogOffset"] + 200, b"damage")
    shutil.rmtree(damaged / "consumequeue/payments/1")
    mqstore("repair", copy(damaged, "repaired"), "--execute")
    interrupt_repair(damaged)

    torn, last = copy(store, "torn"), dumped.lines[-1]
    patch_log(torn, last["commitLogOffset"] + 300, bytes(last["storeSize"] - 300))
    (torn / "abort").touch()
    mqstore("reput", copy(torn, "recovered"))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, archive.name.removesuffix(".tar.zst"))
        root.mkdir()
        os.chdir(root)
        write_all()
        # The posix format keeps times to the nanosecond, which mqstore/closed depends on.
        subprocess.run(["tar", "--zstd", "--format=posix", "--sort=name", "--numeric-owner",
                        "-cf", archive, "-C", scratch, root.name], check=True)
