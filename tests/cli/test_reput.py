"""reput and rebuild-index, against the files that RocketMQ itself made."""
import shutil
import signal
import struct

import pytest

from support import TINY, contents, eventually, mqstore, patch, patch_log, snapshot, start

UNEXPIRED = ["broker-4.9.8", "broker-4.9.8-default", "store-5.3.3"]


def index_of(store):
    return list(contents(store / "index").values())


def delete_derived_files(store):
    shutil.rmtree(store / "consumequeue")
    shutil.rmtree(store / "index")


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("name", UNEXPIRED)
def test_reput_makes_the_brokers_bytes(unpack, name, jobs):
    original, copy = unpack(name), unpack(name)
    delete_derived_files(copy.store)
    report = mqstore("reput", copy.store, "-c", copy.conf, "-j", jobs, "--json").json
    assert report["scanned"] == len(copy.truth("messages"))
    assert report["dispatched"] == len(copy.truth("cq"))
    assert contents(copy.store / "consumequeue") == contents(original.store / "consumequeue")
    assert index_of(copy.store) == index_of(original.store)


@pytest.mark.parametrize("name", UNEXPIRED)
def test_rebuilding_makes_the_brokers_bytes_without_a_conf(unpack, name):
    original, copy = unpack(name), unpack(name)
    patch(max((copy.store / "index").iterdir()), 100, b"\xff" * 50)
    report = mqstore("rebuild-index", copy.store, "--json").json
    assert report["files"] == len(index_of(original.store))
    assert index_of(copy.store) == index_of(original.store)
    mqstore("reput", copy.store, "--rebuild")
    assert contents(copy.store / "consumequeue") == contents(original.store / "consumequeue")


@pytest.mark.parametrize("name", UNEXPIRED + ["broker-4.9.8-expired", "store-5.3.3-batchcq"])
def test_a_level_store_is_left_untouched(unpack, name):
    store = unpack(name).store
    before = snapshot(store)
    assert mqstore("reput", store, "--json").json["dispatched"] == 0
    assert snapshot(store) == before


def test_the_killed_store_is_brought_level_and_closed(unpack):
    fixture = unpack("broker-4.9.8-killed")
    before = snapshot(fixture.store)
    assert mqstore("reput", fixture.store, "--dry-run", "--json").json["dispatched"] == 434
    assert snapshot(fixture.store) == before

    assert mqstore("reput", fixture.store, "--json").json["dispatched"] == 434
    assert mqstore("dump-cq", fixture.store).lines == fixture.truth("cq")
    assert not (fixture.store / "abort").exists()
    last_time = fixture.truth("messages")[-1]["storeTimestamp"].to_bytes(8, "big")
    assert (fixture.store / "checkpoint").read_bytes()[:16] == last_time * 2
    extended = index_of(fixture.store)
    mqstore("rebuild-index", fixture.store)
    assert index_of(fixture.store) == extended


@pytest.mark.parametrize("lose", [
    lambda files: files[-1].unlink(),
    lambda files: files[0].unlink(),
    lambda files: files[1].unlink(),
    lambda files: files[-1].write_bytes(b""),
    lambda files: patch(files[1], 508, bytes(900)),
    lambda files: patch(files[-1], 208, bytes(1792)),
    lambda files: shutil.rmtree(files[0].parent),
], ids=["last file", "first file", "middle file", "empty file", "hole", "torn", "whole queue"])
def test_one_lagging_queue_is_found(unpack, lose):
    store = unpack("broker-4.9.8").store
    before = contents(store / "consumequeue")
    lose(sorted((store / "consumequeue/orders/1").iterdir()))
    assert mqstore("reput", store, "--json").json["dispatched"] > 0
    assert contents(store / "consumequeue") == before


@pytest.mark.parametrize("harm", [
    lambda files: files[1].unlink(),
    lambda files: files[-1].unlink(),
    lambda files: patch(files[-1], 24, (10 ** 9).to_bytes(8, "big")),
    lambda files: patch(files[2], 40, bytes(400)),
], ids=["middle file", "last file", "header ahead", "lost slots"])
def test_an_index_that_lacks_keys_is_made_whole(unpack, harm):
    store = unpack("broker-4.9.8").store
    before = index_of(store)
    harm(sorted((store / "index").iterdir()))
    mqstore("reput", store)
    assert index_of(store) == before


def test_rebuild_keeps_the_offsets_of_a_fully_expired_topic(unpack):
    fixture = unpack("broker-4.9.8-expired")
    retired = contents(fixture.store / "consumequeue/retired")
    mqstore("reput", fixture.store, "--rebuild")
    assert mqstore("dump-cq", fixture.store).lines == fixture.truth("cq")
    assert contents(fixture.store / "consumequeue/retired") == retired
    end = next(row["maxOffset"] for row in fixture.truth("queues") if row["topic"] == "retired")
    [ack] = mqstore("append", fixture.store, "-t", "retired", "-q", 0, "--ack", stdin="x").lines
    assert ack["queueOffset"] == end


