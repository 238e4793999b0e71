import collections
import json
import re
import signal
import threading
import time

import pytest

from fake_rocketmq import BUSY, ILLEGAL, messages_in
from support import body_of, jsonl, mqstore, patch_log, snapshot, start

STALE = {"CLUSTER", "WAIT", "DELAY", "REAL_TOPIC", "REAL_QID", "TRAN_MSG", "PGROUP", "RETRY_TOPIC",
         "TRANSACTION_CHECK_TIMES", "__transactionId__", "__CRC32#", "INNER_MULTI_QUEUE_OFFSET"}
COMPRESSION = 0x701


@pytest.fixture
def source(unpack):
    return unpack("broker-4.9.8")


def replay(cluster, store, *arguments, **options):
    return mqstore("replay", store, "-n", cluster.address, "--create-topics", "--json", *arguments,
                   **options)


def ordinary(fixture, topic=None):
    return [message for message in fixture.truth("messages")
            if not message["topic"].startswith(("%", "RMQ_SYS_", "rmq_sys_", "SCHEDULE_"))
            and not message["sysFlag"] & 4 and topic in (None, message["topic"])]


def unique_key(message):
    return message["properties"]["UNIQ_KEY"]


def keys_by_queue(messages):
    queues = collections.defaultdict(list)
    for message in messages:
        queues[message["topic"], message["queueId"]].append(unique_key(message))
    return queues


@pytest.mark.parametrize("name", ["broker-4.9.8", "store-5.3.3", "store-5.3.3-propcrc",
                                  "store-5.3.3-lmq", "broker-4.9.8-dledger"])
def test_ordinary_topics_arrive_clean_and_in_order(cluster, unpack, name):
    fixture = unpack(name)
    before, expected = snapshot(fixture.store), ordinary(fixture)
    report = replay(cluster, fixture.store, "--keep-born-time").json
    assert report["sent"] == len(expected) == len(cluster.stored)
    assert sum(report["skipped"].values()) == len(fixture.truth("messages")) - len(expected)
    assert snapshot(fixture.store) == before

    def queue(message):
        return message["topic"], message["queueId"]

    for got, stored in zip(sorted(cluster.stored, key=queue), sorted(expected, key=queue)):
        kept = {name: value for name, value in stored["properties"].items() if name not in STALE}
        assert got["properties"] == {"UNIQ_KEY": unique_key(got), **kept}
        assert got["sysFlag"] == stored["sysFlag"] & COMPRESSION
        assert got["sysFlag"] or got["body"] == body_of(stored)
        assert not (got["batched"] and "INNER_MULTI_DISPATCH" in kept)
        for field in ("topic", "queueId", "flag", "bornTimestamp"):
            assert got[field] == stored[field]


def test_it_batches_and_uses_every_broker(cluster, source):
    replay(cluster, source.store, "-t", "orders")
    assert len(cluster.sends()) < 20
    assert cluster.topics == {"orders": 4}
    assert len({(message["brokerName"], message["queueId"]) for message in cluster.stored}) == 4
    assert {message["brokerName"] for message in cluster.stored} == {"broker-a", "broker-b"}


def test_order_holds_when_brokers_are_busy_and_queues_are_fewer(cluster, source):
    cluster.topics["orders"], cluster.brokers = 1, ["broker-a"]
    cluster.intercept = lambda request: BUSY if len(cluster.sends()) % 10 in (3, 4) else None
    report = replay(cluster, source.store, "-t", "orders", "--batch-size", 50).json
    assert report["retried"] > 0 and report["unknown"] == 0
    arrived = [unique_key(message) for message in cluster.stored]
    for keys in keys_by_queue(ordinary(source, "orders")).values():
        wanted = set(keys)
        assert [key for key in arrived if key in wanted] == keys


def test_filters_and_shares_send_what_dump_prints(cluster, source):
    selectors = ["-t", "orders", "--tags", "paid || created", "--where", "region IS NOT NULL"]
    for queue in range(4):
        replay(cluster, source.store, *selectors, "-q", queue)
    assert cluster.stored
    assert keys_by_queue(cluster.stored) == keys_by_queue(
        mqstore("dump", source.store, *selectors).lines)


def test_a_missing_topic_is_an_error_before_anything_is_sent(cluster, source):
    cluster.topics = {"orders": 4, "TBW102": 8}
    result = mqstore("replay", source.store, "-n", cluster.address, code=2)
    assert "payments" in result.err and "--create-topics" in result.err
    assert cluster.sends() == []


def test_a_dry_run_contacts_nobody_and_writes_nothing(cluster, source, tmp_path):
    report = replay(cluster, source.store, "--dry-run", "--resume", tmp_path / "progress").json
    assert report["topics"] == collections.Counter(m["topic"] for m in ordinary(source))
    assert report["sent"] == 0 and cluster.requests == [] and not (tmp_path / "progress").exists()
    assert "461 to payments" in mqstore("replay", source.store, "--dry-run").out


