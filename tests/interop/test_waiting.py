"""A whole broker delivers what was waiting in a damaged store, once it is repaired."""

import re
import shutil
from collections import Counter

import pytest

from damage import Victim, read_log
from harness.jvm import wait_until
from support import Fixture, mqstore
from waiting import DELAY, HALF, TIMER, checked, key_of, waiting_timers

FOR_EVER = 1 << 20  # Hours, so that the age of the fixture makes no difference.


@pytest.mark.releases("5.3.3", "5.5.0")
def test_timers_delays_pops_and_transactions(rocketmq, tmp_path):
    fixture = Fixture("waiting/broker-5.3.3-timers", tmp_path)
    victim = Victim(fixture.store, conf=fixture.conf)
    timers, transactions = waiting_timers(victim.records), checked(victim.store)
    delays = {key_of(one) for one in victim.records if one.topic == DELAY}
    halves = [one for one in victim.records if one.topic == HALF]
    for lost in (halves[-9], halves[-4], next(iter(timers.values()))):
        victim.write(lost.at, bytes(len(lost.raw)))
    shutil.rmtree(victim.store / "timerlog")
    mqstore("repair", victim.store, *victim.options, "--execute")
    end = read_log(victim.store)[-1].end

    def written():
        dumped = mqstore("dump", victim.store, code=None).lines
        return [one for one in dumped if one["commitLogOffset"] >= end]

    def counts(is_wanted):
        return Counter(one.get("msgId") for one in written() if is_wanted(one))

    def is_popped_again(message):
        return message["topic"].startswith("%RETRY%") and "1ST_POP_TIME" in message["properties"]

    def is_delivery(message):
        return message["topic"] not in (TIMER, HALF) and not is_popped_again(message)

    owed = Counter(key for key, one in timers.items() if one.at not in victim.touched)
    owed += Counter(delays)
    with rocketmq.cluster(victim.store, conf={"fileReservedTime": FOR_EVER}) as cluster:
        wait_until(lambda: counts(is_delivery) >= owed and counts(is_popped_again)
                   and counts(lambda one: one["topic"] == HALF) >= transactions, "the deliveries")
        log = cluster.broker.log()
    assert counts(is_delivery) == owed
    assert set(counts(is_popped_again).values()) == {1}
    checks = counts(lambda one: one["topic"] == HALF)
    assert checks.keys() == transactions.keys()
    assert max(checks.values()) - min(checks.values()) <= 1
    assert not re.search("NullPointerException|NumberFormatException", log)
