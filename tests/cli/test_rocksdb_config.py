"""Topics, groups and consumer offsets in RocksDB, and the databases that mqstore only reads."""
import json
import shutil

import pytest

from support import broker_files, contents, fault_codes, mqstore, patch, patch_log, snapshot

V1, V2, SINGLE = (f"rocksdb/{name}" for name in (
    "5.3.3-v1", "5.3.3-v2-double-write", "5.5.0-separate-single"))
FORMS = [V1, V2, SINGLE]
OFFSETS_IN = {V1: "consumerOffsets", V2: "rdb", SINGLE: "metadata"}


def committed(store, *options):
    return [{field: row[field] for field in ("group", "topic", "queueId", "offset")}
            for row in mqstore("offsets", store, *options, "--json").json["offsets"]
            if row["committed"] and not row["group"].startswith("CID_")]


def errors(store, *options):
    findings = mqstore("verify", store, *options, "--json", code=None).json["findings"]
    return {one["code"] for one in findings if one["severity"] == "error"}


def json_tables(store):
    return {path.name for name in ("topics", "subscriptionGroup", "consumerOffset")
            for path in store.glob(f"config/{name}.json*")}


def write_offsets_file(store, counter, offset):
    (store / "config/consumerOffset.json").write_text(json.dumps(
        {"dataVersion": {"counter": counter}, "offsetTable": {"payments@audit": {0: offset}}}))


@pytest.mark.parametrize("name", FORMS)
def test_readers_give_the_brokers_answers_and_change_nothing(unpack, name):
    fixture = unpack(name)
    store, offsets, before = fixture.store, fixture.truth("offsets"), snapshot(fixture.store)
    assert committed(store) == committed(store, "-c", fixture.conf) == offsets
    billing = {row["queueId"]: row["offset"] for row in offsets if row["group"] == "billing"}
    backlog = mqstore("dump", store, "-t", "orders", "-g", "billing", "--unconsumed").lines
    assert {one["offsetMsgId"] for one in backlog if one["topic"] == "orders"} == {
        one["offsetMsgId"] for one in fixture.truth("messages")
        if one["topic"] == "orders" and one["position"] >= billing[one["queueId"]]}
    answers = mqstore("query-offset", store, "-t", "orders", "-g", "billing", "--json").json
    assert {one["queueId"]: one["offset"] for one in answers["queues"]} == billing
    assert errors(store) == set()
    assert mqstore("diff", store, unpack(name).store, "--json").json["limits"] == []
    assert snapshot(store) == before


@pytest.mark.parametrize("name", FORMS)
def test_offsets_are_set_and_taken_back(unpack, name):
    fixture = unpack(name)
    store, before = fixture.store, broker_files(fixture.store)
    mqstore("offsets", store, "-g", "new", "-t", "payments", "-q", 1, "--set", 7, "--execute")
    assert committed(store) == fixture.truth("offsets") + [
        {"group": "new", "topic": "payments", "queueId": 1, "offset": 7}]
    assert errors(store) == set() == json_tables(store)
    mqstore("repair", store, "--undo")
    assert broker_files(store) == before


@pytest.mark.parametrize("name", FORMS)
def test_positions_follow_a_log_that_has_lost_its_end(unpack, name):
    fixture = unpack(name)
    store, last = fixture.store, max(fixture.store.glob("commitlog/*"))
    orders = [one for one in fixture.truth("messages") if one["topic"] == "orders"]
    lost = [one["commitLogOffset"] for one in orders if one["queueId"] == 0][-1]
    for segment in store.glob("commitlog/*"):
        start = max(lost - int(segment.name), 0)
        patch(segment, start, bytes(max(last.stat().st_size - start, 0)))
    assert "position-ahead" in errors(store)
    mqstore("repair", store, "--execute")
    kept = [one["queueId"] for one in orders if one["commitLogOffset"] < lost]
    assert committed(store, "-g", "billing") == [
        {**row, "offset": min(row["offset"], kept.count(row["queueId"]))}
        for row in fixture.truth("offsets") if row["group"] == "billing"]
    assert errors(store) == set() == json_tables(store)


