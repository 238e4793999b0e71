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
BUSY, ILLEGAL, NO_TOPIC = 2, 13, 17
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
    """

    def __init__(self):
        self.topics = {}
        self.brokers = ["broker-a", "broker-b"]
        self.stored, self.requests = [], []
        self.intercept = lambda request: None
        self.version, self.config, self.secret, self.tls = 409, "", None, None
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
        if request.code in (SEND, SEND_BATCH):
            refusal = self._check_signature(request) or self.intercept(request)
            return (refusal, {}, "") if refusal else (0, self._store(request), "")
        if request.code == CREATE_TOPIC:
            self.topics[request.fields["topic"]] = int(request.fields["writeQueueNums"])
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
