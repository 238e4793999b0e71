"""A real master and its slave are killed, harmed and mended, and then go on."""

import re
from collections import Counter, namedtuple

import pytest

from checks import assert_finds_keys
from damage import read_log
from harness import read_conf
from harness.clock import MINUTE, Clock
from harness.replicas import MasterAndSlaves
from harness.servers import conf_text
from harness.store import copy_store
from replica_checks import (assert_equal_logs, assert_identical, assert_no_alarm,
                            assert_slaves_serve_alone, await_replication, log_of, log_offset, lose,
                            lose_tail, mend_as_advised, not_served, segments_of, served_by, total,
                            zero_page)
from replica_workloads import (FILES, await_saved_timers, load_with_parked_messages, orders,
                               park_and_await)
from support import Fixture, body_of, mqstore
from waiting import key_of, waiting_timers
from workloads import Traffic

OLD, NEW = "4.9.4", "5.5.0"
Loaded = namedtuple("Loaded", "stores conf acknowledged parked")


@pytest.fixture(scope="module")
def loaded(rocketmq, tmp_path_factory):
    """A pair that was killed under load ninety minutes ago."""
    directory = tmp_path_factory.mktemp("pair")
    stores = [directory / "master", directory / "slave"]
    conf = {**FILES, "timerWheelEnable": rocketmq.number >= (5,), "mappedFileSizeTimerLog": 65536,
            "timerFlushIntervalMs": 3000}  # Each flush compares 38 MB byte by byte.
    clock = Clock(directory / "clock")
    clock.advance(-90 * MINUTE)
    with MasterAndSlaves(rocketmq, stores, conf, clock) as group:
        parked = load_with_parked_messages(group, Traffic("load"), clock)
    return Loaded(stores, conf, group.acknowledged, parked)


@pytest.fixture
def pair(rocketmq, loaded, tmp_path):
    """A copy of `loaded`, not yet started."""
    stores = [copy_store(store, tmp_path / store.name) for store in loaded.stores]
    with MasterAndSlaves(rocketmq, stores, loaded.conf) as group:
        group.acknowledged.update(loaded.acknowledged)
        yield group


@pytest.mark.releases(OLD, NEW)
def test_each_heals_the_other_and_a_new_slave_is_seeded(rocketmq, loaded, pair, tmp_path):
    (master, slave), parked, traffic = pair.members, loaded.parked, Traffic("healed")
    _, replicated = log_of(slave.store)
    lose_tail(master.store, log_offset(pair.acknowledged[parked["late"][1]]) + 100)
    zero_page(master.store, log_offset(pair.acknowledged[parked["early"][-1]]))
    lose(master.store, "config/topics.json*")
    zero_page(slave.store, 30_000)
    segments_of(slave.store)[2].unlink()
    lose(slave.store, "consumequeue")

    # Once with the conf, and once with only the other store to tell the sizes of lost files.
    (tmp_path / "broker.conf").write_text(conf_text(loaded.conf))
    options = ["-c", tmp_path / "broker.conf"] if rocketmq.version == NEW else []
    reports = mend_as_advised(master.store, slave.store, options=options)
    assert total(reports, "healed") > 20 and total(reports, "discarded") == 0
    assert_identical(master.store, slave.store)
    whole = log_offset(list(pair.acknowledged.values())[-1])
    assert log_of(master.store)[1][:whole] == replicated[:whole]
    assert_no_alarm(rocketmq, master, slave, warnings=())

    pair.start()
    pair.send(orders(traffic, 50))
    assert_finds_keys(master, master.pull("orders"))

    seeded = pair.add(tmp_path / "seeded")
    report = mqstore("resync", seeded.store, "--from", master.store, "--execute", "--json").json
    assert report["forkOffset"] is None and report["copiedBytes"] > whole
    pair.start(seeded)
    # These arrive after all that was due before them.
    last = park_and_await(pair, traffic)
    pair.send(orders(traffic, 50))
    await_replication(pair)
    assert_no_alarm(rocketmq, *pair.members)
    for member in pair.members:
        await_saved_timers(member)

    served = assert_slaves_serve_alone(pair)
    assert log_of(seeded.store)[0] == 0
    arrived = Counter(one["msgId"] for one in served.values() if one["topic"] == "reminders")
    assert arrived == Counter(parked["delivered"] + parked["early"] + parked["late"] + last)
    assert waiting_timers(read_log(master.store)).keys() == set(parked["tomorrow"])
    assert_no_alarm(rocketmq, *pair.members)


@pytest.mark.releases(NEW)
def test_a_master_that_starts_unmended_loses_messages_and_forks(rocketmq, pair):
    (master, slave), traffic = pair.members, Traffic("forked")
    lost = dict(list(pair.acknowledged.items())[-15:])
    fork = log_offset(next(iter(lost.values())))
    lose_tail(master.store, fork)

    # The control: without mqstore, the checks of these tests fail.
    master.conf["inSyncReplicas"] = 1
    pair.start(master)
    master.await_dispatch()
    assert not_served(served_by(master), pair.acknowledged) == lost.keys()
    for key in lost:
        del pair.acknowledged[key]
    pair.send(orders(traffic, 15))
    master.stop()
    master.conf["inSyncReplicas"] = 2
    with pytest.raises(AssertionError, match="differs from"):
        assert_equal_logs(master.store, slave.store)

    # The slave has the lost messages, but they must not be mixed into the new history.
    history = log_of(master.store)
    mqstore("repair", master.store, "--from", slave.store, "--execute", code=None)
    assert log_of(master.store) == history

    report = mqstore("resync", slave.store, "--from", master.store, "--execute", "--json").json
    assert report["forkOffset"] == fork and report["discarded"] >= len(lost)
    assert_equal_logs(master.store, slave.store)
    mqstore("append", master.store, report["savedTo"])

    pair.start()
    pair.send(orders(traffic, 50))
    bodies = {one["msgId"]: body_of(one) for one in assert_slaves_serve_alone(pair).values()}
    for key, (message, _) in lost.items():
        assert bodies.get(key) == body_of(message)


@pytest.mark.releases(OLD)
def test_the_slave_that_a_lone_repair_corrupted_replicates_again(rocketmq, tmp_path):
    fixture = Fixture("replicas/broker-4.9.7-forked", tmp_path)
    stores = [fixture.store, fixture.root / "slave"]
    history = log_of(fixture.store)
    of_master = {key_of(record).encode() for record in read_log(fixture.store)}
    of_slave = set(re.findall(rb"UNIQ_KEY\x01(\w{32})", log_of(stores[1])[1]))
    assert len(of_slave - of_master) == 13

    reports = mend_as_advised(*stores)
    assert_identical(*stores)
    assert log_of(fixture.store)[1].startswith(history[1])
    for report in reports:
        if report.get("savedTo"):
            mqstore("append", fixture.store, report["savedTo"])

    with MasterAndSlaves(rocketmq, stores, read_conf(fixture.conf)) as pair:
        pair.start()
        pair.send(Traffic("again").messages(40, "orders", body="again " * 100))
        served = assert_slaves_serve_alone(pair, {"orders": 4, "old": 2}, consumed=100)
        assert of_master | of_slave <= {one["msgId"].encode() for one in served.values()}
        assert_no_alarm(rocketmq, *pair.members)
