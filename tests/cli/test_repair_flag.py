"""Which records are taken for the fillers and stand-ins of a repair."""
import struct
import zlib

from damage import REPAIR_FLAG, V1
from fake_rocketmq import FakeCluster
from support import TINY, jsonl, mqstore


def test_a_message_with_the_flag_of_a_stand_in_is_a_message(store):
    mqstore("append", store, *TINY, stdin=jsonl([
        {"topic": "t", "flag": REPAIR_FLAG, "body": "plain"},
        {"topic": "t", "flag": REPAIR_FLAG, "bornTimestamp": 0, "tags": "MQSTORE_LOST",
         "body": "MQSTORE_LOST"}]))
    assert mqstore("dump", store, "--format", "body").out == "plain\nMQSTORE_LOST\n"
    cluster = FakeCluster()
    try:
        report = mqstore("replay", store, "-n", cluster.address, "--create-topics", "--json").json
    finally:
        cluster.close()
    assert report["sent"] == 2


def first_release_record(at, topic=b"", body=b"", properties=b"", sys_flag=0):
    """The bytes that the first release of `repair` wrote."""
    host = bytes([127, 0, 0, 1]) + struct.pack(">i", 10911)
    rest = struct.pack(">Iiiiqqiq8sq8siqi", V1, zlib.crc32(body) & 0x7FFFFFFF, 0, REPAIR_FLAG, 0,
                       at, sys_flag, 0, host, 1_700_000_000_000, host, 0, 0, len(body))
    rest += body + bytes([len(topic)]) + topic + struct.pack(">h", len(properties)) + properties
    return struct.pack(">i", 4 + len(rest)) + rest


def test_records_of_an_earlier_repair_stay_hidden(tmp_path):
    log = first_release_record(0, b"t", b"MQSTORE_LOST", b"TAGS\x01MQSTORE_LOST\x02")
    log += first_release_record(len(log), b"t")
    log += first_release_record(len(log), body=bytes(30), sys_flag=12)
    segment = tmp_path / f"{0:020d}"
    segment.write_bytes(log.ljust(4096, b"\0"))
    assert mqstore("dump", segment, "--count").out == "0\n"
    assert mqstore("dump", segment, "--count", "--all").out == "3\n"
