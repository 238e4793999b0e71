"""`send` and `replay` against one name server and two brokers."""

import collections
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness import RELEASES, body_of, wait_until

TESTDATA = Path(__file__).resolve().parents[2] / "testdata"
MQSTORE = os.environ["MQSTORE"]
OLDEST_AND_NEWEST = pytest.mark.releases(RELEASES[0], RELEASES[-1])
# A JVM's first answers are slow, above all on a busy machine.
PATIENT = ["--timeout", "60s"]
BROKERS_OWN = {"CLUSTER", "WAIT", "MSG_REGION", "TRACE_ON"}
ASKED_FOR_PARKING = {
    "DELAY", "REAL_TOPIC", "REAL_QID", "TRAN_MSG", "PGROUP", "TRANSACTION_CHECK_TIMES",
    "__transactionId__"}


def mqstore(*arguments, stdin="", code=0, env=None):
    run = subprocess.run([MQSTORE, *map(str, arguments)], input=stdin, capture_output=True,
                         text=True, timeout=300, env={**os.environ, **(env or {})})
    assert run.returncode == code, run.stderr
    return run


def start(*arguments, **options):
    return subprocess.Popen([MQSTORE, *map(str, arguments)], stdout=subprocess.PIPE, text=True,
                            **options)


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def unpack(name, directory):
    """The store, and what RocketMQ reads from it."""
    subprocess.run(["tar", "--zstd", "-xf", TESTDATA / f"{name}.tar.zst", "-C", directory],
                   check=True)
    truth = (directory / name / "truth/messages.jsonl").read_text()
    return directory / name / "store", parse_lines(truth)


def numbers(count):
    return "".join(f"{number}\n" for number in range(count))


def consume(cluster, topic):
    return [{**message, "brokerName": broker.name}
            for broker in cluster.brokers for message in broker.pull(topic)]


def create_topic(cluster, topic):
    for broker in cluster.brokers:
        broker.create_topic(topic)


def by_queue(messages, essence):
    queues = collections.defaultdict(list)
    for message in messages:
        queues[message["topic"], message["queueId"]].append(essence(message))
    return queues


@pytest.fixture(scope="module")
def cluster(rocketmq, tmp_path_factory):
    """Shared by the tests, each of which has its own topics and leaves both brokers running."""
    home = tmp_path_factory.mktemp("target")
    conf = {"timerWheelEnable": rocketmq.number >= (5,), "messageDelayLevel": "1s 1m 10m 2h"}
    with rocketmq.cluster(home / "a", home / "b", conf=conf,
                          namesrv=rocketmq.new_namesrv()) as running:
        running.target = ["-n", running.namesrv.address]
        yield running


@OLDEST_AND_NEWEST
def test_the_consumer_gets_every_replayed_message_equal_and_in_order(cluster, tmp_path):
    store, truth = unpack("broker-4.9.8", tmp_path)
    ordinary = [message for message in truth
                if not message["topic"].startswith(("%", "RMQ_SYS_", "SCHEDULE_"))]
    assert "lacks" in mqstore("replay", store, *cluster.target, *PATIENT, code=2).stderr

    run = mqstore("replay", store, *cluster.target, *PATIENT, "--create-topics", "--json")
    assert json.loads(run.stdout)["sent"] == len(ordinary)

    def essence(ignored):
        return lambda message: (body_of(message), message["flag"], {
            name: value for name, value in message["properties"].items() if name not in ignored})

    got = [message for topic in {message["topic"] for message in ordinary}
           for message in consume(cluster, topic)]
    assert by_queue(got, essence(BROKERS_OWN)) == by_queue(
        ordinary, essence(BROKERS_OWN | ASKED_FOR_PARKING))
    assert {message["brokerName"] for message in got} == {"broker-a", "broker-b"}


