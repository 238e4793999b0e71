"""The real Java client, pointed at one broker."""

import base64
import json
import time

from support import as_dumped

from .messages import for_java

# Request codes of the remoting protocol.
QUERY_CONSUMER_OFFSET, UPDATE_CONSUMER_OFFSET, CREATE_TOPIC, GET_ALL_TOPICS = 14, 15, 17, 21
SEARCH_OFFSET, GET_MAX_OFFSET, GET_MIN_OFFSET, GET_RUNTIME_INFO, SEND_BACK = 29, 30, 31, 28, 36
PULL, CREATE_GROUP, GET_ALL_GROUPS, POP, ACK = 11, 200, 201, 200050, 200051
BATCH_ACK, CHANGE_INVISIBLE_TIME = 200151, 200053
QUERY_NOT_FOUND = 22
READABLE = 4
HAS_SUBSCRIPTION = 4


class RequestFailed(Exception):
    def __init__(self, code, remark):
        super().__init__(f"response code {code}: {remark}")
        self.code = code


class BrokerClient:
    """Mixed into a broker, which supplies `name`, `address` and `call`."""

    def request(self, code, fields=None, body=None, address=None):
        """Any remoting request. Returns `fields` and `bodyBase64`, or raises RequestFailed."""
        response = self.call("Client.request", address=address or self.address, code=code,
                             fields=fields or {}, body=body)
        if response["code"] != 0:
            raise RequestFailed(response["code"], response["remark"])
        return response

    def request_json(self, code, fields=None):
        return json.loads(base64.b64decode(self.request(code, fields)["bodyBase64"]))

    def topics(self):
        """The broker's topic table, by name."""
        return self.request_json(GET_ALL_TOPICS)["topicConfigTable"]

    def groups(self):
        """The broker's table of consumer groups, by name."""
        return self.request_json(GET_ALL_GROUPS)["subscriptionGroupTable"]

    def create_topic(self, topic, queues=4, perm=6, attributes="", await_route=True):
        """`attributes` is as for mqadmin in 5.x, such as `+queue.type=BatchCQ`."""
        self.request(CREATE_TOPIC, {
            "topic": topic, "defaultTopic": "TBW102", "readQueueNums": queues,
            "writeQueueNums": queues, "perm": perm, "topicFilterType": "SINGLE_TAG",
            "topicSysFlag": 0, "order": False, "attributes": attributes})
        if await_route:
            self.await_route(topic)

    def create_group(self, group, **settings):
        self.request(CREATE_GROUP, body=json.dumps({"groupName": group, **settings}))

    def send(self, messages, await_dispatch=True):
        """Sends in order and waits for the dispatch. Returns a receipt for each.

        A message is mqstore's message object, whose body may be bytes. It may add `compress`
        (`lz4`, `zstd`) or `transaction` (`commit`, `rollback`, `unknown`), or hold a `batch` of
        others. Without a `queueId` the producer chooses the queue, and so the broker.
        On 5.x, a timer message with `recall` is recalled as soon as it has been sent.
        """
        receipts = self.call("Sender.send", broker=self.name,
                             messages=[for_java(message) for message in messages])
        if await_dispatch:
            self.await_dispatch()
        return receipts

    def has_dispatched(self):
        try:
            return int(self.request_json(GET_RUNTIME_INFO)["table"]["dispatchBehindBytes"]) <= 0
        except RequestFailed as failure:
            # 4.x cannot answer until it has sampled its statistics, a second after its start.
            if "NoSuchElementException" not in str(failure):
                raise
            return False

    def queue_range(self, topic, queue):
        """The queue's min and max offsets."""
        return tuple(self._offset(code, topic, queue) for code in (GET_MIN_OFFSET, GET_MAX_OFFSET))

    def pull(self, topic=None, queue=None, tags="*", sql=None):
        """Every message of a queue, a topic, or all readable topics, in that order.

        Each is as `mqstore dump` prints it, plus the queue `position` that it was pulled from.
        The 5.x client clears the compression bit of `sysFlag`.
        """
        self.await_dispatch()
        if queue is not None:
            start, end = self.queue_range(topic, queue)
            pulled = start < end and self.call(
                "Reader.pull", broker=self.name, topic=topic, queueId=queue, start=start, end=end,
                tags=tags, sql=sql)
            return [as_dumped(message) for message in pulled or []]
        table = self.topics()
        # The broker's own BenchmarkTest has 1,024 empty queues.
        names = [topic] if topic else sorted(
            name for name in table if table[name]["perm"] & READABLE and name != "BenchmarkTest")
        return [message for name in names for number in range(table[name]["readQueueNums"])
                if self._offset(GET_MAX_OFFSET, name, number) > 0
                for message in self.pull(name, number, tags, sql)]

    def pull_here(self, topic, queue):
        """A queue's messages from this very broker. `pull` lets the client choose a replica."""
        position, end = self.queue_range(topic, queue)
        messages = []
        while position < end:
            response = self.request(PULL, {
                "consumerGroup": "TOOLS_CONSUMER", "topic": topic, "queueId": queue,
                "queueOffset": position, "maxMsgNums": 32, "sysFlag": HAS_SUBSCRIPTION,
                "commitOffset": 0, "suspendTimeoutMillis": 0, "subscription": "*",
                "subVersion": 0, "expressionType": "TAG"})
            pulled = self.call("Reader.decode", bodyBase64=response["bodyBase64"])
            messages += [{**as_dumped(message), "position": position + number}
                         for number, message in enumerate(pulled)]
            position = int(response["fields"]["nextBeginOffset"])
        return messages

    def find_by_key(self, topic, key, unique=False):
        """At most 64 messages, through the index. With `unique`, the key is a msgId."""
        found = self.call("Reader.byKey", topic=topic, key=key, unique=unique)
        return [as_dumped(message) for message in found]

    def find_by_offset_id(self, topic, offset_id):
        """The client asks the broker whose address is inside the id."""
        return as_dumped(self.call("Reader.byOffsetId", topic=topic, id=offset_id))

    def consumer_offset(self, group, topic, queue, **fields):
        """The broker's queryConsumerOffset; None for QUERY_NOT_FOUND."""
        try:
            return self._offset(QUERY_CONSUMER_OFFSET, topic, queue, consumerGroup=group, **fields)
        except RequestFailed as failure:
            if failure.code != QUERY_NOT_FOUND:
                raise
            return None

    def commit_offset(self, group, topic, queue, offset):
        self.create_group(group)
        self.request(UPDATE_CONSUMER_OFFSET, {
            "consumerGroup": group, "topic": topic, "queueId": queue, "commitOffset": offset})

    def offset_at_time(self, topic, queue, timestamp):
        return self._offset(SEARCH_OFFSET, topic, queue, timestamp=timestamp)

    def send_back(self, group, message, delay_level=0):
        """What a push consumer does when it fails. Level -1 is straight to the dead letters."""
        self.request(SEND_BACK, {
            "group": group, "offset": message["commitLogOffset"], "delayLevel": delay_level,
            "originMsgId": message["msgId"], "originTopic": message["topic"], "unitMode": False,
            "maxReconsumeTimes": 16})

    def pop(self, group, topic, queue, count, invisible_millis, now=None):
        """5.x: takes messages out of the group's sight for a while. Each has a `receipt`."""
        response = self.request(POP, {
            "consumerGroup": group, "topic": topic, "queueId": queue, "maxMsgNums": count,
            "invisibleTime": invisible_millis, "pollTime": 0, "initMode": 0,
            "bornTime": now or time.time_ns() // 1_000_000})
        popped = self.call("Reader.decode", bodyBase64=response["bodyBase64"])
        receipt = "{start} {popTime} {invisibleTime} {reviveQid} 0 {broker} {queue}".format(
            start=popped[0]["queueOffset"], broker=self.name, queue=queue, **response["fields"])
        return [{**as_dumped(message), "receipt": receipt} for message in popped]

    def acknowledge(self, group, popped):
        self.request(ACK, {
            "consumerGroup": group, "topic": popped["topic"], "queueId": popped["queueId"],
            "offset": popped["queueOffset"], "extraInfo": popped["receipt"]})

    def acknowledge_batch(self, group, popped):
        """They must come from one pop."""
        start, time_popped, invisible, revive_queue = map(int, popped[0]["receipt"].split()[:4])
        bits = sum(1 << message["queueOffset"] - start for message in popped)
        self.request(BATCH_ACK, body=json.dumps({"brokerName": self.name, "acks": [{
            "c": group, "t": popped[0]["topic"], "r": "0", "so": start, "q": popped[0]["queueId"],
            "rq": revive_queue, "pt": time_popped, "it": invisible,
            "b": base64.b64encode(bits.to_bytes(4, "little")).decode()}]}))

    def change_invisible_time(self, group, popped, invisible_millis):
        """Returns the message with its new `receipt`."""
        response = self.request(CHANGE_INVISIBLE_TIME, {
            "consumerGroup": group, "topic": popped["topic"], "queueId": popped["queueId"],
            "offset": popped["queueOffset"], "extraInfo": popped["receipt"],
            "invisibleTime": invisible_millis})
        receipt = "{queueOffset} {popTime} {invisibleTime} {reviveQid} 0 {broker} {queueId}".format(
            broker=self.name, **popped, **response["fields"])
        return {**popped, "receipt": receipt}

    def _offset(self, code, topic, queue, **fields):
        response = self.request(code, {"topic": topic, "queueId": queue, **fields})
        return int(response["fields"]["offset"])
