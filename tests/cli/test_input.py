"""Input as people really save it, and input that must be refused."""
import json
import os
import resource

import pytest

from support import TINY, body_of, jsonl, mqstore

MESSAGES = [{"topic": "t", "body": "one", "tags": "订单"}, {"topic": "t", "body": "two"}]
CLEAN = jsonl(MESSAGES)
GOOD = '{"topic":"t","body":"good"}\n'


def stored(store):
    return mqstore("dump", store).lines


@pytest.mark.parametrize("text", [
    "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), "\n \n" + CLEAN.replace("\n", "\n\r\n\t\n"),
    CLEAN.rstrip(), CLEAN.replace("{", "  { ").replace("}", " }\t"),
    CLEAN.replace("\n", "\n\ufeff"),
], ids=["BOM", "CRLF", "blank lines", "no last newline", "spaces", "joined files"])
def test_untidy_json_lines_give_the_same_messages(store, text):
    mqstore("append", store, stdin=text)
    assert [(m["body"], m.get("tags")) for m in stored(store)] == [("one", "订单"), ("two", None)]


def test_untidy_plain_lines_give_the_same_bodies(store):
    mqstore("append", store, "-t", "t", stdin="\ufeffone\r\n\r\n\n two \r\nthree")
    assert [m["body"] for m in stored(store)] == ["one", " two ", "three"]


def test_null_and_raw_keep_every_byte(store, tmp_path):
    mqstore("append", store, "-t", "t", "--null", stdin=b"a\r\nb\0\xff\xfe\0")
    (tmp_path / "blob").write_bytes(bytes(range(256)))
    mqstore("append", store, "-t", "t", "--input", "raw", tmp_path / "blob", "-", stdin=b"\n")
    assert [body_of(m) for m in stored(store)] == [b"a\r\nb", b"\xff\xfe", bytes(range(256)), b"\n"]


@pytest.mark.parametrize("data, remedy", [
    (CLEAN.encode("utf-16"), "iconv"), (CLEAN.encode("utf-16-le"), "iconv"),
    (CLEAN.encode("utf-16-be"), "iconv"),
    ('{"topic":"t","body":"café"}'.encode("latin-1"), "not UTF-8"),
    (json.dumps(MESSAGES), "jq -c '.[]'"), (json.dumps(MESSAGES, indent=2), "jq -c '.[]'"),
    (json.dumps(MESSAGES[0], indent=2), "jq -c ."), ("just text\n", "--input lines")])
def test_other_formats_are_named_with_the_remedy(store, data, remedy):
    assert remedy in mqstore("append", store, stdin=data, code=2).err
    assert not store.exists()


def test_dump_output_under_a_topic_flag_is_ambiguous(store):
    mqstore("append", store, stdin=CLEAN)
    dumped = mqstore("dump", store).raw
    assert "--input jsonl" in mqstore("append", store, "-t", "u", stdin=dumped, code=2).err
    mqstore("append", store, "-t", "u", "--input", "jsonl", stdin=dumped)
    assert [(m["topic"], m["body"]) for m in stored(store)[2:]] == [("u", "one"), ("u", "two")]


def test_flags_beat_fields_and_fields_beat_properties(store):
    properties = {"TAGS": "p", "KEYS": "a  b", "UNIQ_KEY": "p", "x": "p", "n": 1.50, "empty": ""}
    line = {"topic": "t", "body": "", "tags": "f", "msgId": "f", "properties": properties}
    mqstore("append", store, stdin=jsonl([{**line, "keys": ["a", "b"]}, {**line, "keys": "c"}]))
    mqstore("append", store, "--tags", "o", "-k", "k1", "-k", "k2", "--property", "x=o=o", "-q", 2,
            stdin=jsonl([{**line, "keys": "c", "queueId": 1}]))
    base = {"UNIQ_KEY": "f", "n": "1.5"}
    assert [m["properties"] for m in stored(store)] == [
        {**base, "TAGS": "f", "KEYS": "a  b", "x": "p"},
        {**base, "TAGS": "f", "KEYS": "c", "x": "p"},
        {**base, "TAGS": "o", "KEYS": "k1 k2", "x": "o=o"}]
    assert stored(store)[2]["queueId"] == 2


@pytest.mark.parametrize("text", ['{"a": [1.10, "\\u00e9"]}', "[ ]", "12.50", "true", "null"])
def test_a_body_that_is_no_string_is_stored_as_it_was_written(store, text):
    mqstore("append", store, stdin=f'{{"body": {text} , "topic": "t"}}')
    assert stored(store)[0]["body"] == text


INTEGERS = ["queueId", "flag", "sysFlag", "bornTimestamp", "storeTimestamp", "reconsumeTimes",
            "preparedTransactionOffset"]


def test_null_is_an_absent_field(store):
    nulls = dict.fromkeys(["tags", "keys", "msgId", "properties", "bornHost", "storeHost",
                           "queueOffset", *INTEGERS])
    mqstore("append", store, stdin=jsonl([
        {"topic": "t", "body": None, "bodyBase64": "eA==", **nulls},
        {"topic": "t", "bodyBase64": "eA==", "body": None, "properties": {"a": None}},
        {"topic": "t", "body": "x", "bodyBase64": None, "keys": ["k", None]}]))
    assert [(m["body"], m["properties"].keys() - {"UNIQ_KEY"}, m["properties"].get("KEYS"))
            for m in stored(store)] == [("x", set(), None), ("x", set(), None),
                                        ("x", {"KEYS"}, "k")]


