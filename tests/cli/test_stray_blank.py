"""An end-of-file blank in the middle of a segment, as a misdirected write leaves it."""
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
