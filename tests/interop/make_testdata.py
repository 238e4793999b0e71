"""Has real RocketMQ write the stores of testdata/. Run it through ./dev testdata."""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness import RELEASES, Release, ToolError, read_conf, wait_until
from harness.clock import HOUR
from harness.servers import conf_text
from harness.store import put_records, read_truth
from judge import traffic as judged
from replica_workloads import write_controller_pair, write_dledger_group
from workloads import (SMALL_FILES as SMALL, TOPICS, Traffic, create_topics,
                       run_broker_features, run_timers_and_pop)

OLDEST, MIDDLE, NEWEST = RELEASES
# Outcomes are written well before the first check, so only open transactions are checked.
CHECKED = {"transactionCheckInterval": 3000, "transactionTimeOut": 3000,
           "transactionCheckMax": 1000, "transactionOpBatchInterval": 100}
TIMERS = {"timerWheelEnable": True, "mappedFileSizeTimerLog": 65536}
DLEDGER = {"enableDLegerCommitLog": True, "dLegerGroup": "broker-a", "dLegerSelfId": "n0"}
EXT = {"enableConsumeQueueExt": True, "mappedFileSizeConsumeQueueExt": 1024}
IN_ROCKSDB = {**SMALL, **TIMERS, "mappedFileSizeCommitLog": 65536,
              "transactionOpBatchInterval": 100}
OTHER_DATABASES = ("indexRocksDBEnable", "timerRocksDBEnable", "transRocksDBEnable",
                   "popConsumerKVServiceInit", "popConsumerKVServiceEnable")
DELETE_TOPIC = 215
EXPIRING = {"deleteWhen": ";".join(f"{hour:02}" for hour in range(24)), "fileReservedTime": 72}


def by_broker(drive):
    """`drive(broker, traffic)` may return further tables for truth/."""
    def write(rocketmq, store, conf):
        with rocketmq.cluster(store, conf=conf) as cluster:
            tables = drive(cluster.broker, Traffic(store.parent.name))
            if cluster.broker.running:
                cluster.broker.stop()
        return tables
    return write


def by_store_module(make_records):
    return lambda rocketmq, store, conf: put_records(
        rocketmq, store, conf, make_records(Traffic(store.parent.name)))


def features(count):
    def drive(broker, traffic):
        parked = run_broker_features(broker, traffic, count)
        if broker.conf["timerWheelEnable"]:
            parked += run_timers_and_pop(broker, traffic)
        return {"pending": parked}
    return by_broker(drive)


@by_broker
def killed(broker, traffic):
    run_broker_features(broker, traffic, 1000)
    acked = []
    threading.Timer(2, broker.process.kill).start()
    with contextlib.suppress(ToolError):
        while True:
            acked += broker.send(traffic.messages(20), await_dispatch=False)
    broker.process.wait()
    return {"acked": "".join(receipt["offsetMsgId"] + "\n" for receipt in acked)}


@by_broker
def expired(broker, traffic):
    broker.create_topic("retired", 1)
    broker.send(traffic.messages(250, "retired"))
    run_broker_features(broker, traffic, 3000)
    for segment in sorted((broker.store / "commitlog").iterdir())[:3]:
        os.utime(segment, (0, 0))
    wait_until(lambda: not (broker.store / "consumequeue/retired/0" / ("0" * 20)).exists()
               and not segment.exists(), "the broker to delete old files", seconds=180)


@by_broker
def batch_queues(broker, traffic):
    create_topics(broker)
    broker.create_topic("events", 1, attributes="+queue.type=BatchCQ")
    for _ in range(250):
        broker.send([traffic.batch("events"), traffic.message()], await_dispatch=False)
    broker.await_dispatch()


@by_broker
def compaction(broker, traffic):
    create_topics(broker)
    broker.create_topic("prices", 1, attributes="+cleanup.policy=COMPACTION")
    broker.send(traffic.messages(40) + [
        traffic.message("prices", keys=[f"sku-{number % 7}"]) for number in range(60)])


@by_broker
def plain(broker, traffic):
    create_topics(broker)
    broker.send(traffic.mixed(100))
    broker.commit_offset("billing", "orders", 0, 3)


def told_by(broker):
    """What the client is told, for stores whose tables RocketMQ's store module does not read."""
    offsets = [
        {"group": group, "topic": topic, "queueId": queue, "offset": offset}
        for group, topic in (("audit", "payments"), ("billing", "orders"))
        for queue in range(TOPICS[topic])
        if (offset := broker.consumer_offset(group, topic, queue, setZeroIfNotFound=False))]
    return {"offsets": offsets,
            "messages": [one for topic in TOPICS for one in broker.pull(topic)]}


