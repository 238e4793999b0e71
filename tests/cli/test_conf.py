"""The broker's conf, as each release reads it, held against the files."""
import os
import shutil

import pytest

from support import TINY, contents, mqstore


def add(fixture, *lines):
    with open(fixture.conf, "a") as conf:
        conf.writelines(line + "\n" for line in lines)


def run(command, fixture, *options, **keywords):
    return mqstore(command, fixture.store, "-c", fixture.conf, *options, **keywords)


def verify(fixture, version=None):
    options = ["--broker-version", version] if version else []
    return run("verify", fixture, "--json", *options, code=None).json


def codes(report):
    return [one["code"] for one in report["findings"]]


def count(fixture):
    result = run("dump", fixture, "--count")
    assert int(result.out) == len(fixture.truth("messages"))
    return result


def assert_nothing_writes(fixture, cause):
    before = contents(fixture.root)
    for command, *options in (["repair"], ["repair", "--execute"], ["reput"], ["rebuild-index"],
                              ["append", "-t", "t"]):
        assert cause in run(command, fixture, *options, stdin="x", code=2).err, command
    after = contents(fixture.root)
    assert {name: after[name] for name in before} == before


@pytest.fixture
def v4(unpack):
    return unpack("broker-4.9.8")


@pytest.fixture
def v5(unpack):
    return unpack("broker-5.3.3")


@pytest.fixture
def three(unpack):
    """The log lies in commitlog-a, -b and -c."""
    return unpack("store-5.3.3-multipath")


def test_verify_says_what_it_read(three, v4):
    report = verify(three)
    directories = [str(three.store / f"commitlog-{letter}") for letter in "abc"]
    assert (report["logDirectories"], report["conf"]) == (directories, str(three.conf))
    assert directories[1] in run("verify", three).out
    assert mqstore("verify", v4.store, "--json").json["conf"] is None


@pytest.mark.parametrize("line, warning", [
    ("maxMessageSize=4M", "'4M' is not a plain number"),
    ("maxMessageSize=8 ", "'8 ' is not a plain number"),
    ("maxMessageSize=8 # bytes", "is not a plain number"),
    ("maxMessageSize=4294967304", "is not a plain number"),
    ("MaxMessageSize=8", "the key is maxMessageSize"),
    ("enabledAppendPropCRC=yes", "as false"),
    ("enabledAppendPropCRC=true ", "as false"),
    ("storePathIndex=/fast/index", "ignores storePathIndex"),
    ("enableMultiDispatch=true", "without enableLmq")])
def test_what_a_broker_ignores_is_ignored_with_a_warning(v4, line, warning):
    add(v4, line)
    report = verify(v4)
    assert (report["ok"], codes(report)) == (True, ["conf-ignored"])
    assert warning in report["findings"][0]["message"]
    assert warning in run("append", v4, "-t", "new", stdin="longer than eight bytes").err
    assert "__CRC32#" not in run("dump", v4, "-t", "new").json["properties"]


@pytest.mark.parametrize("encoding, warning", [("utf-8-sig", "byte order"), ("utf-16", "UTF-16")])
def test_a_key_that_a_broker_cannot_see(store, tmp_path, encoding, warning):
    conf = tmp_path / "broker.conf"
    conf.write_text("maxMessageSize=1\n", encoding=encoding)
    assert warning in mqstore("append", store, "-c", conf, *TINY, "-t", "t", stdin="long").err


@pytest.mark.parametrize("line", [
    "messageDelayLevel=1s  5s", "brokerRole=SLAVE", r"storePathRootDir=C:\users\store",
    "mappedFileSizeCommitLog=0"])
def test_a_conf_that_stops_every_broker_is_still_read(v4, line):
    add(v4, line)
    report = verify(v4)
    assert "conf-unusable" in codes(report) and not report["restart"]["starts"]
    count(v4)


@pytest.mark.parametrize("line, key", [
    ("mappedFileSizeCommitLog=1048576", "mappedFileSizeCommitLog=262144"),
    ("mappedFileSizeCommitLog=262144 ", "mappedFileSizeCommitLog=262144"),
    ("mappedFileSizeConsumeQueue=4000", "mappedFileSizeConsumeQueue=2000")])
