"""A name server and brokers on loopback ports, which keep what they are sent and can misbehave."""
import base64
import collections
import contextlib
import hmac
import json
import socket
import struct
import threading

CREATE_TOPIC, BROKER_CONFIG, ROUTE, CLUSTER_INFO, SEND, SEND_BATCH = 17, 26, 105, 106, 310, 320
QUERY_OFFSET, UPDATE_OFFSET, MAX_OFFSET, MIN_OFFSET = 14, 15, 30, 31
CREATE_GROUP, ALL_GROUPS, CONSUMERS, TOPIC_CONFIG = 200, 201, 203, 351
BUSY, NOT_SUPPORTED, ILLEGAL, NO_TOPIC, NO_BNAME, NOT_FOUND = 2, 3, 13, 17, 15, 22
NO_GROUP, NO_CONSUMER = 26, 206
ONEWAY = 2
Request = collections.namedtuple("Request", "code opaque flag fields body")


def read_request(stream):
    prefix = stream.read(8)
    if len(prefix) < 8:
        return None
    size, header_size = struct.unpack(">II", prefix)
    if header_size >> 24 != 1:
        return None
    header = stream.read(header_size & 0xFFFFFF)
    body = stream.read(size - 4 - len(header))
    if len(header) + len(body) + 4 < size:
        return None
    code, _, _, opaque, flag = struct.unpack_from(">hBhii", header)
    fields, at = {}, 21
    while at < len(header):
        name, at = sized(header, at, ">H")
        value, at = sized(header, at, ">I")
        fields[name.decode()] = value.decode()
    return Request(code, opaque, flag, fields, body)


def sized(data, at, length_format):
    start = at + struct.calcsize(length_format)
    end = start + struct.unpack_from(length_format, data, at)[0]
    return data[start:end], end


def parse_properties(text):
    return dict(pair.split("\1", 1) for pair in text.split("\2") if pair)


def message_type(properties):
    """As TopicMessageType of 5.5.0 reads it."""
    marks = {"TRAN_MSG": "TRANSACTION", "DELAY": "DELAY", "TIMER_DELIVER_MS": "DELAY",
             "__SHARDINGKEY": "FIFO", "_SYS_MSG_PRIORITY_": "PRIORITY", "__LITE_TOPIC": "LITE"}
    return next((kind for name, kind in marks.items() if name in properties), "NORMAL")


def messages_in(request):
    fields = request.fields
    shared = {"topic": fields["b"], "queueId": int(fields["e"]), "sysFlag": int(fields["f"]),
              "bornTimestamp": int(fields["g"]), "reconsumeTimes": int(fields["j"]),
              "group": fields["a"], "batched": fields["m"] == "true"}
    if not shared["batched"]:
        yield {**shared, "flag": int(fields["h"]), "body": request.body,
               "properties": parse_properties(fields["i"])}
    at = 0
    while shared["batched"] and at < len(request.body):
        flag, = struct.unpack_from(">i", request.body, at + 12)
        body, at = sized(request.body, at + 16, ">I")
        properties, at = sized(request.body, at, ">H")
        yield {**shared, "flag": flag, "body": body,
               "properties": parse_properties(properties.decode())}


