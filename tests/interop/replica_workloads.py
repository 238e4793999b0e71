"""What groups of replicas go through, for the tests and for the stores in testdata/replicas/."""

import threading

from damage import load_table
from harness import wait_until
from harness.replicas import ControllerGroup, DLedgerGroup
from workloads import Traffic

TOPICS = {"orders": 4, "payments": 2}
# About 130 messages fill a segment.
FILES = {"mappedFileSizeCommitLog": 65536, "mappedFileSizeConsumeQueue": 2000,
         "maxHashSlotNum": 400, "maxIndexNum": 1600}


def orders(traffic, count, **fields):
    return [traffic.message("orders" if number % 4 else "payments", **fields)
            for number in range(count)]


def committed(store):
    """The offsets of the group `billing` that have reached the store's file."""
    try:
        return load_table(store / "config/consumerOffset.json")["offsetTable"].get("orders@billing")
    except (FileNotFoundError, ValueError):  # The broker is replacing it.
        return None


def begin(group, traffic):
    """Gives a group that has just started its topics, some messages and a consumer group."""
    group.create_topics(TOPICS)
    group.send(orders(traffic, 40))
    group.master.commit_offset("billing", "orders", 0, 3)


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
    group.send(orders(traffic, 30))
    wait_until(lambda: committed(first.store), "the offsets to be saved")
    group.kill()
    return forked


def write_dledger_group(rocketmq, store, _):
    stores = [store, store.with_name("n1"), store.with_name("n2")]
    with DLedgerGroup(rocketmq, stores, FILES) as group:
        change_leader(group, Traffic("dledger"), 300)
        wait_until(lambda: len({member.queue_range("orders", 0) for member in group.members}) == 1
                   and all(committed(one) for one in stores), "the followers")
        for member in [*group.slaves, group.master]:
            member.stop()
        for member, name in zip(group.members, ("broker", "n1", "n2")):
            store.with_name(f"{name}.conf").write_text(group.conf_text(member))


def write_controller_pair(rocketmq, store, _):
    with ControllerGroup(rocketmq, [store, store.with_name("slave")], FILES) as group:
        forked = fail_over_twice(group, Traffic("controller"), 250)
        store.with_name("broker.conf").write_text(group.conf_text(group.members[0]))
    store.with_name("forked.txt").write_text("".join(one["msgId"] + "\n" for one in forked))
