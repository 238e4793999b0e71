"""`replay` for several groups, with their offsets, with typed topics, and through a proxy."""
import collections
import json
import signal
import threading

import pytest

from fake_rocketmq import CREATE_TOPIC, ILLEGAL, FakeCluster, parse_properties
from support import TINY, eventually, jsonl, mqstore, start

GROUPS = ["-g", "billing", "-g", "analytics", "--unconsumed"]
CARRY = [*GROUPS, "--carry-offsets"]
PAIR = ["-g", "ahead", "-g", "behind", "--unconsumed", "--carry-offsets"]


@pytest.fixture
def source(unpack):
    """Group billing is ahead of analytics, and has two retries to take and three that wait."""
    fixture = unpack("broker-4.9.8")
    offsets = fixture.store / "config/consumerOffset.json"
    offsets.write_text(offsets.read_text().replace('@billing":{0:22', '@billing":{0:20'))
    fixture.committed = {(row["group"], row["topic"], row["queueId"]): row["offset"]
                         for row in fixture.truth("offsets")}
    fixture.committed["billing", "%RETRY%billing", 0] = 20
    return fixture


@pytest.fixture
def pair(cluster, store):
    """Ten messages in one queue, of which group ahead has consumed six, and behind two."""
    cluster.topics["t"], cluster.brokers = 1, ["broker-a"]
    append(store, [{"topic": "t", "queueId": 0, "body": str(number)} for number in range(10)])
    commit(store, {"t@ahead": {0: 6}, "t@behind": {0: 2}})
    return store


def append(store, messages):
    mqstore("append", store, *TINY, stdin=jsonl(messages))


def commit(store, table):
    (store / "config/consumerOffset.json").write_text(json.dumps({"offsetTable": table}))


def describe_topic(store, topic, **fields):
    path = store / "config/topics.json"
    document = json.loads(path.read_text())
    document["topicConfigTable"][topic].update(fields)
    path.write_text(json.dumps(document))


def replay(cluster, store, *arguments, **options):
    return mqstore("replay", store, "-n", cluster.address, "--json", *arguments, **options)


def key(message):
    return message["properties"]["UNIQ_KEY"]


def by_queue(messages):
    queues = collections.defaultdict(list)
    for message in messages:
        queues[message["topic"], message["queueId"]].append(key(message))
    return queues


def backlog(source, *groups):
    return [message for message in source.truth("messages") if any(
        message["queueOffset"] >= source.committed.get(
            (group, message["topic"], message["queueId"]), float("inf")) for group in groups)]


def gets(cluster, group):
    """What lies at or after the group's offsets on the target."""
    return [m for m in cluster.stored if m["queueOffset"] >= cluster.committed.get(
        (group, m["topic"], m["brokerName"], m["queueId"]), float("inf"))]


def bodies(messages):
    return " ".join(message["body"].decode() for message in messages)


@pytest.mark.parametrize("scan", [[], ["--scan"]])
def test_dump_prints_the_union_of_the_backlogs(source, scan):
    found = mqstore("dump", source.store, *GROUPS, "-g", "billing", *scan).lines
    assert [message["commitLogOffset"] for message in found] == [
        message["commitLogOffset"] for message in backlog(source, "billing", "analytics")]


@pytest.mark.parametrize("groups", ["ab", "ba"])
def test_a_queue_that_one_group_has_not_begun_counts_from_its_start(store, groups):
    append(store, [{"topic": "t", "queueId": n % 2, "body": str(n)} for n in range(8)])
    commit(store, {"t@a": {0: 3, 1: 3}, "t@b": {0: 2}})
    found = mqstore("dump", store, "-g", groups[0], "-g", groups[1], "--unconsumed").lines
    assert [message["body"] for message in found] == list("134567")


def test_the_union_is_sent_once_and_in_order(cluster, source):
    result = replay(cluster, source.store, *GROUPS, "--create-topics")
    first_tries = [m for m in cluster.stored if "ORIGIN_MESSAGE_ID" not in m["properties"]]
    expected = by_queue(backlog(source, "billing", "analytics"))
    assert len(expected.pop(("%RETRY%billing", 0))) == len(cluster.stored) - len(first_tries)
    assert by_queue(first_tries) == expected
    assert "3 retries still waiting" in result.err
    assert "offsets" not in result.json and not cluster.groups