@by_broker
def in_rocksdb(broker, traffic):
    broker.create_topic("retired", 1)
    broker.send(traffic.messages(5, "retired"))
    parked = run_broker_features(broker, traffic, 400)
    if "configManagerVersion" not in broker.conf:
        broker.request(DELETE_TOPIC, {"topic": "retired"})
    for queue in range(TOPICS["orders"]):
        end = broker.queue_range("orders", queue)[1]
        broker.commit_offset("billing", "orders", queue, end - 3 * queue)
    return {**told_by(broker), "pending": parked}


@by_broker
def in_other_databases(broker, traffic):
    """Leaves a pop in flight near the log's start, and a timer and a transaction at its end."""
    create_topics(broker)
    broker.send(traffic.messages(600, "orders", queueId=0))
    broker.create_group("shipping")
    popped = broker.pop("shipping", "orders", 0, count=4, invisible_millis=3 * HOUR)
    broker.commit_offset("shipping", "orders", 0, 600)
    parked = [traffic.message("payments", properties={"TIMER_DELAY_SEC": "7200"}),
              traffic.message("payments", transaction="unknown")]
    broker.send(parked)
    time.sleep(10)  # Nothing tells when their rows are written.
    return {"popped": popped, "pending": parked}


def dledger_after_plain(rocketmq, store, conf):
    traffic = Traffic(store.parent.name)
    for dledger in (False, True):
        with rocketmq.cluster(store, conf={**conf, "enableDLegerCommitLog": dledger}) as cluster:
            create_topics(cluster.broker)
            cluster.broker.send(traffic.mixed(550))
            cluster.broker.stop()


def odd_records(traffic):
    records = traffic.records(3000, odd=True)
    for record, length in zip(records[::50], (127, 128, 255) * 20):
        record.update(topic="%RETRY%".ljust(length, "g"), queueId=0)
    for record in records[7::100]:
        record["properties"] = {
            "REAL_TOPIC": record["topic"], "REAL_QID": "0", "TIMER_OUT_MS": "4102444799000"}
        record.update(topic="rmq_sys_wheel_timer", queueId=0, sysFlag=0)
    return records


def light_records(traffic):
    records = traffic.records(1500)
    names = ["%LMQ%broadcast", "%LMQ%device-1", "%LMQ%device-2", "%LMQ%home%kitchen%temp"]
    for record in records:
        if chosen := traffic.random.sample(names, traffic.random.randrange(4)):
            record["properties"] = {"INNER_MULTI_DISPATCH": ",".join(chosen)}
    return records


ordinary = by_store_module(lambda traffic: traffic.records(1500, odd=True))