@pytest.mark.parametrize("text", ['"2"', "2.0", '"2.00"', "0.2e1"])
def test_a_whole_number_may_be_spelled_as_text_or_with_a_point(store, text):
    fields = "".join(f'"{name}": {text} ,' for name in INTEGERS)
    mqstore("append", store, "--keep-store-time", stdin=f'{{{fields}"topic":"t","body":"x"}}')
    assert [stored(store)[0][name] for name in INTEGERS] == [2] * len(INTEGERS)


@pytest.mark.parametrize("text", ["1.5", '"1.5"', '""', '"0x1"', "true", "[1]", "1e17", "15e-1",
                                  "9223372036854775808.0"])
def test_what_is_no_exact_whole_number_is_refused(store, text):
    line = f'{{"topic":"t","body":"x","bornTimestamp":{text}}}'
    assert "'bornTimestamp' must be a whole" in mqstore("append", store, stdin=line, code=2).err


def message(**fields):
    return json.dumps({"topic": "t", "body": "x", **fields})


BAD_LINES = {
    "not a JSON object": '{"topic":"t","body":"x"',
    "more text after": message() + message(),
    "unknown field 'tag'": message(tag="a"),
    "no topic": '{"body":"x"}',
    "no body": '{"topic":"t"}',
    "two bodies": message(bodyBase64="eA=="),
    "Base64": '{"topic":"t","bodyBase64":"*"}',
    "not valid JSON": '{"topic":"t","body":{"a":tru}}',
    "nested deeper": '{"topic":"t","body":' + "[" * 100000 + "]" * 100000 + "}",
    "topic '../x' is not allowed": message(topic="../x"),
    "the limit is 127": message(topic="t" * 128),
    "separators": message(properties={"a": "b\x02c"}),
    "the limit is 32767": message(properties={"a": "b" * 32767}),
    "holds a space": message(keys=["a b"]),
    "queue id -1": message(queueId=-1),
    "fits 32 bits": message(flag=2 ** 31),
    "'queueId' must be": message(queueId="one"),
    "host 'nowhere'": message(bornHost="nowhere"),
    "unknown kind of compression": message(sysFlag=0x701),
    "must fit a segment": message(body="x" * 65536),
    "maxMessageSize": message(body="x" * (4 * 1024 * 1024 + 1)),
    "level number": message(topic="SCHEDULE_TOPIC_XXXX", properties={"DELAY": "soon"}),
    "BatchCQ": message(sysFlag=0xC0, properties={"INNER_NUM": "2"}),
}


@pytest.mark.parametrize("cause", BAD_LINES)
def test_a_bad_line_stops_it_with_the_cause_and_loses_nothing(store, cause):
    result = mqstore("append", store, *TINY, stdin=f"{GOOD}\n{BAD_LINES[cause]}\n{GOOD}", code=2)
    assert cause in result.err and "line 3" in result.err and "1 message was written" in result.err
    assert [m["body"] for m in stored(store)] == ["good"]
    assert not (store / "abort").exists()


def test_skip_bad_reports_every_bad_line_and_stores_the_rest(store):
    lines = "".join(f"{GOOD}{line}\n" for line in BAD_LINES.values())
    result = mqstore("append", store, "--skip-bad", "--json", *TINY, stdin=lines, code=4)
    assert result.json["appended"] == len(stored(store)) == len(BAD_LINES)
    for n, (cause, warning) in enumerate(zip(BAD_LINES, result.err.splitlines(), strict=True)):
        assert f"line {2 * n + 2}: " in warning and cause in warning


def test_a_line_past_the_limit_is_skipped_whole(store):
    lines = f"{GOOD}{'x' * 40_000_000}\n{GOOD}?"
    result = mqstore("append", store, "--skip-bad", stdin=lines, code=4)
    assert "line 2: it is too large" in result.err and "line 4" in result.err
    assert len(stored(store)) == 2


@pytest.mark.skipif("MQSTORE_SANITIZED" in os.environ, reason="ASan cannot run under a memory cap")
@pytest.mark.parametrize("options", [[], ["-t", "t"], ["-t", "t", "--input", "raw"]])
def test_endless_input_is_refused_under_a_cap_on_memory_and_time(store, options):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
    result = mqstore("append", store, "/dev/zero", "-j", 2, *options, code=2, preexec_fn=cap)
    assert "the limit is 32 MiB" in result.err


@pytest.mark.parametrize("options", [
    ["-t", "../x"], ["-t", "t", "--tags", "a\x01b"], ["-t", "t", "--property", "novalue"],
    ["--input", "lines"], ["-t", "t", "absent.txt"], ["-t", "t", "-q", "-1"],
    ["-t", "t", "--segment-size", "3GiB"], ["-t", "t", "--segment-size", "1XB"],
    ["--nonsense"]])
def test_bad_options_create_nothing(store, options):
    mqstore("append", store, *options, stdin="x", code=2)
    assert not store.exists()
