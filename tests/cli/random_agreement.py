"""Seeded random damage to stores of every layout, after which all commands must agree.
test_random_agreement.py runs a few cases; for many:

    python3 tests/cli/random_agreement.py FIRST_SEED COUNT [LAYOUT...]

A layout is a fixture in testdata/, or "large". TMPDIR=/dev/shm is quicker.
"""
import random
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from damage import delete_topic, strike
from support import STORES, Fixture, contents, jsonl, mqstore

# The default file sizes are no layout of their own, and too large to copy for each case.
LAYOUTS = [name for name in STORES if name.startswith(("broker-", "store-"))
           and not name.endswith("-default")] + ["large"]
WRITERS = [["append"], ["append"], ["append", "--no-reput"], ["reput"], ["reput", "--rebuild"],
           ["rebuild-index"]]
GROUP = "probe"


def make_large_store(store):
    """Large enough for readers to take their short cuts."""
    chance = random.Random(1)
    messages = [{"topic": chance.choice(["orders"] * 9 + ["rare"]), "keys": f"k{number % 900}",
                 "tags": chance.choice(["new", "paid"]), "body": "b" * chance.randrange(3900),
                 "storeTimestamp": 1_700_000_000_000 + 100 * number} for number in range(5500)]
    mqstore("append", store, "--keep-store-time", "--segment-size", "1MiB", "--queue-file-entries",
            300, "--index-slots", 1000, "--index-entries", 4000, stdin=jsonl(messages))


def queue_of(one):
    return one["topic"], one["queueId"]


def is_queued(message):
    return not message["sysFlag"] & 4


