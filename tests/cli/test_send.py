import json
import os
import signal
import socket
import ssl
import subprocess
import threading
import time
import zlib

import pytest

from fake_rocketmq import BUSY, ILLEGAL, FakeCluster
from support import jsonl, mqstore, start

LINES = [str(number) for number in range(40)]
TEXT = "\n".join(LINES) + "\n"
BARE = {name: value for name, value in os.environ.items()
        if name != "NAMESRV_ADDR" and not name.startswith("MQSTORE_")}


@pytest.fixture
def cluster():
    fake = FakeCluster()
    fake.topics["orders"] = 2
    yield fake
    fake.close()


def send(cluster, *arguments, stdin=TEXT, env=BARE, **options):
    return mqstore("send", "-n", cluster.address, "--timeout", "60s", *arguments, stdin=stdin,
                   env=env, **options)


@pytest.mark.parametrize("how", ["--mode=sync", "--mode=async", "--mode=oneway", "--batch"])
def test_every_mode_delivers_every_line(cluster, how):
    report = send(cluster, "-t", "orders", how, "--json").json
    assert (report["sent"], report["failed"], report["retried"]) == (40, 0, 0)
    assert sorted(cluster.bodies()) == sorted(LINES)
    assert len({message["properties"]["UNIQ_KEY"] for message in cluster.stored}) == 40


def test_queues_of_all_brokers_take_turns(cluster):
    send(cluster, "-t", "orders")
    assert {message["queueOffset"] for message in cluster.stored} == set(range(10))


def test_batch_size_bounds_a_request(cluster):
    send(cluster, "-t", "orders", "-q", 1, "--batch-size", 8)
    assert cluster.bodies() == LINES
    assert 5 <= len(cluster.sends()) < 40


def test_fields_are_sent_as_asked_but_for_what_could_harm_the_broker(cluster):
    message = {"topic": "orders", "queueId": 1, "body": "b", "tags": "paid", "keys": ["k", "l"],
               "msgId": "ID", "flag": 7, "sysFlag": 0x3E, "bornTimestamp": 5, "reconsumeTimes": 2,
               "properties": {"DELAY": "3", "__CRC32#": "1", "INNER_BASE": "4", "city": "杭州"}}
    send(cluster, "--batch", "--producer-group", "shop", stdin=jsonl([message]))
    assert cluster.stored == [{
        "topic": "orders", "brokerName": "broker-a", "queueId": 1, "queueOffset": 0, "body": b"b",
        "flag": 7, "sysFlag": 2, "bornTimestamp": 5, "reconsumeTimes": 2, "group": "shop",
        "batched": False,
        "properties": {"DELAY": "3", "KEYS": "k l", "TAGS": "paid", "UNIQ_KEY": "ID", "city": "杭州"},
    }]


def test_large_bodies_are_compressed(cluster):
    send(cluster, "-t", "orders", stdin="x" * 4096)
    assert cluster.stored[0]["sysFlag"] == 0x301
    assert zlib.decompress(cluster.stored[0]["body"]) == b"x" * 4096


def test_a_key_keeps_its_queue_and_its_order_when_the_broker_is_busy(cluster):
    cluster.intercept = lambda request: BUSY if len(cluster.sends()) % 7 == 0 else None
    messages = [{"topic": "orders", "keys": "abc"[int(body) % 3], "body": body} for body in LINES]
    report = send(cluster, "--by-key", "--mode", "async", "--json", stdin=jsonl(messages)).json
    assert report["retried"] > 0
    # Java's hash codes of the keys are 97, 98 and 99.
    for number, queue in enumerate([("broker-a", 1), ("broker-b", 0), ("broker-b", 1)]):
        assert [message["body"].decode() for message in cluster.stored
                if (message["brokerName"], message["queueId"]) == queue] == LINES[number::3]


def test_by_key_without_a_key_gets_one_warning(cluster):
    assert send(cluster, "-t", "orders", "--by-key").err.count("--by-key has no effect") == 1