@OLDEST_AND_NEWEST
def test_inner_batches_and_ipv6_records_arrive_as_plain_messages(cluster, tmp_path):
    store, truth = unpack("store-5.3.3-batchcq", tmp_path)
    create_topic(cluster, "BatchEvents")
    mqstore("replay", store, *cluster.target, *PATIENT, "-t", "BatchEvents")
    got = consume(cluster, "BatchEvents")
    assert len(got) == sum(int(message["properties"].get("INNER_NUM", 1))
                           for message in truth if message["topic"] == "BatchEvents")
    assert {message["sysFlag"] for message in got} == {0}
    assert len({message["msgId"] for message in got}) == len(got)


@OLDEST_AND_NEWEST
def test_pending_messages_keep_their_remaining_delay(rocketmq, cluster, tmp_path):
    now = int(time.time() * 1000)

    def parked(body, age_ms):  # Level 9 is five minutes.
        return json.dumps({
            "topic": "SCHEDULE_TOPIC_XXXX", "queueId": 8, "body": body,
            "storeTimestamp": now - age_ms,
            "properties": {"DELAY": "9", "REAL_TOPIC": "later", "REAL_QID": "0"}}) + "\n"

    mqstore("append", tmp_path / "store", "--keep-store-time",
            stdin=parked("overdue", 400_000) + parked("waiting", 10_000))
    mqstore("replay", tmp_path / "store", *cluster.target, *PATIENT, "--pending", "--create-topics")
    assert [message["body"] for message in consume(cluster, "later")] == ["overdue"]
    waiting, = [message for broker in cluster.brokers for message in parse_lines(
        mqstore("dump", broker.store, "--pending", "-t", "later").stdout)]
    if rocketmq.number >= (5,):
        assert abs(int(waiting["properties"]["TIMER_OUT_MS"]) - (now + 290_000)) <= 1000
    else:
        assert waiting["properties"]["DELAY"] == "3"


@OLDEST_AND_NEWEST
def test_every_way_of_sending_reaches_the_consumer(cluster):
    ways = [["--mode", "sync"], ["--mode", "async"], ["--mode", "oneway"], ["--batch"],
            ["--compress", "lz4"], ["--compress", "zstd"]]
    create_topic(cluster, "N%ways")
    for way in ways:
        mqstore("send", *cluster.target, *PATIENT, "--namespace", "N", "-t", "ways", *way,
                "--tags", "paid", "--property", "city=杭州", stdin=numbers(20) + "x" * 5000)
    wait_until(lambda: len(consume(cluster, "N%ways")) >= 21 * len(ways), "the oneway messages")
    got = collections.Counter((message["body"], message["tags"], message["properties"]["city"])
                              for message in consume(cluster, "N%ways"))
    assert got == {(body, "paid", "杭州"): len(ways) for body in [*numbers(20).split(), "x" * 5000]}

    ack, = parse_lines(mqstore("send", *cluster.target, *PATIENT, "-t", "made-on-the-way", "--ack",
                               stdin="first").stdout)
    broker, = [broker for broker in cluster.brokers if broker.name == ack["brokerName"]]
    broker.await_route("made-on-the-way")
    message, = broker.pull("made-on-the-way")
    for field in ("msgId", "offsetMsgId", "commitLogOffset", "queueId", "queueOffset"):
        assert ack[field] == message[field]


@OLDEST_AND_NEWEST
def test_a_killed_replay_resumes_with_no_gap(cluster, tmp_path):
    count, batch = 4000, 10
    mqstore("append", tmp_path / "store", "-t", "resumed", stdin=numbers(count))
    replay = ["replay", tmp_path / "store", *cluster.target, *PATIENT, "--create-topics",
              "--resume", tmp_path / "progress", "--batch-size", batch]
    with start(*replay, "--rate", 500, "--ack") as first:
        for _ in range(500):
            assert first.stdout.readline()
        wait_until(lambda: "resumed" in (tmp_path / "progress").read_text(), "saved progress")
        first.kill()
    report = json.loads(mqstore(*replay, "--json").stdout)
    assert 0 < report["alreadySent"] < count
    assert report["alreadySent"] + report["sent"] == count

    got = by_queue(consume(cluster, "resumed"), lambda message: int(message["body"]))
    for queue in range(4):
        assert list(dict.fromkeys(got["resumed", queue])) == list(range(queue, count, 4))


