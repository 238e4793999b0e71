"""Bodies as teams have them, several keys at once, and the formats that leave mqstore."""
import base64
import csv
import io
import json
import os
from datetime import datetime

import pytest

from support import TINY, as_dumped, body_of, jsonl, mqstore
from terminal import on_terminal

ORDER = '{"城市":"上海","total":12.5,"buyer":{"id":17,"vip":true},"items":["笔"]}'
PROTOBUF = b"\x0a\x03abc\x10\xff\x01\x1a\x05order\x22\x06" + "订单".encode() + b"\xfe\x00end"


def with_bodies(store, *bodies):
    mqstore("append", store, *TINY, stdin=jsonl(
        {"topic": "t", "keys": [f"k{n}"], "bodyBase64": base64.b64encode(body).decode()}
        for n, body in enumerate(bodies)))
    return store


def bodies(store, *options):
    return [body_of(one) for one in mqstore("dump", store, *options).lines]


def rows(store, *options, **more):
    printed = mqstore("dump", store, "--format", "csv", *options, **more).raw
    assert printed.startswith(b"\xef\xbb\xbf") and printed.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(printed.decode("utf-8-sig"), newline=""), strict=True))


@pytest.mark.parametrize("pattern, count", [
    ("order", 1), ("abc.*order", 1), (r"\xff\x01", 1), ("订单.*end", 1), ("(?i)ORDER.+END$", 1),
    ("[订]单", 1), ("[计算]", 0), ("order.*abc", 0), (os.fsdecode(b"\xff\x01"), 1)])
def test_grep_works_on_any_bytes(store, pattern, count):
    assert bodies(with_bodies(store, PROTOBUF, b"other"), "--grep", pattern) == [PROTOBUF] * count


@pytest.mark.parametrize("encoding", ["GBK", "gb18030", "UTF-16LE"])
def test_a_named_character_set_is_searched_and_shown(store, encoding):
    stored, broken = ORDER.encode(encoding), b"abcd\x81"
    with_bodies(store, stored, broken)
    named = ["--encoding", encoding]
    assert bodies(store) == [stored, broken]
    assert bodies(store, *named) == [ORDER.encode(), broken]
    for selector in (["--grep", "上.\""], ["--where", "body.城市 = '上海'"]):
        missed = mqstore("dump", store, *selector)
        assert missed.out == "" and "--encoding" in missed.err
        assert mqstore("dump", store, *selector, *named, "--format", "body").out == ORDER + "\n"
    assert mqstore("dump", store, *named, "--format", "raw").raw == stored + broken
    assert [(row["body"], row["bodyBase64"]) for row in rows(store, *named)] == [
        (ORDER, ""), ("", base64.b64encode(broken).decode())]
    for form in ("table", "long"):
        assert "上海" in mqstore("dump", store, *named, "--format", form).out
    assert "'GKB' is not a known" in mqstore("dump", store, "--encoding", "GKB", code=2).err


@pytest.mark.parametrize("where, count", [
    ("body.buyer.id = 17", 1), ("body.buyer.id = '17'", 1), ("body.buyer.id > 17", 0),
    ("body.total > 12", 1), ("body.total BETWEEN 1 AND 12", 0), ("body.buyer.vip", 1),
    ("body.buyer.vip = FALSE", 0), ("body.items.0 = '笔'", 1), ("body.buyer.id IN ('1', '17')", 1),
    ("body.buyer IS NOT NULL", 1), ("body.nothing IS NULL", 2), ("body.城市 STARTSWITH '上'", 1),
    ("body.buyer.id = 17 AND KEYS = 'k1'", 0), ("body.total.x.y = 1 OR KEYS = 'k1'", 1)])
def test_where_reads_the_fields_of_a_json_body(store, where, count):
    with_bodies(store, ORDER.encode(), PROTOBUF, ORDER.encode()[:-1], b"[" * 5000)
    found = mqstore("dump", store, "--where", where)
    assert len(found.lines) == count and "skipped 2 messages" in found.err


def test_fields_of_compressed_bodies(unpack):
    fixture = unpack("broker-4.9.8")
    orders = [one for one in fixture.truth("messages") if one["topic"] == "orders"]
    wanted = [body_of(one) for one in orders if json.loads(body_of(one))["city"] == "São Paulo"]
    assert wanted and bodies(fixture.store, "-t", "orders", "--where",
                             "body.city = 'São Paulo'") == wanted


@pytest.mark.parametrize("how", [[], ["--scan"]])
def test_several_keys_and_topics(unpack, tmp_path, how):
    fixture = unpack("broker-4.9.8")
    truth = [as_dumped(one) for one in fixture.truth("messages")]
    keys = ["ord-1", "pay-2824", "rem-267", "user-21", "nothing"]
    wanted = [one for one in truth if set(one.get("keys", [])) & set(keys)]
    repeated = [word for key in keys for word in ("-k", key)]
    assert mqstore("dump", fixture.store, *repeated, *how).lines == wanted
    for text in ("\n".join(keys), "\ufeff" + "\r\n\r\n".join(f' "{key}" ' for key in keys * 2),
                 "\r".join(keys)):
        (tmp_path / "keys").write_bytes(text.encode())
        assert mqstore("dump", fixture.store, "--keys-from", tmp_path / "keys").lines == wanted
    assert mqstore("dump", fixture.store, "-k", keys[0], "--keys-from", "-", *how,
                   stdin="\n".join(keys[1:])).lines == wanted
    both = mqstore("dump", fixture.store, "-t", "orders", "-t", "payments", "-t", "ordres", *how)
    assert both.lines == [one for one in truth if one["topic"] in ("orders", "payments")]
    assert "no topic 'ordres'" in both.err


