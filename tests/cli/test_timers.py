"""The timer files are held against the log, and made again from it."""
import json
import os
import shutil
import struct
from collections import Counter

import pytest

from damage import STORE_TIME_AT, Victim, load_table, read_log, zero_file
from support import contents, jsonl, mqstore, patch, snapshot
from waiting import DAY, ROLL, TIMER, UNIT, due_of, fired, key_of, read_units, waiting_timers

NOW = int(os.environ["MQSTORE_NOW"])
FIRST_FILE = "timerlog/" + "0" * 20


def at_time(now):
    return {"env": {**os.environ, "MQSTORE_NOW": str(now)}}


def verify(victim, *options, now=NOW):
    return mqstore("verify", victim.store, *victim.options, "--json", *options, code=None,
                   **at_time(now)).json


def codes(report):
    return {one["code"] for one in report["findings"] if one["severity"] != "note"}


def repair(victim, now=NOW):
    return mqstore("repair", victim.store, *victim.options, "--execute", "--json",
                   **at_time(now)).json


def assert_each_fires_once(victim, now=NOW):
    intact = {one.at for one in victim.intact}
    assert fired(victim.store, now) == Counter(
        (key, max(due_of(timer), now)) for key, timer in waiting_timers(victim.records).items()
        if timer.at in intact)
    assert codes(verify(victim, now=now)) <= {"queue-repeats"}
    assert repair(victim, now)["actions"] == []


def pending_timers(store):
    return {one["msgId"] for one in mqstore("dump", store, "--pending", "-t", TIMER).lines}


def timers_of(victim):
    return [one for one in victim.records if one.topic == TIMER]


def zero(victim, begin, end):
    victim.write(begin, bytes(end - begin))


@pytest.fixture
def victim(unpack):
    """Five timers were delivered, four wait and one was cancelled. Then came six of pop."""
    fixture = unpack("broker-5.3.3")
    return Victim(fixture.store, conf=fixture.conf)


def remove(*names):
    def harm(store):
        for path in (store / name for name in names):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return harm


def overwrite(name, at, data):
    return lambda store: patch(store / name, at, data)


def shorten(name):
    return lambda store: os.truncate(store / name, 500)


# The harm, a finding, and whether a broker starts. The outcomes are those of a 5.3.3 broker.
HARMS = {
    "no log": (remove("timerlog"), "timer-lost", True),
    "no checkpoint": (remove("config/timercheck"), "timer-repeated", True),
    "no files": (remove("timerlog", "timerwheel", "config/timercheck"), "timer-repeated", True),
    "zeroed log": (overwrite(FIRST_FILE, 0, bytes(4096)), "timer-lost", True),
    "zeroed unit": (overwrite(FIRST_FILE, 7 * UNIT.size, bytes(UNIT.size)), "timer-repeated", True),
    "unit of another record": (overwrite(FIRST_FILE, 6 * UNIT.size + 28, bytes(8)), "timer-stall",
                               True),
    "circle": (overwrite(FIRST_FILE, 5 * UNIT.size + 4, struct.pack(">q", 6 * UNIT.size)),
               "timer-stall", True),
    "read time ahead": (overwrite("config/timercheck", 0, struct.pack(">q", 2 * NOW)), "timer-file",
                        True),
    "master's position": (overwrite("config/timercheck", 24, b"\xf0"), "timer-repeated", True),
    "short log": (shorten(FIRST_FILE), "timer-file", False),
    "short wheel": (shorten("timerwheel"), "timer-file", False),
    "stray file": (lambda store: (store / "timerlog/copy").write_text("x"), "timer-file", False),
}


@pytest.mark.parametrize("name", HARMS)
def test_harm_to_a_timer_file(victim, name):
    harm, finding, starts = HARMS[name]
    harm(victim.store)
    before = snapshot(victim.store)
    report = verify(victim)
    assert finding in codes(report) and not report["ok"]
    assert (report["restart"]["starts"], report["restart"]["harmsTimers"] or not starts) == (
        starts, True)
    assert snapshot(victim.store) == before
    assert "rebuild-timers" in [one["code"] for one in repair(victim)["actions"]]
    assert_each_fires_once(victim)
    mqstore("repair", victim.store, *victim.options, "--undo")
    assert {name: digest for name, digest in contents(victim.store).items()
            if not name.startswith("mqstore/")} == before[0]


@pytest.mark.parametrize("size", [-1, 1 << 30])
def test_an_impossible_size_in_the_last_unit_stops_a_broker_before_5_5(victim, size):
    patch(victim.store / FIRST_FILE, max(read_units(victim.store)) + 36, struct.pack(">i", size))
    for version, starts in (("5.3.3", False), ("5.5.0", True)):
        for option in ([], ["--preflight"]):
            report = verify(victim, "--broker-version", version, *option)
            assert report["restart"]["starts"] == starts and not report["ok"]
    repair(victim)
    assert_each_fires_once(victim)


