"""What 5.4 and 5.5 changed, shown on 5.5 against 5.3.3."""

import shutil
import struct

import pytest

from checks import SMALL
from harness import read_conf
from harness.store import read_truth
from support import jsonl, mqstore
from workloads import Traffic

pytestmark = pytest.mark.releases("5.3.3", "5.5.0")
SEGMENT = 128 << 10


def dispatched_by_recovery(rocketmq, store, checkpoint):
    """The log offsets that a crash recovery puts in queues, when there are none."""
    shutil.rmtree(store / "consumequeue")
    (store / "abort").touch()
    (store / "checkpoint").write_bytes(checkpoint.ljust(4096, b"\0"))
    truth = read_truth(rocketmq, store, read_conf(store / "mqstore" / "broker.conf"))
    return sorted(entry["commitLogOffset"] for entry in truth["cq"])


def fill(store, segments):
    messages = Traffic(9).messages(segments * 12 - 5, "app-logs", body="x" * 10_000)
    acks = mqstore("append", store, *SMALL, "--ack", stdin=jsonl(messages)).lines
    assert acks[-1]["commitLogOffset"] // SEGMENT == segments - 1
    return [ack["commitLogOffset"] for ack in acks]


def test_5_5_recovers_from_the_checkpoints_log_offset(rocketmq, tmp_path):
    offsets = fill(tmp_path / "store", segments=4)
    times_zeroed = bytes(40) + struct.pack(">q", offsets[-1])
    start = 3 * SEGMENT if rocketmq.number >= (5, 5) else 0
    assert dispatched_by_recovery(rocketmq, tmp_path / "store", times_zeroed) == [
        offset for offset in offsets if offset >= start]


def test_5_5_recovers_ten_segments_at_most(rocketmq, tmp_path):
    offsets = fill(tmp_path / "store", segments=13)
    files = len(list((tmp_path / "store" / "commitlog").iterdir()))
    start = (files - 10) * SEGMENT if rocketmq.number >= (5, 4) else 0
    assert dispatched_by_recovery(rocketmq, tmp_path / "store", b"") == [
        offset for offset in offsets if offset >= start]
