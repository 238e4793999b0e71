"""Harming replicas, mending them as `diff` advises, and judging the result with no mqstore."""

import itertools
import shlex
import shutil

from harness import body_of, wait_until
from replica_workloads import CONSUMED, TOPICS
from support import mqstore, patch

PAGE = 4096
# What is true of a store whose broker was killed, however idle it was. A slave's table of delays
# is up to a minute older than its master's.
AFTER_A_KILL = {"delay-repeated", "dispatch-pending", "index-dropped", "index-duplicates",
                "index-partial"}


def segments_of(store):
    return sorted([*store.glob("commitlog/*"), *store.glob("dledger-*/data/*")])


def log_of(store):
    """Where the log starts, and its bytes. A broker makes its next segment ahead of time."""
    segments = segments_of(store)
    return int(segments[0].name), b"".join(path.read_bytes() for path in segments).rstrip(b"\0")


def log_offset(acknowledged):
    _, receipt = acknowledged
    return int(receipt["offsetMsgId"][-16:], 16)


def zero(store, begin, end):
    for path in segments_of(store):
        start = int(path.name)
        low, high = max(begin, start), min(end, start + path.stat().st_size)
        if low < high:
            patch(path, low - start, bytes(high - low))


def zero_page(store, offset):
    zero(store, offset - offset % PAGE, offset - offset % PAGE + PAGE)


def lose_tail(store, offset):
    """As after a power cut: nothing from `offset` on has reached the disk."""
    zero(store, offset, 1 << 62)
    for path in segments_of(store):
        if int(path.name) > offset:
            path.unlink()


def lose(store, pattern):
    paths = list(store.glob(pattern))
    assert paths
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def advice(master, replica, *options):
    """The commands with which `diff` ends, as lists of arguments."""
    print(mqstore("diff", master, replica, "--limit", 0, *options, code=None).out)
    report = mqstore("diff", master, replica, "--json", *options, code=None).json
    return [shlex.split(step["command"])[1:] for step in report["next"]
            if step["when"] in ("always", "a-is-master")]


def mend_as_advised(master, *replicas, options=()):
    """Runs what `diff` says about each pair, until it says no more. Returns the JSON reports."""
    reports, pairs = [], list(itertools.combinations([master, *replicas], 2))
    for _ in range(len(pairs) + 1):
        done = len(reports)
        for pair in pairs:
            for command in advice(*pair, *options):
                result = mqstore(*command, "--execute", "--json")
                print("mqstore", *command, result.out, result.err)
                reports.append(result.json)
        if len(reports) == done:
            return reports
    raise AssertionError("diff does not stop advising")


def total(reports, field):
    counts = (report.get(field, 0) for report in reports)
    return sum(len(count) if isinstance(count, list) else count for count in counts)


def assert_equal_logs(*stores):
    (start, log), *others = map(log_of, stores)
    for store, (other_start, other) in zip(stores[1:], others):
        pairs = enumerate(itertools.zip_longest(log, other), start)
        difference = next((offset for offset, (ours, theirs) in pairs if ours != theirs), None)
        assert (other_start, difference) == (start, None), f"{store} differs from {stores[0]}"


def assert_identical(*stores):
    """Equal byte for byte, and `diff` agrees."""
    assert_equal_logs(*stores)
    for store in stores[1:]:
        assert mqstore("diff", stores[0], store, "--json").json["identical"]


def assert_no_alarm(rocketmq, *members, warnings=AFTER_A_KILL):
    """`verify` on undamaged replicas, with no conf and with the one that each runs with."""
    for member in members:
        for options in ([], ["-c", member.write_conf()]):
            report = mqstore("verify", member.store, "--json", "--broker-version",
                             rocketmq.version, *options, code=None)
            assert [finding for finding in report.json["findings"]
                    if finding["severity"] != "note" and finding["code"] not in warnings] == []
            assert report.code == 0


def served_by(member, topics=TOPICS):
    return {(topic, queue, message["position"]): message
            for topic, queues in topics.items() for queue in range(queues)
            for message in member.pull_here(topic, queue)}


def not_served(served, acknowledged):
    """The ids of acknowledged messages that are not, whole, at the offset of their receipt."""
    def essence(message):
        return message["msgId"], body_of(message), message.get("tags"), message.get("keys") or []

    missing = set()
    for message, receipt in acknowledged.values():
        found = served.get((message["topic"], message["queueId"], receipt["queueOffset"]))
        is_parked = message["topic"] == "reminders"  # Its receipt names the place where it waits.
        if not is_parked and (not found or essence(found) != essence(message)):
            missing.add(message["msgId"])
    return missing


def await_replication(group, topics=TOPICS):
    """Until each slave has the master's log, and has dispatched as much of it."""
    def state(member):
        return log_of(member.store), [member.queue_range(topic, queue)
                                      for topic in topics for queue in range(topics[topic])]

    def is_level():
        master, *slaves = group.master_first()
        return master.has_dispatched() and all(state(slave) == state(master) for slave in slaves)

    wait_until(is_level, "the slaves to catch up", interval=0.3)


def assert_slaves_serve_alone(group, topics=TOPICS, consumed=CONSUMED):
    """Kills the master and then the slaves. Returns what each served, which must be the same."""
    await_replication(group, topics)
    master, *slaves = group.master_first()
    assert slaves
    served = served_by(master, topics)
    assert not_served(served, group.acknowledged) == set()
    assert master.consumer_offset("billing", "orders", 0) == consumed
    master.kill()
    for slave in slaves:
        assert served_by(slave, topics) == served
        assert slave.consumer_offset("billing", "orders", 0) == consumed
    group.kill()
    assert_identical(master.store, *(slave.store for slave in slaves))
    return served
