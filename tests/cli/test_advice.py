"""Whoever runs the commands that `diff` names gets equal, sound replicas, and loses nothing."""
import json
import shlex

import pytest

from support import jsonl, mqstore, patch

REPAIR_FLAG = 0x4D514C53


def segments(store):
    files = [*store.glob("commitlog/0*"), *store.glob("dledger-*/data/0*")]
    return sorted(path for path in files if any(path.read_bytes()[:8]))


def lose_end(store):
    segments(store)[-1].unlink()


def tear_end(store):
    last = segments(store)[-1]
    patch(last, 300, bytes(last.stat().st_size - 300))
    (store / "abort").touch()


def lose_head(store):
    segments(store)[0].unlink()


def damage_early(store):
    patch(segments(store)[0], 4096, b"\xee" * 4096)


def damage_late(store):
    patch(segments(store)[-2], 8192, bytes(4096))


def misname(store):
    segments(store)[-1].rename(f"{segments(store)[-1]}.bak")


def lose_offsets(store):
    for table in store.glob("config/consumerOffset.json*"):
        table.write_text("{")


def repair(store):
    mqstore("repair", store, "--execute")


def write(store):
    mqstore("append", store, stdin=jsonl(
        {"topic": "more", "body": f"{store} {n}"} for n in range(5)))


HARMS = {harm.__name__: harm for harm in (
    lose_end, tear_end, lose_head, damage_early, damage_late, misname, lose_offsets, repair, write)}


def identities(messages):
    return {(one["commitLogOffset"], one["bodyCRC"], one["storeTimestamp"])
            for one in messages if one["flag"] != REPAIR_FLAG}


def messages(store):
    return identities(mqstore("dump", store, "--no-body", code=None).lines)


def saved(store):
    return identities(json.loads(line) for file in store.glob("mqstore/discarded/*.jsonl")
                      for line in file.read_bytes().splitlines())


def make_pair(unpack, kind):
    if kind == "plain":
        return unpack("broker-4.9.8").store, unpack("broker-4.9.8").store
    name, other = {"forked": ("broker-4.9.7-forked", "slave"),
                   "controller": ("broker-5.5.0-controller", "slave"),
                   "dledger": ("broker-4.9.4-dledger-group", "n1")}[kind]
    fixture = unpack(f"replicas/{name}")
    return fixture.store, fixture.root / other


def follow_advice(master, replica):
    """Returns whether they had forked."""
    report = mqstore("diff", master, replica, "--json", code=None).json
    for step in report["next"]:
        if step["when"] in ("always", "a-is-master"):
            mqstore(*shlex.split(step["command"])[1:], "--execute")
    if report["a"]["misplaced"] + report["b"]["misplaced"]:
        return follow_advice(master, replica)
    return report["forkOffset"] is not None


@pytest.mark.parametrize("kind, of_master, of_replica", [
    ("plain", "", "lose_end"),
    ("plain", "damage_late", "lose_head"),
    ("plain", "tear_end", "lose_offsets"),
    ("plain", "damage_early", "damage_late"),
    ("plain", "lose_end", "tear_end"),
    ("plain", "misname", "lose_end"),
    ("plain", "lose_end repair write", ""),
    ("forked", "damage_early", ""),
    ("controller", "damage_early", "lose_head"),
    ("dledger", "tear_end", "damage_early"),
    ("dledger", "damage_late", "lose_end")])
def test_the_advice_ends_in_identical_replicas(unpack, kind, of_master, of_replica):
    master, replica = make_pair(unpack, kind)
    for store, harms in ((master, of_master), (replica, of_replica)):
        for harm in harms.split():
            HARMS[harm](store)
    had = messages(master) | messages(replica)
    has_forked = follow_advice(master, replica)
    mqstore("diff", master, replica)
    for store in (master, replica):
        mqstore("verify", store)
    assert had <= messages(master) | (saved(replica) if has_forked else set())


def test_a_master_of_a_later_epoch_first_takes_back_their_common_history(unpack):
    master, replica = make_pair(unpack, "controller")
    common = {one for one in messages(master) if one[0] < 213372}
    lose_end(master)
    assert "has lost its end" in mqstore("resync", replica, "--from", master, code=2).err
    follow_advice(master, replica)
    mqstore("diff", master, replica)
    assert messages(master) == common and len(saved(replica)) == 12


def test_equal_logs_are_not_simply_identical_if_both_have_lost_their_end(unpack):
    master, replica = make_pair(unpack, "plain")
    lose_end(master)
    lose_end(replica)
    text = mqstore("diff", master, replica).out
    assert "identical, within the limits" in text and "mqstore repair" in text