class FakeCluster:
    """One port is the name server and both brokers, which a send tells apart by its field `n`.

    `intercept(request)` sees each send first. It may wait, or return a response code to refuse it.
    With `is_proxy`, the port serves only what the remoting port of a 5.3.2 proxy does.
    """

    def __init__(self):
        self.topics = {}
        self.brokers = ["broker-a", "broker-b"]
        self.stored, self.requests = [], []
        self.intercept = lambda request: None
        self.version, self.config, self.secret, self.tls = 409, "", None, None
        self.is_proxy = False
        self.attributes = collections.defaultdict(dict)  # By topic.
        self.groups, self.consuming = {}, set()  # Settings by (broker, group); names.
        self.committed = {}  # By (group, topic, broker, queue id).
        self._offsets = collections.Counter()
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def bodies(self):
        return [message["body"].decode() for message in self.stored]

    def sends(self):
        return [request for request in self.requests if request.code in (SEND, SEND_BATCH)]

    def put(self, topic, broker, queue, body):
        """Stores a message of another producer."""
        fields = {"a": "other", "b": topic, "n": broker, "e": str(queue), "f": "0", "g": "0",
                  "h": "0", "i": f"UNIQ_KEY\1{body}", "j": "0", "m": "false"}
        self._store(Request(SEND, 0, 0, fields, body.encode()))

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                peer, _ = self._listener.accept()
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[peer], daemon=True).start()

    def _serve(self, peer):
        with contextlib.suppress(OSError), peer:
            if self.tls:
                peer = self.tls.wrap_socket(peer, server_side=True)
            with peer, peer.makefile("rb") as stream:
                while request := read_request(stream):
                    self.requests.append(request)
                    code, fields, body = self._answer(request)
                    header = json.dumps({"code": code, "flag": 1, "opaque": request.opaque,
                                         "version": self.version, "extFields": fields}).encode()
                    if not request.flag & ONEWAY:
                        peer.sendall(struct.pack(">II", 4 + len(header) + len(body), len(header))
                                     + header + body.encode())

    def _answer(self, request):
        if self.is_proxy and (refusal := self._check_as_proxy(request)):
            return refusal, {}, ""
        if request.code in (SEND, SEND_BATCH):
            refusal = self._check_signature(request) or self.intercept(request)
            return (refusal, {}, "") if refusal else (0, self._store(request), "")
        if request.code == CREATE_TOPIC:
            self.topics[request.fields["topic"]] = int(request.fields["writeQueueNums"])
            self.attributes[request.fields["topic"]] = dict(
                change.removeprefix("+").split("=")
                for change in request.fields.get("attributes", "").split(",") if change)
        if request.code == TOPIC_CONFIG:
            return 0, {}, json.dumps({"attributes": self.attributes[request.fields["topic"]]})
        if answer := self._answer_about_groups(request):
            return answer
        brokers = [{"cluster": "fake", "brokerName": name, "brokerAddrs": {"0": self.address}}
                   for name in self.brokers]
        if request.code == CLUSTER_INFO:
            return 0, {}, json.dumps({"brokerAddrTable": dict(zip(self.brokers, brokers))})
        if request.code != ROUTE:
            return 0, {}, self.config if request.code == BROKER_CONFIG else ""
        if request.fields["topic"] not in self.topics:
            return NO_TOPIC, {}, ""
        queues = [{"brokerName": name, "perm": 6,
                   "writeQueueNums": self.topics[request.fields["topic"]]} for name in self.brokers]
        return 0, {}, json.dumps({"brokerDatas": brokers, "queueDatas": queues})

    def _answer_about_groups(self, request):
        broker, group, topic, queue = map(
            request.fields.get, ("bname", "consumerGroup", "topic", "queueId"))
        place = group, topic, broker, int(queue or 0)
        if request.code in (MIN_OFFSET, MAX_OFFSET):
            end = self._offsets[topic, broker, queue]
            return 0, {"offset": str(end if request.code == MAX_OFFSET else 0)}, ""
        if request.code == QUERY_OFFSET:
            found = place in self.committed
            return (0, {"offset": str(self.committed[place])}, "") if found else (NOT_FOUND, {}, "")
        if request.code == UPDATE_OFFSET:
            if (broker, group) not in self.groups:
                return NO_GROUP, {}, ""
            self.committed[place] = int(request.fields["commitOffset"])
        if request.code == CREATE_GROUP:
            settings = json.loads(request.body)
            self.groups[broker, settings["groupName"]] = settings
        if request.code == ALL_GROUPS:
            return 0, {}, json.dumps({"subscriptionGroupTable": {
                name: settings for (at, name), settings in self.groups.items() if at == broker}})
        if request.code == CONSUMERS:
            online = group in self.consuming
            return (0, {}, '{"connectionSet":[{}]}') if online else (NO_CONSUMER, {}, "")
        return None

    def _check_as_proxy(self, request):
        if request.code in (CREATE_TOPIC, BROKER_CONFIG, CLUSTER_INFO, CREATE_GROUP, ALL_GROUPS,
                            TOPIC_CONFIG):
            return NOT_SUPPORTED
        if request.code in (SEND, SEND_BATCH) and not request.fields["b"].startswith("%RETRY%"):
            header = parse_properties(request.fields["i"])
            expected = self.attributes[request.fields["b"]].get("message.type", "NORMAL")
            if "TRANSFER_FLAG" not in header and expected not in (message_type(header), "MIXED"):
                return ILLEGAL
        passed_on = (SEND_BATCH, QUERY_OFFSET, UPDATE_OFFSET, MAX_OFFSET, MIN_OFFSET)
        return NO_BNAME if request.code in passed_on and "bname" not in request.fields else None

    def _check_signature(self, request):
        if self.secret is None:
            return None
        signed = "".join(value for name, value in sorted(request.fields.items())
                         if name != "Signature").encode() + request.body
        expected = base64.b64encode(hmac.digest(self.secret.encode(), signed, "sha1")).decode()
        return None if request.fields.get("Signature") == expected else 16

    def _store(self, request):
        queue = tuple(request.fields[name] for name in "bne")
        with self._lock:
            first, ids = self._offsets[queue], []
            for message in messages_in(request):
                ids.append(f"7F00000100002A9F{len(self.stored):016X}")
                self.stored.append({**message, "brokerName": request.fields["n"],
                                    "queueOffset": self._offsets[queue]})
                self._offsets[queue] += 1
        return {"queueOffset": str(first), "msgId": ",".join(ids)}
