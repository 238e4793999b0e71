"""trim removes what nobody needs, and nothing else."""
import fcntl
import json
import os
import shutil

import pytest

from support import TINY, broker_files, contents, fault_codes, jsonl, mqstore, patch_log, snapshot
from test_crash import disk  # noqa: F401

SEGMENT = 65536


def make_store(store, behind=250):
    """rare/0 has 25 consumed messages at the start; group g has got to `behind` of orders/0."""
    mqstore("append", store, *TINY, stdin=jsonl(
        {"topic": "rare" if n < 25 else "orders", "queueId": 0, "keys": [f"k{n}"],
         "body": f"{n:<900}"} for n in range(425)))
    set_offsets(store, {"rare@g": {0: 25}, "orders@g": {0: behind}})
    return store


def set_offsets(store, table):
    (store / "config/consumerOffset.json").write_text(json.dumps({"offsetTable": table}))


def backlog(store, group="g"):
    return mqstore("dump", store, "-g", group, "--unconsumed").lines


def counters(store):
    return {(one["topic"], one["queueId"]): one["maxOffset"]
            for one in mqstore("stat", store, "--json").json["queues"]}


def holders(report):
    return {(one["kind"], one["group"], one["topic"]) for one in report["heldBy"]}


def ignoring_all_consumers(fixture):
    topics = {one["topic"] for one in mqstore("stat", fixture.store, "-c", fixture.conf,
                                              "--json").json["queues"]}
    return ["-c", fixture.conf, *(word for topic in topics for word in ("--ignore-topic", topic))]


def test_it_keeps_the_backlog_and_the_counters(store):
    make_store(store)
    owed, ends, untouched = backlog(store), counters(store), snapshot(store)
    segments = owed[0]["commitLogOffset"] // SEGMENT
    assert "cannot be undone" in mqstore("trim", store).out
    assert mqstore("stat", store, "--json").json["trimmableBytes"] == segments * SEGMENT > 0
    assert snapshot(store) == untouched

    report = mqstore("trim", store, "--execute", "--json").json
    assert (report["segments"], report["bytes"]) == (segments, segments * SEGMENT)
    assert holders(report) == {("group", "g", "orders")}
    assert (backlog(store), counters(store)) == (owed, ends)
    assert os.listdir(store / "consumequeue/rare/0") == [f"{20 * 20:020d}"]
    first = mqstore("dump", store, "--limit", 1).json["queueOffset"]
    assert min(os.listdir(store / "consumequeue/orders/0")) == f"{first // 10 * 200:020d}"
    assert mqstore("verify", store, "--json").json["findings"] == []
    assert mqstore("trim", store, "--execute", "--json").json["segments"] == 0
    assert mqstore("append", store, "-t", "rare", "-q", 0, "--ack",
                   stdin="x").json["queueOffset"] == 25


@pytest.mark.parametrize("table, holder, release", [
    ({"orders@g": {0: 400}}, ("unconsumed-topic", None, "rare"), ["--ignore-topic", "rare"]),
    ({"orders@g": {0: 400}, "rare@g": {0: 25}, "rare@h": {1: 0}}, ("group", "h", "rare"),
     ["--ignore-group", "h"]),
    ({"orders@g": {0: 400}, "rare@h": {0: 26}}, ("group", "h", "rare"), ["--ignore-group", "h"])],
    ids=["nobody consumes", "no offset in the queue", "offset beyond the end"])
def test_what_holds_the_first_segment(store, table, holder, release):
    set_offsets(make_store(store), table)
    report = mqstore("trim", store, "--json").json
    assert (report["segments"], holders(report)) == (0, {holder})
    last = mqstore("dump", store, "--last", 1).json["commitLogOffset"]
    report = mqstore("trim", store, "--json", *release).json
    assert (report["segments"], holders(report)) == (last // SEGMENT,
                                                     {("last-segment", None, None)})


