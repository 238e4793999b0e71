"""Controller mode, on a real pair, and what a change to a log means for any replica.

The master has the epochs 1, 2 and 6. The slave was the master of epoch 2, and its last 12 messages
were never confirmed. Both were killed, so their confirm offsets are old.
"""
import shutil
import struct
import zlib

import pytest

from damage import REPAIR_FLAG, Victim, read_log, read_queues
from support import TINY, contents, mqstore, patch
from test_start import codes, forecast, repair_and_undo, verify

EPOCHS, BACKUP = "epochFileCheckpoint", "epochFileCheckpoint.bak"
SECOND, THIRD, END = 113771, 213372, 225640


@pytest.fixture
def pair(unpack):
    return unpack("replicas/broker-5.5.0-controller")


@pytest.fixture
def master(pair):
    return Victim(pair.store)


@pytest.fixture
def slave(pair):
    return Victim(pair.root / "slave")


def confirm_offset(store):
    return struct.unpack_from(">q", (store / "checkpoint").read_bytes(), 32)[0]


def confirm(store, offset):
    patch(store / "checkpoint", 32, struct.pack(">q", offset))


def epoch_text(*lines):
    text = "".join(line + "\n" for line in lines)
    return f"{len(lines)}\n{zlib.crc32(text.encode()) & 0x7FFFFFFF}\n{text}"


def lose_end(victim, offset):
    while offset < victim.end:
        victim.write(offset, bytes(victim.segment_size))
        offset += victim.segment_size - offset % victim.segment_size


def queued(store):
    return {at for entries in read_queues(store).values() for at, _ in entries.values()}


def warnings(store, *options):
    report = mqstore("repair", store, *options, "--json").json
    return {one["code"]: one for one in report["warnings"]}


def test_both_are_sound_as_the_brokers_left_them(pair):
    assert codes(verify(pair.store, conf=pair.conf)) == []
    report = verify(pair.root / "slave", conf=pair.conf)
    assert (codes(report), "dispatch-pending" in codes(report, "warning")) == ([], False)
    assert [one["offset"] for one in report["findings"] if one["code"] == "unconfirmed"] == [THIRD]


@pytest.mark.parametrize("command", [["reput"], ["reput", "--rebuild"], ["rebuild-index"],
                                     ["repair", "--execute"]])
def test_nothing_unconfirmed_is_dispatched_or_confirmed(slave, command):
    before, confirmed = queued(slave.store), confirm_offset(slave.store)
    mqstore(command[0], slave.store, *command[1:])
    assert queued(slave.store) == before
    assert confirm_offset(slave.store) <= confirmed
    assert codes(verify(slave.store)) == []


def test_lost_queues_are_made_again_up_to_the_confirm_offset(pair, slave):
    queues = contents(slave.store / "consumequeue")
    confirm(slave.store, THIRD + 20)
    shutil.rmtree(slave.store / "consumequeue")
    assert "lower-confirm-offset" in repair_and_undo(slave.store, "-c", pair.conf)
    assert (contents(slave.store / "consumequeue"), confirm_offset(slave.store)) == (queues, THIRD)


