"""Every selector gives the records that the truth calls for, whatever state queues and index are
in."""
import re
import shutil

import pytest

from support import body_of, mqstore, patch


def queue_files(store, topic, queue):
    return sorted((store / "consumequeue" / topic / str(queue)).iterdir())


def index_files(store):
    return sorted((store / "index").iterdir())


def lose_queues(store, topic):
    shutil.rmtree(store / "consumequeue")
    for table in store.glob("config/topics.json*"):
        table.unlink()


def lose_index(store, topic):
    shutil.rmtree(store / "index")


def lose_one_queue_and_middle_index_file(store, topic):
    shutil.rmtree(store / "consumequeue" / topic / "1")
    index_files(store)[1].unlink()


def lose_first_files(store, topic):
    queue_files(store, topic, 1)[0].unlink()
    index_files(store)[0].unlink()


def lose_last_files(store, topic):
    queue_files(store, topic, 1)[-1].unlink()
    index_files(store)[-1].unlink()


def lose_pages_in_a_crash(store, topic):
    patch(queue_files(store, topic, 1)[0], 1200, bytes(400))
    patch(index_files(store)[-1], 40, bytes(800))
    patch(store / "checkpoint", 16, bytes(8))
    (store / "abort").touch()


def shift_a_queue(store, topic):
    files = queue_files(store, topic, 1)
    entries = b"".join(file.read_bytes() for file in files)
    entries = entries[:100] + entries[120:] + bytes(20)
    for number, file in enumerate(files):
        file.write_bytes(entries[2000 * number:2000 * (number + 1)])


def garble_entries(store, topic):
    patch(queue_files(store, topic, 1)[0], 1400, b"\x7f" * 30)
    patch(queue_files(store, topic, 1)[1], 207, b"\x01")
    patch(index_files(store)[1], 16, bytes(8))


def rename_a_topic_directory(store, topic):
    (store / "consumequeue" / topic).rename(store / "consumequeue" / "old")


def leave_alone(store, topic):
    pass


def is_queued(message):
    return not message["sysFlag"] & 4


def keys_of(message):
    if message["sysFlag"] & 0xC == 0xC:
        return []
    properties = message["properties"]
    return [properties.get("UNIQ_KEY"), *properties.get("KEYS", "").split(" ")]


