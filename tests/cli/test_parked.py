"""After a repair, delayed messages are delivered once, and open transactions are checked once."""
import json
import os
import shutil
from collections import Counter

import pytest

from damage import REPAIR_FLAG, Victim, load_table, read_log, segments_of, zero_file
from support import contents, mqstore
from waiting import DAY, DELAY, HALF, OPS, checked, key_of, properties_of

BROKERS = ["broker-4.9.8", "broker-5.3.3", "broker-5.5.0"]


@pytest.fixture
def open_victim(unpack):
    def opened(name):
        fixture = unpack(name)
        return Victim(fixture.store, conf=fixture.conf)
    return opened


def codes(victim, *options, notes=False, **how):
    report = mqstore("verify", victim.store, *victim.options, "--json", *options, code=None, **how)
    return [one["code"] for one in report.json["findings"] if notes or one["severity"] != "note"]


def repair(victim):
    report = mqstore("repair", victim.store, *victim.options, "--execute", "--json").json
    victim.assert_repaired()
    assert codes(victim) == []
    return [one["code"] for one in report["actions"]]


def delay_positions(victim):
    table = load_table(victim.store / "config/delayOffset.json")["offsetTable"]
    return {level: offset for level, offset in table.items() if offset}


def set_position(victim, topic, offset):
    path = victim.store / "config/consumerOffset.json"
    table = load_table(path)
    table["offsetTable"][topic + "@CID_RMQ_SYS_TRANS"] = {"0": offset}
    path.write_text(json.dumps(table))


def lose(victim, records):
    for record in records:
        victim.write(record.at, bytes(len(record.raw)))


def of_topic(victim, topic):
    return [one for one in victim.records if one.topic == topic]


def pending_halves(victim):
    return Counter(one["msgId"] for one in mqstore("dump", victim.store, "--pending").lines
                   if one["pending"] == "half")


@pytest.mark.parametrize("name", BROKERS)
@pytest.mark.parametrize("harm, finding", [
    (lambda path: path.write_text('{"offsetTable":{1:3}}'), "delay-repeated"),
    (os.unlink, "delay-repeated"), (zero_file, "config-lost")])
def test_delay_positions_are_found_in_the_log(open_victim, name, harm, finding):
    victim = open_victim(name)
    saved = delay_positions(victim)
    for path in victim.store.glob("config/delayOffset.json*"):
        harm(path)
    assert codes(victim) == [finding]
    assert "skip-delivered" in repair(victim)
    assert delay_positions(victim) == saved


def test_a_lost_copy_does_not_bring_back_the_delays_after_it(open_victim):
    victim = open_victim("broker-5.3.3")
    saved, key = delay_positions(victim), key_of(of_topic(victim, DELAY)[1])
    lose(victim, [one for one in victim.records if key_of(one) == key and one.topic != DELAY])
    (victim.store / "config/delayOffset.json").write_text('{"offsetTable":{}}')
    repair(victim)
    assert delay_positions(victim) == saved


def test_what_an_older_bak_repeats_is_counted(open_victim):
    victim = open_victim("judged/4.9.4")
    (victim.store / "config/delayOffset.json").unlink()
    assert "32 delayed messages would be" in mqstore("verify", victim.store, *victim.options).out


def test_only_a_crash_excuses_repeated_delays_at_the_gate(open_victim):
    victim = open_victim("broker-5.3.3")
    (victim.store / "config/delayOffset.json").write_text('{"offsetTable":{}}')
    mqstore("verify", victim.store, "--preflight", code=1)
    victim.crash()
    mqstore("verify", victim.store, "--preflight")


@pytest.mark.parametrize("table, finding", [
    ("delayOffset.json", "delay-repeated"), ("consumerOffset.json", "transaction-repeated")])
def test_the_gate_sees_old_positions_before_the_part_that_it_reads(open_victim, table, finding):
    victim = open_victim("judged/4.9.4")
    victim.crash()
    gate = ("verify", victim.store, *victim.options, "--preflight", "--broker-version", "5.5.0")
    assert "which a start does not read" in mqstore(*gate).out
    (victim.store / "config" / table).write_text('{"offsetTable":{}}')
    assert finding in mqstore(*gate, code=1).out


