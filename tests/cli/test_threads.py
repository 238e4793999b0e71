"""Commands give on four threads what they give on one. `./dev tsan` runs this too."""
import re
import shutil

import pytest

from support import contents, jsonl, mqstore, patch_log

# Enough for several blocks of input, chunks of the log, and pieces of the list of queues.
COUNT, QUEUES = 2400, 300
MESSAGES = [{"topic": f"topic-{n % 2}", "queueId": n // 2 % (QUEUES // 2), "flag": n,
             "keys": ["hot"], "body": f"{n:02000}"} for n in range(COUNT)]


def append(store, *options):
    return mqstore("append", store, "-j", 4, "--queues", QUEUES // 2, "--segment-size", "2MiB",
                   "--queue-file-entries", 100, "--index-slots", 500, "--index-entries", 2000,
                   *options, stdin=jsonl(MESSAGES))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store = tmp_path_factory.mktemp("threads") / "store"
    append(store)
    return store


@pytest.fixture
def copy(original, store):
    return shutil.copytree(original, store)


def test_append_acknowledges_in_input_order(store):
    acks = append(store, "--flush", "sync", "--ack").lines
    stored = mqstore("dump", store, "--no-body").lines
    assert [message["flag"] for message in stored] == list(range(COUNT))
    assert [ack["commitLogOffset"] for ack in acks] == [m["commitLogOffset"] for m in stored]


@pytest.mark.parametrize("command, code", [
    ("dump --scan", 4), ("dump -k hot", 4), ("dump -t topic-1 --grep 77", None),
    ("stat --json", None), ("verify --json", 1), ("repair --json", None)])
def test_readers_of_a_damaged_store(copy, command, code):
    patch_log(copy, 3 << 20, b"damage" * 500)
    name, *options = command.split()
    one, four = (mqstore(name, copy, *options, "-j", jobs, code=code) for jobs in (1, 4))
    printed = [re.sub(r'"freeBytes":\d+', "", result.out) for result in (one, four)]
    assert (four.code, printed[1]) == (one.code, printed[0]) and four.code != 2


def test_diff(original, copy):
    mqstore("diff", original, copy, "-j", 4)
    patch_log(copy, 3 << 20, b"damage" * 500)
    one, four = (mqstore("diff", original, copy, "--json", "-j", n, code=4) for n in (1, 4))
    assert four.json == one.json


def test_copy(original, store):
    mqstore("copy", original, store, "-j", 4)
    assert mqstore("dump", store).out == mqstore("dump", original).out


@pytest.mark.parametrize("command", ["reput", "reput --rebuild", "repair --execute"])
def test_queues_and_index_are_made_again(original, copy, command):
    for derived in ("consumequeue", "index"):
        shutil.rmtree(copy / derived)
    name, *options = command.split()
    mqstore(name, copy, *options, "-j", 4)
    assert contents(copy / "consumequeue") == contents(original / "consumequeue")
    assert list(contents(copy / "index").values()) == list(contents(original / "index").values())