def test_each_group_gets_its_own_backlog_and_its_own_retries(cluster, source):
    cluster.groups["broker-a", "analytics"] = kept = {"retryMaxTimes": 3}
    report = replay(cluster, source.store, *CARRY, "--create-topics").json
    waiting = mqstore("dump", source.store, "--pending", "-t", "%RETRY%billing").lines
    expected = by_queue(backlog(source, "billing"))
    expected["%RETRY%billing", 0] += map(key, waiting)
    assert by_queue(gets(cluster, "billing")) == expected
    assert by_queue(gets(cluster, "analytics")) == by_queue(backlog(source, "analytics"))
    assert report["backlogs"] == {group: len(gets(cluster, group)) for group in report["backlogs"]}
    assert {(row["group"], row["topic"], row["brokerName"], row["queueId"]): row["offset"]
            for row in report["offsets"]} == cluster.committed

    retries = [message for message in cluster.stored if message["topic"] == "%RETRY%billing"]
    stored = [message for message in backlog(source, "billing") if "RETRY" in message["topic"]]
    assert [(m["properties"]["RETRY_TOPIC"], m["reconsumeTimes"]) for m in retries] == [
        ("orders", message["reconsumeTimes"]) for message in stored + waiting]
    assert not any(message["batched"] for message in retries)
    assert report["createdGroups"] == ["analytics", "billing"]
    assert cluster.groups["broker-a", "analytics"] is kept
    assert cluster.groups["broker-b", "billing"]["retryMaxTimes"] == 16


def test_one_topic_moves_with_its_retries_under_its_new_name(cluster, source):
    cluster.topics["N%copy"] = 4
    replay(cluster, source.store, *CARRY, "-t", "orders", "--map-topic", "orders=copy",
           "--namespace", "N")
    assert cluster.topics == {"N%copy": 4, "%RETRY%N%billing": 1}
    assert [message["properties"]["RETRY_TOPIC"] for message in gets(cluster, "N%billing")
            if message["topic"] != "N%copy"] == ["N%copy"] * 5
    assert sorted(map(key, gets(cluster, "N%analytics"))) == sorted(
        key(message) for message in backlog(source, "analytics") if message["topic"] == "orders")


def test_a_dry_run_counts_each_backlog_and_the_text_names_each_offset(cluster, pair):
    assert replay(cluster, pair, *PAIR, "--dry-run").json["backlogs"] == {"ahead": 4, "behind": 8}
    assert cluster.requests == []
    text = mqstore("replay", pair, "-n", cluster.address, *PAIR).out
    assert "ahead in t: broker-a/0=4" in text and "behind in t: broker-a/0=0" in text


def test_a_group_with_no_backlog_gets_its_place_in_every_queue(cluster, pair):
    commit(pair, {"t@ahead": {0: 10}})
    del cluster.topics["t"]
    replay(cluster, pair, "-g", "ahead", "--unconsumed", "--carry-offsets", "--create-topics")
    assert cluster.committed == {
        ("ahead", "t", "broker-a", queue): 0 for queue in range(cluster.topics["t"])}


def test_messages_that_the_target_has_are_not_missed(cluster, pair):
    for body in "xy":
        cluster.put("t", "broker-a", 0, body)
    cluster.committed["behind", "t", "broker-a", 0] = 1
    assert "not consumed offsets 0 to 1" in replay(cluster, pair, *PAIR, code=2).err
    cluster.committed["ahead", "t", "broker-a", 0] = 1
    assert "not consumed offsets 1 to 1" in replay(cluster, pair, *PAIR, code=2).err
    assert cluster.sends() == [] and not cluster.groups

    cluster.committed["ahead", "t", "broker-a", 0] = 2
    replay(cluster, pair, *PAIR)
    assert bodies(gets(cluster, "ahead")) == "6 7 8 9"
    assert bodies(gets(cluster, "behind")) == "y 2 3 4 5 6 7 8 9"


def test_an_offset_beyond_the_end_of_the_target_is_pulled_back(cluster, pair):
    for group in ("ahead", "behind"):
        cluster.committed[group, "t", "broker-a", 0] = 50
    replay(cluster, pair, *PAIR)
    assert [len(gets(cluster, group)) for group in ("ahead", "behind")] == [4, 8]


