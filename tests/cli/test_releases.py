"""What earlier releases wrote is still opened, undone and resumed."""
import json
import subprocess

import pytest

from fake_rocketmq import FakeCluster
from support import PROJECT, broker_files, contents, mqstore, patch_log


@pytest.fixture(params=["f2254c0"])
def release(request, tmp_path):
    """The folder that testdata/README.md describes."""
    subprocess.run(["tar", "--zstd", "--no-same-owner", "-C", tmp_path, "-xf",
                    PROJECT / f"testdata/releases/{request.param}.tar.zst"], check=True)
    return tmp_path / request.param


@pytest.fixture
def messages(release):
    return [json.loads(line) for line in (release / "messages.jsonl").read_text().splitlines()]


def append_one(store):
    return mqstore("append", store, "-t", "orders", "-q", 0, "--ack", stdin="newer\n").lines[0]


def test_a_store_is_read_and_continued(release, messages):
    store = release / "store"
    mqstore("verify", store)
    assert mqstore("dump", store).lines == messages
    assert mqstore("dump", store, "-k", "key-41").lines == [messages[41]]
    ack = append_one(store)
    assert ack["queueOffset"] == 25
    assert ack["commitLogOffset"] == messages[-1]["commitLogOffset"] + messages[-1]["storeSize"]
    mqstore("verify", store)


@pytest.mark.parametrize("name", ["repaired", "interrupted"])
def test_a_repair_is_undone(release, name):
    before = broker_files(release / "damaged")
    assert broker_files(release / name) != before
    mqstore("repair", release / name, "--undo")
    assert broker_files(release / name) == before


def test_a_finished_repair_needs_no_other(release, messages):
    store = release / "repaired"
    mqstore("verify", store)
    assert mqstore("dump", store).lines == messages[:30] + messages[31:]
    assert append_one(store)["queueOffset"] == 25


def test_an_interrupted_repair_is_finished_from_its_journal(release, messages):
    store = release / "interrupted"
    assert "repair-unfinished" in mqstore("verify", store, code=1).out
    mqstore("repair", store, "--execute")
    assert [path.name for path in (store / "mqstore/repair").iterdir()] == ["1"]
    mqstore("verify", store)
    assert mqstore("dump", store).lines == messages[:30] + messages[31:]
    mqstore("repair", store, "--undo")
    assert broker_files(store) == broker_files(release / "damaged")


def test_a_saved_tail_outlasts_later_writers(release, messages):
    store = release / "recovered"
    saved = contents(store / "mqstore/saved")
    mqstore("verify", store)
    assert append_one(store)["commitLogOffset"] == messages[-1]["commitLogOffset"]
    patch_log(store, 200, b"damage")
    mqstore("repair", store, "--execute")
    mqstore("repair", store, "--undo")
    assert len(saved) == 1 and contents(store / "mqstore/saved") == saved


def test_a_saved_tail_can_be_put_back_where_its_name_says(release):
    store = release / "recovered"
    [saved] = (store / "mqstore/saved").iterdir()
    version, what, offset, *_ = saved.name.split("-")
    assert (version, what) == ("v1", "tail")
    patch_log(store, int(offset), saved.read_bytes())
    assert contents(store / "commitlog") == contents(release / "torn/commitlog")
    assert "torn-tail" in mqstore("verify", store, code=1).out


def test_a_replay_is_resumed_without_gap_or_repeat(release, messages):
    earlier, cluster = (release / "replayed.txt").read_text().splitlines(), FakeCluster()
    try:
        report = mqstore("replay", release / "store", "-n", cluster.address, "--create-topics",
                         "--resume", release / "resume.json", "--json").json
    finally:
        cluster.close()
    assert 0 < report["alreadySent"] == len(earlier) < len(messages)
    assert sorted(earlier + cluster.bodies()) == sorted(message["body"] for message in messages)