def test_acks_say_where_each_message_is(cluster):
    acks = send(cluster, "-t", "orders", "--batch", "--ack").lines
    assert len(acks) == 40
    for ack in acks:
        stored = cluster.stored[ack["commitLogOffset"]]
        assert ack["msgId"] == stored["properties"]["UNIQ_KEY"]
        for field in ("topic", "brokerName", "queueId", "queueOffset"):
            assert ack[field] == stored[field]


def test_an_ack_comes_while_the_input_is_open_and_a_signal_ends_it_tidily(cluster):
    with start("send", "-n", cluster.address, "-t", "orders", "--ack", "--batch", env=BARE) as run:
        run.stdin.write(b"first\n")
        run.stdin.flush()
        assert json.loads(run.stdout.readline())["queueOffset"] == 0
        run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 0


def test_a_closed_pipe_says_how_far_it_got(cluster):
    reader, writer = os.pipe()
    os.close(reader)
    with start("send", "-n", cluster.address, "-t", "orders", "--ack", stdout=writer) as run:
        errors = run.communicate(TEXT.encode())[1].decode()
    os.close(writer)
    assert run.returncode == 2
    assert f"stopped with {len(cluster.stored)} message" in errors


def test_a_refused_message_stops_it(cluster):
    cluster.intercept = lambda request: ILLEGAL if request.body == b"3" else None
    result = send(cluster, "-t", "orders", "--json", code=2)
    assert (result.json["sent"], result.json["failed"]) == (3, 1)
    assert "line 4" in result.err and "code 13" in result.err
    assert cluster.bodies() == LINES[:3]


def test_a_bad_line_stops_it_unless_it_may_be_skipped(cluster):
    lines = jsonl([{"topic": "orders", "body": "1"}, {"topic": "SCHEDULE_TOPIC_XXXX", "body": "2"},
                   {"topic": "orders", "body": "3"}])
    assert "line 2" in send(cluster, stdin=lines, code=2).err
    assert cluster.bodies() == ["1"]
    assert "line 2" in send(cluster, "--skip-bad", stdin=lines, code=4).err
    assert cluster.bodies() == ["1", "1", "3"]


def test_the_rate_is_not_exceeded(cluster):
    began = time.monotonic()
    send(cluster, "-t", "orders", "--mode", "async", "--rate", 100)
    assert time.monotonic() - began > 0.38


def test_name_servers_come_from_the_flag_or_the_environment_only(cluster):
    assert "NAMESRV_ADDR" in mqstore("send", "-t", "orders", stdin="x", env=BARE, code=2).err
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{closed.getsockname()[1]}"
        environment = {**BARE, "NAMESRV_ADDR": f"{dead};{cluster.address}"}
        mqstore("send", "-t", "orders", stdin="x", env=environment)
        mqstore("send", "-n", "", "-t", "orders", stdin="y", env=environment, code=2)
        result = mqstore("send", "-n", dead, "-t", "orders", stdin="z", env=environment, code=2)
    assert f"name server {dead}: cannot connect" in result.err
    assert cluster.bodies() == ["x"]


def test_an_address_server_names_the_name_server(cluster):
    asked = []

    def serve():
        with web.accept()[0] as peer:
            asked.append(peer.recv(1000))
            peer.sendall(f"HTTP/1.0 200 OK\r\n\r\n{cluster.address}\n".encode())

    with socket.create_server(("127.0.0.1", 0)) as web:
        threading.Thread(target=serve, daemon=True).start()
        url = f"http://127.0.0.1:{web.getsockname()[1]}/rocketmq/nsaddr"
        mqstore("send", "--address-server", url, "-t", "orders", stdin="x", env=BARE)
    assert asked[0].startswith(b"GET /rocketmq/nsaddr ")
    assert cluster.bodies() == ["x"]