def test_only_a_group_that_must_pass_messages_may_have_no_consumers(cluster, pair):
    cluster.consuming = {"ahead"}
    assert "Stop them" in replay(cluster, pair, *PAIR, code=2).err
    assert cluster.sends() == []
    cluster.consuming = {"behind"}
    replay(cluster, pair, *PAIR)


def test_a_group_is_not_set_past_another_producers_message(cluster, pair):
    cluster.intercept = lambda request: len(cluster.stored) == 2 and cluster.put(
        "t", "broker-a", 0, "x")
    result = replay(cluster, pair, *PAIR, "--batch-size", 2, code=4)
    assert bodies(gets(cluster, "ahead")) == "x 4 5 6 7 8 9"
    assert "another producer" in result.err and result.json["offsets"][0]["heldBack"]


def test_two_queues_share_one_only_if_no_group_must_pass_messages(cluster, source):
    cluster.topics["orders"], cluster.brokers = 2, ["broker-a"]
    assert "both go to queue" in replay(cluster, source.store, *CARRY, "-t", "orders", code=2).err
    assert cluster.sends() == []
    replay(cluster, source.store, "-g", "analytics", "--unconsumed", "--carry-offsets",
           "-t", "orders")
    assert gets(cluster, "analytics") == cluster.stored != []


@pytest.mark.parametrize("arguments, cause", [
    (["--carry-offsets"], "needs -g"),
    ([*CARRY, "--follow"], "--follow"),
    *(([*CARRY, *narrowing], "would miss") for narrowing in [
        ["-q", 0], ["--tags", "paid"], ["-b", "1h"], ["--limit", 5], ["--pending"]]),
    ([*CARRY, "-g", "biling"], "group 'biling': it has committed no offset"),
    ([*CARRY, "-t", "payments"], "group 'analytics': it has committed no offset"),
    ([*CARRY, "--map-topic", "payments=orders"], "would come after"),
    ([*CARRY, "--map-topic", "%RETRY%billing=orders"], "moves with its group"),
])
def test_what_cannot_be_carried_is_refused_before_any_contact(cluster, source, arguments, cause):
    assert cause in replay(cluster, source.store, *arguments, "--create-topics", code=2).err
    assert cluster.requests == []


@pytest.mark.parametrize("topic, cause", [("%LMQ%x", "the LMQ"), ("%DLQ%g", "does not read")])
def test_a_group_that_reads_a_derived_queue_is_refused(cluster, pair, topic, cause):
    append(pair, [{"topic": "%DLQ%g", "queueId": 0, "body": "x",
                   "properties": {"RETRY_TOPIC": "u"}}])
    commit(pair, {"t@ahead": {0: 6}, "t@behind": {0: 2}, f"{topic}@ahead": {0: 0}})
    assert cause in replay(cluster, pair, *PAIR, code=2).err


@pytest.mark.parametrize("name, group", [("waiting/broker-5.3.3-timers", "ship"),
                                         ("rocksdb/5.5.0-rocksdbstore", "shipping")])
def test_a_group_with_popped_messages_is_refused(cluster, unpack, name, group):
    assert "popped" in replay(cluster, unpack(name).store, "-g", group, "--unconsumed",
                              "--carry-offsets", code=2).err


def test_a_pop_consumers_retries_go_to_their_first_topic(cluster, unpack):
    fixture = unpack("broker-5.3.3")
    carry = ["-g", "shipping", "--unconsumed", "--carry-offsets", "--create-topics"]
    assert "would come after" in replay(cluster, fixture.store, *carry, "-g", "billing", code=2).err
    offsets = fixture.store / "config/consumerOffset.json"
    saved = offsets.read_text()
    offsets.write_text(saved.replace("CID_RMQ_SYS_REVIVE_GROUP", "other"))
    assert "popped" in replay(cluster, fixture.store, *carry, code=2).err
    offsets.write_text(saved)
    replay(cluster, fixture.store, *carry)
    retries = [key(m) for m in fixture.truth("messages") if m["topic"] == "%RETRY%shipping_orders"]
    assert [key(m) for m in gets(cluster, "shipping") if key(m) in retries] == retries != []


