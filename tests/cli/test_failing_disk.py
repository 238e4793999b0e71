"""The program on a mount whose reads really fail. tests/unit/rescue_test.cpp has the details."""
import pytest

from failing_disk import failing_disk
from support import mqstore

SEGMENT, QUEUE = "commitlog/00000000000000262144", "consumequeue/orders/0/" + "0" * 20


def offsets(messages):
    return {message["commitLogOffset"] for message in messages}


def spared(fixture, begin, end):
    return offsets(message for message in fixture.truth("messages")
                   if not begin - message["storeSize"] < message["commitLogOffset"] < end)


def read_errors(store):
    findings = mqstore("verify", store, "--json", code=1).json["findings"]
    return [finding for finding in findings if finding["code"] == "read-error"]


def test_a_bad_sector_in_the_log(unpack, tmp_path):
    fixture = unpack("broker-4.9.8")
    with failing_disk(fixture.store, {SEGMENT: range(34816, 35328)}) as store:
        [finding] = read_errors(store)
        assert finding["file"].endswith(SEGMENT) and "--output" in finding["fix"]
        dumped = mqstore("dump", store, "--no-body", code=4)
        assert f"{SEGMENT} at byte" in dumped.err
        assert offsets(dumped.lines) < spared(fixture, 262144 + 34816, 262144 + 35328)
        assert "--output" in mqstore("repair", store, code=2).err
        report = mqstore("repair", store, "--output", tmp_path / "copy", "--json").json
    assert report["actions"][0]["code"] == "skip-unreadable"
    assert "bytes 34816 to 35327" in report["actions"][0]["message"]
    kept = offsets(mqstore("dump", tmp_path / "copy", "--no-body").lines)
    assert kept == spared(fixture, 262144 + 34816, 262144 + 35328)
    assert len(kept) + len(report["lost"]) == len(fixture.truth("messages"))
    mqstore("verify", tmp_path / "copy")


def test_a_copy_that_repair_refuses_can_still_be_read(unpack, tmp_path):
    fixture = unpack("broker-4.9.8-dledger")
    segment = min(fixture.store.glob("dledger-*/data/*")).relative_to(fixture.store)
    with failing_disk(fixture.store, {segment: range(8192, 8704)}) as store:
        error = mqstore("repair", store, "--output", tmp_path / "copy", code=2).err
    assert "bytes 8192 to 8703" in error and "complete, but not repaired" in error
    kept = offsets(mqstore("dump", tmp_path / "copy", "--no-body", code=4).lines)
    header = 48
    assert spared(fixture, 8192, 8704 + header) <= kept <= spared(fixture, 8192, 8704)


@pytest.mark.parametrize("fault", ["open", "stat"])
@pytest.mark.parametrize("start", [0, 262144])
def test_a_segment_that_cannot_be_opened(unpack, tmp_path, start, fault):
    fixture, name = unpack("broker-4.9.8"), f"commitlog/{start:020d}"
    rest = spared(fixture, start, start + 262144)
    with failing_disk(fixture.store, {name: fault}) as store:
        assert read_errors(store)[0]["file"].endswith(name)
        assert offsets(mqstore("dump", store, "--no-body", code=4).lines) == rest
        report = mqstore("repair", store, "--output", tmp_path / "copy", "--json").json
    assert offsets(mqstore("dump", tmp_path / "copy", "--no-body").lines) == rest
    assert report["lost"]
    mqstore("verify", tmp_path / "copy")


@pytest.mark.parametrize("name, fault, reader", [
    (QUEUE, range(0, 512), ["dump", "-t", "orders", "-q", 0, "--no-body"]),
    (QUEUE, "stat", ["dump", "-t", "orders", "-q", 0, "--no-body"]),
    ("consumequeue/orders", "open", ["dump", "-t", "orders", "--no-body"]),
    ("config/topics.json", range(0, 512), ["stat"]),
    ("config/topics.json", "stat", ["stat"]),
    ("config/consumerOffset.json", "open", ["offsets"])])
def test_readers_go_on_and_the_file_is_made_again(unpack, tmp_path, name, fault, reader):
    fixture = unpack("broker-4.9.8")
    command, *options = reader
    with failing_disk(fixture.store, {name: fault}) as store:
        assert [finding["file"].endswith(name) for finding in read_errors(store)] == [True]
        result = mqstore(command, store, *options, code=4)
        assert name in result.err
        assert command != "dump" or result.out == mqstore(command, fixture.store, *options).out
        assert not mqstore("repair", store, "--output", tmp_path / "copy", "--json").json["lost"]
    mqstore("verify", tmp_path / "copy")
    assert mqstore("dump", tmp_path / "copy").out == mqstore("dump", fixture.store).out


@pytest.mark.parametrize("name", ["broker-5.5.0", "broker-4.9.8-dledger"])
def test_everything_but_the_log_is_unreadable(unpack, tmp_path, name):
    fixture = unpack(name)
    (fixture.store / "mqstore").mkdir()
    (fixture.store / "mqstore/broker.conf").write_text("maxMessageSize=1000000\n")
    files = [path.relative_to(fixture.store) for path in fixture.store.rglob("*") if path.is_file()]
    faults = {file: range(0, 512) for file in files
              if file.parent.name not in ("commitlog", "data")}
    everything = mqstore("dump", fixture.store, "--no-body").out
    with failing_disk(fixture.store, faults) as store:
        assert read_errors(store)
        mqstore("stat", store, code=4)
        assert mqstore("dump", store, "--no-body", code=4).out == everything
        assert mqstore("repair", store, "--output", tmp_path / "copy", code=None).code in (0, 4)
    assert mqstore("dump", tmp_path / "copy", "--no-body").out == everything
