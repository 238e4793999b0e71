"""A broker starts on each special layout after mqstore has rebuilt it and added to it."""

import shutil

import pytest

from checks import assert_finds_keys, assert_serves
from support import Fixture, body_of, jsonl, mqstore
from workloads import Traffic


def rebuild(fixture):
    shutil.rmtree(fixture.store / "index")
    mqstore("reput", fixture.store, "-c", fixture.conf, "--rebuild")
    mqstore("rebuild-index", fixture.store, "-c", fixture.conf)


@pytest.mark.releases("5.3.3", "5.5.0")
def test_log_directories_property_crc_and_light_queues(rocketmq, tmp_path):
    store, conf = tmp_path / "store", tmp_path / "broker.conf"
    conf.write_text(
        "storePathRootDir=store\nstorePathCommitLog=store/log-a,store/log-b\n"
        "mappedFileSizeCommitLog=65536\nmappedFileSizeConsumeQueue=2000\n"
        "maxHashSlotNum=400\nmaxIndexNum=1600\nenabledAppendPropCRC=true\n"
        "forceVerifyPropCRC=true\nenableLmq=true\nenableMultiDispatch=true\n")
    traffic = Traffic(6)
    light = {"properties": {"INNER_MULTI_DISPATCH": "%LMQ%kitchen,%LMQ%hall"}}
    ours = traffic.messages(400, "orders", **light)
    mqstore("append", store, "-c", conf, stdin=jsonl(ours))
    # As after a crash with nothing flushed, so that the broker checks every record's CRC.
    (store / "abort").touch()
    (store / "checkpoint").unlink()

    with rocketmq.cluster(store) as cluster:
        theirs = traffic.messages(5, "orders", **light)
        cluster.broker.send(theirs)
        assert len(assert_serves(cluster.broker, "-c", conf)) == 405
        assert [message["msgId"] for message in cluster.broker.pull("%LMQ%hall", 0)] == [
            message["msgId"] for message in ours + theirs]


@pytest.mark.releases("5.3.3")
def test_consume_queue_ext(rocketmq, tmp_path):
    """Our plain tag codes serve among the broker's ext addresses, and in place of them."""
    fixture = Fixture("store-5.3.3-cqext", tmp_path)
    mqstore("reput", fixture.store, "-c", fixture.conf, "--rebuild", "-t", "Orders", "-q", 0)
    mqstore("append", fixture.store, "-c", fixture.conf,
            stdin=jsonl(Traffic(7).messages(50, "Orders", queueId=1, tags="paid")))
    with rocketmq.cluster(fixture.store) as cluster:
        cluster.broker.create_topic("Orders")
        pulled = assert_serves(cluster.broker, topics=["Orders"])
        filtered = cluster.broker.pull("Orders", tags="paid")
    assert len(filtered) > 50
    assert [message["msgId"] for message in filtered] == [
        message["msgId"] for message in pulled if message.get("tags") == "paid"]


@pytest.mark.releases("5.3.3")
def test_batch_queues(rocketmq, tmp_path):
    fixture = Fixture("store-5.3.3-batchcq", tmp_path)
    rebuild(fixture)
    queue = [fixture.store, "-c", fixture.conf, "-t", "BatchEvents", "-q", 0]
    batches = mqstore("dump", *queue, "--limit", 3).raw
    mqstore("append", *queue, "--input", "jsonl", stdin=batches)
    mqstore("append", *queue, stdin="alone\n")
    unpacked = mqstore("dump", *queue, "--unpack").lines
    with rocketmq.cluster(fixture.store) as cluster:
        pulled = cluster.broker.pull("BatchEvents", 0)
    assert len(pulled) > 755
    assert [(message["position"], body_of(message)) for message in pulled] == [
        (message["queueOffset"], body_of(message)) for message in unpacked]


@pytest.mark.releases("4.9.4", "5.3.3")
def test_dledger_after_a_plain_log(rocketmq, tmp_path):
    fixture = Fixture("broker-4.9.7-dledger-mixed", tmp_path)
    rebuild(fixture)
    with rocketmq.cluster(fixture.store) as cluster:
        cluster.broker.send(Traffic(8).messages(20))
        pulled = assert_serves(cluster.broker)
        assert len(pulled) == len(fixture.truth("messages")) + 20
        assert_finds_keys(cluster.broker, pulled)
