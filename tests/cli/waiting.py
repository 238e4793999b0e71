"""What a broker does with waiting messages, worked out from its files with no code of mqstore."""
import struct
from collections import Counter, namedtuple

from damage import load_table, read_log

TIMER, DELAY = "rmq_sys_wheel_timer", "SCHEDULE_TOPIC_XXXX"
HALF, OPS = "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC"
SECOND, DAY = 1000, 86_400_000
SLOTS, ROLL, CANCEL = 1_209_600, 2, 4
UNIT = struct.Struct(">iqiqiqiiq")
Unit = namedtuple("Unit", "size previous flags written delay at bytes topic_hash reserved")


def properties_of(record):
    text = record.raw[record.topic_at + len(record.topic.encode()) + 2:].decode(errors="replace")
    return dict(pair.split("\1", 1) for pair in text.split("\2") if "\1" in pair)


def key_of(record):
    return properties_of(record).get("UNIQ_KEY")


def due_of(record):
    return int(properties_of(record)["TIMER_OUT_MS"])


def waiting_timers(records):
    """The records of the timers that were neither delivered nor cancelled, by UNIQ_KEY."""
    timers = [one for one in records if one.topic == TIMER]
    done = {key_of(one) for one in records
            if one.topic != TIMER and "TIMER_DEQUEUE_MS" in properties_of(one)}
    for one in timers:
        if target := properties_of(one).get("TIMER_DEL_UNIQKEY"):
            done |= {key_of(one), target.split("+")[-1]}
    return {key_of(one): one for one in timers if key_of(one) not in done}


def read_units(store):
    """By position in the timer log."""
    units = {}
    for path in sorted(store.glob("timerlog/*")):
        data = path.read_bytes()
        for at in range(0, len(data) - UNIT.size, UNIT.size):
            unit = Unit(*UNIT.unpack_from(data, at))
            if unit.size != UNIT.size or unit.flags & ~15:
                break
            units[int(path.name) + at] = unit
    return units


def fired(store, now):
    """Counts (UNIQ_KEY, time) of what a broker that starts at `now` delivers, to the end of time.

    Asserts that the wheel agrees with the timer log, and that each unit leads to a timer.
    """
    timers = {one.at: one for one in read_log(store) if one.topic == TIMER}
    units = read_units(store)
    read_time, _, *positions = struct.unpack_from(">4q", (store / "config/timercheck").read_bytes())
    last_of_slot = {unit.written + unit.delay: at for at, unit in units.items()}
    if units:
        positions[0] = timers[units[max(units)].at].offset + 1
    deliveries = Counter((key_of(one), max(due_of(one), now)) for one in timers.values()
                         if one.offset >= min(positions))
    with open(store / "timerwheel", "rb") as wheel:
        for time, at in last_of_slot.items():
            wheel.seek(time // SECOND % SLOTS * 32)
            assert struct.unpack(">q8xq", wheel.read(24)) == (time // SECOND, at)
            while at != -1 and time >= max(read_time, now - 7 * DAY + 60 * SECOND):
                unit, at = units[at], units[at].previous
                timer = timers[unit.at]
                assert unit.bytes == len(timer.raw) and not unit.flags & CANCEL
                due = due_of(timer) if unit.flags & ROLL else time
                deliveries[key_of(timer), max(time, due, now)] += 1
    del deliveries[None, now]  # Stand-ins.
    return deliveries


def checked(store):
    """Counts by UNIQ_KEY the half records about which a broker would ask the producer."""
    records, table = read_log(store), load_table(store / "config/consumerOffset.json")
    start = {topic: table["offsetTable"].get(topic + "@CID_RMQ_SYS_TRANS", {}).get("0", 0)
             for topic in (HALF, OPS)}
    unread = [one for one in records if one.offset >= start.get(one.topic, float("inf"))]
    named = {int(number) for one in unread if one.topic == OPS
             for number in one.raw[one.body_at:one.topic_at - 1].split(b",") if number}
    return Counter(key_of(one) for one in unread
                   if one.topic == HALF and one.offset not in named and key_of(one))