def test_other_sizes_stop_the_broker_but_not_a_reader(v4, line, key):
    add(v4, line)
    report = verify(v4, "4.9.7")
    assert (report["restart"]["starts"], codes(report)[0]) == (False, "conf-mismatch")
    assert key in report["findings"][0]["fix"]
    assert "follows the files" in count(v4).err
    repair = run("repair", v4, "--execute", "--json", code=4).json
    assert (repair["actions"], repair["unmended"][0]["code"]) == ([], "conf-mismatch")


def test_a_queue_size_is_rounded_up_to_whole_entries(v4):
    add(v4, "mappedFileSizeConsumeQueue=1981")
    assert codes(verify(v4)) == []


def test_another_index_size_does_not_stop_the_broker(v4):
    add(v4, "maxIndexNum=3200")
    report = verify(v4)
    assert (report["ok"], report["restart"]["starts"]) == (True, True)
    assert codes(report) == ["conf-mismatch"]


def test_the_old_size_keys_count_up_to_4_5_1(store, tmp_path):
    mqstore("append", store, *TINY, "-t", "t", stdin="x")
    conf = tmp_path / "broker.conf"
    conf.write_text((store / "mqstore/broker.conf").read_text().replace("mapped", "maped"))
    shutil.rmtree(store / "mqstore")
    for version, starts in (("4.5.1", True), ("4.5.2", False)):
        report = mqstore("verify", store, "-c", conf, "--broker-version", version, "--json",
                         code=None).json
        assert report["restart"]["starts"] == starts
    queues = contents(store / "consumequeue")
    shutil.rmtree(store / "consumequeue")
    assert "from 4.5.2 on ignores" in mqstore("reput", store, "-c", conf).err
    assert contents(store / "consumequeue") == queues


def test_old_size_keys_do_not_make_a_new_store_old(v5):
    v5.conf.write_text(v5.conf.read_text().replace("mapped", "maped"))
    restart = verify(v5)["restart"]
    assert (restart["brokerVersion"][0], restart["starts"]) == ("5", False)


def test_queues_are_rebuilt_in_the_size_that_the_broker_reads(v4):
    add(v4, "mapedFileSizeConsumeQueue=300000")
    queues = contents(v4.store / "consumequeue")
    shutil.rmtree(v4.store / "consumequeue")
    assert "ignores mapedFileSizeConsumeQueue" in run("repair", v4, "--execute").err
    assert contents(v4.store / "consumequeue") == queues


@pytest.mark.parametrize("lines, findings", [
    ([r"storePathRootDir=D:\\mq\\store", r"storePathCommitLog=d:/mq/store/commitlog"], []),
    ([r"storePathRootDir=D:\mq\store", r"storePathCommitLog=D:\mq\store\commitlog"],
     ["conf-elsewhere"]),
    ([r"storePathCommitLog=E:\\log"], ["conf-elsewhere"]),
    (["storePathCommitLog=/home/rocketmq/store/commitlog"], []),
    (["storePathRootDir=/absent/store", "storePathCommitLog=/absent/log"], ["conf-elsewhere"])])
def test_a_conf_from_another_host(v4, lines, findings):
    add(v4, *lines)
    assert codes(verify(v4)) == findings
    count(v4)
    shutil.rmtree(v4.store / "consumequeue")
    run("repair", v4, "--execute")
    assert run("dump-cq", v4).lines == v4.truth("cq")
    run("repair", v4, "--undo")


@pytest.mark.parametrize("version, finds_log", [("5.1.4", False), ("5.2.0", True)])
def test_a_blank_after_a_path_counts_before_5_2(v4, version, finds_log):
    add(v4, f"storePathRootDir={v4.store}", f"storePathCommitLog={v4.store}/commitlog ")
    report = verify(v4, version)
    assert (report["ok"], report["restart"]["discardsMessages"] == 0) == (finds_log, finds_log)
    count(v4)


@pytest.mark.parametrize("version, findings", [("4.9.3", ["conf-mismatch"]), ("4.9.4", [])])
def test_the_default_log_path_ignores_the_root_up_to_4_9_3(v4, version, findings):
    add(v4, f"storePathRootDir={v4.store}")
    assert codes(verify(v4, version)) == findings


