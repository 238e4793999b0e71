"""Moving groups and typed topics with `replay`, to a broker and through a proxy."""

import json
import ssl
import subprocess

import pytest

from fake_rocketmq import FakeCluster
from harness import RELEASES, wait_until
from support import MQSTORE, TINY, Fixture, jsonl, mqstore

OLDEST_AND_NEWEST = pytest.mark.releases(RELEASES[0], RELEASES[-1])
GET_ALL_GROUPS = 201


@pytest.fixture(scope="module")
def broker(rocketmq, tmp_path_factory):
    """It creates nothing by itself, so what it has is what `replay` made."""
    conf = {"autoCreateTopicEnable": False, "autoCreateSubscriptionGroup": False,
            "timerWheelEnable": rocketmq.number >= (5,)}
    with rocketmq.cluster(tmp_path_factory.mktemp("target") / "store", conf=conf,
                          namesrv=rocketmq.new_namesrv()) as cluster:
        cluster.broker.create_group("interop-reader")
        yield cluster.broker


def replay(store, server, *arguments, code=0):
    return mqstore("replay", store, "-n", server.address, "--timeout", "60s", "--json", *arguments,
                   code=code)


def edit_table(store, name, change):
    path = store / "config" / name
    document = json.loads(path.read_text()) if path.exists() else {}
    change(document)
    path.write_text(json.dumps(document))


def typed_store(store, topics, messages):
    mqstore("append", store, *TINY, stdin=jsonl(messages))

    def describe(document):
        for topic, fields in topics.items():
            document["topicConfigTable"][topic].update(fields)

    edit_table(store, "topics.json", describe)


def consume(broker, group, topic, expected):
    """The ids of what a push consumer of the group gets from the topic and from its retries."""
    places = broker.call("Group.consume", group=group, topic=topic, expected=expected)
    ids = {message["commitLogOffset"]: message["msgId"]
           for message in mqstore("dump", broker.store, "--no-body").lines}
    return sorted(ids[place] for place in places)


@OLDEST_AND_NEWEST
def test_two_groups_go_on_where_they_were(broker, tmp_path):
    source = Fixture("broker-4.9.8", tmp_path)
    offsets = source.store / "config/consumerOffset.json"
    offsets.write_text(offsets.read_text().replace('@billing":{0:22', '@billing":{0:20')
                       .replace("0:69,1:76", "0:69,1:300"))
    committed = {(row["group"], row["topic"], row["queueId"]): row["offset"]
                 for row in source.truth("offsets") if row["topic"] == "orders"}
    # Each group is now ahead in some queue, and billing has two retries to take.
    committed.update({("billing", "%RETRY%billing", 0): 20, ("analytics", "orders", 1): 300})
    # Its waiting retries fall due by the calendar, so they are marked as delivered.
    parked = {message["queueId"] + 1: message["queueOffset"] + 1
              for message in source.truth("messages") if message["topic"] == "SCHEDULE_TOPIC_XXXX"}
    (source.store / "config/delayOffset.json").write_text(json.dumps({"offsetTable": parked}))

    # The target's queue 0 has a message, which both groups have consumed.
    broker.create_topic("orders")
    broker.send([{"topic": "orders", "queueId": 0, "body": "earlier"}])
    move = ["-g", "billing", "-g", "analytics", "--unconsumed", "--carry-offsets", "-t", "orders",
            "--resume", tmp_path / "progress"]
    assert "would miss" in replay(source.store, broker.namesrv, *move, code=2).err
    for group in ("billing", "analytics"):
        broker.commit_offset(group, "orders", 0, 1)
    replay(source.store, broker.namesrv, *move)

    broker.await_dispatch()
    for group in ("billing", "analytics"):
        expected = sorted(
            message["properties"]["UNIQ_KEY"] for message in source.truth("messages")
            if message["queueOffset"] >= committed.get(
                (group, message["topic"], message["queueId"]), float("inf")))
        assert consume(broker, group, "orders", len(expected)) == expected


@OLDEST_AND_NEWEST
def test_new_groups_get_their_settings_and_their_waiting_retries(broker, tmp_path):
    store = tmp_path / "store"
    retry = {"DELAY": "3", "REAL_TOPIC": "%RETRY%first", "REAL_QID": "0", "RETRY_TOPIC": "jobs"}
    typed_store(store, {}, [
        *({"topic": "jobs", "queueId": 0, "body": "x", "msgId": f"job-{n}"} for n in range(3)),
        # The sixteenth retry is the last, which a broker would make a dead letter if sent plainly.
        {"topic": "SCHEDULE_TOPIC_XXXX", "queueId": 2, "body": "x", "msgId": "retry",
         "reconsumeTimes": 16, "properties": retry}])
    edit_table(store, "consumerOffset.json", lambda document: document.update(
        offsetTable={"jobs@first": {0: 2}, "jobs@second": {0: 1}}))
    edit_table(store, "subscriptionGroup.json", lambda document: document.update(
        subscriptionGroupTable={"first": {"retryMaxTimes": 5, "consumeEnable": False}}))
    report = replay(store, broker.namesrv, "-g", "first", "-g", "second", "--unconsumed",
                    "--carry-offsets", "--create-topics").json
    assert report["createdGroups"] == ["first", "second"]
    listed = broker.request_json(GET_ALL_GROUPS)["subscriptionGroupTable"]
    assert listed["first"]["retryMaxTimes"] == 5

    retried, = wait_until(lambda: broker.pull("%RETRY%first"), "the retry to fall due", interval=1)
    assert retried["reconsumeTimes"] == 16
    assert consume(broker, "first", "jobs", 2) == ["job-2", "retry"]
    assert consume(broker, "second", "jobs", 2) == ["job-1", "job-2"]


