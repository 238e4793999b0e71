"""Three real DLedger nodes are killed, harmed and mended, and then go on."""

import pytest

from harness.replicas import DLedgerGroup
from replica_checks import (assert_no_alarm, assert_slaves_serve_alone, await_replication, log_of,
                            log_offset, lose, lose_tail, mend_as_advised, segments_of, total,
                            zero_page)
from replica_workloads import FILES, change_leader, kill_under_load, orders
from support import mqstore
from workloads import Traffic


def votes_of(members):
    return [path.read_bytes() for member in members
            for path in sorted(member.store.glob("dledger-*/currterm*"))]


def tear_end(group, member):
    lose_tail(member.store, log_offset(list(group.acknowledged.values())[-5]) + 100)


@pytest.mark.releases("4.9.4")
def test_nodes_heal_each_other_and_a_torn_follower_catches_up(rocketmq, tmp_path):
    stores, traffic = [tmp_path / name for name in ("n0", "n1", "n2")], Traffic("dledger")
    with DLedgerGroup(rocketmq, stores, FILES) as group:
        change_leader(group, traffic, 90)
        await_replication(group)
        assert_no_alarm(rocketmq, *group.members)
        leader, second, third = group.master_first()
        _, replicated = log_of(leader.store)
        kill_under_load(group, traffic)
        votes = votes_of(group.members)

        tear_end(group, leader)
        zero_page(leader.store, 100_000)
        zero_page(second.store, 30_000)
        lose(second.store, "dledger-*/index")
        segments_of(third.store)[2].unlink()
        lose(third.store, "consumequeue/orders")

        reports = mend_as_advised(leader.store, second.store, third.store)
        assert total(reports, "healed") > 30 and total(reports, "discarded") == 0
        # A node may still lack the last entries, as it did at the kill. The leader sends those.
        logs = sorted(log_of(store)[1] for store in stores)
        assert all(log.startswith(replicated) and logs[-1].startswith(log) for log in logs)
        assert votes_of(group.members) == votes
        assert_no_alarm(rocketmq, *group.members, warnings=())

        group.start()
        group.find_master_again()
        group.send(orders(traffic, 30))

        # With no peer to read, the torn end is cut, and the leader sends it again.
        await_replication(group)
        follower = group.master_first()[1]
        follower.kill()
        tear_end(group, follower)
        lose(follower.store, "dledger-*/index")
        mqstore("repair", follower.store, "--execute")
        assert_no_alarm(rocketmq, follower, warnings=())
        group.start(follower)
        group.send(orders(traffic, 30))

        assert_slaves_serve_alone(group)
