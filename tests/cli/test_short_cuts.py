"""Damage to the index, or a clock that jumps, does not change what `dump` finds."""
import random
import shutil
import struct

import pytest

from support import jsonl, mqstore, patch, patch_log

START, HOUR = 1_700_000_000_000, 3_600_000
HASH_AT, OFFSET_AT, LINK_AT = 0, 4, 16


def numbers(store, *arguments):
    result = mqstore("dump", store, "--no-body", *arguments, code=None)
    assert result.code == 0 or (result.code, result.out) == (1, ""), result.err
    return [message["flag"] for message in result.lines]


def count(store, *arguments):
    return int(mqstore("dump", store, "--count", *arguments, code=None).out)


def index_hash(key):
    value = 0
    for letter in f"t#{key}":
        value = (value * 31 + ord(letter)) % 2**32
    return min(value, 2**32 - value)


class IndexFile:
    def __init__(self, path, slots):
        self.path, self.slots = path, slots

    def number(self, at):
        with open(self.path, "rb") as file:
            file.seek(at)
            return struct.unpack(">i", file.read(4))[0]

    def slot_at(self, key):
        return 40 + index_hash(key) % self.slots * 4

    def entry_at(self, number):
        return 40 + self.slots * 4 + number * 20

    def newest_entry_at(self, key):
        at = self.entry_at(self.number(self.slot_at(key)))
        while self.number(at) != index_hash(key):
            assert self.number(at + LINK_AT) > 0, f"{key} is not in {self.path}"
            at = self.entry_at(self.number(at + LINK_AT))
        return at

    def flip(self, at, bit):
        patch(self.path, at, struct.pack(">I", self.number(at) % 2**32 ^ 1 << bit))


def index_files(store, slots):
    return [IndexFile(path, slots) for path in sorted((store / "index").iterdir())]


def zeroed_slot(file, key):
    patch(file.path, file.slot_at(key), bytes(4))


