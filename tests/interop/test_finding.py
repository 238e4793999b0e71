"""What mqstore says about a real broker's store, beside it and after killing it, and what the
broker's consumers make of offsets that mqstore has edited."""

import json
import re

from harness import wait_until
from support import mqstore, start
from workloads import TOPICS, Traffic, run_broker_features

TAG_EXPRESSIONS = ["*", "paid", "Aa", " BB||订单 || 🚀", "polygenelubricants ||", "paid || *", "Paid"]


def places(messages):
    return sorted(message["commitLogOffset"] for message in messages)


def pending(store):
    return sorted((m["pending"], m["realTopic"], m["msgId"])
                  for m in mqstore("dump", store, "--pending").lines)


def await_bookkeeping(broker):
    """The broker records ended transactions and delivered delays seconds after the event. Killed
    before that, it would itself take them for pending again."""
    def ended():
        notes = mqstore("dump", broker.store, "-t", "RMQ_SYS_TRANS_OP_HALF_TOPIC", code=None).lines
        return sum(len(note["body"].strip(",").split(",")) for note in notes)

    def delivered():
        try:
            saved = (broker.store / "config" / "delayOffset.json").read_text()
        except FileNotFoundError:
            return False
        return re.search(rf"\b1:{broker.queue_range('SCHEDULE_TOPIC_XXXX', 0)[1]}\b", saved)

    wait_until(lambda: ended() == 8, "the record of four commits and four rollbacks")
    wait_until(delivered, "the saved position of delay level 1")


def park_messages(broker, traffic, with_timers):
    parked = [(m["kind"], m["topic"], m["msgId"])
              for m in run_broker_features(broker, traffic, 400)]
    await_bookkeeping(broker)
    if with_timers:
        timers = traffic.messages(3, "payments", properties={"TIMER_DELAY_SEC": "3600"})
        broker.send(timers)
        parked += [("timer", "payments", message["msgId"]) for message in timers]
    return sorted(parked)


def check_follow(broker, traffic, store):
    """Enough is sent to fill several segments."""
    with start("dump", store, "-t", "app-logs", "--last", 1, "-f", "--limit", 301) as follower:
        try:
            follower.stdout.readline()
            sent = [traffic.message("app-logs", body=traffic.text(300)) for _ in range(300)]
            broker.send(sent)
            followed, errors = follower.communicate(timeout=30)
        finally:
            follower.kill()
    assert (follower.returncode, errors) == (0, b"")
    assert [json.loads(line)["msgId"] for line in followed.splitlines()] == [
        message["msgId"] for message in sent]


def edit_offsets(store, middle):
    """Returns the offsets that each group should now have."""
    edit = ("offsets", store, "-t", "orders", "--execute")
    mqstore(*edit, "-g", "billing", "--set", 20)
    mqstore(*edit, "-g", "billing", "-q", 1, "--set", "max")
    mqstore(*edit, "-g", "newcomer", "--to-time", middle)
    orders = mqstore("dump", store, "-t", "orders").lines
    queues = [[m for m in orders if m["queueId"] == queue] for queue in range(TOPICS["orders"])]
    return {"billing": [20, len(queues[1]), 20, 20],
            "newcomer": [sum(m["storeTimestamp"] < middle for m in queue) for queue in queues]}


def test_beside_a_broker_and_after_its_death(rocketmq, tmp_path):
    store, traffic = tmp_path / "store", Traffic(5)
    with_timers = rocketmq.version.startswith("5.")
    conf = {"timerWheelEnable": with_timers, "flushDelayOffsetInterval": 500}
    with rocketmq.cluster(store, conf=conf) as cluster:
        broker = cluster.broker
        parked = park_messages(broker, traffic, with_timers)
        assert pending(store) == parked
        check_follow(broker, traffic, store)
        for tags in TAG_EXPRESSIONS:
            assert (places(mqstore("dump", store, "-t", "orders", "--tags", tags).lines) ==
                    places(broker.pull("orders", tags=tags))), tags
        report = mqstore("stat", store, "--json").json
        assert report["state"] == "live"
        for queue in report["queues"]:
            if queue["topic"] in TOPICS:
                assert ((queue["minOffset"], queue["maxOffset"]) ==
                        broker.queue_range(queue["topic"], queue["queueId"]))
        mqstore("offsets", store, "--clamp", "--execute", code=3)
        orders = sorted(message["storeTimestamp"] for message in broker.pull("orders"))
        broker.kill()

        assert pending(store) == parked
        expected = edit_offsets(store, orders[len(orders) // 2])
        backlog = {group: mqstore("dump", store, "-g", group, "--unconsumed").lines
                   for group in expected}
        assert sum(m["topic"] == "%RETRY%billing" for m in backlog["billing"]) == 5

        broker.conf["autoCreateSubscriptionGroup"] = False
        broker.start()
        for topic in ("orders", "%RETRY%billing"):
            broker.await_route(topic)
        for group, offsets in expected.items():
            assert [broker.consumer_offset(group, "orders", n) for n in range(4)] == offsets
            consumed = broker.call("Group.consume", group=group, topic="orders",
                                   expected=len(backlog[group]))
            assert sorted(consumed) == places(backlog[group]) != []