@pytest.mark.parametrize("name", FORMS)
def test_append_lists_a_new_topic(unpack, name):
    fixture = unpack(name)
    mqstore("repair", fixture.store, "--execute")  # One was killed before it saved its positions.
    for topic in ("orders", "fresh"):
        mqstore("append", fixture.store, "-t", topic, stdin="x\n")
    assert errors(fixture.store) == set() == json_tables(fixture.store)
    assert "fresh" not in mqstore("verify", fixture.store).out
    assert committed(fixture.store) == fixture.truth("offsets")


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("has_replica", [False, True])
def test_a_damaged_database_is_named_and_made_again(unpack, name, has_replica):
    fixture = unpack(name)
    store = fixture.store
    for path in (store / "config" / OFFSETS_IN[name]).iterdir():
        path.write_bytes(b"?" * path.stat().st_size)
    before = broker_files(store)
    report = mqstore("verify", store, "--json", code=1).json
    assert "config-lost" in errors(store) and not report["restart"]["starts"]
    assert "mqstore repair" in mqstore("offsets", store, code=2).err
    mqstore("trim", store, "--execute", code=2)
    mqstore("repair", store, *["--from", unpack(name).store] * has_replica, "--execute")
    assert errors(store) == set()
    assert committed(store) == (fixture.truth("offsets") if has_replica else [])
    mqstore("repair", store, "--undo")
    assert broker_files(store) == before


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("harm", ["wrong CURRENT", "no CURRENT", "no MANIFEST"])
def test_intact_rows_outlive_the_databases_own_lists(unpack, name, harm):
    fixture = unpack(name)
    store, database = fixture.store, fixture.store / "config" / OFFSETS_IN[name]
    for path in database.glob(harm.split()[1] + "*"):
        path.write_text("MANIFEST-999999\n") if "wrong" in harm else path.unlink()
    assert errors(store)
    mqstore("repair", store, "--execute")
    assert errors(store) == set() and committed(store) == fixture.truth("offsets")


def test_a_database_that_is_only_read_must_open(unpack):
    store = unpack("rocksdb/5.5.0-rocksdbstore").store
    (store / "rocksdbstore/CURRENT").write_text("MANIFEST-999999\n")
    assert errors(store) == {"other-database"}
    unused = unpack("broker-5.5.0").store
    (unused / "rocksdbstore/CURRENT").write_text("MANIFEST-999999\n")
    assert "other-database" in fault_codes(unused)
    assert mqstore("verify", unused, "--json").json["restart"]["starts"]


def test_a_damaged_write_ahead_log_loses_only_its_own_changes(unpack):
    store = unpack("broker-5.3.3-rocksdb").store
    database = store / "config/subscriptionGroups"
    patch(database / "000012.log", 0, (database / "000004.log").read_bytes())
    assert errors(store) == set()
    patch(database / "000012.log", 30, b"?")
    assert errors(store) == {"config-damaged"}
    mqstore("repair", store, "--execute")
    assert errors(store) == set()
    assert "billing" in mqstore("offsets", store, "-g", "biling", code=None).err


def test_a_later_format_is_left_alone(unpack):
    store = unpack("broker-5.3.3-rocksdb-config").store
    [table] = store.glob("config/rdb/*.sst")
    patch(table, table.stat().st_size - 12, b"\6")
    before = contents(store)
    assert fault_codes(store) == {"not-checked"}
    assert mqstore("repair", store, "--execute", "--json").json["actions"] == []
    for command in (["offsets"], ["trim"], ["append", "-t", "fresh"]):
        assert "later format" in mqstore(command[0], store, *command[1:], stdin="x", code=2).err
    assert contents(store / "config") == {name.removeprefix("config/"): one
                                          for name, one in before.items() if "config/" in name}


def test_a_json_file_counts_only_if_the_broker_would_import_it(unpack):
    fixture = unpack(V1)
    store, [_, *billing] = fixture.store, fixture.truth("offsets")
    write_offsets_file(store, counter=0, offset=9)
    assert committed(store) == fixture.truth("offsets")
    write_offsets_file(store, counter=5, offset=9)
    assert [row["offset"] for row in committed(store)] == [9] + [row["offset"] for row in billing]
    mqstore("offsets", store, "-g", "audit", "-t", "payments", "-q", 0, "--set", 4, "--execute")
    assert committed(store, "-g", "audit")[0]["offset"] == 4

    (store / "config/consumerOffset.json").write_text("{")
    assert not mqstore("verify", store, "--json", code=1).json["restart"]["starts"]
    mqstore("repair", store, "--execute")
    assert errors(store) == set() == json_tables(store)


