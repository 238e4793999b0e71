"""append, reput and rebuild-index finish a crash, and refuse every other kind of damage."""
import pytest

from damage import Victim
from support import mqstore, snapshot

WRITERS = {
    "append": ["append", "-t", "orders"],
    "append --no-reput": ["append", "-t", "orders", "--no-reput"],
    "reput": ["reput"],
    "reput --rebuild": ["reput", "--rebuild"],
    "reput -t": ["reput", "-t", "payments"],
    "rebuild-index": ["rebuild-index"],
}


def write(writer, store, code=0):
    return mqstore(writer[0], store, *writer[1:], stdin="x", code=code)


@pytest.fixture
def victim(unpack):
    return Victim(unpack("broker-4.9.8").store)


def flip_last_record(victim):
    victim.flip(victim.records[-1], victim.records[-1].body_at)


def zero_last_records(victim):
    begin = victim.records[-3].at
    victim.write(begin, bytes(victim.end - begin))


def swap_last_segments(victim):
    one, other = victim.segments[-2:]
    spare = one.rename(victim.store.parent / "spare")
    other.rename(one)
    spare.rename(other)


def remove_last_segment(victim):
    victim.remove(victim.segments[-1])


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("harm, crashed", [
    (flip_last_record, False), (zero_last_records, False),
    (swap_last_segments, False), (swap_last_segments, True),
    (remove_last_segment, False), (remove_last_segment, True)])
def test_what_no_crash_explains_is_refused_and_nothing_changes(victim, writer, harm, crashed):
    harm(victim)
    if crashed:
        victim.crash()
    before = snapshot(victim.store)
    assert "mqstore repair" in write(WRITERS[writer], victim.store, code=2).err
    assert snapshot(victim.store) == before