@pytest.mark.parametrize("content, cause", [
    (b"\r\n", "has no keys"), ("k".encode("utf-16"), "UTF-16"), ("键".encode("gbk"), "not UTF-8"),
    (b"k1\tk2", "one key per line"), (b"k\n" * 500001, "500000 keys")], ids=range(5))
def test_a_bad_list_of_keys_selects_nothing(store, content, cause):
    with_bodies(store, b"x")
    for command in ("dump", "erase"):
        assert cause in mqstore(command, store, "--keys-from", "-", stdin=content, code=2).err


def test_csv_and_fields_hold_what_rocketmq_read(unpack):
    fixture = unpack("broker-5.3.3")
    truth = [as_dumped(one) for one in fixture.truth("messages")]
    names = sorted({name for one in truth for name in one} | {"bodyBase64"})
    assert mqstore("dump", fixture.store, "--fields", ",".join(names + ["properties.DELAY"])
                   ).lines == [{**dict.fromkeys(names), **one,
                                "properties.DELAY": one["properties"].get("DELAY")}
                               for one in truth]
    table = rows(fixture.store, env={**os.environ, "TZ": "CST-8"})
    for row, one in zip(table, truth, strict=True):
        assert (row["topic"], int(row["queueOffset"])) == (one["topic"], one["queueOffset"])
        assert json.loads(row["properties"]) == one["properties"]
        assert (row["body"].encode() or base64.b64decode(row["bodyBase64"])) == body_of(one)
        stored = datetime.fromisoformat(row["storeTime"])
        assert row["storeTime"].endswith("+08:00")
        assert round(stored.timestamp() * 1000) == one["storeTimestamp"]
    assert {row["pending"] for row in rows(fixture.store, "--pending")} >= {"timer", "half"}
    assert rows(fixture.store, "-k", "nothing", code=1) == []


def test_no_cell_is_a_formula(store):
    texts = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " \n=1", "＝1", '=HYPERLINK("x")']
    mqstore("append", store, *TINY, stdin=jsonl(
        {"topic": "t", "tags": text, "keys": [text.strip()], "body": text,
         "properties": {"p": text}} for text in texts))
    table = rows(store, "--fields", "body,tags,properties.p,keys")
    assert [[*row.values()] for row in table] == [["'" + text] * 3 + ["'" + text.strip()]
                                                  for text in texts]


def test_csv_cannot_drive_a_terminal(store):
    shown = on_terminal("dump", with_bodies(store, "a\rb\x9b2J\u202e".encode()), "--format", "csv")
    assert "2J" in shown and not set(shown.replace("\r\n", "")) & set("\r\x9b\u202e")


def test_what_a_format_cannot_show_is_told(store):
    with_bodies(store, b"a\x1b[2J", b"\xff", "长".encode() * 100, b"x" * 40000)
    assert "32767" in mqstore("dump", store, "--format", "csv").err
    assert "bodyBase64" in mqstore("dump", store, "--fields", "body").err
    assert [row["body"] for row in rows(store, "--fields", "body", "--limit", 2)] == ["", ""]
    assert bodies(store, "--fields", "bodyBase64") == bodies(store)
    shown = mqstore("dump", store, "--format", "long").out
    assert "61 1b 5b 32 4a" in shown and "\x1b" not in shown and "x" * 40000 in shown
    for options, cause in ((["--fields", "topc"], "did you mean 'topic'"),
                           (["--fields", "body,body"], "twice"), (["--fields", ","], "list"),
                           (["--fields", "body", "--no-body"], "--no-body"),
                           (["--fields", "topic", "--format", "raw"], "needs --format")):
        refused = mqstore("dump", store, *options, code=2)
        assert cause in refused.err and refused.out == ""


@pytest.mark.parametrize("form", ["jsonl", "csv", "long", "table", "body", "raw"])
def test_redaction(store, form):
    mqstore("append", store, *TINY, stdin=jsonl([{
        "topic": "t", "tags": "paid", "keys": ["secret-1", "secret"], "body": "secret " * 900,
        "properties": {"phone": "secret"}, "bornHost": "10.9.8.7:65"}]))
    plain = mqstore("dump", store).json
    shown = mqstore("dump", store, "-k", "secret-1", "--redact", "--format", form).out
    assert "xxxxxx" in shown
    assert not any(word in shown for word in ("secret", "10.9.8.7", plain["msgId"]))
    if form == "jsonl":
        hidden = json.loads(shown)
        assert (hidden["tags"], hidden["keys"], hidden["body"], hidden["storeSize"]) == (
            "paid", ["x" * 8, "x" * 6], "x" * 6300, plain["storeSize"])


def test_expect(store):
    with_bodies(store, b"a", b"b", b"c")
    for expected, code in (("3", 0), ("2", 1), ("4", 1), ("3..", 0), ("2..", 0), ("4..", 1),
                           ("..3", 2), ("-1", 2)):
        result = mqstore("dump", store, "--count", "--expect", expected, code=code)
        assert ("but selected 3" in result.err) == (code == 1)
    mqstore("dump", store, "-k", "nothing", "--expect", 0)
    mqstore("dump", store, "-t", "nothing", "--expect", "1..", code=1)
