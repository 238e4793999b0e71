"""mqstore, RocketMQ's Java store and the machine's floor, side by side."""
import json
import statistics
import subprocess
import time
from collections import defaultdict

from harness import Release
from measure import (Workload, cold_read_floor, copy_floor, evict, log_bytes, message_id, mqstore,
                     read_floor, remove, write_floor)

RELEASE = "5.3.3"
LOOK_UPS_PER_ROUND = 15


class Versus:
    def __init__(self, directory, with_java):
        self.directory = directory
        self.store = directory / "store"
        self.release = Release(RELEASE, directory / "rocketmq") if with_java else None
        self.samples = defaultdict(lambda: defaultdict(list))

    def note(self, job, **seconds):
        for who, value in seconds.items():
            self.samples[job][who].append(value)

    def java(self, job, place, workload):
        process = self.release.jvm.start(
            self.release.new_home("bench"), "interop.StoreBench", job, place, workload.messages,
            workload.body_bytes, quick=False, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = process.communicate()
        if process.returncode != 0:
            raise RuntimeError(errors.decode())
        for name, seconds in json.loads(out.splitlines()[-1]).items():
            self.note(name, java=seconds)

    def java_store(self, job, workload):
        if self.release:
            self.java(job, self.directory / "java", workload)
            remove(self.directory / "java")

    def write(self, job, *arguments, **options):
        remove(self.store)
        seconds = mqstore("append", self.store, *arguments, **options).seconds
        self.note(job, ours=seconds,
                  floor=write_floor(self.directory / "floor", log_bytes(self.store)))

    def scan(self, job, command, cold=False):
        def prepare():
            if command == "reput":
                remove(self.store / "consumequeue", self.store / "index")
            if cold:
                evict(self.store)
        prepare()
        seconds = mqstore(command, self.store).seconds
        self.note(job, ours=seconds, floor=(cold_read_floor if cold else read_floor)(self.store))

    def copy(self, job, cold=False):
        copy = self.directory / "copy"
        seconds = {}
        for who, measure in (("ours", lambda: mqstore("copy", self.store, copy).seconds),
                             ("floor", lambda: copy_floor(self.store, copy))):
            if cold:
                evict(self.store)
            seconds[who] = measure()
            remove(copy)
        self.note(job, **seconds)

    def look_ups(self, workload):
        n = workload.messages // 32 * 16
        floor = read_floor(self.store)
        ways = {"key": ["-k", f"order-{n}"], "id": ["--id", message_id(n)],
                "offset": ["-t", "topic0", "-q", 0, "-o", n // 16, "--limit", 1]}
        if self.release:
            start = time.perf_counter()
            self.java("look-up", self.store, workload)
            java_seconds = time.perf_counter() - start
        for way, selectors in ways.items():
            for _ in range(LOOK_UPS_PER_ROUND):
                self.note(f"look-up by {way}", ours=mqstore("dump", self.store, *selectors).seconds,
                          floor=floor, **({"java": java_seconds} if self.release else {}))

    def store_round(self, workload, messages):
        self.write("append", messages)
        for command in ("reput", "verify", "dump"):
            self.scan(command, command)
        self.look_ups(workload)
        self.copy("copy")
        self.copy("copy, cold", cold=True)
        for command in ("reput", "verify", "dump"):
            self.scan(f"{command}, cold", command, cold=True)
        self.java_store("store", workload)

    def sync_round(self, workload, messages):
        with subprocess.Popen(["cat", messages], stdout=subprocess.PIPE) as pipe:
            self.write("sync", "--flush", "sync", "--ack", stdin=pipe.stdout)
        self.java_store("sync", workload)

    def replay_rounds(self, workload, messages, rounds):
        """Sends what the last sync round stored. The broker gets the JVM's usual compilers."""
        conf = {"mappedFileSizeCommitLog": 1 << 30, "mappedFileSizeConsumeQueue": 6000000,
                "maxHashSlotNum": 5000000, "maxIndexNum": 20000000}
        with self.release.cluster(self.directory / "broker", conf=conf,
                                  options=["-XX:TieredStopAtLevel=4"]) as cluster:
            replay = ["replay", self.store, "-n", cluster.namesrv.address, "--timeout", "60s"]
            # These two also warm the broker up.
            first = mqstore(*replay, "--create-topics", watch_heap=True)
            sent = mqstore("send", *replay[2:], "--mode", "async", "--batch", messages,
                           watch_heap=True)
            print(f"\nPeak heap: replay {first.heap_bytes >> 20} MiB, "
                  f"send {sent.heap_bytes >> 20} MiB")
            for _ in range(rounds):
                cluster.broker.await_dispatch()
                cost = mqstore(*replay)
                self.note("replay", ours=cost.seconds)
                self.note("replay CPU", ours=cost.cpu_seconds)
                cluster.broker.await_dispatch()
                self.java("produce", cluster.namesrv.address, workload)

    def report(self, title):
        print(f"\n{title}\n\n| Job | mqstore | Java | Floor | Times faster than Java "
              "| Times the floor |\n|---|--:|--:|--:|--:|--:|")
        for job, samples in self.samples.items():
            ours, java, floor = (statistics.median(samples[who]) if samples[who] else None
                                 for who in ("ours", "java", "floor"))
            cells = [f"{value:.3g} s" if value else "" for value in (ours, java, floor)]
            cells += [f"{java / ours:.1f}" if java else "", f"{ours / floor:.2f}" if floor else ""]
            print(f"| {job} | {' | '.join(cells)} |", flush=True)
        self.samples.clear()

    def run(self, messages, rounds):
        for workload in (Workload(messages), Workload(messages // 5, body_bytes=1024)):
            path = workload.write(self.directory / "messages.jsonl")
            for _ in range(rounds):
                self.store_round(workload, path)
            self.report(f"{workload.messages:,} messages of {workload.body_bytes} bytes")

        workload = Workload(messages // 5)
        path = workload.write(self.directory / "messages.jsonl")
        for _ in range(rounds):
            self.sync_round(workload, path)
        if self.release:
            with self.release:
                self.replay_rounds(workload, path, rounds)
        self.report(f"{workload.messages:,} messages of {workload.body_bytes} bytes")