def test_the_saved_conf_has_absolute_paths_and_its_store_can_move(tmp_path):
    (tmp_path / "broker.conf").write_text("storePathRootDir=störe\nstorePathCommitLog=störe/log\n")
    mqstore("append", "störe", "-c", "broker.conf", *TINY, "-t", "t", stdin="x", cwd=tmp_path)
    saved = (tmp_path / "störe/mqstore/broker.conf").read_text()
    assert f"storePathCommitLog={tmp_path}/st\\u00F6re/log\n" in saved
    (tmp_path / "störe").rename(tmp_path / "moved")
    mqstore("append", tmp_path / "moved", "-t", "t", stdin="y")
    assert mqstore("dump", tmp_path / "moved", "--format", "body").out == "x\ny\n"


@pytest.mark.parametrize("name, log", [("store", "l\\u00F6g"), ("a,b", "log"), ("store", "log /")])
def test_a_saved_log_path_is_found_again_while_it_is_empty(tmp_path, name, log):
    (tmp_path / "broker.conf").write_text(f"storePathRootDir=/old\nstorePathCommitLog=/old/{log}\n")
    store = tmp_path / name
    mqstore("append", store, "-c", tmp_path / "broker.conf", *TINY)
    mqstore("append", store, "-t", "t", stdin="x")
    [directory] = mqstore("verify", store, "--json").json["logDirectories"]
    assert directory == str(store / log.encode().decode("unicode_escape"))


def test_queue_files_are_read_though_the_conf_says_rocksdb(v5):
    add(v5, "storeType=defaultRocksDB")
    result = run("dump-cq", v5)
    assert result.lines == v5.truth("cq") and "storeType" in result.err
    assert codes(verify(v5)) == ["conf-mismatch"]


def test_messages_that_wait_in_a_level_that_the_conf_lacks(v4):
    add(v4, "messageDelayLevel=1s")
    (v4.store / "config/delayOffset.json").write_text('{"offsetTable":{}}')
    waiting = sum(one["topic"] == "SCHEDULE_TOPIC_XXXX" and one["queueId"] > 0
                  for one in v4.truth("messages"))
    [finding] = [one for one in verify(v4)["findings"] if one["code"] == "conf-mismatch"]
    assert f"never delivers {waiting} waiting" in finding["message"]


def test_a_conf_saved_with_relative_paths_opens_but_is_not_for_a_broker(v4):
    (v4.store / "commitlog").rename(v4.store / "log")
    (v4.store / "mqstore").mkdir()
    v4.conf = v4.conf.rename(v4.store / "mqstore/broker.conf")
    add(v4, "mqstoreFormat=1", "storePathRootDir=..", "storePathCommitLog=../log")
    assert mqstore("verify", v4.store, "--json").json["findings"] == []
    assert codes(verify(v4)) == ["conf-ignored"]


def test_only_enable_lmq_chooses_the_other_offsets_file(v4):
    add(v4, "enableMultiDispatch=true")
    row = v4.truth("offsets")[0]
    queue = ["-g", row["group"], "-t", row["topic"], "-q", row["queueId"]]
    assert int(run("query-offset", v4, *queue).out) == row["offset"]
    run("offsets", v4, *queue, "--set", "min", "--execute")
    light = v4.store / "config/lmqConsumerOffset.json"
    assert not light.exists()
    add(v4, "enableLmq=true")
    findings = {one["code"]: one["message"] for one in verify(v4)["findings"]}
    assert findings.keys() == {"conf-mismatch", "transaction-repeated"}
    assert light.name in findings["conf-mismatch"]


def test_the_conf_outweighs_the_times_of_two_offsets_files(v4):
    light = v4.store / "config/lmqConsumerOffset.json"
    light.write_text("{}")
    os.utime(light, (4e9, 4e9))
    row = v4.truth("offsets")[0]
    answer = run("query-offset", v4, "-g", row["group"], "-t", row["topic"], "-q", row["queueId"])
    assert int(answer.out) == row["offset"] and light.name in answer.err


@pytest.mark.parametrize("line, finding", [
    ("enableDLegerCommitLog=false", "conf-mismatch"), ("dLegerSelfId=n1", "log-path")])
