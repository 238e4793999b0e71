"""Seeded traffic, for the tests and for the stores in testdata/. All of it is made up."""

import json
import random
import time
from base64 import b64encode

from harness import wait_until

# Small enough that a few hundred messages roll every kind of file.
SMALL_FILES = {"mappedFileSizeCommitLog": 262144, "mappedFileSizeConsumeQueue": 2000,
               "maxHashSlotNum": 400, "maxIndexNum": 1600}
LONGEST_TOPIC = "long-" + "x" * 122
# "Aa" and "BB" share a hash, and the last tag's is the lowest there is.
TOPICS = {"orders": 4, "payments": 2, "app-logs": 1, "TopicAa": 1, "TopicBB": 1, LONGEST_TOPIC: 1}
TAGS = [None, "created", "paid", "shipped", "Aa", "BB", "订单", "🚀", "polygenelubricants"]
WORDS = "basket coupon invoice refund stock total café São Paulo 订单 \"quoted\" tab\t".split(" ")


class Traffic:
    def __init__(self, seed, topics=TOPICS):
        self.random = random.Random(seed)
        self._topics = topics
        self._serial = 0

    def message(self, topic=None, **fields):
        """A message that the producer, the store module and `mqstore append` all accept."""
        self._serial += 1
        pick = self.random
        topic = topic or pick.choices(list(TOPICS), weights=[10, 4, 3, 1, 1, 1])[0]
        message = {
            "topic": topic, "queueId": pick.randrange(self._topics.get(topic, 1)),
            "msgId": f"{pick.getrandbits(128):032X}", "flag": pick.choice([0, 0, 0, 7, -1]),
            "keys": [f"order-{self._serial}", f"user-{pick.randrange(40)}"][:pick.randrange(3)],
            "properties": pick.choice([{}, {}, {"region": pick.choice(WORDS), "amount": "12"}]),
            "body": self.text(pick.randrange(1, 40)),
        }
        if tag := pick.choice(TAGS):
            message["tags"] = tag
        if pick.random() < 0.05:
            del message["body"]
            message["bodyBase64"] = b64encode(b"\xff" + pick.randbytes(200)).decode()
        if "body" in fields:
            message.pop("bodyBase64", None)
        return {**message, **fields}

    def messages(self, count, topic=None, **fields):
        return [self.message(topic, **fields) for _ in range(count)]

    def text(self, words):
        text = " ".join(self.random.choices(WORDS, k=words))
        return json.dumps({"seq": self._serial, "text": text}, ensure_ascii=False)

    def batch(self, topic):
        members = self.messages(self.random.randint(2, 8), topic)
        return {"topic": topic, "queueId": members[0]["queueId"], "batch": members}

    def mixed(self, count):
        """Plain, batched and compressed sends."""
        sends = self.messages(count)
        for _ in range(count // 40):
            sends.append(self.batch("orders"))
        for compression in ("zlib", "lz4", "zstd") * (1 + count // 300):
            sends.append(self.message("app-logs", body=self.text(1500), compress=compression))
        self.random.shuffle(sends)
        return sends

    def records(self, count, odd=False):
        """For the store module. `odd` adds what a client on IPv4 cannot have a broker store."""
        pick = self.random
        records = self.messages(count, bornHost="192.0.2.10:50312", storeHost="192.0.2.1:10911")
        for record in records if odd else []:
            record.update(pick.choices([
                {}, {"bornHost": "[2001:db8::10]:50312"}, {"storeHost": "[2001:db8::1]:10911"},
                {"sysFlag": 0x4}, {"sysFlag": 0x8}, {"sysFlag": 0xC}, {"body": b""},
            ], weights=[20, 2, 2, 1, 1, 1, 1])[0])
        return records


def create_topics(broker):
    for topic, queues in TOPICS.items():
        broker.create_topic(topic, queues)


def ids_in(broker, topic):
    return {message["msgId"] for message in broker.pull(topic)}


def run_broker_features(broker, traffic, count):
    """Sends, delays, transactions, retries, dead letters and committed offsets.

    Returns the messages that are left parked in the broker, each with its `kind`.
    """
    create_topics(broker)
    soon = traffic.messages(6, "payments", properties={"DELAY": "1"})
    late = [traffic.message("payments", properties={"DELAY": level}) for level in ("17", "18") * 2]
    halves = {outcome: traffic.messages(4, "payments", transaction=outcome)
              for outcome in ("commit", "rollback", "unknown")}
    broker.send(traffic.mixed(count // 2) + soon + late + sum(halves.values(), []))

    failed = broker.pull("orders", 0)[:8]
    broker.create_group("billing")
    for message, level in zip(failed, (1, 1, 1, 1, 1, -1, -1, 18)):
        broker.send_back("billing", message, level)
    for queue in range(TOPICS["orders"]):
        broker.commit_offset("billing", "orders", queue, broker.queue_range("orders", queue)[1])
    broker.commit_offset("audit", "payments", 0, 1)
    broker.send(traffic.mixed(count // 2))

    due = {message["msgId"] for message in soon + halves["commit"]}
    wait_until(lambda: due <= ids_in(broker, "payments"), "delayed and committed messages")
    wait_until(lambda: broker.queue_range("%RETRY%billing", 0)[1] == 5, "retries")
    return (_parked("delay", late) + _parked("half", halves["unknown"])
            + _parked("delay", [{**failed[7], "topic": "%RETRY%billing"}]))


def run_timers_and_pop(broker, traffic):
    """5.x, with the timer wheel on. Returns the timer messages that are left waiting."""
    broker.create_topic("reminders", 1)
    tomorrow = str(time.time_ns() // 1_000_000 + 86_400_000)
    soon = traffic.messages(5, "reminders", properties={"TIMER_DELAY_MS": "1500"})
    late = traffic.messages(3, "reminders", properties={"TIMER_DELIVER_MS": tomorrow})
    late += traffic.messages(2, "reminders", properties={"TIMER_DELAY_SEC": "7200"})
    cancelled = late.pop(0)
    broker.send([*soon, cancelled, *late, traffic.message("reminders", properties={
        "TIMER_DELIVER_MS": tomorrow, "TIMER_DEL_UNIQKEY": f"reminders+{cancelled['msgId']}"})])

    broker.create_group("shipping")
    popped = broker.pop("shipping", "orders", 1, count=8, invisible_millis=5000)
    for message in popped[:5]:
        broker.acknowledge("shipping", message)
    wait_until(lambda: broker.queue_range("%RETRY%shipping_orders", 0)[1] >= 3, "pop retries")
    wait_until(lambda: {message["msgId"] for message in soon} == ids_in(broker, "reminders"),
               "timer messages")
    return _parked("timer", late)


def _parked(kind, messages):
    return [{"kind": kind, "topic": message["topic"], "msgId": message["msgId"]}
            for message in messages]
