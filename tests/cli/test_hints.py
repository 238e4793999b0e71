"""What a person is told after an ordinary slip."""
import os
import shutil

import pytest

from support import PROJECT, mqstore
from terminal import cells, on_terminal


@pytest.fixture
def broker(unpack):
    return unpack("broker-4.9.8")


@pytest.mark.parametrize("words, hint", [
    ("dupm S", "did you mean 'dump'?"), ("rebuild S", "did you mean 'rebuild-index'?"),
    ("dump S --topc orders", "no option --topc; did you mean '--topic'?"),
    ("dump --topc=orders", "did you mean '--topic'?"), ("repair S --exec", "'--execute'"),
    ("dump S -Z", "no option -Z"), ("dump S -q 1 -q 2", "--queue may be given only once"),
    ("dump S -t", "--topic needs a value"), ("dump", "STORE is missing"),
    ("query-offset S -g billing", "--topic is missing"),
    ("dump S -b 2026-12-25 11:00", "'11:00' is one argument too many"),
    ("dump S --count=x", "--count takes no value")])
def test_a_wrong_command_line(words, hint):
    assert hint in mqstore(*words.split(), code=2).err


@pytest.mark.parametrize("selector, place", [
    (["-k", "rem-267", "-t", "reminders"], "SCHEDULE_TOPIC_XXXX/"),
    (["-k", "ord-1709", "-g", "billing", "--unconsumed"], "(for %RETRY%billing)")])
def test_a_key_that_another_selector_dropped(broker, selector, place):
    told = mqstore("dump", broker.store, *selector, code=1).err
    assert place in told and "mqstore trace" in told and "found no message" not in told


@pytest.mark.parametrize("words, hint", [
    (["dump", "--where", "regoin = 'eu'", "-t", "orders"], "did you mean 'region'?"),
    (["dump", "--where", "city = 'x'", "-t", "orders"], "body.city"),
    (["dump", "--where", "body.ctiy = 'x'"], "with the field body.ctiy"),
    (["dump", "--tags", "paid,created"], "write ||"),
    (["query-offset", "-g", "billing", "-t", "orders", "-q", 9], "has no queue 9")])
def test_an_answer_that_hides_a_slip(broker, words, hint):
    assert hint in mqstore(words[0], broker.store, *words[1:]).err
    assert mqstore("dump", broker.store, "-t", "orders", "--where", "region = 'moon'").err == ""


def test_a_wrong_file(broker, tmp_path):
    store, queue = broker.store, broker.store / "consumequeue/orders/0"
    assert "is JSON" in mqstore("stat", store, "-c", store / "config/topics.json", code=2).err
    for path in (queue, min(queue.iterdir()), shutil.copy(min(queue.iterdir()), tmp_path)):
        assert "dump-cq" in mqstore("dump", path, code=2).err
    assert "unpack it" in mqstore("dump", PROJECT / "testdata/broker-4.9.8.tar.zst", code=2).err


def test_other_spellings(broker, store):
    first = broker.truth("messages")[0]
    for given in (first["offsetMsgId"], first["properties"]["UNIQ_KEY"]):
        found = mqstore("dump", broker.store, "--id", given.lower()).lines
        assert found[0]["commitLogOffset"] == first["commitLogOffset"]
        assert len(mqstore("trace", broker.store, "--id", given.lower(),
                           "--json").json["messages"]) == 1

    def verified(version):
        return mqstore("verify", broker.store, "--broker-version", version, "--json").json
    assert verified("V4_9_4") == verified("4.9.4")

    def planned(target):
        return mqstore("offsets", broker.store, "-g", "billing", "-t", "orders",
                       "--set", target).out
    assert planned("earliest") == planned("min") != planned("max") == planned("latest")
    for size in ("1M", "1mb", "1024 k", "1MiB"):
        mqstore("append", store, "-t", "t", "--segment-size", size, stdin="x")
    assert [path.stat().st_size for path in store.glob("commitlog/*")] == [1 << 20]


def test_tables_name_the_time_zone(broker):
    china = {"env": {**os.environ, "TZ": "CST-8"}}
    for words in (["dump", "--format", "table", "--limit", 1], ["stat"], ["stat", "--by", "hour"],
                  ["dump", "--format", "table", "--pending"]):
        assert "+0800" in mqstore(words[0], broker.store, *words[1:], **china).out


def test_a_narrow_table_tells_topics_apart_and_shows_bodies(broker):
    lines = on_terminal("dump", broker.store, "--format", "table", NO_COLOR="1").splitlines()
    assert max(map(cells, lines)) <= 80
    assert any("…HALF" in line for line in lines) and any("…OP_HALF" in line for line in lines)
    assert any(line.startswith('  {"') and cells(line) == 80 for line in lines)
