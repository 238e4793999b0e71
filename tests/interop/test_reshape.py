"""Brokers start on what copy, trim, erase and a repair of RocksDB have written."""

import os
import shutil
import subprocess

import pytest

from checks import assert_finds_keys, assert_serves, by_queue
from support import Fixture, body_of, jsonl, mqstore, patch, patch_log
from workloads import SMALL_FILES, TOPICS, Traffic

IN_ROCKSDB = {"5.3.3": ["5.3.3-v1", "5.3.3-v2-double-write"], "5.5.0": ["5.5.0-separate-single"]}


def identity(message):
    key = message.get("msgId") or message["properties"]["UNIQ_KEY"]
    return message.get("position", message["queueOffset"]), key, body_of(message)


def assert_serves_first(broker, messages):
    """Each at its queue offset. What was parked may follow them."""
    for (topic, queue), wanted in by_queue(messages).items():
        pulled = broker.pull(topic, queue)[:len(wanted)]
        assert list(map(identity, pulled)) == list(map(identity, wanted))


def assert_consumers_carry_on(broker, offsets):
    """Each group is where it was, and gets a new message after what it had not consumed."""
    assert offsets
    for number, row in enumerate(offsets):
        place = row["topic"], row["queueId"]
        assert broker.consumer_offset(row["group"], *place) == row["offset"]
        [new] = sent = Traffic(f"{broker.port} {number}").messages(1, place[0], queueId=place[1])
        broker.send(sent)
        assert new["msgId"] in [one["msgId"] for one in broker.pull(*place)
                                if one["position"] >= row["offset"]]


def of_users(rows):
    return [row for row in rows if row["topic"] in ("orders", "payments", "app-logs")]


@pytest.mark.releases("4.9.4", "5.5.0")
def test_a_dledger_store_becomes_a_plain_one(rocketmq, tmp_path):
    fixture, copy = Fixture("broker-4.9.8-dledger", tmp_path), tmp_path / "copy"
    mqstore("copy", fixture.store, copy, "-c", fixture.conf)
    with rocketmq.cluster(copy) as cluster:
        assert_serves_first(cluster.broker, of_users(fixture.truth("messages")))
        assert_finds_keys(cluster.broker, cluster.broker.pull("payments"))
        assert_consumers_carry_on(cluster.broker, of_users(fixture.truth("offsets")))
    assert not any(copy.glob("dledger*"))


@pytest.mark.releases("5.3.3", "5.5.0")
def test_a_rocksdb_store_becomes_a_plain_one_and_that_a_rocksdb_one(rocketmq, tmp_path):
    fixture = Fixture(f"rocksdb/{IN_ROCKSDB[rocketmq.version][0]}", tmp_path)
    source, messages, offsets = fixture.store, fixture.truth("messages"), fixture.truth("offsets")
    for form in ("files", "rocksdb"):
        copy = tmp_path / form
        mqstore("copy", source, copy, "--queue-store", form, "--segment-size", "100000")
        with rocketmq.cluster(copy) as cluster:
            broker = cluster.broker
            assert_serves_first(broker, messages)
            assert_consumers_carry_on(broker, offsets)
            assert "retired" not in broker.topics()
            offsets[-1]["offset"] += 2
            broker.commit_offset(*(offsets[-1][field]
                                   for field in ("group", "topic", "queueId", "offset")))
            messages = [one for topic in TOPICS for one in broker.pull(topic)]
            mqstore("verify", copy)
            assert_serves(broker, topics=["orders"])
            broker.stop()
        assert (copy / "consumequeue/orders").is_dir() == (form == "files")
        mqstore("verify", copy)
        source = copy