@pytest.mark.parametrize("name", [b"REAL_TOPIC", b"REAL_QID"])
def test_a_half_message_that_lost_its_destination_is_checked_from_an_older_copy(open_victim, name):
    victim = open_victim("broker-5.3.3")
    newest = of_topic(victim, HALF)[-1]
    victim.write(newest.at + newest.raw.rindex(name), b"?")
    assert codes(victim) == ["transaction-unchecked"]
    mqstore("repair", victim.store, *victim.options, "--execute")
    assert codes(victim) == []
    assert checked(victim.store)[key_of(newest)] == 2


# The last four half records are the newest copies of four open transactions.
@pytest.mark.parametrize("name", BROKERS[1:])
@pytest.mark.parametrize("lost", [[-4, -3, -2, -1], [-3], [-1], [-8, -4, -2], [-8, -7]])
def test_each_open_transaction_is_checked_once(open_victim, name, lost):
    victim = open_victim(name)
    expected = checked(victim.store)
    assert sorted(expected.values()) == [1] * 4
    lose(victim, [of_topic(victim, HALF)[number] for number in lost])
    before = contents(victim.store)
    repair(victim)
    assert checked(victim.store) == expected == pending_halves(victim)
    mqstore("repair", victim.store, *victim.options, "--undo")
    assert before == {name: digest for name, digest in contents(victim.store).items()
                      if not name.startswith("mqstore/")}


@pytest.mark.parametrize("harm", [os.remove, zero_file, None], ids=["gone", "zeros", "full"])
def test_op_records_go_on_in_the_next_segment(open_victim, harm):
    victim = open_victim("broker-5.3.3")
    expected, size = checked(victim.store), segments_of(victim.store)[0].stat().st_size

    def append(lengths):
        mqstore("append", victim.store, *victim.options, "-t", "orders",
                stdin="".join("x" * length + "\n" for length in lengths))
        return read_log(victim.store)[-1]

    first = append([1])
    overhead = len(first.raw) - 1
    count, rest = divmod(size - first.end % size - 20, 1000)  # No op record fits in 20 bytes.
    append([1000 - overhead] * (count - 1) + [1000 + rest - overhead])
    if harm:
        harm(victim.store / f"commitlog/{append([1]).at:020}")
    lose(victim, [of_topic(victim, HALF)[-4]])
    shutil.rmtree(victim.store / "mqstore")
    before = contents(victim.store)
    mqstore("repair", victim.store, *victim.options, "--execute")
    assert codes(victim) == []
    assert checked(victim.store) == expected
    ours = [one for one in read_log(victim.store) if one.topic == OPS and one.flag == REPAIR_FLAG]
    assert any(one.at % size == 0 for one in ours)
    mqstore("repair", victim.store, *victim.options, "--undo")
    assert before == {name: digest for name, digest in contents(victim.store).items()
                      if not name.startswith("mqstore/")}


def test_a_broker_that_has_never_written_an_op_record(open_victim):
    victim = open_victim("broker-5.3.3")
    expected = checked(victim.store)
    lose(victim, [*of_topic(victim, OPS), of_topic(victim, HALF)[-3]])
    shutil.rmtree(victim.store / "consumequeue" / OPS)
    repair(victim)
    assert checked(victim.store) >= expected and set(checked(victim.store).values()) == {1}
    assert {one.flag for one in read_log(victim.store) if one.topic == OPS} == {REPAIR_FLAG}


@pytest.mark.parametrize("command", [["reput"], ["append", "-t", "orders"]])
def test_a_writer_that_cuts_the_newest_copies_goes_back_to_older_ones(open_victim, command):
    victim = open_victim("broker-5.3.3")
    expected, first = checked(victim.store), of_topic(victim, HALF)[-4]
    victim.write(first.at + 50, bytes(victim.end - first.at))
    victim.crash()
    mqstore(command[0], victim.store, *command[1:], stdin="new")
    assert checked(victim.store) == expected