def test_a_conf_that_misses_the_dledger_log(unpack, line, finding):
    fixture = unpack("broker-4.9.8-dledger")
    add(fixture, line)
    report = verify(fixture)
    assert codes(report)[0] == finding
    assert report["restart"]["discardsMessages"] == len(fixture.truth("messages"))
    count(fixture)


@pytest.mark.parametrize("path", ["", "..", "consumequeue", "index", "config", "comitlog"])
def test_a_wrong_log_path_is_named_and_nothing_is_written(v5, path):
    log = os.path.normpath(v5.store / path)
    add(v5, f"storePathRootDir={v5.store}", f"storePathCommitLog={log}")
    first = verify(v5)["findings"][0]
    assert (first["code"], first["file"]) == ("log-path", log)
    assert_nothing_writes(v5, log)
    run("repair", v5, "--execute", "--log-is-gone", code=2)


def test_a_directory_of_other_files_is_never_cleared(v4, tmp_path):
    (v4.root / "home").mkdir()
    (v4.root / "home/thesis.txt").write_text("mine")
    shutil.rmtree(v4.store / "commitlog")
    add(v4, f"storePathRootDir={v4.store}", f"storePathCommitLog={v4.root}/home")
    assert codes(verify(v4))[0] == "log-path"
    run("repair", v4, "--execute", "--log-is-gone", code=2)
    assert (v4.root / "home/thesis.txt").exists()


def unmount(directory, how):
    directory.rename(directory.parents[2] / "disk")
    if how == "empty":
        directory.mkdir()
    elif how == "link":
        directory.symlink_to(directory.parents[2] / "absent")


@pytest.mark.parametrize("how", ["absent", "empty", "link"])
@pytest.mark.parametrize("name, directory", [
    ("broker-5.3.3", "commitlog"), ("store-5.3.3-multipath", "commitlog-b")])
def test_an_unmounted_disk_is_not_damage(unpack, name, directory, how):
    fixture = unpack(name)
    unmount(fixture.store / directory, how)
    report = verify(fixture)
    first, *others = report["findings"]
    assert first["file"] in report["unchecked"]
    assert "log-absent" in run("verify", fixture, "--preflight", code=1).out
    assert (first["code"], first["file"]) == ("log-absent", str(fixture.store / directory))
    assert "not mounted" in first["message"]
    assert not any("mqstore repair" in (one["fix"] or "") for one in others)
    assert_nothing_writes(fixture, directory)
    warning = run("dump", fixture, "--count", code=None).err
    assert directory in warning or "missing or shortened segment" in warning


def test_offsets_are_kept_if_the_queues_lay_on_that_disk_too(v4):
    for name in ("commitlog", "consumequeue"):
        shutil.rmtree(v4.store / name)
        (v4.store / name).mkdir()
    assert "--log-is-gone" in run("repair", v4, "--execute", code=2).err


def test_a_new_log_directory_may_be_empty(three):
    (three.store / "commitlog-d").mkdir()
    three.conf.write_text(three.conf.read_text().replace("-c", "-c,store/commitlog-d"))
    assert verify(three)["ok"]


def test_an_absent_directory_may_have_held_the_oldest_segment(unpack):
    fixture = unpack("broker-4.9.8-expired")
    add(fixture, "storePathRootDir=store", "storePathCommitLog=store/commitlog,store/second")
    assert codes(verify(fixture))[0] == "log-absent"
    (fixture.store / "second").mkdir()
    assert verify(fixture)["ok"]


@pytest.mark.parametrize("how", ["absent", "empty"])
@pytest.mark.parametrize("name, directories", [
    ("broker-4.9.8", ["commitlog"]), ("store-5.3.3-multipath", ["commitlog-b"]),
    ("store-5.3.3-multipath", ["commitlog-a", "commitlog-b", "commitlog-c"])])
def test_a_log_that_is_gone_is_repaired_when_told_and_can_be_undone(unpack, name, directories, how):
    fixture = unpack(name)
    for directory in directories:
        shutil.rmtree(fixture.store / directory)
        if how == "empty":
            (fixture.store / directory).mkdir()
    (fixture.store / "lock").touch()
    before = contents(fixture.store)
    assert run("repair", fixture, "--execute", "--log-is-gone", "--json").json["lost"]
    assert verify(fixture)["ok"]
    run("repair", fixture, "--undo")
    assert contents(fixture.store) == before
