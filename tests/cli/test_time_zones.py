"""Spellings of a time that name one instant, and malformed ones that fuzzing has found."""
import os
import time

import pytest
from support import jsonl, mqstore

INSTANT = 1709181045120  # date -u -d 2024-02-29T04:30:45.120 +%s%3N
HOUR = 3_600_000
# Central European time, whose 2024-03-31 has 23 hours.
BERLIN = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def store_at(store, times):
    mqstore("append", store, "--keep-store-time", "-q", 0, stdin=jsonl(
        {"topic": "t", "body": "x", "storeTimestamp": moment} for moment in times))


def test_every_spelling_of_a_time_is_exact(store):
    store_at(store, [INSTANT - 1, INSTANT, INSTANT + 1])
    for text in ["2024-02-29T04:30:45.120Z", "2024-02-29 04:30:45,12 UTC",
                 "2024-02-29T12:30:45.120999+08:00", "2024-02-29T10:00:45.12+0530",
                 "2024-02-28T23:30:45.120-05", "2024/02/29 1:00:45.120 -3:30",
                 "2024-02-29#06:30:45:120", "20240229063045120"]:
        found = mqstore("dump", store, "-b", text, env={**os.environ, "TZ": "EET-2"}).lines
        assert [line["storeTimestamp"] for line in found] == [INSTANT, INSTANT + 1], text


@pytest.mark.parametrize("text", [
    "2024-02-29T24:3-:45.121+08:00", "2024-02-2xT9:130:4", "2024-02-29T12:30-", "2024-02-30",
    "2024-02-29T12:60", "2024-02-29T12:30:", "2024-02-29T12", "2024-02-29T12:30:45+99:00",
    "20240230", "202402291260", "20241329123045"])
def test_a_malformed_time_is_refused(store, text):
    assert "is not a time" in mqstore("dump", store, "-b", text, code=2).err


# Each start is from TZ=Europe/Berlin date -d TEXT +%s%3N.
@pytest.mark.parametrize("texts, start, length", [
    (["2024-02-29", "20240229"], 1709161200000, 24 * HOUR),
    (["2024-03-31", "20240331"], 1711839600000, 23 * HOUR),
    (["2024-02-29 05:30", "202402290530", "2024-02-29T12:30+08:00"], 1709181000000, 60_000),
    (["2024-02-29 05:30:45", "20240229053045", "1709181045"], 1709181045000, 1000),
    (["2024-02-29 05:30:45.120", "1709181045120"], INSTANT, 1)])
def test_a_time_as_both_ends_selects_all_that_it_names(store, texts, start, length):
    inside = sorted({start, start + length - 1})
    store_at(store, [start - 1, *inside, start + length])
    for text in texts:
        found = mqstore("dump", store, "-b", text, "-e", text, env=BERLIN).lines
        assert [line["storeTimestamp"] for line in found] == inside, text


def test_today_and_yesterday_are_local_days(store):
    # In this zone it is now about noon, so the date cannot change during the test.
    hour = int(time.time()) // 3600
    env = {**os.environ, "TZ": f"NOON{hour % 24 - 12:+}"}
    midnight = (hour - 12) * HOUR
    times = [midnight - 24 * HOUR - 1, midnight - 24 * HOUR, midnight - 1, midnight]
    store_at(store, times)
    for text, expected in (("yesterday", times[1:3]), ("today", times[3:])):
        found = mqstore("dump", store, "-b", text, "-e", text, env=env).lines
        assert [line["storeTimestamp"] for line in found] == expected


@pytest.mark.parametrize("text", ["20240229053045", "1709181045", "2024-02-29 05:30:45"])
def test_a_group_is_moved_to_the_time_that_is_said(store, text):
    store_at(store, [INSTANT - 1000, INSTANT, INSTANT + 1000])
    moved = mqstore("offsets", store, "-g", "g", "-t", "t", "-q", 0, "--to-time", text,
                    "--execute", env=BERLIN)
    assert f"'{text}' is read as 2024-02-29 05:30:45.000 +0100" in moved.err
    left = mqstore("dump", store, "-t", "t", "-g", "g", "--unconsumed").lines
    assert [line["storeTimestamp"] for line in left] == [INSTANT, INSTANT + 1000]


def test_a_reader_says_only_the_times_whose_unit_it_has_guessed(store):
    store_at(store, [INSTANT])
    result = mqstore("dump", store, "-b", INSTANT, "-e", "20240229", env=BERLIN)
    assert result.err == "mqstore: '20240229' is read as 2024-02-29 23:59:59.999 +0100\n"
    assert mqstore("dump", store, "-b", 0, "-e", "9" * 14, "--count").out == "1\n"
