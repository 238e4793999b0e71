"""An end-of-file blank in the middle of a segment, as a misdirected write leaves it."""
import random
import struct

import pytest

from support import TINY, mqstore, patch_log

SEGMENT_BYTES, BLANK_MAGIC = 64 << 10, 0xCBD43194


@pytest.mark.parametrize("within_record", [0, 200])
@pytest.mark.parametrize("number", [20, 230], ids=["first segment", "last segment"])
def test_only_the_record_under_it_is_lost(store, number, within_record):
    mqstore("append", store, *TINY, "-t", "t", stdin="".join(f"{n:0500}\n" for n in range(250)))
    messages = mqstore("dump", store).lines
    at = messages.pop(number)["commitLogOffset"] + within_record
    patch_log(store, at, struct.pack(">II", SEGMENT_BYTES - at % SEGMENT_BYTES, BLANK_MAGIC))

    assert mqstore("dump", store, code=4).lines == messages
    assert "log-damage" in mqstore("verify", store, code=1).out
    mqstore("repair", store, "--execute")
    mqstore("verify", store)
    assert mqstore("dump", store).lines == messages


@pytest.mark.parametrize("within_record", [0, 200])
def test_even_if_the_next_segment_starts_with_a_large_record(store, within_record):
    bodies = [f"{n:0500}" for n in range(80)] + [random.Random(1).randbytes(30000).hex(), "last"]
    mqstore("append", store, *TINY, "-t", "t", stdin="\n".join(bodies))
    messages = mqstore("dump", store).lines
    at = messages.pop(20)["commitLogOffset"] + within_record
    patch_log(store, at, struct.pack(">II", SEGMENT_BYTES - at, BLANK_MAGIC))

    assert mqstore("dump", store, code=4).lines == messages
    mqstore("repair", store, "--execute")
    mqstore("verify", store)
    assert mqstore("dump", store).lines == messages
