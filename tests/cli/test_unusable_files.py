"""A directory or a huge file in the place of a small file is a fault of that file alone."""
import os
import subprocess

import pytest

from damage import load_table
from support import MQSTORE, broker_files, fault_codes, mqstore, patch

HUGE = 300 << 20


def make_huge(path):
    os.truncate(path, HUGE)


def make_directory(path):
    path.unlink()
    (path / "inner").mkdir(parents=True)
    (path / "inner/notes").write_text("keep this")


@pytest.mark.parametrize("harm", [make_huge, make_directory])
@pytest.mark.parametrize("has_backup", [True, False])
def test_a_table_is_repaired_and_the_undo_is_exact(victim, harm, has_backup):
    store, path = victim.store, victim.store / "config/topics.json"
    backup = path.with_suffix(".json.bak")
    backup.write_bytes(path.read_bytes())
    harm(path)
    if not has_backup:
        harm(backup)
    before = broker_files(store)
    assert fault_codes(store) == {"config-damaged" if has_backup else "config-lost"}
    repair = subprocess.Popen([MQSTORE, "repair", store, "--execute"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(repair.pid, 0)
    assert status == 0 and usage.ru_maxrss * 1024 < HUGE
    assert fault_codes(store) == set() and "orders" in load_table(path)["topicConfigTable"]

    repaired = broker_files(store)
    (store / "mqstore/repair/1/done").unlink()
    assert mqstore("repair", store, "--execute").err == "" and broker_files(store) == repaired
    mqstore("repair", store, "--undo")
    assert broker_files(store) == before


def test_a_huge_table_that_seems_whole_is_not_replaced(victim):
    path = victim.store / "config/consumerOffset.json"
    patch(path, HUGE, b"}")
    assert "seems to be a whole table" in mqstore("repair", victim.store, "--execute", code=2).err
    assert path.stat().st_size == HUGE + 1


def test_only_the_start_of_timercheck_is_read(unpack):
    store = unpack("broker-5.3.3").store
    before = fault_codes(store)
    make_huge(store / "config/timercheck")
    assert fault_codes(store) == before


@pytest.mark.parametrize("harm", [make_huge, make_directory])
def test_append_does_without_the_record_of_a_clean_close(store, harm):
    mqstore("append", store, "-t", "t", "--segment-size", "64KiB", "--index-slots", 16, stdin="a")
    harm(store / "mqstore/closed")
    mqstore("append", store, "-t", "t", stdin="b")
    assert [one["body"] for one in mqstore("dump", store).lines] == ["a", "b"]


@pytest.mark.parametrize("command", ["verify", "repair"])
def test_a_deleted_working_directory_is_an_ordinary_error(tmp_path, command):
    gone = tmp_path / "gone"
    gone.mkdir()
    said = mqstore(command, ".", cwd=gone, preexec_fn=gone.rmdir, code=2).err
    assert "cannot find the working directory" in said


@pytest.mark.parametrize("left", ["nothing", "empty directory", "whole directory"])
@pytest.mark.parametrize("way", ["--execute", "--undo"])
def test_replacing_a_directory_can_be_interrupted(victim, left, way):
    store, path = victim.store, victim.store / "config/topics.json"
    make_directory(path)
    wanted = {"--undo": broker_files(store)}
    mqstore("repair", store, "--execute")
    wanted["--execute"] = broker_files(store)
    (store / "mqstore/repair/1/done").unlink()
    make_directory(path) if left == "whole directory" else path.unlink()
    if left == "empty directory":
        path.mkdir()
    assert mqstore("repair", store, way).err == "" and broker_files(store) == wanted[way]