def test_a_redacted_selection_keeps_offsets_and_expired_counters(rocketmq, tmp_path):
    form = "rocksdb" if rocketmq.version == "5.3.3" else "files"
    fixture, copy = Fixture("broker-4.9.8-expired", tmp_path), tmp_path / "copy"
    messages = fixture.truth("messages")
    served = {one["topic"] for one in messages}
    expired = next(one for one in fixture.truth("queues")
                   if one["maxOffset"] and one["topic"] not in served)
    begin = messages[len(messages) // 2]["storeTimestamp"]
    mqstore("copy", fixture.store, copy, "-t", "orders", "-t", expired["topic"], "-b", begin,
            "--redact", "--queue-store", form)
    chosen = by_queue(one for one in messages
                      if one["topic"] == "orders" and one["storeTimestamp"] >= begin)
    with rocketmq.cluster(copy) as cluster:
        broker = cluster.broker
        for queue, wanted in chosen.items():
            assert [(one["position"], body_of(one)) for one in broker.pull(*queue)] == [
                (one["queueOffset"], b"x" * len(body_of(one))) for one in wanted]
        assert "payments" not in broker.topics()
        broker.send([{"topic": expired["topic"], "queueId": expired["queueId"], "body": "next"}])
        [message] = broker.pull(expired["topic"], expired["queueId"])
        assert message["position"] == message["queueOffset"] == expired["maxOffset"]


@pytest.mark.releases("5.3.3", "5.5.0")
def test_a_damaged_rocksdb_store_is_repaired_and_changed(rocketmq, tmp_path):
    for name in IN_ROCKSDB[rocketmq.version]:
        fixture = Fixture(f"rocksdb/{name}", tmp_path)
        store, messages = fixture.store, fixture.truth("messages")
        orders = by_queue(messages)["orders", 0]
        spoilt, erased, end = orders[5], orders[9], orders[-2]["commitLogOffset"]
        patch_log(store, spoilt["commitLogOffset"], bytes(spoilt["storeSize"]))
        for segment in store.glob("commitlog/*"):
            start = max(end - int(segment.name), 0)
            patch(segment, start, bytes(max(segment.stat().st_size - start, 0)))
        patch(max(store.glob("consumequeue*/*.sst"), key=os.path.getsize), 100, b"?" * 9)
        mqstore("repair", store, "--execute")
        mqstore("erase", store, "--id", erased["msgId"], "--shred", "--execute")
        mqstore("offsets", store, "-g", "late", "-t", "payments", "-q", 1, "--set", 3, "--execute")
        mqstore("append", store, "-t", "fresh", "-q", 0, stdin="first\n")

        intact = by_queue(one for one in messages
                          if one["commitLogOffset"] < end and one not in (spoilt, erased))
        offsets = [{**row, "offset": min(row["offset"],
                                         intact[row["topic"], row["queueId"]][-1]["position"] + 1)}
                   for row in fixture.truth("offsets")]
        with rocketmq.cluster(store, conf={"autoCreateTopicEnable": False}) as cluster:
            broker = cluster.broker
            for queue, wanted in intact.items():
                pulled = [one for one in broker.pull(*queue) if one["bornTimestamp"]]
                assert list(map(identity, pulled[:len(wanted)])) == list(map(identity, wanted))
            assert [one["body"] for one in broker.pull("fresh")] == ["first"]
            assert_consumers_carry_on(
                broker,
                [*offsets, {"group": "late", "topic": "payments", "queueId": 1, "offset": 3}])
            broker.stop()
        mqstore("verify", store, "-c", fixture.conf)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "small", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_broker_on_a_full_disk_starts_after_trim(rocketmq, small_disk):
    store, traffic = small_disk / "store", Traffic(15)
    conf = {**SMALL_FILES,
            **({"storeType": "defaultRocksDB"} if rocketmq.version == "5.5.0" else {})}
    (small_disk / "broker.conf").write_text("".join(f"{key}={conf[key]}\n" for key in conf))
    options = ["-c", small_disk / "broker.conf"]
    sent = [traffic.message("orders", queueId=n % 2, body=f"{n:<3000}") for n in range(4000)]
    mqstore("append", store, *options, "--queues", 2, stdin=jsonl(sent))
    mqstore("offsets", store, *options, "-g", "billing", "-t", "orders", "--set", 1800, "--execute")
    (store / "abort").touch()
    (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    assert not mqstore("verify", store, *options, "--json", code=1).json["restart"]["starts"]

    assert mqstore("trim", store, *options, "--execute", "--json").json["segments"] > 30
    with rocketmq.cluster(store) as cluster:
        for queue in range(2):
            backlog = [one["msgId"] for one in cluster.broker.pull("orders", queue)
                       if one["position"] >= 1800]
            assert backlog == [one["msgId"] for one in sent[3600 + queue::2]]
        assert_consumers_carry_on(cluster.broker, [
            {"group": "billing", "topic": "orders", "queueId": 0, "offset": 1800}])
    # The broker was killed, and what RocksDB held in memory is lost.
    mqstore("verify", store, *options)
    mqstore("reput", store, *options)
    assert mqstore("dump-cq", store, "-t", "orders", "-q", 0).lines[-1]["queueOffset"] == 2000


@pytest.mark.releases("4.9.4")
def test_a_dledger_node_starts_after_trim(rocketmq, tmp_path):
    fixture = Fixture("broker-4.9.7-dledger-mixed", tmp_path)
    ignored = [word for topic in TOPICS for word in ("--ignore-topic", topic)]
    first = min(fixture.store.glob("dledger*/data/*"))
    report = mqstore("trim", fixture.store, *ignored, "--execute", "--json").json
    start = report["minCommitLogOffset"]
    assert not first.exists()
    with rocketmq.cluster(fixture.store) as cluster:
        assert_serves_first(cluster.broker, [one for one in fixture.truth("messages")
                                             if one["commitLogOffset"] >= start])
        cluster.broker.send(Traffic(8).messages(20))
        assert_serves(cluster.broker)


def test_consumers_go_past_an_erased_message(rocketmq, tmp_path):
    fixture = Fixture("broker-4.9.8", tmp_path)
    orders = by_queue(fixture.truth("messages"))["orders", 0]
    erased = orders[10]
    tag = erased["properties"]["TAGS"]
    mqstore("erase", fixture.store, "--at", erased["commitLogOffset"], "--shred", "--execute")
    with rocketmq.cluster(fixture.store) as cluster:
        everything = cluster.broker.pull("orders", 0)
        tagged = cluster.broker.pull("orders", 0, tags=tag)
    assert body_of(everything.pop(10)).startswith(b"MQSTORE_ERASED")
    orders.remove(erased)
    assert list(map(identity, everything)) == list(map(identity, orders))
    assert [one["queueOffset"] for one in tagged] == [
        one["queueOffset"] for one in orders if one["properties"].get("TAGS") == tag]
