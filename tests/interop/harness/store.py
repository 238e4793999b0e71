"""What RocketMQ's own classes read from a store directory, and write to one."""

import contextlib
import json
import random
import subprocess

from .jvm import wait_until
from .messages import for_java
from .servers import BROKER_DEFAULTS, free_port, is_dledger


def copy_store(store, destination):
    """Keeps holes, and the file times by which 4.x searches its queues."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", "--sparse=always", store, destination], check=True)
    return destination


@contextlib.contextmanager
def _opened(rocketmq, store, conf, start):
    port = free_port()
    settings = {**BROKER_DEFAULTS, **conf, "storePathRootDir": store, "haListenPort": port,
                "maxMsgsNumBatch": 100_000}
    if is_dledger(conf):
        settings["dLegerPeers"] = f"{conf['dLegerSelfId']}-127.0.0.1:{port + 1}"
    topics = store / "config" / "topics.json"
    table = json.loads(topics.read_text())["topicConfigTable"] if topics.exists() else {}
    rocketmq.call("Store.open", conf=settings, start=start, topicAttributes={
        name: topic.get("attributes", {}) for name, topic in table.items()})
    try:
        yield
    finally:
        rocketmq.call("Store.close")


def put_records(rocketmq, store, conf, records):
    """Appends through the store module alone, and shuts it down cleanly."""
    with _opened(rocketmq, store, conf, start=True):
        rocketmq.call("Store.put", messages=[for_java(record) for record in records])
        wait_until(lambda: rocketmq.call("Store.extent")["dispatchBehindBytes"] <= 0, "dispatch")


def read_truth(rocketmq, store, conf):
    """The tables of a fixture's truth/, by file name. It reads a copy, since loading recovers."""
    copy = copy_store(store, rocketmq.new_home("copy") / "store")
    conf = {key: str(value).replace(str(store), str(copy)) for key, value in conf.items()}
    # Once started, a 4.x store delivers delayed messages. But DLedger shows nothing until then.
    with _opened(rocketmq, copy, conf, start=rocketmq.number >= (5,) or is_dledger(conf)):
        wait_until(lambda: rocketmq.call("Store.extent")["maxCommitLogOffset"] > 0, "the log")
        extent = rocketmq.call("Store.extent")
        records = rocketmq.call("Store.records")
        entries = rocketmq.call("Store.entries")
        extended = [dict(entry) for entry in entries if "msgStoreTime" in entry]
        for entry in entries:
            entry.pop("msgStoreTime", None)
        start = extent["minCommitLogOffset"]
        live = [entry for entry in entries if entry["commitLogOffset"] >= start]
        return {
            "messages": records,
            "queues": rocketmq.call("Store.queues"),
            "cq": live,
            "cq-expired": [entry for entry in entries if entry["commitLogOffset"] < start],
            "cqext": extended,
            "keys": _key_answers(rocketmq, records),
            "times": _time_answers(rocketmq, records, live),
            "offsets": _consumer_offsets(rocketmq, store),
            "summary": {
                "abortFilePresent": (store / "abort").exists(), "minCommitLogOffset": start,
                "maxCommitLogOffset": extent["maxCommitLogOffset"], "messages": len(records),
                "cqEntries": len(live)},
        }


def keys_of(record):
    properties = record["properties"]
    return {properties.get("UNIQ_KEY", ""), *properties.get("KEYS", "").split(" ")} - {""}


def _key_answers(rocketmq, records):
    by_offset = {record["commitLogOffset"]: record for record in records}
    pairs = sorted({(record["topic"], key) for record in records for key in keys_of(record)})
    answers = []
    for topic, key in sorted(random.Random(0).sample(pairs, min(50, len(pairs)))):
        hits = (by_offset[at] for at in rocketmq.call("Store.lookUp", topic=topic, key=key))
        answers.append({"topic": topic, "key": key, "commitLogOffsets": [
            hit["commitLogOffset"] for hit in hits
            if hit["topic"] == topic and key in keys_of(hit)]})
    return answers


def _time_answers(rocketmq, records, entries):
    stored_at = {record["commitLogOffset"]: record["storeTimestamp"] for record in records}
    questions = [
        {"topic": entry["topic"], "queueId": entry["queueId"],
         "timestamp": stored_at[entry["commitLogOffset"]] + shift}
        for entry in random.Random(0).sample(entries, min(8, len(entries)))
        for shift in (-600_000, -1, 0, 1, 600_000)]
    return [{**question, "queueOffset": rocketmq.call("Store.offsetAtTime", **question)}
            for question in questions]


def _consumer_offsets(rocketmq, store):
    path = store / "config" / "consumerOffset.json"
    table = rocketmq.call("Store.consumerOffsets", text=path.read_text()) if path.exists() else {}
    rows = sorted((*reversed(name.split("@")), int(queue), offset)
                  for name, queues in table.items() for queue, offset in queues.items())
    return [dict(zip(("group", "topic", "queueId", "offset"), row)) for row in rows]
