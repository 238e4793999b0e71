"""The workload, and timing whole processes."""
import os
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

MQSTORE = os.environ["MQSTORE"]


@dataclass
class Workload:
    messages: int
    body_bytes: int = 128
    topics: int = 4
    queues: int = 16

    def write(self, path):
        """The same messages as StoreBench.java makes, as JSON Lines."""
        text = "the quick brown fox jumps over the lazy dog " * self.body_bytes
        with open(path, "w") as out:
            for n in range(self.messages):
                out.write(f'{{"topic":"topic{n % self.topics}",'
                          f'"queueId":{n % self.queues // self.topics},"tags":"tag{n % 7}",'
                          f'"keys":"order-{n}","msgId":"{message_id(n)}",'
                          f'"body":"{text[n % 44:n % 44 + self.body_bytes]}"}}\n')
        return path


def message_id(n):
    return f"7F000001175F5FFD2B27{n:012X}"


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    heap_bytes: int


def anonymous_bytes(pid):
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) * 1024
    return 0


def run(*command, watch_heap=False, stdin=subprocess.DEVNULL, code=0):
    """Runs a command to its end, with its output thrown away."""
    def cpu():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    heap, cpu_before, start = 0, cpu(), time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdin=stdin,
                               stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL if code else None)
    while watch_heap and process.poll() is None:
        heap = max(heap, anonymous_bytes(process.pid))
        time.sleep(0.002)
    if process.wait() != code:
        raise RuntimeError(f"exit {process.returncode}: {command}")
    return Cost(time.perf_counter() - start, cpu() - cpu_before, heap)


def mqstore(*arguments, **options):
    return run(MQSTORE, *arguments, **options)


def remove(*paths):
    """Also waits for the disk, so that the next job does not pay for this one."""
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    os.sync()


def evict(store):
    for path in store.rglob("*"):
        if path.is_file():
            with open(path) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def log_bytes(store):
    """The confirmed offset of a checkpoint that a clean close has left."""
    return int.from_bytes((store / "checkpoint").read_bytes()[32:40], "big")


def disk_bytes(store):
    return sum(path.stat().st_blocks for path in store.rglob("*")) * 512


def read_floor(store):
    """`cat` of the log. The last segment is read only as far as it is written."""
    *full, last = sorted((store / "commitlog").iterdir())
    seconds = run("cat", *full).seconds if full else 0
    return seconds + run("dd", f"if={last}", "bs=128K", "iflag=count_bytes", "status=none",
                         f"count={log_bytes(store) - int(last.name)}").seconds


def cold_read_floor(store):
    """The fastest of several ways to read the log from the disk, each with more readers."""
    *full, last = sorted((store / "commitlog").iterdir())
    ends = {**{path: path.stat().st_size for path in full}, last: log_bytes(store) - int(last.name)}
    pieces = [(path, at, min(8 << 20, end - at)) for path, end in ends.items()
              for at in range(0, end, 8 << 20)]

    def read(piece):
        path, at, size = piece
        with open(path, "rb") as file, open(os.devnull, "wb") as nowhere:
            os.sendfile(nowhere.fileno(), file.fileno(), at, size)

    def seconds_with(readers):
        evict(store)
        start = time.perf_counter()
        with ThreadPoolExecutor(readers) as pool:
            list(pool.map(read, pieces))
        return time.perf_counter() - start
    return min(map(seconds_with, (1, 8)))


def write_floor(path, size):
    seconds = run("dd", "if=/dev/zero", f"of={path}", "bs=1M", "iflag=count_bytes",
                  f"count={size}", "conv=fsync", "status=none").seconds
    remove(path)
    return seconds


def copy_floor(store, copy):
    """`cp` and `sync` of the log. A clone would copy no bytes."""
    return run("sh", "-c", 'cp -r --reflink=never "$0" "$1" && sync -f "$1"', store / "commitlog",
               copy).seconds


def queue_files_floor(store, copy):
    """What the file system takes to make as many queue files, durably."""
    os.sync()
    cost = run("sh", "-c", 'cp -r "$0" "$1" && sync -f "$1"', store / "consumequeue", copy)
    remove(copy)
    return cost