def test_topics_are_mapped_and_a_mistyped_name_is_refused(cluster, source):
    assert "ordrs" in replay(cluster, source.store, "--map-topic", "ordrs=copy", code=2).err
    assert "not allowed" in replay(cluster, source.store, "--map-topic", "orders=a.b", code=2).err
    assert cluster.requests == []
    replay(cluster, source.store, "-t", "orders", "--map-topic", "orders=copy", "--namespace", "N")
    assert {message["topic"] for message in cluster.stored} == {"N%copy"}


def test_a_backlog_includes_the_retries_under_their_first_topic(cluster, source):
    offsets = source.store / "config/consumerOffset.json"
    offsets.write_text(offsets.read_text().replace('@billing":{0:22', '@billing":{0:20'))
    committed = {(row["topic"], row["queueId"]): row["offset"]
                 for row in source.truth("offsets") if row["group"] == "billing"}
    committed["%RETRY%billing", 0] = 20
    backlog = [message for message in source.truth("messages") if message["queueOffset"] >=
               committed.get((message["topic"], message["queueId"]), float("inf"))]

    result = replay(cluster, source.store, "-g", "billing", "--unconsumed")
    assert sorted(map(unique_key, cluster.stored)) == sorted(map(unique_key, backlog))
    retries = [m for m in cluster.stored if "ORIGIN_MESSAGE_ID" in m["properties"]]
    assert [(m["topic"], m["reconsumeTimes"]) for m in retries] == [("orders", 0)] * 2
    assert not any(STALE & message["properties"].keys() for message in cluster.stored)
    assert "other groups" in result.err and "3 retries still waiting" in result.err
    assert replay(cluster, source.store, "--pending", "-t", "%RETRY%billing").json["sent"] == 3


def test_dead_letters_are_sent_when_their_topic_is_named(cluster, source):
    assert replay(cluster, source.store, "-t", "%DLQ%billing").json["topics"] == {"orders": 6}


def test_pending_half_messages_are_listed_and_the_delayed_ones_sent(cluster, unpack):
    fixture = unpack("broker-5.3.3")
    cluster.version, cluster.config = 479, "timerMaxDelaySec=2000000000"
    result = replay(cluster, fixture.store, "--pending")
    pending = fixture.truth("pending")
    halves = {message["msgId"] for message in pending if message["kind"] == "half"}
    assert halves and all(key in result.err for key in halves)
    assert result.json["skipped"]["half"] == len(halves)
    assert {unique_key(message) for message in cluster.stored} == {
        message["msgId"] for message in pending} - halves


@pytest.mark.parametrize("version, config, code, delays", [
    (409, "", 0, [None, "5", "18"]),
    (409, "messageDelayLevel=1s 30s 2m", 4, [None, "3"]),
    (479, "timerWheelEnable=false", 0, [None, "5", "18"]),
    (479, "", 0, "timers"),
])
def test_a_delay_is_never_cut_short(cluster, store, version, config, code, delays):
    now, two_hours = int(time.time() * 1000), 7_200_000
    remaining = [-1000, 59_000, 7_000_000]
    mqstore("append", store, "--keep-store-time", stdin=jsonl(
        {"topic": "SCHEDULE_TOPIC_XXXX", "queueId": 17, "body": "b",
         "storeTimestamp": now - two_hours + left,
         "properties": {"DELAY": "18", "REAL_TOPIC": "later", "REAL_QID": "1"}}
        for left in remaining))
    cluster.version, cluster.config = version, config
    replay(cluster, store, "--pending", code=code)
    sent = [message["properties"] for message in cluster.stored]
    assert [message["batched"] for message in cluster.stored[1:]] == [False] * (len(sent) - 1)
    if delays == "timers":
        assert [int(p["TIMER_DELIVER_MS"]) - 1 - now for p in sent[1:]] == remaining[1:]
    else:
        assert [p.get("DELAY") for p in sent] == delays


def test_a_resumed_replay_comes_back_to_what_was_too_far_off(cluster, store, tmp_path):
    now, two_hours = int(time.time() * 1000), 7_200_000
    mqstore("append", store, "--keep-store-time", stdin=jsonl(
        {"topic": "SCHEDULE_TOPIC_XXXX", "queueId": 17, "body": body,
         "storeTimestamp": now - two_hours + left,
         "properties": {"DELAY": "18", "REAL_TOPIC": "later", "REAL_QID": "1"}}
        for body, left in [("far", 7_000_000), ("due", -1000), ("farther", 7_100_000)]))
    arguments = [store, "--pending", "--resume", tmp_path / "progress"]
    cluster.config = "messageDelayLevel=1s 2m"
    for _ in range(2):
        assert replay(cluster, *arguments, code=4).json["skipped"] == {"tooFarOff": 2}
        assert cluster.bodies() == ["due"]
    cluster.config = ""
    report = replay(cluster, *arguments).json
    assert (report["planned"], report["alreadySent"]) == (2, 1)
    assert replay(cluster, *arguments).json["alreadySent"] == 3
    assert cluster.bodies() == ["due", "far", "farther"]
    assert json.loads((tmp_path / "progress").read_text())["mqstoreResume"] == 1