# name: release, broker.conf, writer
FIXTURES = {
    f"broker-{OLDEST}": (OLDEST, {**SMALL, **CHECKED}, features(2500)),
    f"broker-{OLDEST}-default": (OLDEST, CHECKED, features(400)),
    f"broker-{OLDEST}-dledger": (OLDEST, {**SMALL, **DLEDGER}, features(1500)),
    f"broker-{OLDEST}-dledger-mixed": (OLDEST, {**SMALL, **DLEDGER}, dledger_after_plain),
    f"broker-{OLDEST}-expired": (OLDEST, {**SMALL, **EXPIRING}, expired),
    f"broker-{OLDEST}-killed": (OLDEST, SMALL, killed),
    f"store-{MIDDLE}": (MIDDLE, SMALL, by_store_module(odd_records)),
    f"store-{MIDDLE}-batchcq": (
        MIDDLE, {**SMALL, "mapperFileSizeBatchConsumeQueue": 4600}, batch_queues),
    f"store-{MIDDLE}-cqext": (MIDDLE, {**SMALL, **EXT}, ordinary),
    f"store-{MIDDLE}-lmq": (
        MIDDLE, {**SMALL, "enableLmq": True, "enableMultiDispatch": True},
        by_store_module(light_records)),
    f"store-{MIDDLE}-multipath": (
        MIDDLE, {**SMALL, "storePathRootDir": "store",
                 "storePathCommitLog": "store/commitlog-a,store/commitlog-b,store/commitlog-c"},
        ordinary),
    f"store-{MIDDLE}-propcrc": (
        MIDDLE, {**SMALL, "enabledAppendPropCRC": True, "forceVerifyPropCRC": True}, ordinary),
    f"broker-{MIDDLE}": (MIDDLE, {**SMALL, **CHECKED, **TIMERS}, features(1200)),
    f"broker-{MIDDLE}-compaction": (
        MIDDLE, {**SMALL, "compactionMappedFileSize": 65536, "compactionCqMappedFileSize": 4600},
        compaction),
    f"broker-{MIDDLE}-rocksdb": (MIDDLE, {**SMALL, "storeType": "defaultRocksDB"}, plain),
    f"broker-{MIDDLE}-rocksdb-config": (MIDDLE, {**SMALL, "configManagerVersion": "v2"}, plain),
    f"broker-{NEWEST}": (NEWEST, {**SMALL, **CHECKED}, features(700)),
    f"judged/{OLDEST}": (OLDEST, judged.CONF, judged.write),
    f"judged/{MIDDLE}": (MIDDLE, {**judged.CONF, **judged.TIMERS}, judged.write),
    f"judged/{MIDDLE}-cqext": (MIDDLE, {**judged.CONF, **judged.TIMERS, **EXT}, judged.write),
    f"judged/{NEWEST}": (
        NEWEST, {**judged.CONF, **judged.TIMERS, "appendTopicForTimerDeleteKey": False},
        judged.write),
    f"rocksdb/{MIDDLE}-v1": (MIDDLE, {**IN_ROCKSDB, "storeType": "defaultRocksDB"}, in_rocksdb),
    f"rocksdb/{MIDDLE}-v2-double-write": (
        MIDDLE, {**IN_ROCKSDB, "configManagerVersion": "v2", "rocksdbCQDoubleWriteEnable": True},
        in_rocksdb),
    f"rocksdb/{NEWEST}-separate-single": (
        NEWEST, {**IN_ROCKSDB, "storeType": "defaultRocksDB",
                 "useSeparateStorePathForRocksdbCQ": True, "useSingleRocksDBForAllConfigs": True},
        in_rocksdb),
    f"rocksdb/{NEWEST}-rocksdbstore": (
        NEWEST, {**IN_ROCKSDB, **dict.fromkeys(OTHER_DATABASES, True),
                 "transWriteOriginTransHalfEnable": False}, in_other_databases),
    f"replicas/broker-{OLDEST}-dledger-group": (OLDEST, {}, write_dledger_group),
    f"replicas/broker-{NEWEST}-controller": (NEWEST, {}, write_controller_pair),
}


def write_tables(directory, tables):
    directory.mkdir()
    for name, table in tables.items():
        if isinstance(table, str):
            (directory / f"{name}.txt").write_text(table)
        elif isinstance(table, dict):
            (directory / f"{name}.json").write_text(json.dumps(table) + "\n")
        elif table:
            (directory / f"{name}.jsonl").write_text("".join(
                json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in table))


def make(name, work, output):
    version, settings, write = FIXTURES[name]
    fixture = work / name
    fixture.mkdir(parents=True)
    (output / name).parent.mkdir(exist_ok=True)
    (fixture / "broker.conf").write_text(conf_text(settings))
    conf = read_conf(fixture / "broker.conf")
    with Release(version, work / "rocketmq") as rocketmq:
        tables = write(rocketmq, fixture / "store", conf) or {}
        if "/" not in name:
            truth = read_truth(rocketmq, fixture / "store", conf)
            write_tables(fixture / "truth", {**truth, **tables})
        elif name.startswith("rocksdb/"):
            write_tables(fixture / "truth", tables)
    # RocksDB's LOG and OPTIONS files describe the machine, not the store.
    subprocess.run(
        ["tar", "--create", "--sparse", "--sort=name", "--format=posix", "--owner=0", "--group=0",
         "--numeric-owner", "--exclude=LOG*", "--exclude=OPTIONS-*", "-I", "zstd -19",
         "--file", output / f"{name}.tar.zst", "--directory", fixture.parent, fixture.name],
        check=True)


def main():
    parser = argparse.ArgumentParser(prog="./dev testdata", description=__doc__)
    parser.add_argument("output", type=Path, help="the directory to put the archives in")
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(FIXTURES))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(FIXTURES):
        parser.error(f"no such store: {', '.join(sorted(unknown))}; see --help")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or FIXTURES:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as work:
            make(name, Path(work), arguments.output)


if __name__ == "__main__":
    main()