def test_positions_and_timers_among_unconfirmed_records_are_left_alone(unpack):
    fixture = unpack("waiting/broker-5.3.3-timers")
    store, records = fixture.store, read_log(fixture.store)
    confirmed = records[len(records) // 2].at
    confirm(store, confirmed)
    (store / EPOCHS).write_text(epoch_text("1-0"))
    shutil.rmtree(store / "consumequeue")
    tables = contents(store / "config")
    mqstore("reput", store)
    assert max(queued(store)) == max(one.at for one in records if one.queue and one.at < confirmed)
    assert repair_and_undo(store) == ["close-store"]
    assert contents(store / "config") == tables


def test_a_conf_without_the_mode_would_skip_the_unconfirmed(pair, slave):
    pair.conf.write_text(pair.conf.read_text().replace("enableControllerMode=true", ""))
    assert codes(verify(slave.store, conf=pair.conf)) == ["unconfirmed"]


def test_a_confirm_offset_inside_a_record_harms_only_a_clean_start(master):
    confirm(master.store, THIRD + 20)
    assert "confirm-offset" not in codes(verify(master.store), "warning")
    (master.store / "abort").unlink()
    assert "confirm-offset" in codes(verify(master.store), "warning")


@pytest.mark.parametrize("texts, finding, outcome", [
    ({EPOCHS: None}, "epoch-file", 0),
    ({EPOCHS: None, BACKUP: None}, "epoch-file", 0),
    ({EPOCHS: "3\n17\n1-0\n2-113771\n6-213372\n"}, "epoch-file", 0),
    ({EPOCHS: ""}, "epoch-file", "refuses"),
    ({EPOCHS: "2\n0\n1-0\n", BACKUP: "x"}, "epoch-file", "refuses"),
    ({EPOCHS: epoch_text("2-0", "1-113771")}, "epoch-file", 0),
    ({EPOCHS: epoch_text("1-0", "2-113780")}, "epoch-boundary", 0)])
def test_a_bad_list_of_epochs_is_left_to_the_operator(pair, texts, finding, outcome):
    for name, text in texts.items():
        (pair.store / name).unlink() if text is None else (pair.store / name).write_text(text)
    assert (codes(verify(pair.store)), forecast(pair.store, "5.5.0")) == ([finding], outcome)
    report = mqstore("repair", pair.store, "--execute", "--json", code=4).json
    assert [one["code"] for one in report["unmended"]] == [finding]


def test_an_epoch_that_starts_at_the_end_stays(master):
    text = epoch_text("1-0", f"2-{SECOND}", f"6-{THIRD}", f"7-{END}").replace("\n", "\r\n")
    (master.store / EPOCHS).write_bytes(text.encode())
    assert "drop-epochs" not in repair_and_undo(master.store)
    assert (master.store / EPOCHS).read_bytes() == text.encode()


@pytest.mark.parametrize("command", [["repair", "--execute"], ["reput"]])
def test_a_cut_takes_epochs_and_confirm_offset_with_it(pair, master, command):
    end = max(one.at for one in master.records if one.at < THIRD - 3000)
    lose_end(master, end + 100)
    assert {"epoch-ahead", "confirm-offset"} <= set(codes(verify(master.store)))
    mqstore("verify", master.store, "--preflight", code=1)
    before = contents(master.store)
    result = mqstore(command[0], master.store, *command[1:])
    assert "cuts itself to match" in " ".join((result.out + result.err).split())
    for name in (EPOCHS, BACKUP):
        assert (master.store / name).read_bytes() == (pair.root / "slave" / EPOCHS).read_bytes()
    assert (confirm_offset(master.store), codes(verify(master.store))) == (end, [])
    assert contents(master.store)["brokerIdentity"] == before["brokerIdentity"]
    mqstore("repair", master.store, "--undo")
    for name in (EPOCHS, BACKUP, "checkpoint"):
        assert contents(master.store)[name] == before[name]


def test_an_end_that_comes_back_keeps_its_epochs(pair, master):
    copy = shutil.copytree(master.store, pair.root / "copy")
    lose_end(master, SECOND - 3000)
    assert warnings(master.store, "--from", copy) == {}
    mqstore("repair", master.store, "--from", copy, "--execute")
    assert (read_log(master.store), confirm_offset(master.store)) == (master.records, THIRD)
    for name in (EPOCHS, BACKUP):
        assert (master.store / name).read_bytes() == (copy / name).read_bytes()


def test_an_end_that_comes_back_in_part_keeps_the_epochs_that_fit(pair, master):
    lose_end(master, SECOND - 3000)
    mqstore("repair", master.store, "--from", pair.root / "slave", "--execute")
    assert read_log(master.store) == [one for one in master.records if one.at < THIRD]
    assert (master.store / EPOCHS).read_bytes() == (pair.root / "slave" / EPOCHS).read_bytes()


def test_the_backup_loses_its_epochs_too_wherever_the_conf_puts_it(pair, master):
    (master.store / "ha").mkdir()
    (master.store / EPOCHS).rename(master.store / "ha/list")
    (master.store / BACKUP).rename(master.store / "ha/list.bak")
    with open(pair.conf, "a") as conf:
        conf.write("storePathRootDir=/srv/mq\nstorePathEpochFile=/srv/mq/ha/list\n")
    lose_end(master, SECOND)
    assert repair_and_undo(master.store, "-c", pair.conf).count("drop-epochs") == 2
    assert {path.read_text() for path in master.store.glob("ha/*")} == {epoch_text("1-0")}


@pytest.mark.parametrize("place", ["store/ha", "outside"])
def test_a_copy_has_the_epochs_wherever_the_conf_puts_them(pair, master, place):
    (pair.root / place).mkdir()
    (master.store / EPOCHS).rename(pair.root / place / "list")
    (master.store / BACKUP).rename(pair.root / place / "list.bak")
    with open(pair.conf, "a") as conf:
        conf.write(f"storePathRootDir={master.store}\n"
                   f"storePathEpochFile={pair.root / place}/list\n")
    lose_end(master, SECOND)
    before, copy = contents(pair.root / place), pair.root / "copy"
    mqstore("repair", master.store, "-c", pair.conf, "--output", copy)
    assert contents(pair.root / place) == before
    name = EPOCHS if place == "outside" else "ha/list"
    assert (copy / name).read_text() == epoch_text("1-0")


def test_no_filler_spans_the_start_of_an_epoch_or_the_confirm_offset(master):
    confirmed = min(one.at for one in master.records if one.at > SECOND + 1000)
    confirm(master.store, confirmed)
    master.write(SECOND - 2000, bytes(5000))
    assert "--from REPLICA" in warnings(master.store)["not-replicated"]["fix"]
    repair_and_undo(master.store)
    master.assert_repaired()
    assert {SECOND, confirmed} <= {one.at for one in read_log(master.store)}
    assert confirm_offset(master.store) == confirmed


def test_unconfirmed_messages_get_stand_ins_but_no_entries(slave):
    before = queued(slave.store)
    lost = [one for one in slave.records if one.at >= THIRD][1]
    slave.write(lost.at, bytes(len(lost.raw)))
    repair_and_undo(slave.store)
    assert [(one.queue, one.offset) for one in read_log(slave.store)
            if one.flag == REPAIR_FLAG and one.queue] == [(lost.queue, lost.offset)]
    assert queued(slave.store) == before


def test_append_warns_and_gives_no_queue_offset_twice(slave):
    topic, number = slave.records[-1].queue
    result = mqstore("append", slave.store, "-t", topic, "-q", number, "--ack", stdin="x")
    assert "controller mode" in result.err
    assert result.lines[0]["queueOffset"] == slave.records[-1].offset + 1
    slave.assert_repaired()


@pytest.mark.parametrize("line, warning", [("brokerRole=SLAVE", "slave's store"),
                                           ("enableControllerMode=true", "controller mode"),
                                           ("brokerRole=SYNC_MASTER", None)])
def test_append_knows_a_replica_by_its_conf(store, line, warning):
    conf = store.parent / "broker.conf"
    conf.write_text(line)
    err = mqstore("append", store, *TINY, "-c", conf, "-t", "t", stdin="x").err
    assert warning in err if warning else "warning" not in err


def test_a_plain_log_that_gets_shorter_names_the_risk_and_both_commands(store):
    mqstore("append", store, *TINY, "-t", "t", stdin="message\n" * 9)
    assert warnings(store) == {}
    victim = Victim(store)
    lose_end(victim, victim.records[-2].at)
    assert "repair" in (fix := verify(store)["findings"][0]["fix"]) and "--from REPLICA" in fix
    warning = warnings(store)["log-shortened"]
    assert (warning["offset"], "inside a record" in warning["message"]) == (
        victim.records[-2].at, True)
    assert 0 < warning["fix"].index("--from REPLICA") < warning["fix"].index("resync")