def test_no_group_is_set_past_a_message_with_a_priority(cluster, pair):
    append(pair, [{"topic": "t", "queueId": 0, "body": "x",
                   "properties": {"_SYS_MSG_PRIORITY_": "3"}}])
    commit(pair, {"t@ahead": {0: 11}, "t@behind": {0: 2}})
    assert "priority" in replay(cluster, pair, *PAIR, code=2).err


@pytest.mark.parametrize("refused", [1, 2, 3, 4])
def test_offsets_are_set_after_a_resume_and_never_moved_back(cluster, pair, tmp_path, refused):
    arguments = [pair, *PAIR, "--batch-size", 3, "--resume", tmp_path / "progress"]
    cluster.intercept = lambda request: ILLEGAL if len(cluster.sends()) == refused else None
    assert "offsets are not set" in replay(cluster, *arguments, code=2).err
    assert set(cluster.committed.values()) == {0}
    assert "warning" not in replay(cluster, *arguments).err
    assert bodies(gets(cluster, "ahead")) == "6 7 8 9"
    assert bodies(gets(cluster, "behind")) == "2 3 4 5 6 7 8 9"

    cluster.committed = {place: offset + 2 for place, offset in cluster.committed.items()}
    cluster.consuming, before = {"ahead", "behind"}, dict(cluster.committed)
    assert replay(cluster, *arguments).json["sent"] == 0
    assert cluster.committed == before


def test_copies_that_a_kill_leaves_do_not_shift_the_offset(cluster, pair, tmp_path):
    arguments = [pair, *PAIR, "--resume", tmp_path / "progress"]
    killed = threading.Event()
    cluster.intercept = lambda request: killed.wait(60) and None
    with start("replay", "-n", cluster.address, *arguments) as run:
        eventually(cluster.sends)
        run.send_signal(signal.SIGKILL)
    killed.set()
    eventually(lambda: len(cluster.stored) == 4)
    result = replay(cluster, *arguments)
    assert bodies(gets(cluster, "ahead")) == "6 7 8 9"
    assert result.json["offsets"][0]["unknownPassed"] == 4 and "duplicates" in result.err


def test_a_resume_file_must_fit_the_offsets_and_the_target(cluster, pair, tmp_path):
    plain, carried = ["--resume", tmp_path / "plain"], ["--resume", tmp_path / "carried"]
    replay(cluster, pair, *PAIR, *carried)
    cluster.brokers = ["broker-b"]
    assert "route has changed" in replay(cluster, pair, *PAIR, *carried, code=2).err
    cluster.brokers = ["broker-a"]
    other = FakeCluster()
    other.topics, other.brokers = cluster.topics, cluster.brokers
    assert "another target" in replay(other, pair, *PAIR, *carried, code=2).err
    other.close()
    commit(pair, {"t@ahead": {0: 7}, "t@behind": {0: 2}})
    assert "have changed" in replay(cluster, pair, *PAIR, *carried, code=2).err
    replay(cluster, pair, *PAIR[:-1], *plain)
    assert "no --carry-offsets" in replay(cluster, pair, *PAIR, *plain, code=2).err


def test_a_created_topic_has_the_type_that_it_had(cluster, store):
    append(store, [{"topic": topic, "body": "x"} for topic in ("typed", "plain")])
    kept = {"message.type": "FIFO", "cleanup.policy": "COMPACTION", "queue.type": "SimpleCQ"}
    describe_topic(store, "typed", order=True, attributes={**kept, "reserve.time": "1"})
    replay(cluster, store, "--create-topics", "--map-topic", "typed=copy")
    assert cluster.attributes == {"copy": kept, "plain": {}}
    assert {request.fields["topic"]: request.fields["order"] for request in cluster.requests
            if request.code == CREATE_TOPIC} == {"copy": "true", "plain": "false"}
    describe_topic(store, "typed", attributes={"message.type": "FIFO,+a=b"})
    assert "message.type" in replay(cluster, store, "--create-topics", code=2).err


