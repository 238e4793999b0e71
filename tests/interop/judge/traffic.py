"""Has a whole broker write a store with work of every kind done, and work of every kind waiting."""

import json

from harness import wait_until
from harness.clock import HOUR, MINUTE, Clock, despite_a_disconnection
from harness.store import copy_store
from workloads import Traffic, ids_in

# Every kind of file rolls, and the log has more segments than any recovery reads.
CONF = {
    "mappedFileSizeCommitLog": 16384, "mappedFileSizeConsumeQueue": 400,
    "maxHashSlotNum": 100, "maxIndexNum": 400, "messageDelayLevel": "1s 30m 5h",
    "transactionCheckInterval": 3000, "transactionTimeOut": 3000, "transactionCheckMax": 1000,
}
TIMERS = {"timerWheelEnable": True, "mappedFileSizeTimerLog": 2048, "reviveQueueNum": 1,
          "transactionOpBatchInterval": 100}
TOPICS = {"orders": 2, "payments": 2, "reminders": 1}
HALF = "RMQ_SYS_TRANS_HALF_TOPIC"


def write(rocketmq, store, conf):
    """Two days of traffic. Beside the store, stale/ is a copy from the first day."""
    clock = Clock(store.parent / "clock")
    traffic = Traffic(store.parent.name, TOPICS)
    with rocketmq.cluster(store, conf=conf, clock=clock) as cluster:
        broker = cluster.broker
        for topic, queues in TOPICS.items():
            broker.create_topic(topic, queues)
        for group in ("billing", "shipping"):
            broker.create_group(group)
        due = _one_day(broker, traffic, clock)
        wait_until((store / "config/delayOffset.json").exists, "positions to be saved")
        broker.pause()
        copy_store(store, store.parent / "stale")
        broker.resume()
        clock.advance(25 * HOUR)
        _await_delivery(broker, due)
        _one_day(broker, traffic, clock)
        broker.stop()
    (store.parent / "clock").unlink()
    (store.parent / "stopped.json").write_text(json.dumps(clock.now()) + "\n")


def _one_day(broker, traffic, clock):
    """Returns the messages that will come due within a day."""
    def parked(count, topic, name, value):
        return traffic.messages(count, topic, properties={name: str(value)})

    def timers(count, wait):
        return parked(count if has_timers else 0, "reminders", "TIMER_DELIVER_MS", now + wait)

    has_timers, now = broker.conf["timerWheelEnable"] == "true", clock.now()
    soon = parked(8, "payments", "DELAY", 1)
    soon += parked(10 * has_timers, "reminders", "TIMER_DELAY_MS", 1500)
    later = parked(14, "payments", "DELAY", 2) + parked(6, "payments", "DELAY", 3)
    later += timers(12, 30 * MINUTE) + timers(6, 31 * MINUTE) + timers(10, 5 * HOUR)
    cancelled = timers(2, 30 * MINUTE) + timers(2, 5 * HOUR)
    halves = [traffic.message("payments", transaction=outcome)
              for outcome in ("commit", "rollback", "unknown") * 3]
    # A timer that is more than two days off is written again on the way.
    sends = soon + later + cancelled + timers(4, 60 * HOUR)
    sends += halves + traffic.messages(70, "orders")
    traffic.random.shuffle(sends)
    broker.send(sends)
    prefix = "" if broker.conf.get("appendTopicForTimerDeleteKey") == "false" else "reminders+"
    broker.send([traffic.message("reminders", properties={
        **one["properties"], "TIMER_DEL_UNIQKEY": prefix + one["msgId"]}) for one in cancelled])

    for message, level in zip(broker.pull("orders", 0)[-5:], (1, 1, 2, 3, -1)):
        broker.send_back("billing", message, level)
    for queue in range(TOPICS["orders"]):
        broker.commit_offset("billing", "orders", queue, broker.queue_range("orders", queue)[1])
    if has_timers:
        for popped in broker.pop("shipping", "orders", 1, 6, 30 * MINUTE, now=clock.now())[:3]:
            broker.acknowledge("shipping", popped)

    _await_delivery(broker, soon)
    for _ in range(2):  # Open transactions get several copies, with other messages between them.
        copies = broker.queue_range(HALF, 0)[1]
        wait_until(lambda: broker.queue_range(HALF, 0)[1] >= copies + 3, "a transaction check")
        broker.send(traffic.messages(8, "orders") + [traffic.batch("orders")])
    return later


def _await_delivery(broker, messages):
    def are_delivered():
        delivered = ids_in(broker, "payments") | ids_in(broker, "reminders")
        return {one["msgId"] for one in messages} <= delivered

    wait_until(lambda: despite_a_disconnection(are_delivered), "parked messages")