def test_inner_batches_are_split(cluster, unpack):
    fixture = unpack("store-5.3.3-batchcq")
    replay(cluster, fixture.store)
    assert len(cluster.stored) == sum(int(message["properties"].get("INNER_NUM", 1))
                                      for message in ordinary(fixture))
    assert {message["sysFlag"] for message in cluster.stored} == {0}


def test_damage_is_passed_over_with_one_warning(cluster, source):
    victim = ordinary(source, "payments")[5]
    patch_log(source.store, victim["commitLogOffset"] + 90, b"\xff\xfe")
    result = replay(cluster, source.store, code=4)
    assert result.json["sent"] == len(ordinary(source)) - 1
    assert result.err.count(str(victim["commitLogOffset"])) == 1


def test_speed_keeps_the_original_distances(cluster, store):
    mqstore("append", store, "--keep-store-time", stdin=jsonl(
        {"topic": "paced", "body": "b", "storeTimestamp": at} for at in (1_000_000, 1_040_000)))
    began = time.monotonic()
    replay(cluster, store, "--speed", 100)
    assert time.monotonic() - began >= 0.4 and len(cluster.stored) == 2


def test_a_failure_stops_its_queue_and_a_resume_leaves_no_gap(cluster, source, tmp_path):
    arguments = ["--batch-size", 20, "--resume", tmp_path / "progress"]
    cluster.intercept = lambda request: ILLEGAL if len(cluster.sends()) == 30 else None
    failed = replay(cluster, source.store, *arguments, code=2)
    assert failed.json["sent"] == len(cluster.stored)
    assert failed.json["failed"] == len(list(messages_in(cluster.sends()[29])))
    assert "code 13" in failed.err

    assert replay(cluster, source.store, *arguments).json["alreadySent"] == failed.json["sent"]
    assert keys_by_queue(cluster.stored) == keys_by_queue(ordinary(source))
    assert replay(cluster, source.store, *arguments).json["sent"] == 0


@pytest.mark.parametrize("how, most_duplicates", [(signal.SIGKILL, 4 * 10), (signal.SIGTERM, 0)])
def test_a_killed_replay_repeats_only_what_was_in_flight(cluster, source, tmp_path, how,
                                                         most_duplicates):
    progress, thaw = tmp_path / "progress", threading.Event()
    arguments = ["-t", "orders", "--batch-size", 10, "--resume", progress]
    cluster.intercept = lambda request: len(cluster.stored) >= 500 and thaw.wait(60) and None
    with start("replay", source.store, "-n", cluster.address, "--create-topics", *arguments) as run:
        while not progress.exists() or sum(
                queue["sent"] for queue in json.loads(progress.read_text())["queues"]) < 500:
            assert run.poll() is None
            time.sleep(0.02)
        run.send_signal(how)
        time.sleep(0.2)
        thaw.set()
    assert run.returncode == (2 if how == signal.SIGTERM else -how)
    assert 500 <= replay(cluster, source.store, *arguments).json["alreadySent"] <= 540
    expected = ordinary(source, "orders")
    assert len(cluster.stored) <= len(expected) + most_duplicates
    assert keys_by_queue(expected) == {
        queue: list(dict.fromkeys(keys)) for queue, keys in keys_by_queue(cluster.stored).items()}


def test_a_resume_file_serves_only_its_own_selection(cluster, source, tmp_path):
    progress = tmp_path / "progress"
    replay(cluster, source.store, "-t", "orders", "--tags", "paid", "--resume", progress)
    sent = len(cluster.stored)
    assert "gap" in replay(cluster, source.store, "-t", "orders", "--resume", progress, code=2).err
    saved = progress.read_text()
    unfit = [re.sub(rf'"{field}":\d+', f'"{field}":{number}', saved) for field, number in [
        ("mqstoreResume", 2**32 + 1), ("queueId", 2**32), ("sent", 1.5), ("sent", 2e101)]]
    for text, complaint in [('{"mqstoreResume":3}', "version 3"),
                            *((text, "not a replay's") for text in ["notes", *unfit])]:
        progress.write_text(text)
        assert complaint in replay(cluster, source.store, "--resume", progress, code=2).err
        assert progress.read_text() == text
    assert "outside" in replay(cluster, source.store, "--resume", source.store / "p", code=2).err
    replay(cluster, source.store, "--resume", tmp_path / "absent/progress", code=2)
    assert len(cluster.stored) == sent


def test_follow_sends_what_is_appended_later(cluster, store):
    mqstore("append", store, "-t", "early", stdin="one")
    with start("replay", store, "-n", cluster.address, "--create-topics", "-f", "--ack") as run:
        assert json.loads(run.stdout.readline())["sourceCommitLogOffset"] == 0
        mqstore("append", store, "-t", "late", stdin="two")
        assert json.loads(run.stdout.readline())["topic"] == "late"
        run.terminate()
    assert run.returncode == 0 and cluster.bodies() == ["one", "two"]
