"""`trace` agrees with what real clients saw, for every message of a seeded workload."""

import os
import time

import pytest

from harness import wait_until
from support import body_of, mqstore
from workloads import SMALL_FILES, Traffic, ids_in

SEED = int(os.environ.get("MQSTORE_SEED", 1))
TRACES, GIVEN_UP = "RMQ_SYS_TRACE_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC"
HOUR, RETRIES = 3_600_000, 2
CONF = {**SMALL_FILES, "traceTopicEnable": True, "transactionCheckInterval": 500,
        "transactionTimeOut": 500, "transactionCheckMax": 2, "transactionOpBatchInterval": 100,
        "flushConsumerOffsetInterval": 200}
TIMERS = {"timerWheelEnable": True, "timerRollWindowSlot": 10, "recallMessageEnable": True}
# What a consumer is to do with a message; see Listener.java.
PLANS = ["", "s", "ss", "sss", "l", "sl"]
COPY_KINDS = {"queued", "committed", "retry"}
POP_KINDS = {"popped", "time-changed", "acked"}


def wait_for(condition, what):
    return wait_until(condition, what, interval=0.5)


class Workload:
    def __init__(self, broker):
        self.broker = broker
        self.traffic = Traffic(SEED, {"orders": 2})
        self.sent, self.attempts, self.pops = {}, {}, {}
        self.cancelled, self.recalled = set(), set()
        self.retried_pops, self.served, self.dead = [], set(), {}

    def message(self, topic="orders", properties=None, **fields):
        serial = len(self.sent)
        plans = {"billing": PLANS[serial % len(PLANS)], "audit": self.traffic.random.choice(PLANS)}
        message = self.traffic.message(topic, keys=["all", f"key-{serial}"], **fields, properties={
            name: value for name, value in {**plans, **(properties or {})}.items() if value})
        self.sent[message["msgId"]] = message
        return message

    def send(self, count, **fields):
        messages = [self.message(**fields) for _ in range(count)]
        self.broker.send(messages)
        return {message["msgId"] for message in messages}

    def send_transactions(self):
        """Returns those that are to arrive. The broker gives the undecided ones up."""
        committed = self.send(3, transaction="commit")
        undecided = self.send(2, transaction="unknown")
        rolled_back = self.broker.send([self.message(transaction="rollback") for _ in range(3)])
        self.await_records(GIVEN_UP, lambda found: undecided <= {one["msgId"] for one in found})
        self.await_records("RMQ_SYS_TRANS_OP_HALF_TOPIC", lambda found: {
            str(receipt["queueOffset"]) for receipt in rolled_back} <= {
                number for op in found for number in op["body"].split(",")})
        return committed

    def send_timers(self):
        """Returns those that are to arrive. The last is rolled, and is due after all others."""
        for millis in (7000, HOUR):
            due = {"TIMER_DELIVER_MS": str(time.time_ns() // 1_000_000 + millis)}
            target = self.message(properties=due)
            self.broker.send([target, self.traffic.message(
                "orders", keys=[], properties={**due, "TIMER_DEL_UNIQKEY": target["msgId"]})])
            self.cancelled.add(target["msgId"])
        self.recalled = self.send(1, properties={"TIMER_DELAY_SEC": "3600"}, recall=True)
        self.send(2, properties={"TIMER_DELAY_SEC": "3600"})
        return (self.send(2, properties={"TIMER_DELAY_SEC": "2"})
                | self.send(1, properties={"TIMER_DELAY_SEC": "13"}))

    def note_pop(self, kind, messages):
        for message in messages:
            self.pops.setdefault(message["msgId"], []).append(kind)
        return messages

    def pop(self, topic, count, millis):
        return self.note_pop("popped", self.broker.pop("shipping", topic, 0, count, millis))

    def ack(self, message):
        self.broker.acknowledge("shipping", message)
        self.note_pop("acked", [message])

    def change(self, message, millis):
        self.note_pop("time-changed", [message])
        return self.broker.change_invisible_time("shipping", message, millis)

    def start_pops(self):
        self.broker.create_topic("parcels", 1)
        self.broker.create_group("shipping")
        self.send(12, topic="parcels")
        popped = self.pop("parcels", 8, HOUR)
        self.traffic.random.shuffle(popped)
        self.ack(popped[0])
        self.broker.acknowledge_batch("shipping", self.note_pop("acked", popped[1:3]))
        self.change(popped[3], HOUR)
        self.ack(self.change(popped[4], HOUR))
        self.pop("parcels", 2, 1000)
        self.change(popped[5], 1000)

    def finish_pops(self):
        retries = "%RETRY%shipping_parcels"
        wait_for(lambda: self.broker.queue_range(retries, 0)[1] == 3, "pop retries")
        self.ack(self.pop(retries, 2, HOUR)[0])
        self.retried_pops = [one["msgId"] for one in self.broker.pull_here(retries, 0)]
        wait_for(lambda: self.broker.consumer_offset("shipping", retries, 0) == 2, "the offset")

    def start_consumer(self, group, trace):
        self.broker.create_group(group)
        self.broker.create_topic(f"%RETRY%{group}", 1)
        self.broker.call("Listener.start", group=group, topic="orders", trace=trace,
                         retries=RETRIES)

    def await_consumer(self, group):
        """Until it has done all that it is to do, and the broker has its offsets."""
        queues = [("orders", 0), ("orders", 1), (f"%RETRY%{group}", 0)]
        plans = [self.sent[key]["properties"].get(group, "")
                 for key in ids_in(self.broker, "orders")]
        total = sum(min(len(plan.rstrip("l")), RETRIES) + 1 for plan in plans)
        wait_for(lambda: len(self.broker.call("Listener.attempts", group=group)) >= total and all(
            (self.broker.consumer_offset(group, *queue) or 0) == self.broker.queue_range(*queue)[1]
            for queue in queues), f"{group} to finish")

    def stop_consumer(self, group):
        self.attempts[group] = self.broker.call("Listener.stop", group=group)

    def await_records(self, topic, condition):
        wait_for(lambda: condition(mqstore("dump", self.broker.store, "-t", topic).lines), topic)

    def await_traces(self):
        attempts = len(self.broker.call("Listener.attempts", group="billing"))
        decisions = sum("transaction" in message for message in self.sent.values())

        def has_all(records):
            entries = {tuple(entry.split(b"\1")) for one in records
                       for entry in body_of(one).split(b"\2") if entry}
            kinds = [entry[0] for entry in entries]
            return (kinds.count(b"SubBefore") == kinds.count(b"SubAfter") == attempts
                    and kinds.count(b"Recall") == len(self.recalled)
                    and sum(entry[0] == b"EndTransaction" and entry[12] == b"false"
                            for entry in entries) == decisions
                    and set(self.sent) <= {one[5].decode() for one in entries if one[0] == b"Pub"})
        self.await_records(TRACES, has_all)

    def note_what_is_served(self):
        topics = {message["topic"] for message in self.sent.values()}
        self.served = set().union(*(ids_in(self.broker, topic) for topic in topics))
        self.dead = {group: {one["msgId"] for one in self.broker.pull_here(f"%DLQ%{group}", 0)}
                     for group in self.attempts}

    def state_of(self, key):
        if key in self.served:
            return "queued"
        if key in self.cancelled | self.recalled:
            return "cancelled"
        outcome = self.sent[key].get("transaction")
        return {"rollback": "rolled-back", "unknown": "half", None: "delayed"}[outcome]

    def attempts_at(self, key, group):
        return [attempt for attempt in self.attempts[group] if attempt["msgId"] == key]

    def groups_of(self, key):
        if self.state_of(key) in ("cancelled", "rolled-back", "half"):
            return {}
        if self.sent[key]["topic"] == "parcels":
            steps = self.pops.get(key, [])
            return {"shipping": "waiting" if not steps else "consumed" if steps[-1] == "acked"
                    else "retrying" if key in self.retried_pops[2:] else "in-flight"}
        states = {}
        for group in self.attempts:
            attempts = self.attempts_at(key, group)
            states[group] = ("waiting" if not attempts else "consumed" if attempts[-1]["succeeded"]
                             else "dead-letter" if key in self.dead[group] else "retrying")
        return states


def run(workload, has_timers):
    broker = workload.broker
    broker.create_topic("orders", 2)
    broker.await_route(TRACES)
    arriving = workload.send(12) | workload.send(3, properties={"DELAY": "1"})
    arriving |= workload.send(1, body=workload.traffic.text(1500))
    workload.send(2, properties={"DELAY": "18"})
    if has_timers:
        arriving |= workload.send_timers()
        workload.start_pops()
    workload.start_consumer("billing", trace=True)
    workload.start_consumer("audit", trace=False)
    arriving |= workload.send_transactions()
    if has_timers:
        workload.finish_pops()
    wait_for(lambda: arriving <= ids_in(broker, "orders"), "delayed messages")
    workload.await_consumer("audit")
    workload.stop_consumer("audit")
    workload.send(6)
    workload.await_consumer("billing")
    workload.await_traces()
    workload.stop_consumer("billing")
    workload.note_what_is_served()


def verdicts_of(message):
    return message["state"], {one["group"]: one["state"] for one in message["groups"]}


def events_of(message, kinds, group=None):
    return [event for event in message["events"]
            if event["kind"] in kinds and event["group"] in (None, group)]


def check_events(workload, message):
    key, kinds = message["msgId"], [event["kind"] for event in message["events"]]
    sent = workload.sent[key]
    assert (message["topic"], message["keys"]) == (sent["topic"], sent["keys"])
    assert kinds[0] == "client-sent" and kinds.count("client-sent") == 1
    assert ("client-recalled" in kinds) == (key in workload.recalled)
    assert ("cancelled" in kinds) == (key in workload.cancelled | workload.recalled)
    if outcome := sent.get("transaction"):
        assert {"commit": "committed", "rollback": "rolled-back", "unknown": "given-up"}[
            outcome] in kinds
        assert outcome != "unknown" or "checked" in kinds
        assert outcome.replace("unknown", "not yet known") in [
            event["detail"] for event in events_of(message, {"client-decided"}, "interop-producer")]
    for group in workload.attempts:
        if attempts := workload.attempts_at(key, group):
            assert [(one["commitLogOffset"], one["reconsumeTimes"])
                    for one in events_of(message, COPY_KINDS, group)] == [
                        (one["commitLogOffset"], one["retry"]) for one in attempts]
    ends = {True: "client-succeeded", False: "client-failed"}
    reports = events_of(message, {"client-received", *ends.values()}, "billing")
    assert [(one["kind"], one["reconsumeTimes"]) for one in reports] == [
        (kind, one["retry"]) for one in workload.attempts_at(key, "billing")
        for kind in ("client-received", ends[one["succeeded"]])]
    assert [one["kind"] for one in events_of(message, POP_KINDS, "shipping")] == workload.pops.get(
        key, [])


@pytest.mark.releases("4.9.4", "5.5.0")
def test_trace_agrees_with_the_clients(rocketmq, tmp_path):
    store, has_timers = tmp_path / "store", rocketmq.number >= (5,)
    with rocketmq.cluster(store, conf={**CONF, **(TIMERS if has_timers else {})},
                          client={"trace": True}) as cluster:
        workload = Workload(cluster.broker)
        run(workload, has_timers)
        expected = {key: (workload.state_of(key), workload.groups_of(key)) for key in workload.sent}
        beside_broker = mqstore("trace", store, "-k", "all", "--json").json
        cluster.broker.stop()

    assert {one["msgId"]: one["state"] for one in beside_broker["messages"]} == {
        key: state for key, (state, _) in expected.items()}
    assert any("seconds old" in note for note in beside_broker["notes"])

    traced = mqstore("trace", store, "-k", "all", "--json").json["messages"]
    assert {message["msgId"]: verdicts_of(message) for message in traced} == expected
    for message in traced:
        check_events(workload, message)
        assert mqstore("trace", store, "--id", message["msgId"], "--json").json["messages"] == [
            message]

    seen = {event["kind"] for message in traced for event in message["events"]}
    seen |= {state for _, groups in expected.values() for state in groups.values()}
    assert {"waiting", "consumed", "retrying", "dead-letter", "delayed", "sent-back"} <= seen
    assert not has_timers or {"rolled", "time-changed", "in-flight"} <= seen
