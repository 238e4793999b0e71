"""append --as-broker, and the hints for what has no effect."""
import json

import pytest

from support import TINY, as_dumped, fault_codes, jsonl, mqstore

DELAY, TIMER, HALF = "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer", "RMQ_SYS_TRANS_HALF_TOPIC"
SET_BY_BROKER = {"REAL_TOPIC", "REAL_QID", "TIMER_OUT_MS", "__transactionId__"}
NOW = 1798320000000
DAY = 86_400_000


def message(properties, **fields):
    return {"topic": "t", "body": "x", "storeTimestamp": NOW, "properties": properties, **fields}


def as_broker(store, messages, *options, **more):
    return mqstore("append", store, "--as-broker", "--keep-store-time", *TINY, *options,
                   stdin=jsonl(messages), **more)


def test_records_are_those_that_a_real_broker_parked(unpack, store):
    """What the producers sent is worked out from the records that the broker wrote."""
    theirs = [as_dumped(one) for one in unpack("broker-5.3.3").truth("messages")
              if one["topic"] in (DELAY, TIMER, HALF)
              and not one["properties"]["REAL_TOPIC"].startswith("rmq_sys_")]
    assert {one["topic"] for one in theirs} == {DELAY, TIMER, HALF}
    as_broker(store, [
        {**one, "topic": one["properties"]["REAL_TOPIC"], "queueId": one["properties"]["REAL_QID"],
         "sysFlag": one["sysFlag"] | 4 * (one["topic"] == HALF),
         "properties": {k: v for k, v in one["properties"].items() if k not in SET_BY_BROKER}}
        for one in theirs])
    fields = ("topic", "queueId", "sysFlag", "properties", "bodyCRC")
    assert [[one[field] for field in fields] for one in mqstore("dump", store).lines] == [
        [one[field] for field in fields] for one in theirs]


@pytest.mark.parametrize("conf", ["", "enabledAppendPropCRC=true"])
def test_parked_messages_are_pending_and_their_topic_is_listed(store, tmp_path, conf):
    (tmp_path / "conf").write_text(f"{conf}\nmappedFileSizeCommitLog=65536\n"
                                   "mappedFileSizeConsumeQueue=200")
    as_broker(store, [message({"DELAY": "3"}), message({"TIMER_DELAY_MS": "1500"}),
                      message({"TRAN_MSG": True, "PGROUP": "p"}, queueId=6)],
              "-c", tmp_path / "conf", "--topic-type", "delay")
    assert [(one["pending"], one["realTopic"], one["realQueueId"], one.get("dueTimestamp"))
            for one in mqstore("dump", store, "--pending").lines] == [
        ("delay", "t", 0, NOW + 10_000), ("timer", "t", 1, NOW + 1000), ("half", "t", 6, None)]
    assert fault_codes(store) == set()
    table = json.loads((store / "config/topics.json").read_text())["topicConfigTable"]
    assert table["t"]["readQueueNums"] == 7
    assert [name for name in table if "attributes" in table[name]] == ["t"]


@pytest.mark.parametrize("sent, fields, topic, queue, changed", [
    ({"DELAY": "19"}, {}, DELAY, 17, {"DELAY": "18"}),
    ({"DELAY": "2", "TIMER_DELAY_SEC": "5"}, {}, DELAY, 1, {"TIMER_DELAY_SEC": None}),
    ({"DELAY": "0"}, {}, "t", 0, {}),
    ({"DELAY": "1"}, {"sysFlag": 0xC}, "t", 0, {}),
    ({"DELAY": "3", "TRAN_MSG": "true"}, {"reconsumeTimes": 1}, DELAY, 2, {}),
    ({"DELAY": "1", "REAL_TOPIC": "old", "REAL_QID": "9"}, {}, DELAY, 0, {}),
    ({"TRAN_MSG": "false"}, {}, "t", 0, {}),
    ({"TIMER_DELAY_SEC": "5", "TIMER_DELAY_MS": "9500"}, {}, TIMER, 0,
     {"TIMER_OUT_MS": str(NOW + 4000)}),
    ({"TIMER_DELIVER_MS": str(NOW + 3 * DAY)}, {}, TIMER, 0,
     {"TIMER_OUT_MS": str(NOW + 3 * DAY - 1000)}),
    ({"TIMER_DELIVER_MS": str(NOW)}, {}, "t", 0, {}),
    ({"TIMER_DELAY_SEC": "5", "TIMER_OUT_MS": "1"}, {}, "t", 0, {})])
def test_the_rules_of_a_broker(store, sent, fields, topic, queue, changed):
    as_broker(store, [message(sent, msgId="id", **fields)])
    [stored] = mqstore("dump", store).lines
    real = {"REAL_TOPIC": "t", "REAL_QID": "0"} if topic != "t" else {}
    expected = {k: v for k, v in {**sent, "UNIQ_KEY": "id", **real, **changed}.items() if v}
    assert (stored["topic"], stored["queueId"], stored["properties"]) == (topic, queue, expected)


