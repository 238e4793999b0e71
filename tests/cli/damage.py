"""Ways to damage a store, and a judge of repaired stores that shares no code with mqstore."""
import json
import random
import re
import shutil
import struct
import zlib
from collections import Counter, namedtuple

from support import TINY, mqstore, patch

PAGE = 4096
ENTRY = 20
REPAIR_FLAG = 0x4D514C53
V1, V2, BLANK = 0xDAA320A7, 0xDAA320AB, 0xCBD43194
QUEUE_ID_AT, QUEUE_OFFSET_AT, OWN_OFFSET_AT, SYS_FLAG_AT, STORE_TIME_AT = 12, 20, 28, 36, 56


class Record(namedtuple("Record", "at raw topic queue_id offset flag sys_flag body_at topic_at")):
    @property
    def end(self):
        return self.at + len(self.raw)

    @property
    def queue(self):
        """None for a prepared or rollback record."""
        return None if self.sys_flag & 4 else (self.topic, self.queue_id)


def parse_record(data, at, start):
    size, magic, crc, queue_id, flag, offset, own, sys_flag = struct.unpack_from(
        ">iIiiiqqi", data, at)
    assert magic in (V1, V2) and own == start + at, f"no record at {start + at}"
    raw = data[at:at + size]
    body_at = 88 + 12 * bin(sys_flag & 0x30).count("1")
    body_end = body_at + int.from_bytes(raw[body_at - 4:body_at], "big")
    assert zlib.crc32(raw[body_at:body_end]) & 0x7FFFFFFF == crc
    topic_at = body_end + (2 if magic == V2 else 1)
    topic_end = topic_at + int.from_bytes(raw[body_end:topic_at], "big")
    assert topic_end + 2 + int.from_bytes(raw[topic_end:topic_end + 2], "big") == size
    topic = raw[topic_at:topic_end].decode(errors="replace")
    return Record(own, raw, topic, queue_id, offset, flag, sys_flag, body_at, topic_at)


def segments_of(store):
    return sorted(store.glob("commitlog*/*"), key=lambda path: path.name)


def read_chain(paths):
    """The start and bytes of each file of a log or queue, which must be alike and contiguous."""
    files = [(int(path.name), path.read_bytes()) for path in paths]
    for number, (start, data) in enumerate(files):
        assert len(data) == len(files[0][1]) and start == files[0][0] + number * len(data), paths
    return files


def read_log(store):
    """Every record. Asserts that nothing else is in the log but blanks and, at its end, zeros."""
    records, ended = [], False
    for start, data in read_chain(segments_of(store)):
        at = 0
        while not ended and data[at:at + 8] != struct.pack(">iI", len(data) - at, BLANK):
            ended = data[at:at + 8] == bytes(8)
            if not ended:
                records.append(parse_record(data, at, start))
                at += len(records[-1].raw)
        assert not ended or data.count(0, at) == len(data) - at, f"bytes after the end in {start}"
    return records