def cases(messages, topic):
    """Pairs of arguments and the messages that they select."""
    def where(test, among=messages):
        return [m for m in among if test(m)]

    of_topic = where(lambda m: m["topic"] == topic)
    of_queue = where(lambda m: m["queueId"] == 1 and is_queued(m), of_topic)
    begin, end = (messages[len(messages) * n // 4]["storeTimestamp"] for n in (1, 3))
    paid = where(lambda m: m["properties"].get("TAGS") in ("paid", "Aa"))
    yield ["-t", topic], of_topic
    yield ["-t", topic, "--last", 700], of_topic[-700:]
    yield ["-t", topic, "-o", 90], where(lambda m: m["queueOffset"] >= 90, of_topic)
    yield ["-t", topic, "-q", 1], of_queue
    yield ["-t", topic, "-q", 1, "-o", 65, "--limit", 50], of_queue[65:115]
    yield ["-t", topic, "-q", 1, "--last", 120, "--limit", 100], of_queue[-120:][:100]
    yield ["-q", 0], where(lambda m: m["queueId"] == 0 and is_queued(m))
    yield ["--tags", "paid || Aa"], paid
    yield ["--where", "TAGS IN ('paid', 'Aa')", "--last", 3], paid[-3:]
    yield (["-t", topic, "-b", begin, "-e", end],
           where(lambda m: begin <= m["storeTimestamp"] <= end, of_topic))
    pattern = r'"(id|seq)":7\d,'
    yield ["--grep", pattern], where(lambda m: re.search(pattern.encode(), body_of(m)))
    keyed = where(lambda m: keys_of(m) and "KEYS" in m["properties"], of_topic)
    for message in keyed[::len(keyed) // 4] + keyed[-1:]:
        key, unique = keys_of(message)[-1], keys_of(message)[0]
        yield ["-k", key], where(lambda m: key in keys_of(m))
        yield ["-t", topic, "-k", key], where(lambda m: key in keys_of(m), of_topic)
        yield ["--id", unique], where(lambda m: unique in keys_of(m)[:1])
    yield ["--id", of_queue[-1]["offsetMsgId"].lower()], of_queue[-1:]
    yield ["--at", of_queue[70]["commitLogOffset"]], [of_queue[70]]


@pytest.mark.parametrize("name, topic, harm", [
    *(("broker-4.9.8", "orders", harm) for harm in [
        leave_alone, lose_queues, lose_index, lose_one_queue_and_middle_index_file,
        lose_first_files, lose_last_files, lose_pages_in_a_crash, shift_a_queue, garble_entries,
        rename_a_topic_directory]),
    ("broker-4.9.8-killed", "orders", leave_alone),
    ("broker-4.9.8-dledger", "orders", leave_alone),
    ("broker-4.9.8-dledger", "orders", lose_one_queue_and_middle_index_file),
    ("store-5.3.3", "Orders", leave_alone),
    ("store-5.3.3", "Orders", lose_queues),
    ("store-5.3.3", "Orders", rename_a_topic_directory),
])
def test_the_answer_does_not_depend_on_queues_or_index(unpack, name, topic, harm):
    fixture = unpack(name)
    harm(fixture.store, topic)
    for arguments, expected in cases(fixture.truth("messages"), topic):
        assert expected, arguments
        found = mqstore("dump", fixture.store, "--no-body", *arguments).lines
        assert ([m["commitLogOffset"] for m in found] ==
                [m["commitLogOffset"] for m in expected]), arguments


def test_queues_and_index_spare_reading_the_rest_of_the_log(unpack):
    """Damage elsewhere goes unseen unless the log is scanned."""
    fixture = unpack("broker-4.9.8")
    messages = fixture.truth("messages")
    victim = next(m for m in messages if m["topic"] == "app-logs" and m["commitLogOffset"] > 300000)
    patch(fixture.store / "commitlog" / f"{262144:020d}", victim["commitLogOffset"] - 262144 + 90,
          b"\xff\xfe")
    key = next(m for m in messages if m["topic"] == "orders")["properties"]["UNIQ_KEY"]
    for arguments in (["-t", "orders"], ["-t", "orders", "-q", 2], ["-k", key],
                      ["-g", "billing", "--unconsumed"]):
        quick = mqstore("dump", fixture.store, *arguments)
        assert quick.raw == mqstore("dump", fixture.store, *arguments, "--scan", code=4).raw


@pytest.mark.parametrize("harm", [leave_alone, lose_queues, lose_last_files])
@pytest.mark.parametrize("group", ["analytics", "billing"])
def test_backlog_is_what_lies_beyond_the_committed_offsets(unpack, group, harm):
    fixture = unpack("broker-4.9.8")
    harm(fixture.store, "orders")
    offsets = {(o["topic"], o["queueId"]): o["offset"]
               for o in fixture.truth("offsets") if o["group"] == group}
    if group == "billing":  # As if it had never committed for one queue and for its retries.
        path = fixture.store / "config/consumerOffset.json"
        path.write_text(path.read_text().replace(",3:260", "").replace("%RETRY%billing@", "x@"))
        offsets.update({("orders", 3): 0, ("%RETRY%billing", 0): 0})
    expected = [m["commitLogOffset"] for m in fixture.truth("messages")
                if m["queueOffset"] >= offsets.get((m["topic"], m["queueId"]), 10**9)]
    found = mqstore("dump", fixture.store, "-g", group, "--unconsumed").lines
    assert [m["commitLogOffset"] for m in found] == expected != []
