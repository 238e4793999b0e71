"""Headers that no CRC covers, in stores without queues: what is proof, and what is only doubt.
tests/damage/ tries the same at random."""
import shutil
import struct

import pytest

from damage import QUEUE_ID_AT, QUEUE_OFFSET_AT, Victim, read_log, read_queues
from support import TINY, jsonl, mqstore


def without_queues(store, queue_ids):
    """One message of `orders` for each id."""
    mqstore("append", store, *TINY, stdin=jsonl(
        {"topic": "orders", "queueId": int(one), "body": "message"} for one in queue_ids))
    shutil.rmtree(store / "consumequeue")
    return Victim(store)


def set_offset(victim, record, offset):
    victim.write(record.at + QUEUE_OFFSET_AT, struct.pack(">q", offset))


def repair(victim):
    """Returns the log offsets of the records that are set aside, and the lost messages."""
    report = mqstore("repair", victim.store, "--execute", "--json").json
    victim.assert_repaired()
    mqstore("verify", victim.store)
    again = mqstore("repair", victim.store, "--json").json
    assert again["actions"] == again["lost"] == []
    return ([int(one["message"].split()[6]) for one in report["actions"]
             if one["code"] == "set-aside"],
            [(one["queueId"], one["queueOffset"]) for one in report["lost"]])


@pytest.mark.parametrize("count", [1, 2])
def test_a_record_or_two_cannot_make_a_topic_again(store, count):
    victim = without_queues(store, "0" * (16 + count) + "1" * 5)
    odd = victim.records[16:16 + count]
    for record in odd:
        set_offset(victim, record, record.offset - 16)
    repair(victim)
    assert "topic-remade" not in mqstore("verify", store).out


def test_a_record_that_is_set_aside_is_named_and_stays_so(store):
    victim = without_queues(store, "0" * 17)
    set_offset(victim, victim.records[16], 0)
    log = read_log(store)
    assert repair(victim) == ([log[16].at], [])
    assert read_log(store) == log
    mqstore("append", store, "-t", "orders", "-q", 0, stdin="later\n" * 3)
    assert f"orders/0 offset 0 at log offset {log[16].at}" in mqstore("verify", store).out


def test_three_records_make_a_topic_again(store):
    victim = without_queues(store, "0" * 13)
    for offset, record in enumerate(victim.records[10:]):
        set_offset(victim, record, offset)
    mqstore("repair", store, "--execute")
    assert [at for at, _ in read_queues(store)["orders", 0].values()] == [
        record.at for record in victim.records[10:]]


@pytest.mark.parametrize("number", [20, 21])
def test_queues_that_are_used_in_turn_show_which_twin_is_wrong(store, number):
    victim = without_queues(store, "01" * 20)
    victim.flip(victim.records[number], QUEUE_ID_AT + 3)
    assert repair(victim) == ([], [])
    assert read_log(store) == victim.records


def test_twins_that_nothing_tells_apart_are_not_rewritten(store):
    victim = without_queues(store, "0110" * 10)
    victim.flip(victim.records[21], QUEUE_ID_AT + 3)
    log = read_log(store)
    report = mqstore("repair", store, "--execute", "--json").json
    assert read_log(store) == log
    assert [one["code"] for one in report["actions"]].count("set-aside") == 1
    assert [(one["queueId"], one["queueOffset"]) for one in report["lost"]] == [(1, 10)]
    assert len(read_queues(store)["orders", 0]) == len(read_queues(store)["orders", 1]) == 20


@pytest.mark.parametrize("first", [4, 18])
def test_a_bit_that_is_stuck_in_two_records_is_no_disorder(store, first):
    victim = without_queues(store, "0" * 20)
    for record in victim.records[first:first + 2]:
        victim.flip(record, QUEUE_OFFSET_AT + 7, 0x40)
    assert repair(victim) == ([], [])
    assert read_log(store) == victim.records


@pytest.mark.parametrize("number", [0, 5, 9])
def test_a_flipped_topic_is_no_deleted_topic(store, number):
    victim = without_queues(store, "0" * 10)
    victim.flip(victim.records[number], victim.records[number].topic_at + 5, 2)
    assert repair(victim) == ([], [])
    assert read_log(store) == victim.records


def test_the_only_record_of_a_queue_is_set_aside_if_its_topic_is_in_doubt(store):
    victim = without_queues(store, "00001")
    victim.flip(victim.records[4], victim.records[4].topic_at + 5, 2)
    assert repair(victim) == ([victim.records[4].at], [])
    assert "topic-deleted" not in mqstore("verify", store).out


@pytest.mark.parametrize("name", ["orders", "topicConfigTable"])
def test_a_flipped_bit_in_topics_json_deletes_no_topic(store, name):
    victim = without_queues(store, "0101")
    table = store / "config/topics.json"
    table.write_text(table.read_text().replace(name, name.capitalize(), 1))
    assert repair(victim) == ([], [])
