"""DLedger, on a real group of three. Each node has the entries 0 to 639, in five data files."""
import os
import shutil
import struct

import pytest

from support import contents, mqstore, patch
from test_start import codes, forecast, repair_and_undo, verify

UNIT, SEGMENT, LAST = 32, 65536, 639


class Node:
    def __init__(self, fixture):
        self.store, self.peer = fixture.store, fixture.root / "n1"
        self.files = self.store / "dledger-n0"
        [self.index] = (self.files / "index").iterdir()
        with open(self.index, "rb") as index:
            self.starts = [struct.unpack(">4xq20x", index.read(UNIT))[0] for _ in range(LAST + 1)]

    def write(self, offset, data):
        patch(self.files / f"data/{offset - offset % SEGMENT:020d}", offset % SEGMENT, data)

    def lose_end(self, offset):
        for path in (self.files / "data").iterdir():
            if int(path.name) + SEGMENT > offset:
                start = max(offset, int(path.name))
                self.write(start, bytes(SEGMENT - start % SEGMENT))

    def equals_peer(self):
        [theirs] = self.peer.glob("dledger-*")
        return all(contents(self.files / part) == contents(theirs / part)
                   for part in ("data", "index"))


@pytest.fixture
def node(unpack):
    return Node(unpack("replicas/broker-4.9.4-dledger-group"))


def findings(store):
    return [(one["code"], one["severity"]) for one in verify(store)["findings"]
            if one["code"].startswith("dledger")]


INDEX_HARMS = {
    "missing": (lambda index: shutil.rmtree(index.parent), "warning"),
    "cut": (lambda index: os.truncate(index, 1000), "error"),
    "too long": (lambda index: patch(index, index.stat().st_size, b"x"), "error"),
    "misnamed": (lambda index: index.rename(index.with_suffix(".old")), "error"),
    "an old unit": (lambda index: patch(index, 5 * UNIT + 11, b"\x77"), "error"),
    "the committed unit": (lambda index: patch(index, LAST * UNIT + 9, b"\0\0"), "warning"),
    "behind": (lambda index: patch(index, 600 * UNIT, bytes(40 * UNIT)), "warning"),
    "ahead": (lambda index: patch(index, (LAST + 1) * UNIT, b"\1" * 100), "warning"),
}


@pytest.mark.parametrize("name", INDEX_HARMS)
def test_the_index_comes_back_as_the_broker_wrote_it(node, name):
    harm, severity = INDEX_HARMS[name]
    harm(node.index)
    assert findings(node.store) == [("dledger-index", severity)]
    assert "rebuild-dledger-index" in repair_and_undo(node.store)
    assert node.equals_peer()


def test_the_commit_point_holds_without_the_index(node):
    (node.files / "checkpoint").write_text("committedIndex=599\nendIndex=639\n")
    for path in (node.files / "index", node.store / "consumequeue"):
        shutil.rmtree(path)
    mqstore("repair", node.store, "--execute")
    offsets = [at for path in node.store.glob("consumequeue/*/*/*")
               for at, _ in struct.iter_unpack(">qi8x", path.read_bytes())]
    assert max(offsets) == node.starts[599] + 48


@pytest.mark.parametrize("number, at, has_index", [
    (0, 15, True), (20, 10, False), (600, 22, True), (600, 22, False), (LAST, 22, True)])
def test_a_wrong_number_or_term_is_mended_and_not_copied_to_the_index(node, number, at, has_index):
    node.write(node.starts[number] + at, b"\x40")
    if not has_index:
        node.index.unlink()
    assert ("dledger-entry", "error") in findings(node.store)
    if number == 600:
        assert forecast(node.store, "4.9.4") == LAST - 600
    assert "renumber-entries" in repair_and_undo(node.store)
    assert node.equals_peer()


def test_entries_that_nothing_explains_are_left_alone(node):
    for number in (20, 21):
        node.write(node.starts[number] + 10, b"\x40")
    before = contents(node.files)
    report = mqstore("repair", node.store, "--execute", "--json", code=4).json
    assert [one["code"] for one in report["unmended"]] == ["dledger-entry"]
    assert contents(node.files) == before


@pytest.mark.parametrize("first_lost, kept_bytes, committed", [(630, 100, LAST), (630, 100, 600),
                                                               (300, 0, LAST)])