@pytest.mark.parametrize("name", BROKERS)
def test_old_positions_make_no_transaction_count_twice(open_victim, name):
    victim = open_victim(name)
    expected = checked(victim.store)
    set_position(victim, HALF, 0)
    assert codes(victim) == ["transaction-repeated"]
    assert repair(victim)[-2] == "check-transactions"
    assert checked(victim.store) == expected


def test_a_committed_transaction_whose_op_record_is_lost_stays_settled(open_victim):
    victim = open_victim("broker-5.3.3")
    set_position(victim, HALF, 0)
    lose(victim, of_topic(victim, OPS))
    repair(victim)
    committed = {key_of(one) for one in victim.records if one.sys_flag & 12 == 8}
    assert committed and not committed & set(checked(victim.store))
    assert set(checked(victim.store).values()) == {1}


def test_an_operator_may_skip_open_transactions(open_victim):
    victim = open_victim("broker-5.3.3")
    set_position(victim, HALF, len(of_topic(victim, HALF)))
    assert codes(victim) == []


def test_a_position_beyond_open_transactions_and_before_their_stand_ins(open_victim):
    victim = open_victim("broker-5.3.3")
    expected, halves = checked(victim.store), of_topic(victim, HALF)
    lose(victim, halves[-4:-1])
    repair(victim)
    set_position(victim, HALF, halves[-4].offset)
    assert codes(victim) == ["transaction-unchecked"]
    repair(victim)
    assert checked(victim.store) == expected


def test_nothing_is_appended_to_the_log_of_a_slave(open_victim):
    victim = open_victim("broker-5.3.3")
    with open(victim.options[1], "a") as conf:
        conf.write("\nbrokerRole=SLAVE\nbrokerId=1\n")
    lose(victim, [of_topic(victim, HALF)[-4]])
    assert "3 other half messages" in mqstore("repair", victim.store, *victim.options,
                                              "--execute").out
    assert read_log(victim.store)[-1].end == victim.end


def test_a_half_stand_in_has_what_a_broker_reads_from_it(open_victim):
    victim = open_victim("broker-5.3.3")
    lose(victim, [of_topic(victim, HALF)[-3]])
    repair(victim)
    [properties] = [properties_of(one) for one in read_log(victim.store)
                    if one.topic == HALF and one.flag == REPAIR_FLAG]
    assert properties["REAL_TOPIC"] == "SELF_TEST_TOPIC"
    assert int(properties["TRANSACTION_CHECK_TIMES"]) == 2**31 - 1


def test_a_long_outage_needs_a_longer_reserved_time(open_victim):
    victim = open_victim("broker-4.9.8")
    later = {**os.environ, "MQSTORE_NOW": str(int(os.environ["MQSTORE_NOW"]) + 8 * DAY)}
    assert codes(victim, notes=True, env=later) == ["transaction-too-old"]
    with open(victim.options[1], "a") as conf:
        conf.write("\nfileReservedTime=300\n")
    assert codes(victim, notes=True, env=later) == []


@pytest.mark.parametrize("name, finding", [("delayOffset.json", "delay-repeated"),
                                           ("consumerOffset.json", "transaction-repeated")])
def test_no_crash_explains_positions_that_are_days_old(open_victim, name, finding):
    victim = open_victim("judged/4.9.4")
    (victim.store / "config" / name).write_text('{"offsetTable":{}}')
    victim.crash()
    report = mqstore("verify", victim.store, "--json", code=1).json
    assert [one["code"] for one in report["findings"] if one["severity"] == "error"] == [finding]


def test_the_plan_names_the_op_queue_that_it_rebuilds(open_victim):
    victim = open_victim("broker-5.3.3")
    lose(victim, [of_topic(victim, HALF)[-4]])
    plan = mqstore("repair", victim.store, *victim.options, "--json").json
    said = {one["code"]: one["message"] for one in plan["actions"]}
    assert "op record" in said["check-transactions"] and OPS in said["rebuild-queues"]
