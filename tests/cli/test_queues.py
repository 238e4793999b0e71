"""dump-cq, query-offset and check-in-disk, against what RocketMQ reads from the same stores."""
import datetime
import os

import pytest

from support import mqstore, snapshot

CLEAN = ["broker-4.9.8", "broker-4.9.8-default", "broker-4.9.8-expired", "store-5.3.3"]
WITH_GROUPS = ["broker-4.9.8", "broker-4.9.8-default", "broker-4.9.8-expired",
               "broker-4.9.8-killed"]


@pytest.mark.parametrize("name", CLEAN)
def test_dump_cq_agrees_with_rocketmq_and_changes_nothing(unpack, name):
    fixture = unpack(name)
    before = snapshot(fixture.store)
    assert mqstore("dump-cq", fixture.store).lines == fixture.truth("cq")
    assert snapshot(fixture.store) == before


def test_dump_cq_narrows_by_topic_queue_offset_and_limit(unpack):
    fixture = unpack("broker-4.9.8")
    wanted = [entry for entry in fixture.truth("cq")
              if (entry["topic"], entry["queueId"]) == ("orders", 2)][98:103]
    arguments = ["dump-cq", fixture.store, "-t", "orders", "-q", 2, "-o", "0098", "--limit", 5]
    assert mqstore(*arguments).lines == wanted
    rows = mqstore(*arguments, "--format", "table").out.splitlines()
    assert [row.split() for row in rows[1:]] == [
        [str(value) for value in entry.values()] for entry in wanted]


def test_dump_cq_shows_expired_entries_only_with_all(unpack):
    fixture = unpack("broker-4.9.8-expired")
    arguments = ["dump-cq", fixture.store, "-t", "retired"]
    assert mqstore(*arguments).lines == []
    assert mqstore(*arguments, "--all").lines == [
        entry for entry in fixture.truth("cq-expired") if entry["topic"] == "retired"]


def test_dump_cq_reads_on_past_a_missing_file(unpack):
    fixture = unpack("broker-4.9.8")
    (fixture.store / "consumequeue/orders/0/00000000000000002000").unlink()
    result = mqstore("dump-cq", fixture.store, "-t", "orders", "-q", 0, code=4)
    assert [entry["queueOffset"] for entry in result.lines] == [*range(100), *range(200, 353)]
    assert "lacks 100 entries" in result.err


@pytest.mark.parametrize("name", WITH_GROUPS)
def test_committed_offsets_agree_with_rocketmq(unpack, name):
    fixture = unpack(name)
    before = snapshot(fixture.store)
    assert fixture.truth("offsets")
    for row in fixture.truth("offsets"):
        result = mqstore("query-offset", fixture.store, "-g", row["group"], "-t", row["topic"],
                         "-q", row["queueId"])
        assert result.out == f"{row['offset']}\n"
    assert snapshot(fixture.store) == before


@pytest.mark.parametrize("name", CLEAN)
def test_queue_ranges_agree_with_rocketmq(unpack, name):
    fixture = unpack(name)
    live = {(entry["topic"], entry["queueId"]) for entry in fixture.truth("cq")}
    for row in fixture.truth("queues"):
        [answer] = mqstore("query-offset", fixture.store, "--time", 0, "-t", row["topic"],
                           "-q", row["queueId"], "--json").json["queues"]
        # 4.9.8 says 0 for the min of a fully expired queue, where 5.x and we say max.
        low = row["minOffset" if (row["topic"], row["queueId"]) in live else "maxOffset"]
        assert (answer["minOffset"], answer["maxOffset"]) == (low, row["maxOffset"])


def test_time_look_ups_agree_with_rocketmq_5(unpack):
    fixture = unpack("store-5.3.3")
    for row in fixture.truth("times"):
        result = mqstore("query-offset", fixture.store, "-t", row["topic"], "-q", row["queueId"],
                         "--time", row["timestamp"])
        assert int(result.out) == row["queueOffset"], row


@pytest.mark.parametrize("spelling, hours", [
    ("%Y-%m-%dT%H:%M:%S.{ms}Z", 0), ("%Y-%m-%d %H:%M:%S.{ms} UTC", 0),
    ("%Y-%m-%dT%H:%M:%S.{ms}+08:00", 8), ("%Y-%m-%d %H:%M:%S.{ms} -0500", -5),
    ("%Y-%m-%d %H:%M:%S.{ms}", 9), ("%Y-%m-%d#%H:%M:%S:{ms}", 9), ("%Y/%m/%d %H:%M:%S,{ms}", 9),
    ("%Y-%m-%dT%H:%M:%S.{ms}000+00:00", 0)])