def test_two_forms_need_the_conf(unpack, tmp_path):
    fixture = unpack(V2)
    store = fixture.store
    write_offsets_file(store, counter=5, offset=9)
    assert "conf-mismatch" in fault_codes(store)
    assert "more than one form" in mqstore("offsets", store).err
    before = contents(store)
    for command in (["offsets", "--clamp", "--execute"], ["trim", "--execute"],
                    ["copy", tmp_path / "copy"], ["append", "-t", "orders"]):
        assert "-c" in mqstore(command[0], store, *command[1:], code=2).err
    assert contents(store) == before
    assert committed(store, "-c", fixture.conf) == fixture.truth("offsets")


def test_offsets_are_merged_from_a_copied_config_folder(unpack, tmp_path):
    fixture = unpack(V1)
    shutil.copytree(fixture.store / "config", tmp_path / "saved")
    mqstore("offsets", fixture.store, "-g", "billing", "-t", "orders", "--set", "min", "--execute")
    mqstore("offsets", fixture.store, "--merge-max", tmp_path / "saved", "--execute")
    assert committed(fixture.store) == fixture.truth("offsets")


@pytest.mark.parametrize("name", FORMS)
def test_a_seeded_replica_gets_the_tables(unpack, store, name):
    fixture = unpack(name)
    mqstore("resync", store, "--from", fixture.store, "--execute")
    assert committed(store) == fixture.truth("offsets")
    assert errors(store) == set() == json_tables(store)


@pytest.mark.parametrize("name", FORMS)
def test_copy_converts_both_ways(unpack, tmp_path, name):
    fixture = unpack(name)
    source = fixture.store
    for form in ("files", "rocksdb"):
        copy = tmp_path / form
        report = mqstore("copy", source, copy, "--queue-store", form, "--json").json
        assert ("storeType=defaultRocksDB" in report["settings"]) == (form == "rocksdb")
        assert any(copy.glob("consumequeue*/CURRENT")) == (form == "rocksdb")
        assert (copy / "consumequeue/orders").is_dir() == (form == "files")
        assert bool(json_tables(copy)) == (form == "files" and name != V2)
        assert committed(copy) == fixture.truth("offsets") and errors(copy) == set()
        assert mqstore("dump-cq", copy).lines == mqstore("dump-cq", fixture.store).lines
        source = copy


def test_light_groups_keep_their_offsets_in_either_form(unpack, tmp_path):
    fixture = unpack("store-5.3.3-lmq")
    group = ["-g", "%LMQ%phones"]
    mqstore("repair", fixture.store, "-c", fixture.conf, "--create-config", "--execute")
    mqstore("offsets", fixture.store, "-c", fixture.conf, *group, "-t", "%LMQ%broadcast",
            "--set", 5, "--execute")
    mqstore("copy", fixture.store, tmp_path / "a", "-c", fixture.conf, "--queue-store", "rocksdb")
    mqstore("copy", tmp_path / "a", tmp_path / "b", "--queue-store", "files")
    assert [row["offset"] for row in committed(tmp_path / "a", *group)] == [5]
    table = json.loads((tmp_path / "b/config/lmqConsumerOffset.json").read_text())
    assert table["lmqOffsetTable"] == {"%LMQ%broadcast@%LMQ%phones": 5}


def test_no_change_may_invalidate_rocksdbstore(unpack, tmp_path):
    fixture = unpack("rocksdb/5.5.0-rocksdbstore")
    first, *_, timer, half = mqstore("dump", fixture.store).lines
    assert [one["msgId"] for one in fixture.truth("pending")] == [timer["msgId"], half["msgId"]]
    for command in (["copy", tmp_path / "copy"], ["trim"], ["erase", "--id", timer["msgId"]],
                    ["erase", "--id", half["msgId"]], ["erase", "-t", "orders", "--shred"]):
        assert "rocksdbstore" in mqstore(command[0], fixture.store, *command[1:], code=2).err

    for record, what in ((timer, "a timer"), (half, "an open transaction"), (first, None)):
        store = unpack("rocksdb/5.5.0-rocksdbstore").store
        patch_log(store, record["commitLogOffset"], bytes(record["storeSize"]))
        before = contents(store)
        result = mqstore("repair", store, "--execute", code=2 if what else 0)
        assert (contents(store) == before and what in result.err) if what else not errors(store)
