"""The short cuts that are taken only on a log of more than a few MiB."""
import shutil

import pytest

from support import jsonl, mqstore, patch, patch_log

COUNT, START = 3000, 1_700_000_000_000


def write(store, time_of):
    mqstore("append", store, "--keep-store-time", "--segment-size", "1MiB", "--index-slots", 100,
            "--index-entries", 400, stdin=jsonl(
                {"topic": "rare" if n % 1000 == 500 else "common", "queueId": 0, "flag": n,
                 "keys": ["hot"], "storeTimestamp": time_of(n), "body": "x" * (3000 + n % 2000)}
                for n in range(COUNT)))


@pytest.fixture
def large(store):
    write(store, lambda n: START + 1000 * n)
    return store


def numbers(store, *arguments, **options):
    return [m["flag"] for m in mqstore("dump", store, "--no-body", *arguments, **options).lines]


def test_a_range_of_times_is_found_without_reading_the_rest(large):
    assert numbers(large, "-b", START + 2_998_001) == [2999]
    assert numbers(large, "-e", START) == [0]
    patch_log(large, 500, b"damage")
    between = ("-b", START + 1_500_000, "-e", START + 2_000_000)
    assert numbers(large, *between) == numbers(large, *between, "--scan", code=4) == list(
        range(1500, 2001))


def test_times_out_of_order_are_scanned(store):
    write(store, lambda n: START + 1000 * (n % 1500))
    assert numbers(store, "-b", START + 7000, "-e", START + 8000) == [7, 8, 1507, 1508]


def test_last_and_a_key_with_many_hits(large):
    assert numbers(large, "-t", "rare", "--last", 2) == [1500, 2500]
    assert numbers(large, "-k", "hot") == list(range(COUNT))
    assert numbers(large, "-k", "hot", "--last", 700) == list(range(COUNT - 700, COUNT))


def test_a_key_in_a_topic_that_nothing_lists(large):
    [wanted] = mqstore("dump", large, "-t", "rare", "-o", 1, "--limit", 1).lines
    shutil.rmtree(large / "consumequeue/rare")
    shutil.rmtree(large / "config")
    assert numbers(large, "--id", wanted["msgId"]) == [1500]


def test_stat_reads_only_samples_unless_they_show_a_gap(large):
    patch_log(large, 20_000, b"damage")
    report = mqstore("stat", large, "--json").json
    assert (report["messages"], report["undispatchedMessages"]) == (COUNT, 0)
    assert min(report["traffic"]) > 0
    shutil.rmtree(large / "consumequeue/common")
    report = mqstore("stat", large, "--json", code=4).json
    assert (report["messages"], report["undispatchedMessages"]) == (COUNT - 1, COUNT - 4)


def test_stat_sees_one_queue_lag_behind_the_others(large):
    for topic in ("rare", "common"):
        mqstore("append", large, "-t", topic, "-q", 0, stdin="x")
    patch(large / "consumequeue/rare/0" / ("0" * 20), 3 * 20, bytes(20))
    assert mqstore("stat", large, "--json").json["undispatchedMessages"] == 1


def test_stat_estimates_the_bytes_of_long_queues(store):
    mqstore("append", store, "-t", "t", "-q", 0, "--index-slots", 10**5, "--index-entries",
            4 * 10**5, stdin="".join("x" * (n % 50 + 1) + "\n" for n in range(250_000)))
    report = mqstore("stat", store, "--json").json
    assert report["bytesAreEstimates"] and report["messages"] == 250_000
    assert report["topics"][0]["bytes"] == pytest.approx(report["maxCommitLogOffset"], rel=0.01)


def test_bodies_that_swell_on_decompression_keep_their_order(store):
    mqstore("append", store, "-t", "t", "--compress", "zstd",
            stdin="".join(f"{n:01000000}\n" for n in range(30)))
    bodies = mqstore("dump", store, "--format", "body", "--last", 25).raw.split()
    assert [int(body[-5:]) for body in bodies] == list(range(5, 30))