def read_queues(store):
    """For each queue, the log offset and size in each entry, by queue offset."""
    queues = {}
    for directory in store.glob("*consumequeue/*/*"):
        is_batch = directory.parents[1].name.startswith("batch")
        layout = struct.Struct(">qi16xq10x" if is_batch else ">qi8x")
        files = read_chain(sorted(directory.iterdir()))
        data = b"".join(data for _, data in files)
        used = -(-len(data.rstrip(b"\0")) // layout.size) * layout.size
        entries = queues.setdefault((directory.parent.name, int(directory.name)), {})
        for number, (at, size, *base) in enumerate(layout.iter_unpack(data[:used])):
            assert size > 0, f"a hole in {directory}"
            entries[base[0] if base else files[0][0] // ENTRY + number] = (at, size)
    return queues


class Victim:
    """A sound store, and what has been done to it since."""

    def __init__(self, store, records=None, conf=None):
        self.store = store
        self.options = ["-c", conf] if conf else []
        self.records = records or read_log(store)
        self.segments = segments_of(store)
        self.segment_size = self.segments[0].stat().st_size
        self.end = self.records[-1].end
        self.touched = set()

    @property
    def intact(self):
        return [record for record in self.records if record.at not in self.touched]

    def segment(self, offset):
        name = f"{offset - offset % self.segment_size:020d}"
        return next((path for path in self.segments if path.name == name),
                    self.segments[-1].with_name(name))

    def touch(self, begin, end):
        self.touched.update(one.at for one in self.records if one.at < end and begin < one.end)

    def write(self, offset, data):
        data = data[:self.segment_size - offset % self.segment_size]
        patch(self.segment(offset), offset % self.segment_size, data)
        self.touch(offset, offset + len(data))

    def flip(self, record, at, mask=1):
        self.write(record.at + at, bytes([record.raw[at] ^ mask]))

    def cut(self, offset):
        """Shortens the segment that holds `offset`, so that it ends there."""
        with open(self.segment(offset), "r+b") as file:
            file.truncate(offset % self.segment_size)
        self.touch(offset, offset - offset % self.segment_size + self.segment_size)

    def remove(self, segment):
        segment.unlink()
        self.touch(int(segment.name), int(segment.name) + self.segment_size)

    def crash(self):
        (self.store / "abort").touch()

    def busiest_queue(self, rank=0):
        counts = Counter(record.queue for record in self.records if record.queue)
        return counts.most_common()[rank][0]

    def record(self, place, queue=None):
        """A record with a body, at this share of the way through a queue."""
        queue = queue or self.busiest_queue()
        records = [one for one in self.records
                   if one.queue == queue and one.topic_at > one.body_at + 8]
        return records[min(int(place * len(records)), len(records) - 1)]

    def queue_files(self, queue=None):
        topic, number = queue or self.busiest_queue()
        return [path for path in sorted(self.store.glob(f"*consumequeue/{topic}/{number}/*"))
                if path.read_bytes().strip(b"\0")]

    def assert_repaired(self, store=None):
        """Every untouched record is where it was, in the log and in its queue."""
        store = store or self.store
        records, queues = read_log(store), read_queues(store)
        by_position = {record.at: record for record in records}
        for record in self.intact:
            assert by_position.get(record.at) == record, f"lost the record at {record.at}"
            if record.queue:
                assert queues[record.queue].get(record.offset) == (record.at, len(record.raw))
        log_start = int(segments_of(store)[0].name) if records else float("inf")
        for entries in queues.values():
            for at, size in entries.values():
                if at >= log_start and size != 0x7FFFFFFF:
                    assert len(by_position[at].raw) == size and by_position[at].queue


def load_table(path):
    """A broker leaves keys that are numbers without quotes."""
    return json.loads(re.sub(r"([{,]\s*)(\d+):", r'\1"\2":', path.read_text()))


def delete_topic(store, topic):
    """As a broker does it: the messages stay in the log, and the groups keep their offsets."""
    for directory in store.glob(f"*consumequeue/{topic}"):
        shutil.rmtree(directory)
    for path in store.glob("config/topics.json"):
        table = load_table(path)
        del table["topicConfigTable"][topic]
        path.write_text(json.dumps(table))


def remake_topic(store, spare, old, new):
    """Makes a store as a broker leaves it if `orders` gets `old` messages, is deleted and made
    again, and gets `new` ones. Returns the new records."""
    def append(target, count, body):
        mqstore("append", target, *TINY, "-t", "orders", stdin=f"{body}\n" * count)
        return read_log(target)

    at = append(store, old, "old")[-1].end
    fresh = append(spare, new, "new")
    for record in fresh:
        patch(segments_of(store)[0], at + record.at, record.raw[:OWN_OFFSET_AT] + struct.pack(
            ">q", at + record.at) + record.raw[SYS_FLAG_AT:])
        name = record.offset // 10 * 10 * ENTRY
        patch(spare / f"consumequeue/orders/{record.queue_id}/{name:020d}",
              record.offset % 10 * ENTRY, struct.pack(">q", at + record.at))
    shutil.rmtree(store / "consumequeue")
    (spare / "consumequeue").rename(store / "consumequeue")
    mqstore("rebuild-index", store)
    return read_log(store)[old:]


def zero_file(path):
    path.write_bytes(bytes(path.stat().st_size))


def strike(path, chance):
    """Does one thing to one file. Returns what, and where that begins and ends."""
    old = path.read_bytes()
    used = max(1, len(old.rstrip(b"\0")))
    at = chance.randrange(used if chance.random() < 0.95 else max(1, len(old)))
    how = chance.choice(["flip"] * 4 + ["zeros", "garbage", "cut", "remove"]) if old else "remove"
    if how == "flip":
        begin, end = at, at + 1
        patch(path, at, bytes([old[at] ^ 1 << chance.randrange(8)]))
    elif how in ("zeros", "garbage"):
        size = chance.choice([512, 512, PAGE])
        begin = at // size * size
        end = min(begin + size, len(old))
        patch(path, begin, bytes(end - begin) if how == "zeros" else chance.randbytes(end - begin))
    elif how == "cut":
        begin, end = at, len(old)
        path.write_bytes(old[:at])
    else:
        begin, end = 0, len(old)
        path.unlink()
    return how, begin, end


# Each kind takes a victim, and where to strike: a share of the way through the log, a queue or a
# set of files.
KINDS = {}


def kind(*codes):
    """Registers a kind of damage with the codes of the errors that it alone gives."""
    def register(function):
        function.codes = set(codes)
        KINDS[function.__name__] = function
        return function
    return register


def pick(items, place):
    return items[min(int(place * len(items)), len(items) - 1)]


@kind("log-damage")
def flipped_body(victim, place):
    record = victim.record(place)
    victim.flip(record, record.body_at + 3, 0x40)


@kind("log-damage")
def lost_page(victim, place):
    victim.write(victim.record(place).at // PAGE * PAGE, bytes(PAGE))
    victim.crash()


@kind("log-damage")
def garbage_and_no_checkpoint(victim, place):
    victim.write(victim.record(place).at + 2, random.Random(place).randbytes(1200))
    zero_file(victim.store / "checkpoint")
    victim.crash()


@kind("torn-tail")
def half_written_record(victim, place):
    last = victim.records[-1]
    kept = 9 + int(place * (last.topic_at - 10))
    victim.write(last.at + kept, bytes(len(last.raw) - kept))
    victim.crash()


@kind("torn-tail")
def half_written_properties(victim, place):
    lost = 5 + int(place * 30)
    victim.write(victim.end - lost, bytes(lost))
    victim.crash()


@kind("torn-tail")
def stale_records(victim, place):
    first = victim.records.index(victim.record(place))
    victim.write(victim.end, b"".join(one.raw for one in victim.records[first:first + 2]))
    victim.crash()


@kind("segment-size")
def short_segment(victim, place):
    victim.cut(victim.record(place).at + 50)


@kind("segment-size")
def empty_next_segment(victim, place):
    victim.segment(int(victim.segments[-1].name) + victim.segment_size).touch()
    victim.crash()


@kind("stray-file")
def stray_backup(victim, place):
    original = victim.segments[0] if place > 0.5 else victim.queue_files()[0]
    shutil.copy(original, original.with_suffix(".old"))


@kind("missing-segment")
def missing_segment(victim, place):
    victim.remove(pick([path for path in victim.segments[1:]
                        if int(path.name) + victim.segment_size < victim.end], place))


@kind("queue-behind")
def queue_behind(victim, place):
    files = victim.queue_files()
    for path in files[files.index(pick(files, place)):]:
        path.unlink()


@kind("queue-mismatch")
def queue_shifted(victim, place):
    path = pick(victim.queue_files(), place)
    size = 46 if "batchconsumequeue" in path.parts else ENTRY
    path.write_bytes(path.read_bytes()[size:] + bytes(size))


@kind("queue-behind")
def derived_files_gone(victim, place):
    for name in ("consumequeue", "batchconsumequeue", "index"):
        shutil.rmtree(victim.store / name, ignore_errors=True)
    victim.crash()


@kind("index-ahead")
def index_ahead(victim, place):
    patch(pick(sorted((victim.store / "index").iterdir()), place), 24,
          struct.pack(">q", 50 * victim.end))


@kind("config-lost", "config-damaged")
def config_zeroed(victim, place):
    for name in ("topics.json", "topics.json.bak", "consumerOffset.json"):
        zero_file(victim.store / "config" / name)
    victim.crash()
