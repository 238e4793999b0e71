"""A whole broker delivers what was waiting, after a repair, a copy or an erase."""

import re
import shutil
from collections import Counter

import pytest

from damage import Victim, read_log
from harness.jvm import wait_until
from support import Fixture, mqstore
from waiting import DELAY, HALF, TIMER, checked, key_of, waiting_timers

pytestmark = pytest.mark.releases("5.3.3", "5.5.0")

FOR_EVER = 1 << 20  # Hours, so that the age of the fixture makes no difference.
NOWHERE = "SELF_TEST_TOPIC"


class Waiting(Victim):
    """The store, with its parked records by UNIQ_KEY."""

    def __init__(self, directory):
        fixture = Fixture("waiting/broker-5.3.3-timers", directory)
        super().__init__(fixture.store, conf=fixture.conf)
        self.timers, self.transactions = waiting_timers(self.records), checked(self.store)
        self.delays = {key_of(one): one for one in self.records if one.topic == DELAY}
        self.owed = Counter(self.timers.keys()) + Counter(self.delays.keys())


def assert_delivers(rocketmq, store, owed, transactions):
    """Each of these arrives or is checked once, unacknowledged pops come again, and no more."""
    end = read_log(store)[-1].end

    def counts(is_wanted):
        return Counter(one.get("msgId") for one in mqstore("dump", store, code=None).lines
                       if one["commitLogOffset"] >= end and is_wanted(one))

    def is_popped_again(message):
        return message["topic"].startswith("%RETRY%") and "1ST_POP_TIME" in message["properties"]

    def is_delivery(message):
        return message["topic"] not in (TIMER, HALF, NOWHERE) and not is_popped_again(message)

    with rocketmq.cluster(store, conf={"fileReservedTime": FOR_EVER,
                                       "timerWheelEnable": True}) as cluster:
        wait_until(lambda: counts(is_delivery) >= owed and counts(is_popped_again)
                   and counts(lambda one: one["topic"] == HALF) >= transactions, "the deliveries")
        log = cluster.broker.log()
    assert counts(is_delivery) == owed
    assert set(counts(is_popped_again).values()) == {1}
    checks = counts(lambda one: one["topic"] == HALF)
    assert checks.keys() == transactions.keys()
    assert max(checks.values()) - min(checks.values()) <= 1
    assert not re.search("NullPointerException|NumberFormatException", log)


def test_after_a_repair(rocketmq, tmp_path):
    victim = Waiting(tmp_path)
    halves = [one for one in victim.records if one.topic == HALF]
    timer = next(iter(victim.timers.values()))
    for lost in (halves[-9], halves[-4], timer):
        victim.write(lost.at, bytes(len(lost.raw)))
    shutil.rmtree(victim.store / "timerlog")
    mqstore("repair", victim.store, *victim.options, "--execute")
    assert_delivers(rocketmq, victim.store, victim.owed - Counter([key_of(timer)]),
                    victim.transactions)


def test_in_a_copy_with_other_log_offsets(rocketmq, tmp_path):
    source, copy = Waiting(tmp_path), tmp_path / "copy"
    queues = "rocksdb" if rocketmq.version == "5.5.0" else "files"
    assert mqstore("copy", source.store, copy, *source.options, "--segment-size", "50000",
                   "--queue-store", queues, "--json").json["offsetsChanged"]
    assert_delivers(rocketmq, copy, source.owed, source.transactions)


def test_after_an_erase_only_the_neighbours_arrive(rocketmq, tmp_path):
    victim = Waiting(tmp_path)
    erased = Counter([list(victim.timers)[3], list(victim.delays)[3], list(victim.transactions)[3]])
    for key, options in zip(erased, ([], ["--shred"], [])):
        mqstore("erase", victim.store, *victim.options, "--id", key, *options, "--execute")
    assert_delivers(rocketmq, victim.store, victim.owed - erased, victim.transactions - erased)
