"""Files that are intact, but not where a command looks for them."""
import shutil

import pytest

from support import contents, mqstore


def codes(result, severity="error"):
    return [one["code"] for one in result.json["findings"] if one["severity"] == severity]


def verify(store, *options, code):
    return mqstore("verify", store, "--json", *options, code=code)


def assert_refused(fixture, cause, output):
    before = contents(fixture.root)
    for options in (["--execute"], ["--output", output]):
        assert cause in mqstore("repair", fixture.store, "-c", fixture.conf, *options, code=2).err
    assert contents(fixture.root) == before
    assert not output.exists()


def add_to_conf(fixture, line):
    fixture.conf.write_text(fixture.conf.read_text() + line + "\n")


def swap(first, second):
    one, other = first.read_bytes(), second.read_bytes()
    first.write_bytes(other)
    second.write_bytes(one)


@pytest.fixture
def v4(unpack):
    return unpack("broker-4.9.8")


@pytest.mark.parametrize("name", ["consumequeue", "index", "config"])
def test_a_link_to_a_disk_that_is_not_mounted(v4, name, tmp_path):
    (v4.store / name).rename(v4.root / "unmounted")
    (v4.store / name).symlink_to(v4.root / "disk")
    for options in ([], ["--preflight"]):
        assert codes(verify(v4.store, *options, code=1))[0] == "broken-link"
    assert_refused(v4, "is a link to", tmp_path / "out")
    (v4.root / "unmounted").rename(v4.root / "disk")
    verify(v4.store, code=0)


@pytest.mark.parametrize("disks, left_out", [(2, 0), (2, 1), (3, 1)])
def test_a_log_directory_on_another_disk_that_the_conf_leaves_out(tmp_path, disks, left_out):
    store, conf = tmp_path / "store", tmp_path / "broker.conf"
    directories = [str(tmp_path / f"disk{n}/log") for n in range(disks)]

    def write_conf():
        conf.write_text(f"storePathRootDir={store}\nstorePathCommitLog={','.join(directories)}\n"
                        "mappedFileSizeCommitLog=4096\nmaxHashSlotNum=16\nmaxIndexNum=64\n")

    write_conf()
    mqstore("append", store, "-c", conf, "-t", "t", stdin=f"{'x' * 900}\n" * 60)
    del directories[left_out]
    write_conf()
    first = verify(store, "-c", conf, code=1).json["findings"][0]
    assert first["code"] == "log-absent" and f"one segment in every {disks}" in first["message"]
    before = contents(tmp_path)
    assert "--log-is-gone" in mqstore("repair", store, "-c", conf, "--execute", code=2).err
    assert contents(tmp_path) == before
    mqstore("repair", store, "-c", conf, "--execute", "--log-is-gone")
    verify(store, "-c", conf, code=0)


@pytest.mark.parametrize("name", ["commitlog-b", "commitlog-c"])
def test_a_log_directory_that_the_conf_leaves_out(unpack, name, tmp_path):
    fixture = unpack("store-5.3.3-multipath")
    fixture.conf.write_text(fixture.conf.read_text().replace(f",store/{name}", ""))
    first = verify(fixture.store, "-c", fixture.conf, code=1).json["findings"][0]
    assert (first["code"], first["file"].endswith(name)) == ("log-absent", True)
    assert_refused(fixture, name, tmp_path / "out")
    mqstore("repair", fixture.store, "-c", fixture.conf, "--log-is-gone")


def test_a_backup_beside_the_log_counts_only_if_it_has_what_is_lost(v4, tmp_path):
    shutil.copytree(v4.store / "commitlog", v4.store / "commitlog.bak")
    segments = sorted((v4.store / "commitlog").iterdir())
    segments[0].unlink()
    verify(v4.store, code=0)
    segments[-1].unlink()
    assert_refused(v4, "copy the missing segments back", tmp_path / "out")


def test_preflight_does_not_call_the_only_copy_of_an_old_segment_foreign(v4):
    old = sorted((v4.store / "commitlog").iterdir())[1]
    old.rename(old.with_suffix(".bak"))
    report = mqstore("verify", v4.store, "--preflight", code=1).out
    assert "only in a copy" in report and "another history" not in report


def test_preflight_knows_an_old_segment_under_the_newest_name(v4):
    segments = sorted((v4.store / "commitlog").iterdir())
    swap(segments[1], segments[-1])
    assert codes(verify(v4.store, "--preflight", code=1)) == ["segment-misnamed"]


def test_preflight_of_another_store_than_the_conf_names(v4, unpack, tmp_path):
    options = ["--preflight", "-c", v4.conf]
    add_to_conf(v4, f"storePathRootDir={v4.store}")
    assert codes(verify(v4.store, *options, code=0), "warning") == []
    (tmp_path / "empty").mkdir()
    copy = unpack("broker-4.9.8").store
    for other in (copy, tmp_path / "empty"):
        assert codes(verify(other, *options, code=1)) == ["conf-mismatch"]
    verify(copy, "-c", v4.conf, code=0)
    add_to_conf(v4, f"storePathRootDir={tmp_path / 'misspelt'}")
    assert codes(verify(v4.store, *options, code=0), "warning") == ["conf-elsewhere"]