def test_spellings_of_a_time_mean_the_same(unpack, spelling, hours):
    fixture = unpack("broker-4.9.8")
    queue = [m for m in fixture.truth("messages") if (m["topic"], m["queueId"]) == ("orders", 0)]
    time = queue[100]["storeTimestamp"]
    local = datetime.datetime(1970, 1, 1) + datetime.timedelta(hours=hours, milliseconds=time)
    text = local.strftime(spelling.format(ms=f"{time % 1000:03}"))
    result = mqstore("query-offset", fixture.store, "-t", "orders", "-q", 0, "--time", text,
                     env={**os.environ, "TZ": "JST-9"})
    assert int(result.out) == next(m["queueOffset"] for m in queue if m["storeTimestamp"] >= time)


@pytest.mark.parametrize("text", ["last week", "01/02/2024", "2024-13-01", "2024-02-30", "5x", ""])
def test_what_is_no_time_is_refused(unpack, text):
    result = mqstore("query-offset", unpack("broker-4.9.8").store, "-t", "orders", "--time", text,
                     code=2)
    assert "--time" in result.err


def test_a_new_group_starts_at_zero_only_while_the_queue_is_hot(unpack):
    ask = ["query-offset", unpack("broker-4.9.8").store, "-g", "biling", "-t", "orders", "-q", 0]
    result = mqstore(*ask, "--json")
    assert result.json["queues"] == [{"queueId": 0, "status": "SUCCESS", "offset": 0,
                                      "source": "zero-fallback", "minOffset": 0, "maxOffset": 353}]
    assert "nearest: billing" in result.err
    assert mqstore(*ask, "--memory", "1MiB", code=1).out == ""
    cold = mqstore(*ask, "--no-zero-fallback", "--json", code=1).json
    assert cold["queues"][0]["status"] == "QUERY_NOT_FOUND"


def test_a_new_group_has_no_offset_once_the_head_has_expired(unpack):
    mqstore("query-offset", unpack("broker-4.9.8-expired").store, "-g", "new", "-t", "orders",
            "-q", 0, code=1)


def test_offsets_come_from_the_backup_when_the_file_is_unusable(unpack):
    config = unpack("broker-4.9.8").store / "config"
    ask = ["query-offset", config.parent, "-g", "billing", "-t", "orders", "-q", 0]
    (config / "consumerOffset.json.bak").write_text('{"offsetTable":{"orders@billing":{0:7}}}')
    for unusable in (b"", bytes(300), b'{"offsetTable":{"orders@bil', b"[" * 100000):
        (config / "consumerOffset.json").write_bytes(unusable)
        result = mqstore(*ask)
        assert result.out == "7\n" and ".bak" in result.err
    (config / "consumerOffset.json.bak").write_bytes(bytes(10))
    assert "repair" in mqstore(*ask, code=2).err


def test_in_disk_means_further_behind_than_the_threshold(unpack):
    fixture = unpack("broker-4.9.8")
    entry = next(e for e in fixture.truth("cq") if (e["topic"], e["queueOffset"]) == ("orders", 5))
    behind = fixture.truth("summary", ".json")[0]["maxCommitLogOffset"] - entry["commitLogOffset"]
    ask = ["check-in-disk", fixture.store, "-t", "orders", "-q", 0, "-o", 5, "--ratio", 100]
    assert mqstore(*ask, "--memory", behind, "--json").json == {
        "found": True, "inDisk": False, "commitLogOffset": entry["commitLogOffset"],
        "behindBytes": behind, "thresholdBytes": behind, "resident": True, "minOffset": 0,
        "maxOffset": sum((e["topic"], e["queueId"]) == ("orders", 0) for e in fixture.truth("cq"))}
    assert mqstore(*ask, "--memory", behind, "--quiet", code=1).out == ""
    mqstore(*ask, "--memory", behind - 1, "--quiet")
    assert "not whether it is safely on disk" in mqstore(*ask).out


def test_an_offset_outside_the_queue_is_not_in_disk(unpack):
    answer = mqstore("check-in-disk", unpack("broker-4.9.8").store, "-t", "orders", "-q", 0,
                     "-o", 353, "--memory", 0, "--json").json
    assert (answer["found"], answer["inDisk"]) == (False, False)