@OLDEST_AND_NEWEST
@pytest.mark.parametrize("fault", ["pause", "kill"])
def test_no_acknowledged_message_is_lost_with_a_broker(cluster, tmp_path, fault):
    count, victim, topic = 1500, cluster.brokers[0], f"after-{fault}"
    create_topic(cluster, topic)
    acks = []
    try:
        with start("send", *cluster.target, "-t", topic, "--ack", "--mode", "async", "--rate", 500,
                   "--timeout", "8s", "--latency-fault", stdin=subprocess.PIPE) as run:
            print(numbers(600), file=run.stdin, flush=True)
            for line in run.stdout:
                acks.append(json.loads(line))
                if len(acks) == 300:
                    getattr(victim, fault)()
                    print(numbers(count - 600), file=run.stdin)
                    run.stdin.close()
        assert run.returncode == 0
    finally:
        victim.resume() if victim.running else victim.start()

    assert len({ack["msgId"] for ack in acks}) == count
    assert {ack["brokerName"] for ack in acks[:300]} == {"broker-a", "broker-b"}
    assert {ack["brokerName"] for ack in acks[-300:]} == {"broker-b"}

    def place(message):
        return [message[field] for field in ("brokerName", "queueId", "queueOffset", "msgId")]

    victim.await_route(topic)
    stored = {tuple(place(message)) for message in consume(cluster, topic)}
    assert {tuple(place(ack)) for ack in acks} <= stored


def acl_settings(rocketmq, user, password):
    """ACL 1.0 for 4.x, and 2.0 for the releases that no longer have that."""
    if rocketmq.number < (5,):
        accounts = f"accounts:\n- accessKey: {user}\n  secretKey: {password}\n  admin: true\n"
        return {"conf": {"aclEnable": True}, "files": {"conf/plain_acl.yml": accounts}}
    package = "org.apache.rocketmq.auth"
    return {"conf": {
        "authenticationEnabled": True,
        "authenticationMetadataProvider":
            f"{package}.authentication.provider.LocalAuthenticationMetadataProvider",
        "initAuthenticationUser": json.dumps({"username": user, "password": password}),
        "innerClientAuthenticationCredentials":
            json.dumps({"accessKey": user, "secretKey": password})}}


@OLDEST_AND_NEWEST
def test_acl_and_tls(rocketmq, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    tls = ["-Dtls.test.mode.enable=false", f"-Dtls.server.keyPath={key}",
           f"-Dtls.server.certPath={certificate}"]
    namesrv = rocketmq.new_namesrv(options=[*tls, "-Dtls.server.mode=permissive"])
    user, password = "operator", "right-secret"
    with rocketmq.cluster(tmp_path / "store", namesrv=namesrv,
                          options=[*tls, "-Dtls.server.mode=enforcing"],
                          client={"accessKey": user, "secretKey": password, "tls": True},
                          **acl_settings(rocketmq, user, password)) as secured:
        secured.broker.create_topic("guarded")

        def send(body, *arguments, secret=password, code=2):
            keys = {"MQSTORE_ACCESS_KEY": user if secret else "", "MQSTORE_SECRET_KEY": secret}
            return mqstore("send", "-n", namesrv.address, *PATIENT, "-t", "guarded", "-q", 0,
                           *arguments, stdin=body, code=code, env=keys).stderr

        trusting = ["--tls-ca", certificate]
        send("single", *trusting, "--property", "city=杭州", code=0)
        send("batch", *trusting, "--batch", code=0)
        send("unverified", "--tls-insecure", code=0)
        assert "not trusted" in send("untrusted", "--tls")
        assert "TLS" in send("plain")
        assert "code" in send("unsigned", *trusting, secret="")
        refusal = send("forged", *trusting, secret="wrong-secret")
        assert "signature" in refusal.lower() and "wrong-secret" not in refusal
        # 4.x hangs up on a client without TLS, but still serves the request that it has read.
        stored = [message["body"] for message in secured.broker.pull("guarded")]
        assert [body for body in stored if body != "plain"] == [
            "single", "batch", "unverified"]