def test_before_keeps_more_and_says_which_time_it_took(unpack):
    fixture = unpack("store-5.3.3-multipath")
    options, truth = ignoring_all_consumers(fixture), fixture.truth("messages")
    time = truth[len(truth) // 2]["storeTimestamp"]
    mqstore("trim", fixture.store, *options, "--before", time, "--execute")
    left = [one["commitLogOffset"] for one in mqstore("dump", fixture.store, *options[:2]).lines]
    assert {one["commitLogOffset"] for one in truth if one["storeTimestamp"] >= time} <= set(left)
    assert "2026-01-02 11:04:05.000 +0800" in mqstore(
        "trim", fixture.store, *options[:2], "--before", "2026-01-02T03:04:05Z",
        env={**os.environ, "TZ": "CST-8"}).out


@pytest.mark.parametrize("name", [
    "broker-4.9.8", "broker-4.9.8-killed", "broker-4.9.8-dledger", "broker-4.9.7-dledger-mixed",
    "broker-5.3.3", "broker-5.5.0", "store-5.3.3-batchcq", "store-5.3.3-cqext", "store-5.3.3-lmq",
    "waiting/broker-5.3.3-timers", "rocksdb/5.3.3-v1", "rocksdb/5.3.3-v2-double-write"])
def test_real_stores_keep_what_is_pending(unpack, name):
    fixture = unpack(name)
    store, options = fixture.store, ignoring_all_consumers(fixture)

    def state():
        return mqstore("dump", store, *options[:2], "--pending").lines, counters(store)
    before, faults = state(), fault_codes(store, *options[:2])
    mqstore("trim", store, *options, "--execute")
    assert state() == before and fault_codes(store, *options[:2]) <= faults


def test_a_pop_in_flight_holds_its_message(store):
    make_store(store, behind=400)
    checkpoint = {"c": "g", "t": "orders", "q": 0, "so": 100, "n": 8, "pt": 1, "it": 5000}
    mqstore("append", store, stdin=jsonl([{"topic": "rmq_sys_REVIVE_LOG_c", "queueId": 0,
                                           "tags": "ck", "body": json.dumps(checkpoint)}]))
    popped = mqstore("dump", store, "-t", "orders", "-o", 100, "--limit", 1).json
    assert mqstore("trim", store, "--json").json["heldBy"] == [
        {"kind": "pop", "group": "g", "topic": "orders", "queueId": 0,
         "commitLogOffset": popped["commitLogOffset"]}]


def spoil_offsets(store):
    (store / "config/consumerOffset.json").write_text('{"offsetTable": {')


def test_a_pop_in_rocksdb_holds_its_message(unpack, store):
    fixture = unpack("rocksdb/5.5.0-rocksdbstore")
    make_store(store, behind=400)
    assert mqstore("trim", store, "--json").json["segments"] > 0
    shutil.copytree(fixture.store / "kvStore", store / "kvStore")
    first = fixture.truth("popped")[0]
    popped = mqstore("dump", store, "-t", "orders", "-o", first["queueOffset"], "--limit", 1).json
    assert mqstore("trim", store, "--json").json["heldBy"] == [
        {"kind": "pop", "group": "shipping", "topic": "orders", "queueId": first["queueId"],
         "commitLogOffset": popped["commitLogOffset"]}]


def spoil_pops_in_rocksdb(store):
    (store / "kvStore").mkdir()
    (store / "kvStore/000004.log").write_text("rows")


@pytest.mark.parametrize("harm, cause", [
    (spoil_offsets, "consumerOffset.json"), (spoil_pops_in_rocksdb, "kvStore"),
    (lambda store: patch_log(store, SEGMENT + 500, b"\xff" * 900), "mqstore repair")])
def test_doubt_is_a_refusal(store, harm, cause):
    harm(make_store(store))
    before = contents(store)
    assert cause in mqstore("trim", store, "--execute", code=2).err
    assert contents(store) == before
    report = mqstore("stat", store, "--json", code=None).json
    assert report["trimmableBytes"] is None and report["freeBytes"] > 0


def test_a_misspelt_group_and_a_running_broker(store):
    set_offsets(make_store(store), {"orders@billing": {0: 1}})
    assert "nearest: billing" in mqstore("trim", store, "--ignore-group", "biling", code=2).err
    with open(store / "lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        mqstore("trim", store, "--execute", code=3)


def test_moved_files_can_be_read_and_come_back(store, tmp_path):
    old, before = tmp_path / "old", broker_files(make_store(store))
    assert "inside the store" in mqstore("trim", store, "--move-to", store / "old", code=2).err
    everything = mqstore("dump", store).lines
    mqstore("trim", store, "--move-to", old, "--execute")
    assert mqstore("dump", old / "commitlog").lines + mqstore("dump", store).lines == everything
    old.rename(tmp_path / "away")
    assert "mounted" in mqstore("repair", store, "--undo", code=2).err
    shutil.copytree(tmp_path / "away", old)
    mqstore("repair", store, "--undo")
    assert broker_files(store) == before
    assert "not overwritten" in mqstore("trim", store, "--move-to", tmp_path / "away", "--execute",
                                        code=2).err
    assert broker_files(store) == before


@pytest.mark.parametrize("moves", [False, True], ids=["removing", "moving"])
def test_a_disk_with_no_free_byte_and_no_free_inode(disk, tmp_path_factory, moves):  # noqa: F811
    store = make_store(disk.store)
    if not moves:
        (store / "lock").unlink()
    owed, before = backlog(store), broker_files(store)
    disk.leave_free(0)
    disk.use_up_inodes()
    old = tmp_path_factory.mktemp("other-disk")
    report = mqstore("trim", store, "--execute", "--json", *["--move-to", old] * moves).json
    assert report["segments"] > 0 and backlog(store) == owed
    mqstore("verify", store)
    if moves:
        disk.free_all()
        mqstore("repair", store, "--undo")
        assert broker_files(store) == before


@pytest.mark.parametrize("retries, groups, ignored, holder", [
    ("%RETRY%p_rare", ["p"], [], "p"), ("%RETRY%p_rare", ["p"], ["p"], None),
    ("%RETRY%p+rare", [], ["p"], None), ("%RETRY%p_other", ["p"], ["p"], "p_other"),
    ("%RETRY%p_rare", ["p", "p_rare"], ["p"], "p_rare"),
    ("%RETRY%p_rare", ["p", "p_rare"], ["p_rare"], "p"),
    ("%RETRY%p_rare", ["p", "p_rare"], ["p", "p_rare"], None),
    ("%RETRY%g_rare", ["g_rare"], ["g"], "g_rare")])
def test_a_retry_topic_is_held_by_each_group_that_its_name_fits(store, retries, groups, ignored,
                                                                holder):
    mqstore("append", store, *TINY, "-t", retries, stdin="x")
    make_store(store)
    (store / "config/subscriptionGroup.json").write_text(json.dumps(
        {"subscriptionGroupTable": {group: {"groupName": group} for group in groups}}))
    options = [word for group in ignored for word in ("--ignore-group", group)]
    report = mqstore("trim", store, *options, "--json").json
    assert holders(report) == ({("unconsumed-topic", holder, retries)} if holder
                               else {("group", "g", "orders")})
