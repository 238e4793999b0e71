"""Seeded random damage. test_random_damage.py runs a few cases; for many:

    python3 tests/cli/random_damage.py FIRST_SEED COUNT [FIXTURE]

Without the name of a fixture in testdata/, it uses a small store. TMPDIR=/dev/shm is quicker.
"""
import os
import random
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from damage import PAGE, Victim, read_log
from support import Fixture, jsonl, mqstore, patch


def make_small_store(store):
    """Three topics in six segments of 8 KiB, with several files to each queue and the index."""
    chance = random.Random(1)
    messages = [{"topic": chance.choice(["orders", "orders", "ordert", "audit-log"]),
                 "body": "b" * chance.choice([0, 5, 40, 40, 200, 900]), "keys": f"k{number}",
                 "tags": chance.choice(["new", "paid"]), "msgId": f"{number:032X}",
                 "sysFlag": chance.choice([0] * 12 + [4, 8, 12])} for number in range(120)]
    mqstore("append", store, "--queues", 2, "--segment-size", "8KiB", "--queue-file-entries", 16,
            "--index-slots", 40, "--index-entries", 160, stdin=jsonl(messages))


def files_of(store):
    """By relative name. Our own files and the lock are no part of what a broker reads."""
    top = len(str(store)) + 1
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(store) for name in names)
    return {path[top:]: Path(path).read_bytes() for path in sorted(paths)
            if not path[top:].startswith(("mqstore", "lock"))}


def strike(path, chance):
    """Does one thing to one file. Returns what, and where that begins and ends."""
    old = path.read_bytes()
    used = max(1, len(old.rstrip(b"\0")))
    at = chance.randrange(used if chance.random() < 0.95 else max(1, len(old)))
    how = chance.choice(["flip"] * 4 + ["zeros", "garbage", "cut", "remove"]) if old else "remove"
    if how == "flip":
        begin, end = at, at + 1
        patch(path, at, bytes([old[at] ^ 1 << chance.randrange(8)]))
    elif how in ("zeros", "garbage"):
        size = chance.choice([512, 512, PAGE])
        begin = at // size * size
        end = min(begin + size, len(old))
        patch(path, begin, bytes(end - begin) if how == "zeros" else chance.randbytes(end - begin))
    elif how == "cut":
        begin, end = at, len(old)
        path.write_bytes(old[:at])
    else:
        begin, end = 0, len(old)
        path.unlink()
    return how, begin, end


class Target:
    """A sound store, which each case damages and then puts back."""

    def __init__(self, directory, fixture=None):
        if fixture:
            unpacked = Fixture(fixture, directory)
            self.store, self.options = unpacked.store, ["-c", unpacked.conf]
        else:
            self.store, self.options = directory / "store", []
            make_small_store(self.store)
        self.records = read_log(self.store)
        self.sound = files_of(self.store)

    def run(self, command, *options, code=0):
        return mqstore(command, self.store, *self.options, *options, code=code)

    def damage(self, seed):
        chance, victim, story = random.Random(seed), Victim(self.store, self.records), []
        for _ in range(chance.choice([1, 1, 2, 3, 5])):
            part = chance.choice(["commitlog"] * 5 + ["consumequeue"] * 3 + ["index", ""])
            paths = [self.store / name for name in self.sound if part in name.split("/")[0]]
            paths = [path for path in paths if path.exists()]
            if paths:
                path = chance.choice(paths)
                how, begin, end = strike(path, chance)
                if path in victim.segments:
                    victim.touch(int(path.name) + begin, int(path.name) + end)
                story.append(f"{how} {path.relative_to(self.store)} {begin}-{end}")
        if chance.random() < 0.4:
            victim.crash()
        return victim, story

    def judge(self, victim):
        damaged = files_of(self.store)
        dumped = self.run("dump", "--count", code=None)
        assert dumped.code in (0, 4) and int(dumped.out) >= len(victim.intact), dumped.err
        found = self.run("verify", "--json", code=None)
        assert found.code == (0 if found.json["ok"] else 1)
        assert found.json["messages"] >= len(victim.intact)

        repair = self.run("repair", "--execute", "--json").json
        assert repair["actions"] or found.json["ok"]
        victim.assert_repaired()
        kept = {(*record.queue, record.offset) for record in victim.intact if record.queue}
        assert not kept & {tuple(lost.values())[:3] for lost in repair["lost"]}
        if repair["actions"]:
            again = self.run("repair", "--json").json
            assert again["actions"] == again["unmended"] == again["lost"] == []
            self.run("repair", "--undo")
        assert files_of(self.store) == damaged

    def restore(self):
        shutil.rmtree(self.store / "mqstore" / "repair", ignore_errors=True)
        found = files_of(self.store)
        for name in found.keys() - self.sound.keys():
            (self.store / name).unlink()
        for name, data in self.sound.items():
            if found.get(name) != data:
                (self.store / name).write_bytes(data)

    def failure(self, seed):
        """Runs one case, and returns what went wrong, if anything did."""
        victim, story = self.damage(seed)
        try:
            return self.judge(victim)
        except Exception:
            return f"seed {seed}: {'; '.join(story)}\n{traceback.format_exc(limit=-2)}"
        finally:
            self.restore()


def main(first, count, fixture=None):
    with tempfile.TemporaryDirectory() as directory:
        target, failed = Target(Path(directory), fixture), 0
        for seed in range(int(first), int(first) + int(count)):
            if failure := target.failure(seed):
                print(failure, flush=True)
                failed += 1
    print(f"{count} cases, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
