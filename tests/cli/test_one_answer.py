"""Every command gives one range, lag and backlog for a queue."""
import shutil

import pytest

from damage import delete_topic
from support import mqstore


def ranges_of(store, topic, queue):
    """From each command that tells one."""
    asked = [store, "-t", topic, "-q", queue, "--json"]
    answers = [*mqstore("query-offset", *asked, "--time", 0).json["queues"],
               mqstore("check-in-disk", *asked, "-o", 0).json,
               *mqstore("offsets", *asked, "-g", "billing").json["offsets"],
               *(one for one in mqstore("stat", store, "--json").json["queues"]
                 if (one["topic"], one["queueId"]) == (topic, queue))]
    assert len(answers) == 4
    return {(one["minOffset"], one["maxOffset"]) for one in answers}


@pytest.mark.parametrize("name, lost", [
    ("broker-4.9.8", "consumequeue/orders/0"), ("broker-4.9.8", "consumequeue"),
    ("broker-4.9.8-killed", "nothing")])
def test_the_range_is_the_one_that_the_broker_recovers(unpack, name, lost):
    fixture = unpack(name)
    shutil.rmtree(fixture.store / lost, ignore_errors=True)
    for queue in fixture.truth("queues"):
        if queue["topic"] == "orders":
            assert ranges_of(fixture.store, "orders", queue["queueId"]) == {
                (queue["minOffset"], queue["maxOffset"])}


def test_a_time_leads_to_one_offset_without_the_queue(unpack):
    fixture = unpack("broker-4.9.8")
    shutil.rmtree(fixture.store / "consumequeue/orders/0")
    queue = [one for one in fixture.truth("messages")
             if (one["topic"], one["queueId"]) == ("orders", 0)]
    time = queue[200]["storeTimestamp"]
    first = next(one["queueOffset"] for one in queue if one["storeTimestamp"] >= time)
    asked = [fixture.store, "-t", "orders", "-q", 0, "--json"]
    [answer] = mqstore("query-offset", *asked, "--time", time).json["queues"]
    mqstore("offsets", *asked, "-g", "billing", "--to-time", time, "--execute")
    [row] = mqstore("offsets", *asked, "-g", "billing").json["offsets"]
    assert answer["offset"] == row["offset"] == first


def test_a_queue_with_no_committed_offset_counts_from_its_min(unpack):
    fixture = unpack("broker-5.3.3")
    rows = mqstore("offsets", fixture.store, "-g", "shipping", "--json").json["offsets"]
    assert [row["queueId"] for row in rows if not row["committed"]] == [0, 2, 3]
    topics = ("orders", "%RETRY%shipping_orders")
    lag = sum(one["maxOffset"] for one in fixture.truth("queues") if one["topic"] in topics) - sum(
        one["offset"] for one in fixture.truth("offsets") if one["group"] == "shipping")
    groups = mqstore("stat", fixture.store, "--json").json["groups"]
    backlog = mqstore("dump", fixture.store, "-g", "shipping", "--unconsumed", "--count")
    assert sum(row["lag"] for row in rows) == int(backlog.out) == lag
    assert [one["lag"] for one in groups if one["group"] == "shipping"] == [lag]


@pytest.mark.parametrize("scan", [[], ["--scan"]])
def test_the_backlog_of_a_topic_that_was_made_again_is_its_new_messages(unpack, scan):
    store = unpack("broker-4.9.8").store
    delete_topic(store, "payments")
    backlog = ["dump", store, "-g", "new", "-t", "payments", "--unconsumed", *scan]
    assert mqstore(*backlog).lines == []
    bodies = [f"new {number}" for number in range(10)]
    mqstore("append", store, "-t", "payments", "--queues", 2, stdin="\n".join(bodies))
    assert [one["body"] for one in mqstore(*backlog).lines] == bodies
    rows = mqstore("offsets", store, "-g", "new", "-t", "payments", "--json").json["offsets"]
    assert sum(row["lag"] for row in rows) == 10
