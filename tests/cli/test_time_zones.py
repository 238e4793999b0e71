"""Spellings of a time that name one instant, and malformed ones that fuzzing has found."""
import os

import pytest
from support import jsonl, mqstore

INSTANT = 1709181045120  # date -u -d 2024-02-29T04:30:45.120 +%s%3N


def test_every_spelling_of_a_time_is_exact(store):
    mqstore("append", store, "--keep-store-time", stdin=jsonl(
        {"topic": "t", "body": "x", "storeTimestamp": INSTANT + step} for step in (-1, 0, 1)))
    for text in ["2024-02-29T04:30:45.120Z", "2024-02-29 04:30:45,12 UTC",
                 "2024-02-29T12:30:45.120999+08:00", "2024-02-29T10:00:45.12+0530",
                 "2024-02-28T23:30:45.120-05", "2024/02/29 1:00:45.120 -3:30",
                 "2024-02-29#06:30:45:120"]:
        found = mqstore("dump", store, "-b", text, env={**os.environ, "TZ": "EET-2"}).lines
        assert [line["storeTimestamp"] for line in found] == [INSTANT, INSTANT + 1], text


@pytest.mark.parametrize("text", [
    "2024-02-29T24:3-:45.121+08:00", "2024-02-2xT9:130:4", "2024-02-29T12:30-", "2024-02-30",
    "2024-02-29T12:60", "2024-02-29T12:30:", "2024-02-29T12", "2024-02-29T12:30:45+99:00"])
def test_a_malformed_time_is_refused(store, text):
    assert "is not a time" in mqstore("dump", store, "-b", text, code=2).err