class Layout:
    """A sound store. Each case works on a copy of it."""

    def __init__(self, name, directory):
        self.sound, self.store = directory / "sound", directory / name / "store"
        if name == "large":
            self.options = []
            make_large_store(self.store)
            self.messages = self.run("dump", "--no-body").lines
        else:
            fixture = Fixture(name, directory)
            self.options, self.messages = ["-c", fixture.conf], fixture.truth("messages")
        self.has_file_config = "rocksdb" not in name
        self.takes_messages = not re.search("dledger|rocksdb|compaction", name)
        topics = [one["topic"] for one in self.messages if one["topic"][0].islower()
                  and not one["topic"].startswith("rmq_sys") and is_queued(one)]
        self.topic = max(sorted(set(topics)), key=topics.count)
        self.of_topic = [one for one in self.messages
                         if one["topic"] == self.topic and is_queued(one)]
        if self.has_file_config:
            middle = self.of_topic[len(self.of_topic) // 2]
            self.run("offsets", "-g", GROUP, "-t", self.topic, "-q", middle["queueId"], "--set",
                     middle["queueOffset"], "--execute")
            shutil.rmtree(self.store / "mqstore/repair")
        self.store.rename(self.sound)

    def run(self, command, *options, code=0, **keywords):
        return mqstore(command, self.store, *self.options, *options, code=code, **keywords)

    def damage(self, chance):
        story = []
        for _ in range(chance.choice([1, 1, 2, 3])):
            how = chance.choice(["log"] * 3 + ["queue"] * 3 + ["log's end"] * 2 + [
                "index", "other", "queue directory", "all queues", "topic"])
            story.append(self.harm(how, chance))
        if chance.random() < 0.5:
            (self.store / "abort").touch()
            story.append("crash")
        return story

    def harm(self, how, chance):
        def files(*patterns):
            return sorted((path for pattern in patterns for path in self.store.glob(pattern)
                           if path.is_file() and path.stat().st_size < 1 << 24),
                          key=lambda path: (path.name, path))
        log = [path for path in files("commitlog*/*", "dledger-*/data/*")
               if path.read_bytes().strip(b"\0")]
        queues = sorted(self.store.glob(f"*consumequeue/{self.topic}/*"))
        if how == "topic" and queues and self.has_file_config:
            delete_topic(self.store, self.topic)
        elif how == "all queues":
            for path in self.store.glob("*consumequeue"):
                shutil.rmtree(path)
        elif how == "queue directory" and queues:
            shutil.rmtree(chance.choice(queues))
        elif how == "log's end" and log:
            data = log[-1].read_bytes()
            kept = max(0, len(data.rstrip(b"\0")) - chance.choice([30, 300, 3000]))
            log[-1].write_bytes(data[:kept].ljust(len(data), b"\0"))
            return f"zeros {log[-1].name} from {kept}"
        elif paths := {"log": log, "queue": files(f"*consumequeue/{self.topic}/*/*"),
                       "index": files("index/*"), "other": files("checkpoint")}.get(how):
            path = chance.choice(paths)
            return "{} {} {}-{}".format(path.relative_to(self.store), *strike(path, chance))
        return how

    def check_one_range_lag_and_backlog(self, found):
        stat = self.run("stat", "--json", code=None).json
        ranges = {one["queueId"]: (one["minOffset"], one["maxOffset"])
                  for one in stat["queues"] if one["topic"] == self.topic}

        def assert_range(queue, answer):
            assert (answer["minOffset"], answer["maxOffset"]) == ranges.get(queue, (0, 0)), queue

        asked = ["-t", self.topic, "--json"]
        for answer in self.run("query-offset", *asked, "--time", 0, code=None).json["queues"]:
            assert_range(answer["queueId"], answer)
        for queue in list(ranges)[:1]:
            assert_range(queue, self.run("check-in-disk", *asked, "-q", queue, "-o", 0).json)
        if not self.has_file_config:
            return
        rows = self.run("offsets", "-g", GROUP, "--json", code=None).json["offsets"]
        [group] = [one for one in stat["groups"] if one["group"] == GROUP]
        assert group["lag"] == sum(row["lag"] for row in rows)
        backlog = ["dump", "-g", GROUP, "--unconsumed", "--no-body"]
        dumped = self.run(*backlog, code=None)
        assert dumped.lines == self.run(*backlog, "--scan", code=None).lines
        is_whole = not {"log-damage", "missing-segment", "segment-size", "record-label",
                        "queue-disorder"} & {one["code"] for one in found["findings"]}
        for row in rows:
            assert_range(row["queueId"], row)
            waiting = range(row["maxOffset"] - row["lag"], row["maxOffset"])
            offsets = [one["queueOffset"] for one in dumped.lines if queue_of(one) == queue_of(row)]
            if is_whole:
                assert offsets == list(waiting), row

    def check_dump_equals_scan_or_warns(self, chance):
        one = chance.choice(self.of_topic)
        time, properties = one["storeTimestamp"], one["properties"]
        selections = [["-t", self.topic], ["-b", time - 300, "-e", time + 300],
                      ["-t", self.topic, "-q", one["queueId"], "-o", one["queueOffset"]],
                      ["-t", self.topic, "--tags", properties.get("TAGS", "*")],
                      ["-t", self.topic, "-k", properties.get("KEYS", "none").split()[0]]]
        for selection in selections:
            quick = self.run("dump", "--no-body", *selection, code=None)
            scanned = self.run("dump", "--no-body", *selection, "--scan", code=None)
            assert quick.code != 2, quick.err
            assert quick.raw == scanned.raw or "warning" in quick.err, selection

    def check_writer(self, chance, found, story):
        plan = self.run("repair", "--json", code=None)
        has_nothing_to_do = plan.code == 0 and not plan.json["actions"] + plan.json["unmended"]
        writer = chance.choice(WRITERS if self.takes_messages else WRITERS[3:])
        story.append(" ".join(writer))
        queues = sorted({queue_of(one) for one in self.of_topic})
        appends = writer[0] == "append"
        before = contents(self.store)
        was_safe = not (self.store / "abort").exists()
        survivors = self.run("dump", "--no-body", "-t", self.topic, "--scan", code=None).lines
        result = self.run(*writer, *["--ack"] * appends, code=None, stdin=jsonl(
            {"topic": topic, "queueId": queue, "body": "new"} for topic, queue in queues))
        assert result.code == 0 or not has_nothing_to_do, result.err
        assert result.code in (0, 2, 4), result.err
        if result.code == 2:
            after = contents(self.store)
            assert {name for name, _ in before.items() ^ after.items()} <= {"lock"}, result.err
            return

        named = {(topic, int(queue), offset) for topic, queue, first, last in re.findall(
            r"lost in the crash: (\S+)/(\d+) offsets (\d+) to (\d+)", result.err)
            for offset in range(int(first), int(last) + 1)}
        again = self.run("verify", "--json", code=None).json
        assert again["lostMessages"] >= found["lostMessages"] - len(named), result.err
        assert again["messages"] >= found["messages"]
        if not appends or "topic" in story:
            return
        # Where the queues are damaged too, nothing may be left to show that a message existed.
        has_evidence = not any("queue" in harm for harm in story)
        given = {(*queue_of(one), one["queueOffset"]) for one in filter(is_queued, (
            self.of_topic if has_evidence else survivors))}
        again_given = given & {(*queue_of(ack), ack["queueOffset"]) for ack in result.lines}
        assert again_given <= (set() if was_safe else named), result.err

    def failure(self, seed):
        """Runs one case, and returns what went wrong, if anything did."""
        shutil.rmtree(self.store, ignore_errors=True)
        subprocess.run(["cp", "-a", "--sparse=always", self.sound, self.store], check=True)
        chance = random.Random(f"{self.store.parent.name} {seed}")
        story = self.damage(chance)
        try:
            found = self.run("verify", "--json", code=None).json
            self.check_one_range_lag_and_backlog(found)
            self.check_dump_equals_scan_or_warns(chance)
            return self.check_writer(chance, found, story)
        except Exception:
            return (f"{self.store.parent.name} seed {seed}: {'; '.join(story)}\n"
                    f"{traceback.format_exc(limit=-2)}")


def main(first, count, *names):
    failed = 0
    for name in names or LAYOUTS:
        with tempfile.TemporaryDirectory() as directory:
            layout = Layout(name, Path(directory))
            for seed in range(int(first), int(first) + int(count)):
                if failure := layout.failure(seed):
                    print(failure, flush=True)
                    failed += 1
    print(f"{int(count) * len(names or LAYOUTS)} cases, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) >= 3 else __doc__)
