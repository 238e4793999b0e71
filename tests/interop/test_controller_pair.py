"""A real controller-mode pair fails over and forks, is harmed and mended, and then goes on."""

import json
from pathlib import Path

import pytest

from harness.replicas import ControllerGroup
from replica_checks import (assert_identical, assert_no_alarm, assert_slaves_serve_alone, log_of,
                            lose, mend_as_advised, segments_of, total, zero_page)
from replica_workloads import FILES, fail_over_twice, orders
from workloads import Traffic


def epochs_of(member):
    """The start of each epoch, by its number."""
    lines = (member.store / "epochFileCheckpoint").read_text().splitlines()[2:]
    return dict(map(int, line.split("-")) for line in lines)


@pytest.mark.releases("5.5.0")
def test_a_forked_old_master_heals_the_new_one_and_then_follows_it(rocketmq, tmp_path):
    stores, traffic = [tmp_path / "first", tmp_path / "second"], Traffic("controller")
    with ControllerGroup(rocketmq, stores, FILES) as group:
        master, old = group.members
        forked = fail_over_twice(group, traffic, 80)
        epochs, history = epochs_of(master), log_of(master.store)
        assert len(epochs) > len(epochs_of(old)) >= 2
        identities = [(store / "brokerIdentity").read_bytes() for store in stores]
        assert_no_alarm(rocketmq, master, old)

        # One page that holds the start of an epoch, and one that does not.
        zero_page(master.store, sorted(epochs.values())[1])
        zero_page(master.store, 150_000)
        lose(master.store, "consumequeue/payments")
        segments_of(old.store)[0].unlink()
        lose(old.store, "config/topics.json*")

        reports = mend_as_advised(*stores)
        assert total(reports, "healed") > 4 and total(reports, "discarded") == len(forked)
        saved, = (Path(report["savedTo"]) for report in reports if report.get("savedTo"))
        assert [json.loads(line)["msgId"] for line in saved.read_bytes().splitlines()] == [
            message["msgId"] for message in forked]
        assert log_of(master.store) == history
        assert_identical(*stores)
        assert epochs_of(master) == epochs_of(old) == epochs
        assert [(store / "brokerIdentity").read_bytes() for store in stores] == identities
        assert_no_alarm(rocketmq, master, old, warnings=())

        group.start(master)
        assert group.find_master_again() is master
        group.start(old)
        group.await_sync_state_set(master, old)
        group.send(orders(traffic, 50))
        served = assert_slaves_serve_alone(group)
        assert {one["msgId"] for one in served.values()}.isdisjoint(one["msgId"] for one in forked)
        assert_no_alarm(rocketmq, master, old)