def test_a_timer_that_the_stores_wheel_has_passed_is_not_parked(unpack):
    store = unpack("broker-5.3.3").store
    read_time = int.from_bytes((store / "config/timercheck").read_bytes()[:8], "big")
    sent = [message({"TIMER_DELIVER_MS": read_time + later}, storeTimestamp=read_time - DAY)
            for later in (0, 1)]
    acks = mqstore("append", store, "--as-broker", "--keep-store-time", "--ack", stdin=jsonl(sent))
    assert [ack["topic"] for ack in acks.lines] == ["t", TIMER]


def test_levels_and_timers_follow_the_conf(store, tmp_path):
    (tmp_path / "conf").write_text("messageDelayLevel=1s 7s\ntimerPrecisionMs=200\n"
                                   "timerMaxDelaySec=400000\n")
    as_broker(store, [message({"DELAY": "5"}), message({"TIMER_DELAY_MS": 4 * DAY + 450})],
              "-c", tmp_path / "conf")
    assert [one["dueTimestamp"] for one in mqstore("dump", store, "--pending").lines] == [
        NOW + 7000, NOW + 4 * DAY + 400]
    (tmp_path / "conf").write_text("timerWheelEnable=false\n")
    assert "timerWheelEnable=true" in as_broker(
        tmp_path / "other", [message({"TIMER_DELAY_SEC": 1})], "-c", tmp_path / "conf", code=2).err


@pytest.mark.parametrize("bad, cause", [
    (message({"DELAY": "soon"}), "DELAY must be a whole number"),
    (message({"TIMER_DELAY_MS": "1.5"}), "TIMER_DELAY_MS must be a whole number"),
    (message({"TIMER_DELIVER_MS": NOW + 3 * DAY + 1}), "timerMaxDelaySec"),
    (message({"TIMER_DELAY_SEC": 2 ** 63 - 1}), "timerMaxDelaySec"),
    (message({"TIMER_DELIVER_MS": 5, "TIMER_DEL_UNIQKEY": "id"}), "time has passed"),
    (message({"TRAN_MSG": "true", "DELAY": 1}), "leave out DELAY"),
    (message({"DELAY": 1, "INNER_NUM": 2}, sysFlag=0xC0), "neither delayed")])
def test_what_a_broker_could_not_deliver_is_refused(store, bad, cause):
    error = as_broker(store, [message({}), bad], code=2).err
    assert "line 2: " in error and cause in error


def test_records_that_are_parked_already_stay_as_they_are(store, tmp_path):
    as_broker(store, [message({"DELAY": 2}), message({"TIMER_DELAY_SEC": 9}),
                      message({"TRAN_MSG": True})])
    parked = mqstore("dump", store).lines
    as_broker(tmp_path / "copy", parked)
    assert mqstore("dump", tmp_path / "copy").lines == parked


def test_a_sharding_key_picks_the_queue_that_a_proxy_would(store):
    keys = ["order-1", "order-2", "order-3", "订单", "polygenelubricants", "user-21"]
    sent = [message({"__SHARDINGKEY": key}, keys="other") for key in keys]
    as_broker(store, sent + [{**sent[0], "queueId": 5},
                             message({"__SHARDINGKEY": keys[1], "DELAY": 1})],
              "--queues", 1000, "--by-key")
    *plain, delayed = mqstore("dump", store).lines
    # From Guava 32: Hashing.consistentHash(key.hashCode(), 1000).
    assert [one["queueId"] for one in plain] == [489, 184, 666, 50, 185, 871, 5]
    assert delayed["properties"]["REAL_QID"] == "184"


@pytest.mark.parametrize("name, value", [
    ("DELAY", "1"), ("TIMER_DELAY_SEC", "1"), ("TIMER_DELAY_MS", "1"), ("TIMER_DELIVER_MS", "1"),
    ("TRAN_MSG", "true"), ("__SHARDINGKEY", "k")])
def test_without_the_flag_there_is_one_hint(store, name, value):
    several_blocks = ("x" * 50_000 + "\n") * 50
    result = mqstore("append", store, "-t", "t", "--property", f"{name}={value}", *TINY,
                     stdin=several_blocks)
    [hint] = result.err.splitlines()
    assert name in hint and "--as-broker" in hint
    assert mqstore("dump", store, "-t", "t", "--count").out == "50\n"


def test_no_hint_for_dumped_records_or_where_the_flag_would_change_nothing(unpack, store):
    dumped = mqstore("dump", unpack("broker-5.3.3").store).out
    others = jsonl([message({"DELAY": 0, "TRAN_MSG": False}), message({"DELAY": 1}, topic=DELAY),
                    message({"__SHARDINGKEY": "k"}, queueId=1)])
    assert mqstore("append", store, "--small", stdin=dumped + others).err == ""


@pytest.mark.parametrize("fields, hints", [
    ({}, ["without a key"]), ({"keys": "k", "queueId": 1}, ["with a queue id"]),
    ({"keys": "k"}, [])])
def test_by_key_says_when_it_has_no_effect(store, fields, hints):
    lines = mqstore("append", store, "--by-key", stdin=jsonl([message({}, **fields)] * 3)).err
    for line, hint in zip(lines.splitlines(), hints, strict=True):
        assert "--by-key" in line and hint in line
