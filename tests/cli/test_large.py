"""What must not grow with a store: undo data, memory, and the libraries that a command loads."""
import json
import os
import struct

import pytest

from support import MQSTORE, broker_files, fault_codes, jsonl, mqstore, patch_log, start

COUNT = 140_000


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