def test_preflight_sees_a_position_below_zero_in_a_log_that_it_reads_in_part(unpack):
    fixture = unpack("judged/5.3.3")
    patch(fixture.store / "config/timercheck", 16, struct.pack(">qq", -5, -9))
    (fixture.store / "abort").touch()
    assert "timers again" in mqstore("verify", fixture.store, "-c", fixture.conf, "--preflight",
                                     "--broker-version", "5.3.3", code=1).out


def test_the_verdict_says_what_a_start_would_do_to_timers(victim):
    remove("timerlog")(victim.store)
    assert "would never deliver 4 timers" in mqstore("verify", victim.store, code=1).out
    assert not verify(victim, "--broker-version", "4.9.8")["restart"]["harmsTimers"]


def test_a_broker_makes_a_lost_wheel_again_by_itself(victim):
    remove("timerwheel")(victim.store)
    assert verify(victim)["findings"] == []


def test_a_wheel_that_is_switched_off_stops_no_broker(victim):
    shorten("timerwheel")(victim.store)
    with open(victim.options[1], "a") as conf:
        conf.write("\ntimerWheelEnable=false\n")
    report = verify(victim)
    assert report["ok"] and report["restart"]["starts"] and codes(report) == {"timer-file"}


def test_zeroed_metrics_stop_a_broker(victim):
    for name in ("timermetrics", "timermetrics.bak"):
        zero_file(victim.store / "config" / name)
    assert not verify(victim)["restart"]["starts"]
    remove("timerlog")(victim.store)
    repair(victim)
    metrics = json.loads((victim.store / "config/timermetrics").read_text())
    assert [(name, one["count"]) for name, one in metrics["timingCount"].items()] == [
        ("reminders", 4)]


@pytest.mark.parametrize("holes", ["stand-in", "repeat"])
@pytest.mark.parametrize("begin, end", [(619419, 623755), (619419, 619961), (615393, 618428)])
def test_timers_that_are_lost_stop_no_others(victim, begin, end, holes):
    zero(victim, begin, end)
    mqstore("repair", victim.store, *victim.options, "--execute", "--holes", holes)
    stand_ins = [one for one in read_log(victim.store) if one.topic == TIMER and not key_of(one)]
    assert len(stand_ins) == sum(one.at in victim.touched for one in timers_of(victim))
    # With the record that cancelled it, all trace of which timer was cancelled is gone.
    victim.records = [one for one in victim.records if one.at != 620494 or one in victim.intact]
    assert_each_fires_once(victim)


def test_a_timer_whose_delivery_is_lost_is_not_delivered_again(victim):
    zero(victim, 623256, 625997)
    remove("timerlog")(victim.store)
    assert "skip-timers" in [one["code"] for one in repair(victim)["actions"]]
    assert_each_fires_once(victim)


def test_a_pop_checkpoint_that_was_lost_unread_fires_again(victim):
    acks = [one for one in victim.records if "REVIVE" in one.topic and one.offset > 0]
    zero(victim, acks[0].at, acks[-1].end)
    repair(victim)
    victim.records = victim.intact
    assert_each_fires_once(victim)


def test_pop_reads_on_after_the_last_offset_that_is_left(victim):
    path = victim.store / "config/consumerOffset.json"
    path.write_text(path.read_text().replace('REVIVE_GROUP":{0:0', 'REVIVE_GROUP":{0:6'))
    assert codes(verify(victim)) == {"position-ahead"}
    repair(victim)
    assert load_table(path)["offsetTable"][
        "rmq_sys_REVIVE_LOG_DefaultCluster@CID_RMQ_SYS_REVIVE_GROUP"] == {"0": 5}


@pytest.mark.parametrize("command", [["repair", "--execute"], ["reput"], ["append", "-t", "t"]])
@pytest.mark.parametrize("has_queues", [True, False])
def test_a_torn_end_takes_its_units_along(victim, command, has_queues):
    zero(victim, timers_of(victim)[7].at + 100 * has_queues, victim.end)
    victim.crash()
    if not has_queues:
        remove("consumequeue", "index")(victim.store)
    mqstore(command[0], victim.store, *victim.options, *command[1:], stdin="new\n" * 20)
    assert max(unit.at for unit in read_units(victim.store).values()) == timers_of(victim)[6].at
    assert fired(victim.store, NOW) == Counter((key_of(one), NOW) for one in timers_of(victim)[5:7])


def test_an_outage_of_more_than_seven_days(victim):
    later = NOW + 30 * DAY
    report = verify(victim, now=later)
    assert codes(report) == {"timer-too-old"} and report["restart"]["harmsTimers"]
    repair(victim, later)
    assert_each_fires_once(victim, later)
    assert_each_fires_once(victim, later + 6 * DAY)
    repair(victim, later + 8 * DAY)
    assert_each_fires_once(victim, later + 8 * DAY)