@pytest.mark.parametrize("is_proxy", [False, True])
def test_a_batch_queue_gets_only_inner_batches(cluster, unpack, is_proxy):
    cluster.version, cluster.is_proxy = 479, is_proxy
    cluster.topics["BatchEvents"], cluster.attributes["BatchEvents"] = 3, {"queue.type": "BatchCQ"}
    replay(cluster, unpack("store-5.3.3-batchcq").store, "-t", "BatchEvents")
    assert all(request.fields["m"] == "true" and "UNIQ_KEY" in parse_properties(request.fields["i"])
               for request in cluster.sends())
    assert (len(cluster.sends()) == len(cluster.stored)) == is_proxy


def test_an_inner_batch_has_plain_bodies_and_one_tag(cluster, store):
    cluster.version = 479
    cluster.topics["t"], cluster.attributes["t"] = 1, {"queue.type": "BatchCQ"}
    append(store, [{"topic": "t", "queueId": 0, "body": "x" * 5000, "sysFlag": 1, "tags": tag}
                   for tag in "aab"])
    assert {message["sysFlag"] & 1 for message in mqstore("dump", store).lines} == {1}
    replay(cluster, store)
    assert [parse_properties(sent.fields["i"])["TAGS"] for sent in cluster.sends()] == ["a", "b"]
    assert [(m["body"], m["sysFlag"]) for m in cluster.stored] == [(b"x" * 5000, 0)] * 3


@pytest.mark.parametrize("command", ["replay", "send"])
@pytest.mark.parametrize("kind, name, requests", [
    ("FIFO", "__SHARDINGKEY", 3), ("PRIORITY", "_SYS_MSG_PRIORITY_", 5),
    ("LITE", "__LITE_TOPIC", 5), ("NORMAL", "city", 1)])
def test_a_proxy_sees_the_type_of_each_message(cluster, store, command, kind, name, requests):
    messages = [{"topic": "t", "queueId": 0, "body": "b", "properties": {name: value}}
                for value in "11221"]
    cluster.is_proxy, cluster.topics["t"], cluster.attributes["t"] = True, 1, {"message.type": kind}
    if command == "send":
        mqstore("send", "-n", cluster.address, "--batch", stdin=jsonl(messages))
    else:
        append(store, messages)
        describe_topic(store, "t", attributes={"message.type": kind})
        replay(cluster, store)
        assert len(cluster.sends()) == requests
    assert [message["properties"][name] for message in cluster.stored] == list("11221")
    assert not any("TRANSFER_FLAG" in request.fields["i"] for request in cluster.sends())


@pytest.mark.parametrize("name, requests", [
    ("__SHARDINGKEY", 1), ("_SYS_MSG_PRIORITY_", 3), ("__LITE_TOPIC", 3)])
def test_a_broker_gets_alone_only_what_it_must_read(cluster, store, name, requests):
    append(store, [{"topic": "t", "queueId": 0, "body": "b", "properties": {name: value}}
                   for value in "123"])
    replay(cluster, store, "--create-topics")
    assert len(cluster.sends()) == requests
    assert not any("TRANSFER_FLAG" in request.fields["i"] for request in cluster.sends())


@pytest.mark.parametrize("kind, properties", [
    ("DELAY", {"DELAY": "1"}), ("TRANSACTION", {"TRAN_MSG": "true"}),
    ("NORMAL", {"__SHARDINGKEY": "k"})])
def test_a_proxy_takes_a_message_that_is_not_of_its_topics_type(cluster, store, kind, properties):
    append(store, [{"topic": "t", "body": "b", "properties": properties}])
    describe_topic(store, "t", attributes={"message.type": kind})
    cluster.is_proxy, cluster.topics["t"], cluster.attributes["t"] = True, 1, {"message.type": kind}
    replay(cluster, store)
    assert cluster.stored[0]["properties"].keys().isdisjoint({"DELAY", "TRAN_MSG"})


def test_through_a_proxy_topics_and_groups_must_exist(cluster, pair):
    cluster.is_proxy = True
    assert "Through a proxy, no topic" in replay(
        cluster, pair, "--map-topic", "t=u", "--create-topics", code=2).err
    assert "Through a proxy, no group" in replay(cluster, pair, *PAIR, code=2).err
    assert cluster.sends() == []
    cluster.groups = {("broker-a", "ahead"): {}, ("broker-a", "behind"): {}}
    replay(cluster, pair, *PAIR)
    assert bodies(gets(cluster, "ahead")) == "6 7 8 9"
