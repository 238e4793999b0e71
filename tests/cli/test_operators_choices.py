"""What an operator did on purpose is no damage: shrunk and deleted topics, and edited tables."""
import json
import shutil

import pytest

from damage import load_table
from support import TINY, contents, mqstore


@pytest.fixture
def served(unpack):
    return unpack("broker-4.9.8").store


def edit_topics(store, edit):
    path = store / "config/topics.json"
    table = load_table(path)
    edit(table["topicConfigTable"])
    path.write_text(json.dumps(table))


def verify(store, *options):
    return mqstore("verify", store, "--json", *options, code=None).json


def codes(report):
    return [one["code"] for one in report["findings"]]


@pytest.mark.parametrize("read, write, findings", [
    (2, 2, ["topic-queues"]), (4, 2, []), (4, 0, []), (0, 0, ["topic-queues"])])
def test_a_shrunk_or_drained_topic_stays_so(served, read, write, findings):
    edit_topics(served, lambda all: all["orders"].update(readQueueNums=read, writeQueueNums=write))
    topics = (served / "config/topics.json").read_bytes()
    report = verify(served)
    assert (report["ok"], codes(report)) == (True, findings)
    shutil.rmtree(served / "consumequeue")
    mqstore("repair", served, "--execute", "-c", served.parent / "broker.conf")
    mqstore("reput", served, "--rebuild")
    acks = mqstore("append", served, "-t", "orders", "--ack", stdin="x\n" * 8).lines
    assert {ack["queueId"] for ack in acks} == set(range(write or read or 1))
    warning = mqstore("append", served, "-t", "orders", "-q", 3, stdin="x").err
    assert ("no consumer reads queue 3" in warning) == (read < 4)
    assert (served / "config/topics.json").read_bytes() == topics


def test_a_topic_that_seems_deleted_is_left_but_leads_to_its_restoring(served):
    queues = contents(served / "consumequeue")
    edit_topics(served, lambda all: all.pop("orders"))
    shutil.rmtree(served / "consumequeue/orders")
    [note] = verify(served)["findings"]
    assert note["code"] == "topic-deleted" and "--restore-topic" in note["fix"]
    assert mqstore("repair", served, "--execute", "--json").json["actions"] == []
    mqstore("repair", served, "--execute", "--restore-topic", "orders")
    assert contents(served / "consumequeue") == queues


@pytest.mark.parametrize("saved_at, comes_back", [(4_000_000_000_000, False), (1, True)])
def test_a_backup_of_the_topics_tells_a_deleted_one_from_a_newer(served, saved_at, comes_back):
    path = served / "config/topics.json"
    table = load_table(path)
    del table["topicConfigTable"]["orders"]
    table["dataVersion"]["timestamp"] = saved_at
    (served / "config/topics.json.bak").write_text(json.dumps(table))
    path.write_bytes(bytes(100))
    shutil.rmtree(served / "consumequeue/orders")
    mqstore("repair", served, "--execute")
    assert ("orders" in load_table(path)["topicConfigTable"]) == comes_back
    assert (served / "consumequeue/orders").exists() == comes_back
    assert codes(verify(served)) == ([] if comes_back else ["topic-deleted"])


TABLE = '{"offsetTable":{\n"t@g":{0:5,1:6}}}'
OLD, NEW = "5.3.3", "5.5.0"
# An edit of TABLE, and the releases whose own ConsumerOffsetManager still reads 5 from it.
EDITS = [
    ("6}", "6,}", [OLD, NEW]), ("6}}", "6},}", [OLD, NEW]), ("}}}", "}},}", [OLD, NEW]),
    ("5,", "5 ", [OLD, NEW]), ('"t@g"', "'t@g'", [OLD, NEW]), (":5", ':"5"', [OLD, NEW]),
    (":5", ":5.7", [OLD, NEW]), (":5", ":5L", [OLD, NEW]), (":5", ":05", [OLD, NEW]),
    (":5", ":+5", [OLD, NEW]), ("0:", "00:", [OLD, NEW]), ("{0", "{/*c*/0", [OLD, NEW]),
    ("\n", "// it's {\r\n", [OLD, NEW]), ("}}}", "}}}//c", [OLD, NEW]),
    ("}}}", "}}}\0\0\0", [OLD, NEW]), ('{"off', '\ufeff{"off', [OLD, NEW]),
    ("t@g", "\\x74@\\u0067", [OLD, NEW]),
    ('"offsetTable"', "offsetTable", [OLD]), ("5,", "5,//c\n", [OLD]), ("\n", ",", [OLD]),
    ("5,", "5/*c*/,", [OLD]), ("}}}", "}}},", [NEW]), ("}}}", '} "t@h":{}}}', [NEW]),
    ("5,", "5,,", []), ('"t@g"', "t@g", []), (":6", ":null", []), (":6", ':"x"', []),
    (":6", ":0x10", []), (":6", ":99999999999999999999", []), ("1:", '"x":', []),
    ("}}}", "}}}}", []), ("}}}", "}}", []), ('{"off', '#c\n{"off', []), ("5,", "5\uff0c", []),
    ("{0:5,1:6}", "[5]", [])]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A store in which each test writes both copies of the offsets table anew."""
    store = tmp_path_factory.mktemp("small") / "store"
    mqstore("append", store, *TINY, "-t", "t", stdin="x\n" * 40)
    return store


def write_offsets(store, text, backup=TABLE.replace("5", "1")):
    (store / "config/consumerOffset.json").write_bytes(text.encode())
    (store / "config/consumerOffset.json.bak").write_text(backup)


@pytest.mark.parametrize("old, new, read_by", EDITS, ids=[ascii(edit[1]) for edit in EDITS])
def test_an_edited_table_is_read_as_a_broker_reads_it(small, old, new, read_by):
    write_offsets(small, TABLE.replace(old, new, 1))
    offset = mqstore("query-offset", small, "-g", "g", "-t", "t", "-q", 0).out
    assert int(offset) == (5 if read_by else 1)
    for release in (OLD, NEW):
        expected = [] if release in read_by else ["config-syntax" if read_by else "config-damaged"]
        assert codes(verify(small, "--broker-version", release)) == expected


def test_a_release_that_reads_neither_copy_does_not_start(small):
    edited = TABLE.replace("5,", "5, // was 9\n")
    write_offsets(small, edited, backup=edited)
    assert verify(small, "--broker-version", OLD)["restart"]["starts"]
    report = verify(small, "--broker-version", NEW)
    assert not report["restart"]["starts"] and "line 3" in report["findings"][0]["message"]


def test_edited_topics_are_kept_by_repair_and_by_append(served):
    path = served / "config/topics.json"
    edit_topics(served, lambda all: all["orders"].update(readQueueNums="9"))
    path.write_text("// ours\n" + path.read_text()[:-1] + ",}")
    assert mqstore("repair", served, "--execute", "--json").json["actions"] == []
    mqstore("append", served, "-t", "new", stdin="x")
    assert load_table(path)["topicConfigTable"]["orders"]["readQueueNums"] == "9"