def test_a_copy_made_with_a_wrong_conf_gets_a_right_one(v4, tmp_path):
    add_to_conf(v4, "mappedFileSizeCommitLog=32768\nmappedFileSizeConsumeQueue=800")
    copy = tmp_path / "out"
    mqstore("repair", v4.store, "-c", v4.conf, "--output", copy)
    verify(copy, "-c", copy / "mqstore/broker.conf", code=0)


def test_a_copy_has_the_records_that_only_an_interrupted_repair_holds(v4, tmp_path):
    segments = sorted((v4.store / "commitlog").iterdir())
    log = contents(v4.store / "commitlog")
    swap(segments[1], segments[2])
    mqstore("repair", v4.store, "--execute")
    # It stopped when it had put the first of the two back.
    (v4.store / "mqstore/repair/1/done").unlink()
    segments[2].write_bytes(segments[1].read_bytes())
    before = contents(v4.store)
    report = mqstore("repair", v4.store, "--output", tmp_path / "out", "--json").json
    assert report["lost"] == []
    assert contents(tmp_path / "out/commitlog") == log
    assert contents(v4.store) == before
    verify(tmp_path / "out", code=0)


def test_a_writer_that_refuses_suggests_the_same_conf(v4):
    max((v4.store / "commitlog").iterdir()).unlink()
    refusal = mqstore("reput", v4.store, "-c", v4.conf, code=2).err
    assert f"mqstore repair {v4.store} -c {v4.conf}" in refusal


def test_an_old_segment_that_is_a_broken_link_has_not_expired(v4, tmp_path):
    first = min((v4.store / "commitlog").iterdir())
    first.unlink()
    first.symlink_to(v4.root / "archive" / first.name)
    for options in ([], ["--preflight"]):
        result = verify(v4.store, *options, code=1)
        assert (codes(result)[0], result.json["restart"]["starts"]) == ("broken-link", False)
    assert_refused(v4, "is a link to", tmp_path / "out")


def test_a_segment_that_was_moved_to_the_root(v4, tmp_path):
    segment = sorted((v4.store / "commitlog").iterdir())[1]
    segment.rename(v4.store / segment.name)
    assert_refused(v4, segment.name, tmp_path / "out")


def test_the_log_of_another_store_is_not_repaired(v4, unpack, tmp_path):
    other = unpack("broker-4.9.8-killed").store
    add_to_conf(v4, f"storePathRootDir={v4.store}\nstorePathCommitLog={other}/commitlog")
    assert codes(verify(v4.store, "-c", v4.conf, code=1))[0] == "log-path"
    assert_refused(v4, "is in another store", tmp_path / "out")


def test_preflight_passes_a_log_that_has_a_disk_of_its_own(unpack):
    store = unpack("broker-5.3.3").store
    (store / "commitlog/lost+found").mkdir()
    verify(store, "--preflight", "--broker-version", "5.3.3", code=0)
    verify(store, "--preflight", "--broker-version", "4.9.4", code=1)
    last = max((store / "commitlog").glob("0*"))
    last.rename(store / "commitlog/lost+found" / last.name)
    verify(store, "--preflight", "--broker-version", "5.3.3", code=1)


def test_timer_settings_that_do_not_fit_the_files(unpack):
    fixture = unpack("waiting/broker-5.3.3-timers")
    add_to_conf(fixture, "timerWheelEnable=false")
    assert "conf-mismatch" in codes(verify(fixture.store, "-c", fixture.conf, code=0), "warning")
    fixture = unpack("judged/5.3.3")
    add_to_conf(fixture, "mappedFileSizeTimerLog=4096")
    finding = verify(fixture.store, "-c", fixture.conf, code=1).json["findings"][0]
    assert finding["fix"].startswith("set mappedFileSizeTimerLog=2048 in the conf")


def test_the_progress_of_all_groups_is_gone(unpack):
    store = unpack("broker-4.9.8-default").store
    for path in store.glob("config/consumerOffset.json*"):
        path.unlink()
    findings = verify(store, code=None).json["findings"]
    assert [one["code"] for one in findings if "consumerOffset.json and" in one["message"]] == [
        "no-config"]


def test_a_log_with_regular_gaps_is_refused_before_it_is_copied(store, tmp_path):
    mqstore("append", store, "-t", "t", "--segment-size", 4096, "--index-slots", 16,
            stdin=f"{'x' * 1500}\n" * 28)
    segments = sorted((store / "commitlog").iterdir())
    assert len(segments) == 14
    for segment in segments[2::3]:
        segment.unlink()
    said = mqstore("repair", store, "--output", tmp_path / "copy", code=2).err
    assert "one segment in every 3" in said and "The copy" not in said
    assert not (tmp_path / "copy").exists()
