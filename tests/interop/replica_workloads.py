"""What groups of replicas go through, for the tests and for the stores in testdata/replicas/."""

import contextlib
import struct
import threading

from damage import load_table
from harness import RequestFailed, wait_until
from harness.clock import MINUTE
from harness.replicas import ControllerGroup, DLedgerGroup
from waiting import TIMER
from workloads import Traffic

TOPICS = {"orders": 4, "payments": 2, "reminders": 1}
CONSUMED = 3
# About 50 of `orders` fill a segment. They are large because each send waits for the replicas.
FILES = {"mappedFileSizeCommitLog": 65536, "mappedFileSizeConsumeQueue": 400,
         "maxHashSlotNum": 400, "maxIndexNum": 1600}


def orders(traffic, count, **fields):
    return [traffic.message("orders" if number % 4 else "payments", **fields,
                            body=traffic.text(traffic.random.randrange(60, 220)))
            for number in range(count)]


def saved_offsets(store, table):
    """The `offsetTable` of a file in config/, or an empty one while the broker has saved none."""
    try:
        return load_table(store / f"config/{table}.json")["offsetTable"]
    except (FileNotFoundError, ValueError):
        return {}


def begin(group, traffic, clock=None):
    """Gives a new group its topics, a consumer group and some messages, on every member's disk."""
    def is_configured(member):
        return (TOPICS.keys() <= member.topics().keys()
                and "orders@billing" in saved_offsets(member.store, "consumerOffset"))

    def configure():
        # DLedger may elect another at any time, whose tables then replace those of this one.
        master = group.master
        with contextlib.suppress(RequestFailed):
            for topic in TOPICS.keys() - master.topics().keys():
                master.create_topic(topic, TOPICS[topic], await_route=False)
            if master.consumer_offset("billing", "orders", 0) != CONSUMED:
                master.commit_offset("billing", "orders", 0, CONSUMED)
        return all(map(is_configured, group.members))

    configure()
    if clock:
        clock.advance(MINUTE)  # A plain 5.x slave first copies the config when it is a minute old.
    wait_until(configure, "the slaves to copy the config", seconds=240, interval=0.3)
    group.send(orders(traffic, 12))


def park(group, traffic, count, **properties):
    messages = traffic.messages(count, "reminders", queueId=0, properties=properties)
    group.send(messages)
    return [message["msgId"] for message in messages]


def park_and_await(group, traffic):
    """Sends a delay of a second, and on 5.x such a timer. Returns their ids once they arrive."""
    ids = park(group, traffic, 2, DELAY="1")
    if group.master.conf["timerWheelEnable"]:
        ids += park(group, traffic, 2, TIMER_DELAY_SEC="1")
    wait_until(lambda: set(ids) <= {one["msgId"] for one in group.master.pull_here("reminders", 0)},
               "the delayed messages", interval=0.2)
    return ids


def await_saved_timers(member):
    """After a kill, the broker itself repeats what it had not yet saved in `timercheck`."""
    if not member.conf["timerWheelEnable"]:
        return
    delivered = max(one["storeTimestamp"] for one in member.pull_here("reminders", 0))
    _, end = member.queue_range(TIMER, 0)

    def is_saved():
        saved = (member.store / "config/timercheck").read_bytes()
        read_time, _, *positions = struct.unpack_from(">4q", saved)
        return read_time > delivered and positions == [end, end]

    wait_until(is_saved, f"{member.store} to save its timers", seconds=300, interval=0.2)


def load_with_parked_messages(group, traffic, clock):
    """Leaves a master and its slave killed. Returns the ids of parked messages, by their state."""
    master = group.members[0]
    has_timers = master.conf["timerWheelEnable"]

    def park_for_an_hour():
        return park(group, traffic, 3, DELAY="17") + (
            park(group, traffic, 3, TIMER_DELAY_SEC="3600") if has_timers else [])

    group.start()
    begin(group, traffic, clock)
    parked = {"delivered": park_and_await(group, traffic)}
    group.send(orders(traffic, 60))
    parked["early"] = park_for_an_hour()
    group.send(orders(traffic, 130))
    parked["late"] = park_for_an_hour()
    parked["tomorrow"] = park(group, traffic, 3 * has_timers, TIMER_DELAY_SEC="86400")
    wait_until(lambda: saved_offsets(master.store, "delayOffset").get("1") == 2, "saved delays")
    await_saved_timers(master)
    kill_under_load(group, traffic)
    return parked


def kill_under_load(group, traffic):
    master, stop = group.master, threading.Event()
    enough = len(group.acknowledged) + 20

    def load():
        while not stop.is_set():
            group.send_once(traffic.message("orders"), master)

    sender = threading.Thread(target=load)
    sender.start()
    try:
        wait_until(lambda: len(group.acknowledged) >= enough or group.master is not master, "load")
    finally:
        stop.set()
        group.kill()
        sender.join()


def change_leader(group, traffic, count):
    """Leaves a DLedger group running, with `count` messages from each of two terms."""
    group.start()
    begin(group, traffic)
    group.send(orders(traffic, count))
    first = group.master
    first.kill()
    group.find_master_again()
    group.send(orders(traffic, count // 2))
    group.start(first)
    group.send(orders(traffic, count // 2))


def fail_over_twice(group, traffic, count):
    """Leaves a controller-mode pair killed, with a fork in the log of its second member.

    Returns the messages of that fork, which the first member never got.
    """
    first, second = group.members
    group.start(first)
    assert group.master is first
    group.start(second)
    group.await_sync_state_set(first, second)
    begin(group, traffic)
    group.send(orders(traffic, count))

    first.kill()
    assert group.find_master_again() is second
    group.send(orders(traffic, count // 2))
    group.start(first)
    group.await_sync_state_set(first, second)
    group.send(orders(traffic, count // 2))

    # The slave never reads these from its socket. With WAIT=false the master answers without it.
    first.pause()
    forked = orders(traffic, 12, properties={"WAIT": "false"})
    second.send(forked, await_dispatch=False)
    group.kill()
    group.start(first)
    assert group.find_master_again() is first
    group.send(orders(traffic, 20))
    group.kill()
    return forked


def write_dledger_group(rocketmq, store, _):
    stores = [store, store.with_name("n1"), store.with_name("n2")]
    with DLedgerGroup(rocketmq, stores, FILES) as group:
        change_leader(group, Traffic("dledger"), 90)
        wait_until(lambda: len({member.queue_range("orders", 0) for member in group.members}) == 1,
                   "the followers")
        for member in reversed(group.master_first()):
            member.stop()
        for member, name in zip(group.members, ("broker", "n1", "n2")):
            store.with_name(f"{name}.conf").write_text(group.conf_text(member))


def write_controller_pair(rocketmq, store, _):
    with ControllerGroup(rocketmq, [store, store.with_name("slave")], FILES) as group:
        forked = fail_over_twice(group, Traffic("controller"), 80)
        store.with_name("broker.conf").write_text(group.conf_text(group.members[0]))
    store.with_name("forked.txt").write_text("".join(one["msgId"] + "\n" for one in forked))
