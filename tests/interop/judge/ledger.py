"""What a broker owes on a harmed store, worked out from the log as it was before the harm."""

import re
import struct
from collections import Counter, defaultdict, namedtuple

from damage import REPAIR_FLAG, STORE_TIME_AT, V1, parse_record, read_log, segments_of
from harness.clock import HOUR, MINUTE

from .traffic import CONF, HALF

TIMER, DELAY, OPS = "rmq_sys_wheel_timer", "SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_OP_HALF_TOPIC"
WORK = {TIMER: "timers fired", DELAY: "delays delivered", HALF: "transactions checked"}
NEEDLESS_CHECK = f"{HALF} that was settled, or has a newer copy"
LEVELS = (1000, 30 * MINUTE, 5 * HOUR)
# Where the stand-ins of parked messages may go. No application reads these.
DISCARDED = ("SELF_TEST_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC")

# `parked` are the records that hold the message, and `settled` those that say it needs no more.
Promise = namedtuple("Promise", "kind due parked settled")


def properties_of(record):
    text = record.raw[record.topic_at + len(record.topic.encode()) + 2:].decode(errors="replace")
    return dict(pair.split("\1", 1) for pair in text.split("\2") if "\1" in pair)


def stored_at(record):
    return struct.unpack_from(">q", record.raw, STORE_TIME_AT)[0]


def identity(record):
    """The same for all copies of a message that are meant for one topic."""
    properties = properties_of(record)
    is_parked = record.topic in (TIMER, DELAY, HALF)
    return properties.get("REAL_TOPIC") if is_parked else record.topic, properties.get("UNIQ_KEY")


def records_since(store, millis):
    """Those that a broker has stored since then, wherever in the log they lie."""
    found = []
    for path in segments_of(store):
        if not path.name.isdigit() or not path.is_file():
            continue
        with path.open("rb") as file:
            data = file.read(1 << 20)
        for magic in re.finditer(re.escape(struct.pack(">I", V1)), data):
            at = magic.start() - 4
            time = at + STORE_TIME_AT
            if 0 <= int.from_bytes(data[time:time + 8], "big") - millis < 1 << 30:
                try:
                    found.append(parse_record(data, at, int(path.name)))
                except AssertionError:
                    pass  # It is being written.
    return found


class Ledger:
    def __init__(self, store):
        self.records = read_log(store)
        self.promises = {}
        copies = defaultdict(list)
        for record in self.records:
            copies[identity(record)].append(record)
        cancels = {properties_of(one).get("TIMER_DEL_UNIQKEY", "").split("+")[-1]: one
                   for one in self.records if one.topic == TIMER}
        outcomes = {int(offset): one for one in self.records if one.topic == OPS
                    for offset in re.findall(rb"\d+", one.raw[one.body_at:one.topic_at - 1])}
        for key, records in copies.items():
            parked = [one for one in records if one.topic in (TIMER, DELAY, HALF)]
            if not parked:
                continue
            kind, properties = parked[0].topic, properties_of(parked[0])
            settled = [one for one in records if one.topic == key[0]]
            if kind == HALF:
                due = 0
                settled += [outcomes[one.offset] for one in parked if one.offset in outcomes]
            elif kind == DELAY:
                due = stored_at(parked[0]) + LEVELS[parked[0].queue_id]
            else:
                due = int(properties["TIMER_OUT_MS"])
                settled += [cancels[key[1]]] if key[1] in cancels else []
                settled += parked if "TIMER_DEL_UNIQKEY" in properties else []
            assert kind != DELAY or len(parked) == 1
            self.promises[key] = Promise(kind, due, parked, settled)


class Debts:
    """The ledger, less what the harm has taken.

    `checks_once` says that the broker goes through its open transactions only once.
    """

    def __init__(self, ledger, files, checks_once):
        self._checks_once = checks_once
        segments = {int(name[-20:]): bytes(file) for name, file in files.items()
                    if name.startswith("commitlog/")}
        size = CONF["mappedFileSizeCommitLog"]
        self.intact, self.altered = [], []
        for record in ledger.records:
            left = segments.get(record.at // size * size, b"")[record.at % size:][:len(record.raw)]
            body = slice(record.body_at, record.topic_at - 1)
            if left == record.raw:
                self.intact.append(record)
            elif left[body] == record.raw[body]:  # No CRC shows the change.
                self.altered.append(record)
        self._intact = {record.at for record in self.intact}
        self._promises = dict(ledger.promises)

    def promise(self, key, kind, due):
        """Adds a message that was sent after the start."""
        self._promises[key] = Promise(kind, due, [], [])

    def unserved(self, pull):
        """`pull(topic, queue)` gives log offsets by position."""
        wanted = [one for one in self.intact if one.topic not in (TIMER, DELAY, HALF, OPS)
                  and not one.topic.startswith("rmq_sys_")]
        served = {queue: pull(*queue) for queue in {one.queue for one in wanted}}
        return Counter(f"{one.topic}/{one.queue_id}" for one in wanted
                       if served[one.queue].get(one.offset) != one.at)

    def missing(self, written, now):
        """How many of each kind are due, and not among the records `written` since the start."""
        done = self._done(written)
        return Counter(
            promise.kind for key, promise in self._promises.items()
            if promise.due < now and not promise.settled and not done[key]
            and self._is_kept(promise))

    def paid(self, written):
        """How many promises of each kind from before the harm have been kept since the start."""
        promises = (self._promises.get(key) for key in self._done(written))
        return Counter(WORK[one.kind] for one in promises if one and one.parked)

    def excess(self, written, now):
        """Deliveries that should not have been made. With its proof lost, one may be repeated."""
        wrong, unknown = Counter(), Counter()
        for key, count in self._done(written).items():
            if (promise := self._promises.get(key)) is None:
                if not key[0].startswith("%RETRY%shipping"):  # Pop's retries.
                    unknown[key[0]] += 1
            elif promise.kind == HALF:
                if promise.settled and all(one.at in self._intact for one in promise.settled):
                    wrong[NEEDLESS_CHECK] += count if self._checks_once else 1
                elif count > 1 and self._checks_once:
                    wrong[NEEDLESS_CHECK] += count - 1
            elif self._has_intact(promise.settled):
                wrong[f"{promise.kind} that was settled"] += 1
            elif count > 1:
                wrong[f"{promise.kind} twice"] += 1
            elif promise.due > now + MINUTE and self._is_kept(promise):
                wrong[f"{promise.kind} early"] += 1
        if unknown.total() > len(self.altered):
            wrong += {f"unknown in {topic}": count for topic, count in unknown.items()}
        return wrong

    def _has_intact(self, records):
        return any(one.at in self._intact for one in records)

    def _is_kept(self, promise):
        return not promise.parked or self._has_intact(promise.parked)

    @staticmethod
    def _done(written):
        """A delivery is a copy in the real topic; a check is a new copy in the half topic."""
        keys = (identity(one) for one in written if one.topic not in (TIMER, DELAY)
                and not (one.topic in DISCARDED and one.flag == REPAIR_FLAG))
        return Counter((topic or HALF, key) for topic, key in keys)
