"""What must not grow with a store: undo data, memory, the page cache and loaded libraries."""
import ctypes
import fcntl
import json
import mmap
import os
import struct

import pytest

from support import MQSTORE, broker_files, fault_codes, jsonl, mqstore, patch_log, start

COUNT = 140_000
MIB = 1 << 20


def used_bytes(directory):
    return sum(path.stat().st_blocks * 512 for path in directory.rglob("*") if path.is_file())


def chain_of(index, slots, key_hash):
    """The log offsets that a broker finds for a hash."""
    [number] = struct.unpack_from(">i", index, 40 + 4 * (key_hash % slots))
    while number:
        found, at, _, number = struct.unpack_from(">iqii", index, 40 + 4 * slots + 20 * number)
        if found == key_hash:
            yield at


def index_hash(text):
    value = 0
    for character in text:
        value = (31 * value + ord(character) + 2**31) % 2**32 - 2**31
    return abs(value)


def test_the_undo_data_of_one_page_is_small(store):
    mqstore("append", store, "--segment-size", "16MiB", "--index-slots", 5000, "--index-entries",
            300_000, stdin=jsonl({"topic": "t", "keys": [f"k{n}"], "body": "x"}
                                 for n in range(COUNT)))
    places = [one["commitLogOffset"] for one in mqstore("dump", store, "--limit", 2000).lines]
    patch_log(store, places[1000], bytes(places[1025] - places[1000]))
    before = broker_files(store)
    mqstore("repair", store, "--execute")
    assert used_bytes(store / "mqstore/repair") < used_bytes(store / "index") / 4
    assert fault_codes(store) <= {"stand-ins"}
    assert mqstore("repair", store, "--json").json["actions"] == []
    [index] = [path.read_bytes() for path in store.glob("index/*")]
    for n, at in enumerate(places):
        assert (at in chain_of(index, 5000, index_hash(f"t#k{n}"))) == (not 1000 <= n < 1025)
    mqstore("repair", store, "--undo")
    assert broker_files(store) == before


def cached_mib(path):
    """The share of each MiB of the file that is in the page cache."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as pages:
        states = ctypes.create_string_buffer(len(pages) // mmap.PAGESIZE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        assert ctypes.CDLL(None).mincore(ctypes.c_void_p(address), len(pages), states) == 0
    step = MIB // mmap.PAGESIZE
    return [sum(state & 1 for state in states.raw[at:at + step]) / step
            for at in range(0, len(states), step)]


@pytest.mark.parametrize("command", [["verify"], ["dump", "--scan", "--count"]])
def test_beside_a_broker_a_scan_leaves_the_page_cache_as_it_was(store, command):
    mqstore("append", store, "-t", "t", "--small", "--segment-size", "128MiB",
            stdin=("x" * 4000 + "\n") * 24_000)
    [segment] = store.glob("commitlog/*")
    with open(segment, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if any(cached_mib(segment)):
            pytest.skip("this file system keeps its files in memory")
        os.pread(file.fileno(), 16 * MIB, 64 * MIB)
    with open(store / "lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        mqstore(command[0], store, *command[1:])
    cached = cached_mib(segment)
    # Reading the two ends of a log, before the scan, brings in a little.
    assert sum(cached[16:64]) < 4 and sum(cached[64:80]) > 12
    mqstore(command[0], store, *command[1:])
    assert sum(cached_mib(segment)[16:64]) > 40


def test_a_key_of_every_message_is_found_in_order(store):
    mqstore("append", store, "-t", "t", "-k", "hot", stdin="".join(f"{n}\n" for n in range(9000)))
    for limit in (1, 5000, 9001):
        found = mqstore("dump", store, "-t", "t", "-k", "hot", "--limit", limit).lines
        assert [one["body"] for one in found] == [str(n) for n in range(min(limit, 9000))]


def with_groups(store, count, more=""):
    mqstore("append", store, "-t", "t", "--small", stdin="x\n" * 16)
    rows = ",".join(f'"t@group{n}":{{0:1,1:2,2:3,3:{n % 5}}}' for n in range(count))
    (store / "config/consumerOffset.json").write_text(f'{{"offsetTable":{{{rows}{more}}}}}')


def offsets_of(store, group):
    rows = mqstore("offsets", store, "-g", group, "--json").json["offsets"]
    return [row["offset"] for row in rows if row["committed"]]


@pytest.mark.parametrize("more, seventh", [("", [1, 2, 3, 2]), (',"t@group7":{1:4}', [4])])
def test_a_large_table_reads_and_changes_like_a_small_one(store, more, seventh):
    with_groups(store, 10_000, more)
    assert offsets_of(store, "group7") == seventh
    groups = mqstore("stat", store, "--json").json["groups"]
    assert len(groups) == 10_000
    assert {one["group"]: one["lag"] for one in groups}["group9"] == 3 + 2 + 1 + 0
    assert "nearest: group9999" in mqstore("offsets", store, "-g", "grup9999", code=None).err
    mqstore("offsets", store, "-g", "group8", "-t", "t", "--set", "max", "--execute")
    assert len(json.loads((store / "config/consumerOffset.json").read_text())["offsetTable"]) == (
        10_000)
    assert (offsets_of(store, "group7"), offsets_of(store, "group8")) == (seventh, [4] * 4)


def test_a_wrong_value_spoils_a_large_table_too(store):
    with_groups(store, 10_000, ',"t@last":{0:"x"}')
    assert "t@last" in mqstore("offsets", store, "-g", "group7", code=2).err


def test_a_look_up_loads_neither_tls_nor_rocksdb(unpack):
    with start("dump", unpack("broker-4.9.8").store, "--follow") as process:
        process.stdout.readline()
        with open(f"/proc/{process.pid}/maps") as maps:
            loaded = maps.read()
        process.kill()
    assert os.path.basename(MQSTORE) in loaded
    assert not any(name in loaded for name in ("libssl", "libcrypto", "librocksdb"))


@pytest.mark.skipif("MQSTORE_SANITIZED" in os.environ,
                    reason="two million messages take minutes under ASan")
def test_diff_says_when_it_has_not_paired_every_message(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    mqstore("append", a, "-t", "t", "--no-reput", stdin="x\n" * 2_000_001)
    mqstore("append", b, "-t", "other", stdin="y\n")
    report = mqstore("diff", a / "commitlog", b / "commitlog", "--json", code=1).json
    assert report["a"]["onlyHere"] == 2_000_001
    assert any("Too many messages differ" in limit for limit in report["limits"])