def test_timers_that_are_not_due_keep_their_time(unpack):
    fixture = unpack("waiting/broker-5.3.3-timers")
    victim = Victim(fixture.store, conf=fixture.conf)
    waiting = waiting_timers(victim.records)
    now = min(map(due_of, waiting.values())) - 5000
    remove("timerlog")(victim.store)
    # Files of 20 units each.
    fixture.conf.write_text(fixture.conf.read_text().replace("TimerLog=1048576", "TimerLog=1060"))
    repair(victim, now)
    assert len(waiting) == 124 and len(list(victim.store.glob("timerlog/*"))) > 4
    assert_each_fires_once(victim, now)


def append_timer(victim, **properties):
    mqstore("append", victim.store, *victim.options, "--json", stdin=jsonl([{
        "topic": TIMER, "queueId": 0, "body": "x",
        "properties": {"REAL_TOPIC": "reminders", "REAL_QID": "0", **properties}}]))
    victim.records = read_log(victim.store)


def test_a_distant_timer_is_rolled(victim):
    append_timer(victim, TIMER_OUT_MS=str(NOW + 9000 * DAY))
    remove("timerlog")(victim.store)
    repair(victim)
    assert [unit.at for unit in read_units(victim.store).values() if unit.flags & ROLL] == [
        victim.records[-1].at]
    assert_each_fires_once(victim)


def test_a_timer_with_no_time_is_left_out(victim):
    waiting = set(waiting_timers(victim.records))
    append_timer(victim)
    assert codes(verify(victim)) == {"timer-stall"}
    repair(victim)
    assert {key for key, _ in fired(victim.store, NOW)} == waiting
    assert codes(verify(victim)) == set()


def test_timers_that_a_start_has_passed_over_are_still_pending(victim):
    remove("timerlog", "timerwheel")(victim.store)
    patch(victim.store / "config/timercheck", 0, struct.pack(">qq", NOW, 0))
    assert pending_timers(victim.store) == set(waiting_timers(victim.records)) != set()
    assert codes(verify(victim)) == {"timer-lost"}
    repair(victim)
    assert_each_fires_once(victim)


@pytest.mark.parametrize("has_queues", [True, False])
def test_the_timer_log_tells_the_topic_of_a_lost_timer(victim, has_queues):
    timers = timers_of(victim)
    zero(victim, timers[10].at, timers[12].at)
    if not has_queues:
        remove("consumequeue")(victim.store)
    assert [(one["queueOffset"], one["realTopic"]) for one in repair(victim)["lost"]] == [
        (10, "reminders"), (11, "rmq_sys_REVIVE_LOG_DefaultCluster")]


def test_timers_in_rocksdb_are_not_touched(victim):
    with open(victim.options[1], "a") as conf:
        conf.write("\ntimerRocksDBEnable=true\n")
    assert [one["code"] for one in verify(victim)["findings"]] == ["not-checked"]
    zero(victim, 619419, 619961)
    assert "RocksDB" in mqstore("repair", victim.store, *victim.options, "--execute", code=2).err


@pytest.mark.parametrize("harm, days", [
    (remove("timerlog"), 0), (remove("timerlog", "timerwheel"), 0), (shorten("timerwheel"), 0),
    (remove("config/timercheck"), 0), (remove(), 8)])
def test_the_gate_sees_harm_to_timers_that_lie_before_what_it_reads(victim, harm, days):
    stopped, = struct.unpack_from(">q", victim.records[-1].raw, STORE_TIME_AT)
    mqstore("append", victim.store, *victim.options, "--keep-store-time",
            stdin=jsonl([{"topic": "orders", "body": "x" * 999, "storeTimestamp": stopped}])
            * (5 * victim.segment_size // 1000))
    report = verify(victim, "--preflight")
    assert report["ok"] and any("log before offset" in one["message"] for one in report["findings"])
    harm(victim.store)
    assert not verify(victim, "--preflight", now=NOW + days * DAY)["ok"]


def test_the_newest_snapshot_stands_for_the_wheel(victim):
    with open(victim.options[1], "a") as conf:
        conf.write("\ntimerWheelSnapshotFlush=true\n")
    (victim.store / "timerwheel.52").write_text("older")
    (victim.store / "timerwheel").rename(victim.store / "timerwheel.884")
    assert codes(verify(victim)) == set()
    shorten("timerwheel.884")(victim.store)
    assert not verify(victim)["restart"]["starts"]
    repair(victim)
    assert list(victim.store.glob("timerwheel.*")) == []
    assert_each_fires_once(victim)
    mqstore("repair", victim.store, *victim.options, "--undo")
    assert (victim.store / "timerwheel.52").read_text() == "older"


def test_5_5_ignores_the_cancellations_of_5_3_unless_it_is_told(victim):
    assert "timer-repeated" in codes(verify(victim, "--broker-version", "5.5.0"))
    assert codes(verify(victim, "--broker-version", "5.3.3")) == set()
    with open(victim.options[1], "a") as conf:
        conf.write("\nappendTopicForTimerDeleteKey=true\n")
    assert "timer-repeated" not in codes(verify(victim, "--broker-version", "5.5.0"))
