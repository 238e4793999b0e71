"""Replicas made by cutting, expiring and damaging copies of one real store."""
import pytest

from support import mqstore, patch_log, snapshot

SEGMENT = 262144


@pytest.fixture
def pair(unpack):
    return unpack("broker-4.9.8"), unpack("broker-4.9.8")


def cut(store, offset):
    patch_log(store, offset, bytes(SEGMENT - offset % SEGMENT))
    for segment in (store / "commitlog").iterdir():
        if int(segment.name) > offset:
            segment.unlink()


def expire(store, segments):
    for segment in sorted((store / "commitlog").iterdir())[:segments]:
        segment.unlink()


def diff(a, b, *arguments, code):
    return mqstore("diff", a.store, b.store, "--json", *arguments, code=code).json


@pytest.mark.parametrize("name", ["broker-4.9.8-default", "broker-4.9.8-dledger"])
def test_copies_are_identical(unpack, name):
    a, b = unpack(name), unpack(name)
    before = snapshot(a.store), snapshot(b.store)
    report = diff(a, b, code=0)
    assert report["identical"] and (report["firstDifference"], report["trust"]) == (None, "either")
    assert (snapshot(a.store), snapshot(b.store)) == before


def test_expiry_is_no_difference(pair):
    a, b = pair
    expire(b.store, 2)
    assert diff(a, b, code=0)["identical"] and diff(b, a, code=0)["identical"]
    assert "B has expired the 512 KiB before" in mqstore("diff", a.store, b.store).out


def test_the_replica_that_is_ahead_is_the_one_to_trust(pair):
    a, b = pair
    ahead = [m["commitLogOffset"] for m in a.truth("messages")[2000:]]
    cut(b.store, ahead[0])
    expire(a.store, 1)
    for report, side in ((diff(a, b, code=1), "a"), (diff(b, a, code=1), "b")):
        assert (report["identical"], report["firstDifference"]) == (False, ahead[0])
        assert (report["trust"], report[side]["onlyHere"]) == (side, len(ahead))
        assert [m["commitLogOffset"] for m in report[side]["messages"]] == ahead[:10]
    assert "trust A" in mqstore("diff", a.store, b.store / "commitlog", code=1).out


def test_each_has_what_damage_took_from_the_other(pair):
    a, b = pair
    early, late = (a.truth("messages")[n]["commitLogOffset"] for n in (10, 3000))
    patch_log(a.store, early + 90, b"\xff\xfe")
    patch_log(b.store, late + 90, b"\xff\xfe")
    report = diff(a, b, code=4)
    assert (report["firstDifference"], report["trust"]) == (early, "neither")
    for side, kept in (("a", late), ("b", early)):
        assert [m["commitLogOffset"] for m in report[side]["messages"]] == [kept]
        assert report[side]["damagedPlaces"] == 1


def test_a_changed_header_is_a_difference_though_no_crc_covers_it(pair):
    a, b = pair
    offset = a.truth("messages")[1500]["commitLogOffset"]
    patch_log(b.store, offset + 16, b"\x01")
    report = diff(a, b, code=1)
    assert (report["firstDifference"], report["storedDifferently"]) == (offset, 1)
    assert report["a"]["onlyHere"] == report["b"]["onlyHere"] == 0


def test_logs_that_do_not_overlap(pair):
    a, b = pair
    cut(a.store, a.truth("messages")[100]["commitLogOffset"])
    expire(b.store, 3)
    text = mqstore("diff", a.store, b.store, code=1).out
    assert "nothing in common" in text and "Keep both" in text
    assert diff(a, b, code=1)["trust"] == "neither"


def test_committed_offsets(pair):
    a, b = pair
    mqstore("offsets", b.store, "-g", "billing", "-t", "orders", "-q", 0, "--set", 5, "--execute")
    mqstore("offsets", b.store, "-g", "new", "-t", "orders", "-q", 1, "--set", 6, "--execute")
    report = diff(a, b, code=1)
    assert report["firstDifference"] is None and report["offsets"] == [
        {"group": "billing", "topic": "orders", "queueId": 0, "a": 261, "b": 5},
        {"group": "new", "topic": "orders", "queueId": 1, "a": None, "b": 6}]