def test_a_torn_end_is_cut(node, first_lost, kept_bytes, committed):
    for name in ("checkpoint", "checkpoint.bak"):
        (node.files / name).write_text(f"committedIndex={committed}\nendIndex={LAST}\n")
    term = (node.files / "currterm").read_bytes()
    node.lose_end(node.starts[first_lost] + kept_bytes)
    assert (("dledger-committed", "error") in findings(node.store)) == (committed == LAST)
    assert "--from PEER" in verify(node.store)["findings"][0]["fix"]
    plan = mqstore("repair", node.store, "--json").json
    assert sum(one.get("count", 1) for one in plan["lost"]) == LAST + 1 - first_lost
    [warning] = plan["warnings"]
    assert ("from a peer first" in warning["message"]) == (committed == LAST)

    assert "lower-committed-index" in repair_and_undo(node.store)
    for name in ("checkpoint", "checkpoint.bak"):
        assert (node.files / name).read_text() == (
            f"committedIndex={min(committed, first_lost - 1)}\nendIndex={first_lost - 1}\n")
    with open(node.index, "rb") as ours, open(next(node.peer.glob("*/index/0*")), "rb") as theirs:
        assert ours.read(SEGMENT) == theirs.read(first_lost * UNIT).ljust(SEGMENT, b"\0")
    assert (node.files / "currterm").read_bytes() == term
    assert (verify(node.store)["messages"], forecast(node.store, "4.9.4")) == (first_lost, 0)


def test_damage_in_the_middle_is_refused_with_advice_that_loses_nothing(node):
    node.write(node.starts[100], bytes(2000))
    before = contents(node.store)
    for text in (verify(node.store)["findings"][0]["fix"],
                 mqstore("repair", node.store, "--execute", code=2).err):
        assert "--from PEER" in text and "keep this store" in text
    assert contents(node.store) == before


def test_a_peer_heals_data_and_with_it_the_index(node):
    queues = contents(node.store / "consumequeue")
    node.write(node.starts[100], bytes(2000))
    node.lose_end(node.starts[500] + 60)
    node.index.unlink()
    report = mqstore("repair", node.store, "--from", node.peer, "--execute", "--json").json
    assert (report["lost"], report["warnings"], node.equals_peer()) == ([], [], True)
    assert contents(node.store / "consumequeue") == queues


def test_what_one_peer_lacks_is_named_and_can_come_from_the_next(node):
    queues = contents(node.store / "consumequeue")
    for number in (100, 300):
        node.write(node.starts[number], bytes(node.starts[number + 2] - node.starts[number]))
    patch(node.peer / f"dledger-n1/data/{0:020d}", node.starts[100], bytes(2000))
    node.index.unlink()
    report = mqstore("repair", node.store, "--from", node.peer, "--execute", "--json", code=4).json
    [left] = report["unmended"]
    assert (report["healed"], left["offset"]) == (2, node.starts[100])
    assert "--from PEER" in left["fix"]
    assert (codes(verify(node.store)), verify(node.store)["messages"]) == (["log-damage"], LAST - 1)

    node.peer = node.peer.with_name("n2")
    mqstore("repair", node.store, "--from", node.peer, "--execute")
    assert node.equals_peer() and contents(node.store / "consumequeue") == queues


@pytest.mark.parametrize("has_queues", [True, False])
def test_a_lost_message_has_its_id_and_the_times_of_its_neighbours(node, has_queues):
    messages = mqstore("dump", node.store).lines
    before, message, after = messages[99:102]
    node.write(node.starts[100] + 48 + 8, b"????")  # The record's CRC, after the entry's header.
    # A DLedger log gets a plan only if a peer has something for it. This peer lacks entry 100.
    node.write(node.starts[300], bytes(100))
    patch(node.peer / f"dledger-n1/data/{0:020d}", node.starts[100], bytes(100))
    if not has_queues:
        shutil.rmtree(node.store / "consumequeue")
    [lost] = mqstore("repair", node.store, "--from", node.peer, "--json").json["lost"]
    assert (lost["msgId"], lost["storedFrom"], lost["storedUntil"]) == (
        message["msgId"], before["storeTimestamp"], after["storeTimestamp"])


def test_a_damaged_last_record_is_lost_even_if_no_queue_has_it(node):
    node.write(node.starts[LAST] + 48 + 8, b"????")
    shutil.rmtree(node.store / "consumequeue")
    assert verify(node.store)["lostMessages"] == 1