def test_a_shifted_queue_is_reported_and_rebuilt_alone(unpack):
    store = unpack("broker-4.9.8").store
    before = contents(store / "consumequeue")
    last = max((store / "consumequeue/orders/0").iterdir())
    last.write_bytes(last.read_bytes()[20:] + bytes(20))
    assert "orders/0" in mqstore("reput", store, code=4).err
    others = snapshot(store / "consumequeue/orders/1")
    mqstore("reput", store, "--rebuild", "-t", "orders", "-q", 0)
    assert contents(store / "consumequeue") == before
    assert snapshot(store / "consumequeue/orders/1") == others


def test_a_gap_is_reported_and_never_closed(store):
    acks = mqstore("append", store, "-t", "t", "-q", 0, "--ack", "--no-reput", *TINY,
                   stdin="a\nb\nc\nd\n").lines
    for ack in acks[2:]:
        patch_log(store, ack["commitLogOffset"] + 20, (ack["queueOffset"] + 3).to_bytes(8, "big"))
    assert "offsets 2 to 4" in mqstore("reput", store, code=4).err
    assert [entry["queueOffset"] for entry in mqstore("dump-cq", store).lines] == [0, 1]
    assert (store / "abort").exists()


def test_a_topic_that_was_made_again_keeps_its_new_messages(store):
    mqstore("append", store, "-t", "t", "-q", 0, *TINY, stdin="old\n" * 25)
    shutil.rmtree(store / "consumequeue/t")
    (store / "config/topics.json").write_text('{"topicConfigTable":{}}')
    acks = mqstore("append", store, "-t", "t", "-q", 0, "--ack", stdin="new\n" * 3).lines
    for options in ([], ["--rebuild"]):
        mqstore("reput", store, *options)
        assert [(e["queueOffset"], e["commitLogOffset"]) for e in mqstore("dump-cq", store).lines] \
            == [(n, ack["commitLogOffset"]) for n, ack in enumerate(acks)]


def test_topics_that_the_broker_would_not_serve_are_named(unpack):
    assert "Payments" in mqstore("reput", unpack("store-5.3.3").store).err


@pytest.mark.parametrize("command", [["reput"], ["reput", "--rebuild"], ["rebuild-index"]])
def test_damage_stops_dispatch_and_changes_nothing(unpack, command):
    fixture = unpack("broker-4.9.8")
    patch_log(fixture.store, fixture.truth("messages")[1500]["commitLogOffset"] + 4, b"oops")
    before = contents(fixture.store)
    assert "mqstore repair" in mqstore(*command, fixture.store, code=2).err
    assert contents(fixture.store) == before


def test_blanks_that_a_recovery_put_before_its_first_entry_are_filled(unpack):
    store = unpack("broker-4.9.8").store
    queues = contents(store / "consumequeue")
    blank = struct.pack(">qiq", 0, 2**31 - 1, 0)
    patch(store / "consumequeue/orders/0" / ("0" * 20), 0, blank * 30)
    assert mqstore("reput", store, "--json").json["dispatched"] == 30
    assert contents(store / "consumequeue") == queues


def test_a_topic_in_a_record_cannot_lead_out_of_the_store(store):
    mqstore("append", store, "-t", "AAAAAAAAAA", "--no-reput", *TINY, stdin="x")
    segment = store / "commitlog" / ("0" * 20)
    segment.write_bytes(segment.read_bytes().replace(b"AAAAAAAAAA", b"../../evil"))
    assert "../../evil/0 offset 0 fits no queue" in mqstore("reput", store, code=2).err
    mqstore("repair", store, "--execute")
    assert list(store.parent.rglob("evil")) == []


def test_a_rebuilt_index_survives_the_start_of_a_crashed_store(unpack):
    store = unpack("broker-4.9.8-killed").store
    mqstore("rebuild-index", store)
    assert (store / "checkpoint").read_bytes()[16:24] == \
        max((store / "index").iterdir()).read_bytes()[8:16]


def test_a_new_index_shape_is_remembered(unpack):
    fixture = unpack("broker-4.9.8")
    mqstore("rebuild-index", fixture.store, "--index-slots", 7, "--index-entries", 1000)
    assert {file.stat().st_size for file in (fixture.store / "index").iterdir()} == {20068}
    assert mqstore("reput", fixture.store, "--json").json["keys"] == 0


def test_follow_dispatches_beside_an_appender_and_closes_the_store(store):
    mqstore("append", store, "-t", "t", "--no-reput", *TINY, stdin="first")
    follower = start("reput", store, "--follow")
    try:
        eventually(lambda: len(mqstore("dump-cq", store).lines) == 1)
        mqstore("append", store, "-t", "t", "--no-reput", stdin=("x" * 200 + "\n") * 600)
        eventually(lambda: len(mqstore("dump-cq", store, code=None).lines) == 601)
        assert "--no-reput" in mqstore("append", store, "-t", "t", "--wait", 0, code=3).err
    finally:
        follower.send_signal(signal.SIGTERM)
    assert follower.wait(60) == 0
    assert not (store / "abort").exists()