def zeroed_sector_of_slots(file, key):
    patch(file.path, file.slot_at(key) // 512 * 512, bytes(512))


def stale_slot(file, key):
    patch(file.path, file.slot_at(key),
          struct.pack(">i", file.number(file.newest_entry_at(key) + LINK_AT)))


def flipped_slot(file, key):
    file.flip(file.slot_at(key), 3)


def zeroed_link(file, key):
    patch(file.path, file.newest_entry_at(key) + LINK_AT, bytes(4))


def flipped_link(file, key):
    file.flip(file.newest_entry_at(key) + LINK_AT, 2)


def zeroed_entry(file, key):
    patch(file.path, file.newest_entry_at(key), bytes(20))


def zeros_from_a_link_on(file, key):
    patch(file.path, file.newest_entry_at(key) + LINK_AT, bytes(512))


def flipped_hash(file, key):
    """With a number of slots that is a power of two, this hash keeps its slot."""
    file.flip(file.newest_entry_at(key) + HASH_AT, 25)


def flipped_offset(file, key):
    file.flip(file.newest_entry_at(key) + OFFSET_AT + 4, 4)


def zeroed_header(file, key):
    patch(file.path, 0, bytes(40))


def flipped_entry_count(file, key):
    file.flip(36, 6)


def short_file(file, key):
    with open(file.path, "r+b") as opened:
        opened.truncate(file.newest_entry_at(key))


def missing_file(file, key):
    file.path.unlink()


ALWAYS_NOTICED = [zeroed_sector_of_slots, flipped_slot, flipped_link, zeroed_entry,
                  zeros_from_a_link_on, flipped_hash, flipped_offset, zeroed_header,
                  flipped_entry_count, short_file, missing_file]
NOTICED_IN_BUDGET = [zeroed_slot, stale_slot, zeroed_link]
SMALL_SLOTS, LARGE_SLOTS = 1024, 2**18


def write_keys(store, messages, slots, entries, more_keys=0):
    """Message n has the key k(n % 100)."""
    mqstore("append", store, "--index-slots", slots, "--index-entries", entries,
            stdin=jsonl({"topic": "t", "flag": n, "body": "x" * (n % 50 + 1),
                         "keys": [f"k{n % 100}", *(f"{i}-{n}" for i in range(more_keys))]}
                        for n in range(messages)))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Three small index files, and one that is beyond the budget of the quick check."""
    root = tmp_path_factory.mktemp("keys")
    write_keys(root / "small", 5000, SMALL_SLOTS, 4 * SMALL_SLOTS)
    write_keys(root / "large", 1000, LARGE_SLOTS, 4 * LARGE_SLOTS, more_keys=450)
    return root


def with_own_index(original, store):
    """A copy that shares all but the index with the original."""
    store.mkdir()
    for path in original.iterdir():
        if path.name == "index":
            shutil.copytree(path, store / "index")
        else:
            (store / path.name).symlink_to(path)


@pytest.mark.parametrize("harm", ALWAYS_NOTICED + NOTICED_IN_BUDGET)
def test_damage_to_a_small_index_file_hides_no_key(originals, store, harm):
    with_own_index(originals / "small", store)
    harm(index_files(store, SMALL_SLOTS)[1], "k57")
    assert numbers(store, "-k", "k57") == list(range(57, 5000, 100))
    assert numbers(store, "-t", "t", "-k", "k57", "--last", 30) == list(range(2057, 5000, 100))
    assert count(store, "-t", "t", "-k", "k57") == 50


@pytest.mark.parametrize("harm", ALWAYS_NOTICED + NOTICED_IN_BUDGET)
def test_damage_to_a_large_index_file_changes_no_count(originals, store, harm):
    with_own_index(originals / "large", store)
    harm(index_files(store, LARGE_SLOTS)[0], "k57")
    assert count(store, "-t", "t", "-k", "k57") == 10
    if harm in [*ALWAYS_NOTICED, zeroed_slot]:
        assert numbers(store, "-t", "t", "-k", "k57") == list(range(57, 1000, 100))


def test_a_healthy_index_spares_the_scan(store):
    """A scan would meet the damaged record, and exit with 4."""
    write_keys(store, 3000, SMALL_SLOTS, 4 * SMALL_SLOTS)
    [victim] = mqstore("dump", store, "-k", "k3", "--limit", 1).lines
    patch_log(store, victim["commitLogOffset"] + 88, b"?")
    assert mqstore("dump", store, "-k", "k57", "--count").out == "30\n"
    assert "damage" not in mqstore("dump", store, "-t", "t", "-k", "absent", code=1).err
    assert mqstore("dump", store, "-k", "k57", "--count", "--scan", code=4).out == "30\n"


def test_keys_stored_while_indexing_was_off_are_found(store):
    write_keys(store, 1000, SMALL_SLOTS, 4 * SMALL_SLOTS)
    [file] = index_files(store, SMALL_SLOTS)
    data = bytearray(file.path.read_bytes())
    entries = [data[file.entry_at(n):file.entry_at(n + 1)] for n in range(1, 2001)]
    del entries[800:1400]
    data[36:] = struct.pack(">i", len(entries) + 1) + bytes(len(data) - 40)
    for number, entry in enumerate(entries, 1):
        slot = 40 + int.from_bytes(entry[:4], "big") % SMALL_SLOTS * 4
        data[file.entry_at(number):file.entry_at(number + 1)] = entry[:16] + data[slot:slot + 4]
        data[slot:slot + 4] = struct.pack(">i", number)
    file.path.write_bytes(data)
    assert numbers(store, "-k", "k57") == list(range(57, 1000, 100))


def damage_at_random(rng, path):
    size = path.stat().st_size
    at = rng.randrange(rng.choice([40, size, size, size]))
    kind = rng.choice(["bits", "bits", "zeros", "zeros", "noise", "cut", "remove"])
    if kind == "bits":
        data = bytearray(path.read_bytes())
        for _ in range(rng.choice([1, 30, 300])):
            data[rng.randrange(size)] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
    elif kind == "cut":
        path.write_bytes(path.read_bytes()[:at])
    elif kind == "remove":
        path.unlink()
    else:
        length = min(rng.choice([4, 20, 512, 4096]), size - at)
        patch(path, at, bytes(length) if kind == "zeros" else rng.randbytes(length))


@pytest.mark.parametrize("seed", range(12))
def test_random_damage_to_the_index_hides_no_key(originals, store, seed):
    rng = random.Random(seed)
    with_own_index(originals / "small", store)
    for path in sorted((store / "index").iterdir()):
        damage_at_random(rng, path)
    for n in rng.sample(range(100), 5):
        arguments = [*rng.choice([[], ["-t", "t"]]), "-k", f"k{n}"]
        assert numbers(store, *arguments) == numbers(store, *arguments, "--scan") != []


def write_times(store, times, body_bytes=8000):
    """With 3,000 times, the log is too long for the quick check to scan it."""
    mqstore("append", store, "--keep-store-time", "--segment-size", "4MiB",
            "--index-slots", 300, "--index-entries", 1200, stdin=jsonl(
                {"topic": "t", "flag": n, "storeTimestamp": time, "body": "x" * body_bytes}
                for n, time in enumerate(times)))


def check_times(store, times, begin, end):
    expected = [n for n, time in enumerate(times) if begin <= time <= end]
    assert numbers(store, "-b", begin, "-e", end) == expected
    assert count(store, "-b", begin, "-e", end) == len(expected)


@pytest.mark.parametrize("step", [-HOUR, -1_000_000, 1_000_000, HOUR])
def test_a_short_step_of_the_clock_hides_no_message(store, step):
    # The binary search starts at message 1,500.
    times = [START + 1000 * n + step * (1499 <= n <= 1502 or n == 2222) for n in range(3000)]
    write_times(store, times)
    for n in (1400, 1500, 1600, 2222):
        check_times(store, times, times[n] - 2000, times[n] + 2000)
    assert numbers(store, "-b", times[2222]) == [n for n in range(3000) if times[n] >= times[2222]]


def test_a_range_of_times_in_a_healthy_store_gets_no_warning(store):
    write_times(store, range(START, START + 3000))
    patch_log(store, 20_000, b"damage")
    result = mqstore("dump", store, "-b", START + 2000, "-e", START + 2009, "--count")
    assert (result.out, result.err) == ("10\n", "")


def test_a_count_says_when_the_times_could_only_be_sampled(store):
    write_times(store, range(START, START + 150), body_bytes=1_000_000)
    between = ("-b", START + 140, "-e", START + 141)
    assert mqstore("dump", store, *between, "--count").err == ""
    shutil.rmtree(store / "index")
    result = mqstore("dump", store, *between, "--count")
    assert result.out == "2\n" and "--scan" in result.err


@pytest.mark.parametrize("seed", range(4))
def test_random_steps_of_the_clock_hide_no_message(store, seed):
    rng = random.Random(seed)
    times = [START + 700 * n for n in range(3000)]
    starts = rng.sample(range(3000), 3)
    for first in starts:
        step = rng.randrange(-HOUR // 2, HOUR // 2)
        for n in range(first, min(first + rng.choice([1, 5, 40, 3000]), 3000)):
            times[n] += step
    write_times(store, times)
    if seed % 2:
        damage_at_random(rng, rng.choice(sorted((store / "index").iterdir())))
    for n in starts + rng.sample(range(3000), 2):
        check_times(store, times, times[n] - rng.randrange(9000), times[n] + rng.randrange(9000))