@OLDEST_AND_NEWEST
def test_created_topics_keep_their_type(rocketmq, broker, tmp_path):
    attributes = {"message.type": "FIFO", "cleanup.policy": "COMPACTION"}
    typed_store(tmp_path / "store", {"typed": {"order": True, "attributes": attributes}},
                [{"topic": "typed", "body": "x", "keys": ["k"]}])
    replay(tmp_path / "store", broker.namesrv, "--create-topics")
    batches = Fixture("store-5.3.3-batchcq", tmp_path)
    report = replay(batches.store, broker.namesrv, "-t", "BatchEvents", "--create-topics").json

    topics = broker.topics()
    assert "typed" in topics
    if rocketmq.number >= (5,):
        assert topics["typed"]["order"] and not topics["BatchEvents"]["order"]
        assert topics["typed"]["attributes"] == attributes
        assert topics["BatchEvents"]["attributes"] == {"queue.type": "BatchCQ"}
    got = broker.pull("BatchEvents")
    expected = mqstore("dump", batches.store, "-t", "BatchEvents", "--unpack").lines
    assert len(got) == report["sent"] == sum(
        int(message["properties"].get("INNER_NUM", 1))
        for message in batches.truth("messages") if message["topic"] == "BatchEvents")

    def essence(messages):
        return [(message["msgId"], message.get("tags"), message.get("body"))
                for message in sorted(messages, key=lambda message: message["queueId"])]

    assert essence(got) == essence(expected)


@pytest.mark.releases(*RELEASES[1:])
def test_typed_topics_and_offsets_pass_a_proxy(rocketmq, broker, tmp_path):
    store = tmp_path / "store"
    types = {"steps": "FIFO", "reminders": "DELAY", "paid": "TRANSACTION", "plain": "NORMAL"}
    steps = [{"topic": "steps", "queueId": 0, "body": "x", "msgId": f"step-{number}",
              "properties": {"__SHARDINGKEY": key}} for number, key in enumerate("aabbba")]
    typed_store(store, {topic: {"attributes": {"message.type": kind}}
                        for topic, kind in types.items()},
                steps + [{"topic": topic, "body": "x", "msgId": topic} for topic in [*types][1:]])
    edit_table(store, "consumerOffset.json", lambda document: document.update(
        offsetTable={"steps@ahead": {0: 3}, "steps@behind": {0: 0}}))
    for topic, kind in {**types, "sent": "FIFO"}.items():
        broker.create_topic(topic, attributes=f"+message.type={kind}")
    move = ["-g", "ahead", "-g", "behind", "--unconsumed", "--carry-offsets"]

    def arrived(topic):
        """A proxy gives its broker three seconds, so on a busy machine a message may come twice."""
        return list(dict.fromkeys((message["msgId"], message["properties"].get("__SHARDINGKEY"))
                                  for message in broker.pull(topic)))

    with rocketmq.proxy(broker.namesrv) as proxy:
        def send(messages):
            return mqstore("send", "-n", proxy.address, "--timeout", "60s", "--batch", "-t", "sent",
                           "--input", "jsonl", stdin=jsonl(messages), code=None)

        # Until it has heard from the broker, a proxy takes a topic to have no type.
        wait_until(lambda: send(steps[:1]).code == 0, "the proxy to serve", interval=1)
        assert send(steps).code == 0
        assert "expected type is FIFO" in send([{"body": "no key"}]).err

        assert "Through a proxy" in replay(store, proxy, "--map-topic", "plain=absent",
                                           "--create-topics", code=2).err
        assert "Through a proxy" in replay(store, proxy, *move, code=2).err
        for group in ("ahead", "behind"):
            broker.create_group(group)
        replay(store, proxy, *move)
        for topic in [*types][1:]:
            replay(store, proxy, "-t", topic)
            assert arrived(topic) == [(topic, None)]

    expected = [(step["msgId"], step["properties"]["__SHARDINGKEY"]) for step in steps]
    assert arrived("steps") == arrived("sent") == expected
    assert not any("TRANSFER_FLAG" in message["properties"] for message in broker.pull("steps"))
    assert set(consume(broker, "ahead", "steps", 3)) == {"step-3", "step-4", "step-5"}


@pytest.mark.parametrize("bundle", [
    "pki/tls/certs/ca-bundle.crt", "pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "ssl/ca-bundle.pem", "ssl/certs/ca-certificates.crt"])
def test_authorities_are_found_where_other_distributions_keep_them(tmp_path, bundle):
    pem = tmp_path / "etc" / bundle
    pem.parent.mkdir(parents=True)
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem],
                   check=True, capture_output=True)
    cluster = FakeCluster()
    cluster.topics["orders"], cluster.tls = 1, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    cluster.tls.load_cert_chain(pem)
    elsewhere = 'mount -t tmpfs none /usr/lib/ssl && mount -n --bind "$0" /etc && exec "$@"'

    def send(*environment):
        return subprocess.run(
            ["unshare", "--mount", "sh", "-c", elsewhere, tmp_path / "etc", "env", "-u",
             "SSL_CERT_FILE", "-u", "SSL_CERT_DIR", *environment, MQSTORE, "send", "-n",
             cluster.address, "-t", "orders", "--tls", "--timeout", "60s"],
            input="x", capture_output=True, text=True).stderr

    try:
        assert "not trusted" in send("SSL_CERT_FILE=/dev/null")
        complaint = send()
        assert cluster.bodies() == ["x"], complaint
    finally:
        cluster.close()
