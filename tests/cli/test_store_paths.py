"""Finding the store and its settings, and never writing anywhere else."""
import os
import shutil

import pytest

from support import TINY, contents, mqstore, snapshot, start

COMMANDS = [["append", "-t", "t"], ["reput"], ["rebuild-index"], ["dump"], ["dump-cq"],
            ["query-offset", "-g", "g", "-t", "t"], ["check-in-disk", "-t", "t", "-q", 0, "-o", 0]]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_directory_that_is_no_store_is_refused_untouched(tmp_path, command):
    (tmp_path / "notes.txt").write_text("mine")
    before = snapshot(tmp_path)
    assert "not a RocketMQ store" in mqstore(*command, tmp_path, stdin="x", code=2).err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("near", ["..", "commitlog", "consumequeue/orders/0", "checkpoint"])
def test_a_path_near_the_store_gets_the_right_one(unpack, near):
    store = unpack("broker-4.9.8").store
    result = mqstore("append", (store / near).resolve(), "-t", "t", stdin="x", code=2)
    assert f"use {store}\n" in result.err


def test_a_log_that_lies_elsewhere_asks_for_the_conf(unpack):
    assert "-c" in mqstore("reput", unpack("store-5.3.3-multipath").store, code=2).err


@pytest.mark.parametrize("locale, zone",
                         [("C", "UTC"), ("tr_TR.UTF-8", "XXX-14"), ("bad", "XXX+12")])
def test_any_name_locale_and_zone_will_do(tmp_path, locale, zone):
    store = tmp_path / "my störe 存储"
    environment = {**os.environ, "LC_ALL": locale, "TZ": zone}
    mqstore("append", f"{store}/", "-t", "t", "-k", "钥匙", stdin="héllo", env=environment)
    mqstore("rebuild-index", ".", cwd=store, env=environment)
    assert mqstore("dump", store, "-k", "钥匙", "--format", "body", env=environment).out == "héllo\n"


def test_linked_top_folders_are_followed_and_stay_links(unpack, tmp_path):
    fixture = unpack("broker-4.9.8")
    for name in ("commitlog", "consumequeue", "index"):
        (fixture.store / name).rename(tmp_path / name)
        (fixture.store / name).symlink_to(tmp_path / name)
    mqstore("append", fixture.store, "-t", "orders", stdin="x")
    mqstore("reput", fixture.store, "--rebuild")
    mqstore("rebuild-index", fixture.store)
    assert len(mqstore("dump-cq", fixture.store).lines) == len(fixture.truth("cq")) + 1
    assert all((fixture.store / name).is_symlink() for name in ("consumequeue", "index"))


@pytest.mark.parametrize("name", [
    "mqstore", "mqstore/closed", "mqstore/rebuild", "mqstore/broker.conf.tmp", "lock", "abort",
    "checkpoint", "config/topics.json.tmp", "config/topics.json.bak", "consumequeue/u",
    "consumequeue/t/0", "consumequeue/t/0/00000000000000000000"])
@pytest.mark.parametrize("target", ["", "precious", "absent"])
def test_a_planted_link_never_leads_a_write_outside(store, tmp_path, name, target):
    mqstore("append", store, "-t", "t", *TINY, stdin="x")
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "precious").write_text("mine")
    planted = store / name
    shutil.rmtree(planted) if planted.is_dir() else planted.unlink(missing_ok=True)
    planted.symlink_to(outside / target)
    before = snapshot(outside)
    for command in (["append", "-t", "t", "-q", 0], ["append", "-t", "u"], ["reput", "--rebuild"],
                    ["rebuild-index", "--index-slots", 9]):
        assert mqstore(*command, store, stdin="x", code=None).code in (0, 2, 4)
    assert snapshot(outside) == before


UNTIDY_CONF = ("\ufeff# sizes\r\n\r\n  mappedFileSizeConsumeQueue : 20\\\r\n    00\r\n"
               "! old\r\nmaxHashSlotNum 400\r\nmaxIndexNum = 1\r\nmaxIndexNum\t=\t1600")


def test_an_untidy_conf_means_the_same(unpack):
    original, copy = unpack("broker-4.9.8"), unpack("broker-4.9.8")
    copy.conf.write_bytes(UNTIDY_CONF.encode())
    for name in ("consumequeue", "index"):
        shutil.rmtree(copy.store / name)
    mqstore("reput", copy.store, "-c", copy.conf)
    for name in ("consumequeue", "index"):
        made, wanted = (contents(one.store / name).values() for one in (copy, original))
        assert list(made) == list(wanted)


@pytest.mark.parametrize("text, cause", [
    (b"messageDelayLevel=1x", "messageDelayLevel"), (b"mqstoreFormat=2", "later mqstore"),
    pytest.param(b"#" * 2000000, "the limit", id="too large")])
def test_an_unusable_conf_is_named(store, tmp_path, text, cause):
    (tmp_path / "my.conf").write_bytes(text)
    error = mqstore("append", store, "-c", tmp_path / "my.conf", code=2).err
    assert "my.conf" in error and cause in error


def test_a_copy_is_never_mistaken_for_its_original(unpack, tmp_path):
    original, copy = unpack("broker-4.9.8"), unpack("broker-4.9.8")
    conf = tmp_path / "broker.conf"
    before = snapshot(original.store)
    conf.write_text(f"storePathRootDir={original.store}\n"
                    f"storePathCommitLog={original.store}/commitlog\n")
    mqstore("append", copy.store, "-c", conf, "-t", "t", stdin="x")
    assert len(mqstore("dump", copy.store, "-t", "t").lines) == 1
    conf.write_text(f"storePathRootDir=/elsewhere\nstorePathCommitLog={original.store}/commitlog\n")
    assert "outside" in mqstore("append", copy.store, "-c", conf, "-t", "t", stdin="x", code=2).err
    assert snapshot(original.store) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_root_writes_belongs_to_the_stores_owner(unpack):
    store = unpack("broker-4.9.8-killed").store
    for path in [store, *store.rglob("*")]:
        os.chown(path, 1234, 1234)
    mqstore("append", store, "-t", "new", stdin=("x" * 1000 + "\n") * 600)
    mqstore("rebuild-index", store)
    assert {path.stat().st_uid for path in store.rglob("*")} == {1234}


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_segment_that_shrinks_under_a_reader_is_an_error_not_a_signal(store, jobs):
    mqstore("append", store, "-t", "t", stdin=("x" * 1000 + "\n") * 8000)
    reader = start("dump", store, "--format", "body", "-j", jobs)
    first = reader.stdout.readline()
    os.truncate(store / "commitlog" / ("0" * 20), 100)
    assert set(reader.stdout.readlines()) == {first}
    assert reader.wait(60) == 2
    assert b"shrank" in reader.stderr.read()


def test_a_closed_pipe_ends_a_reader_quietly_and_a_full_disk_does_not(unpack):
    store = unpack("broker-4.9.8").store
    reader = start("dump-cq", store)
    reader.stdout.close()
    assert (reader.wait(60), reader.stderr.read()) == (0, b"")
    with open("/dev/full", "wb") as full:
        reader = start("dump-cq", store, stdout=full)
    assert reader.wait(60) == 2 and b"No space" in reader.stderr.read()