@pytest.mark.parametrize("arguments, complaint", [
    (["--timeout", "3"], "unit"), (["--rate", "0"], "above zero"), (["--rate", "nan"], "above"),
    (["--mode", "oneway", "--ack"], "no replies"), (["--producer-group", "a b"], "not allowed"),
    (["--acl-file", "absent"], "absent"), (["--tls-ca", "absent"], "absent"),
    (["--tls-insecure", "--tls-ca", "x"], "only one"), (["-q", "2"], "no writable queue 2"),
])
def test_misuse_sends_nothing(cluster, arguments, complaint):
    result = mqstore("send", "-n", cluster.address, "-t", "orders", *arguments, stdin="x", code=2)
    assert complaint in result.err
    assert cluster.sends() == []


@pytest.mark.parametrize("text", [
    "accessKey=user\nsecretKey=s\\3=c#ret\n",
    "\ufeff# tools.yml\r\n\r\naccessKey: user # ours\r\nsecretKey: 's\\3=c#ret'\r\n",
])
def test_keys_come_from_a_file(cluster, tmp_path, text):
    cluster.secret = "s\\3=c#ret"
    (tmp_path / "acl").write_bytes(text.encode())
    send(cluster, "-t", "orders", "--acl-file", tmp_path / "acl", stdin="x")
    assert cluster.sends()[0].fields["AccessKey"] == "user"


def test_wrong_keys_are_refused_and_not_shown(cluster, tmp_path):
    cluster.secret = "right"
    keys = {**BARE, "MQSTORE_ACCESS_KEY": "user"}
    send(cluster, "-t", "orders", stdin="x", env={**keys, "MQSTORE_SECRET_KEY": "right"})
    wrong = send(cluster, "-t", "orders", env={**keys, "MQSTORE_SECRET_KEY": "hunter2"}, code=2)
    (tmp_path / "acl").write_text("secretKey hunter2")
    malformed = send(cluster, "-t", "orders", "--acl-file", tmp_path / "acl", code=2)
    assert "hunter2" not in wrong.out + wrong.err + malformed.err
    assert cluster.bodies() == ["x"]


def certificate(path, name):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                    "-addext", f"subjectAltName={name}", "-keyout", path, "-out", path],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_tls_verifies_the_chain_and_the_host(cluster, tmp_path):
    ours, other = tmp_path / "ours.pem", tmp_path / "other.pem"
    cluster.tls = certificate(other, "DNS:other.test")
    assert "mismatch" in send(cluster, "-t", "orders", "--tls-ca", other, code=2).err
    send(cluster, "-t", "orders", "--tls-insecure", stdin="unverified")

    cluster.tls = certificate(ours, "IP:127.0.0.1")
    assert "not trusted" in send(cluster, "-t", "orders", "--tls", code=2).err
    assert "TLS" in send(cluster, "-t", "orders", code=2).err
    send(cluster, "-t", "orders", "--tls-ca", ours, stdin="verified")

    cluster.tls.verify_mode = ssl.CERT_REQUIRED
    cluster.tls.load_verify_locations(other)
    send(cluster, "-t", "orders", "--tls-ca", ours, code=2)
    send(cluster, "-t", "orders", "--tls-ca", ours, "--tls-cert", other, stdin="mutual")
    assert cluster.bodies() == ["unverified", "verified", "mutual"]


@pytest.mark.parametrize("option", ["--tls-ca", "--tls-cert", "--tls-key"])
def test_an_unset_shell_variable_does_not_turn_tls_off(store, option):
    mqstore("append", store, "-t", "orders", "--tags", "", "-c", "", stdin="x")
    mqstore("replay", store, "--dry-run", "--namespace", "", "--cluster", "", "--resume", "",
            "--acl-file", "", "--address-server", "", "--tls", option, "")
    refusal = mqstore("replay", store, "--dry-run", option, "", code=2).err
    assert f"{option}: the value is empty" in refusal
