"""Comparisons between what mqstore says and what a broker serves."""

from collections import defaultdict

from support import contents, mqstore

SMALL = ["--segment-size", "128KiB", "--queue-file-entries", "50",
         "--index-slots", "100", "--index-entries", "400"]
COMPRESSED, TRANSACTION_BITS, PREPARED, ROLLED_BACK = 0x1, 0xC, 0x4, 0xC


def by_queue(messages):
    queues = defaultdict(list)
    for message in messages:
        queues[message["topic"], message["queueId"]].append(message)
    return queues


def assert_serves(broker, *dump_options, topics=None):
    """The consumer gets every queued record, field for field, each at its own queue offset."""
    pulled = ([message for topic in topics for message in broker.pull(topic)] if topics
              else broker.pull())
    dumped = [{**record, "position": record["queueOffset"]}
              for record in mqstore("dump", broker.store, *dump_options).lines
              if record["sysFlag"] & TRANSACTION_BITS not in (PREPARED, ROLLED_BACK)
              and (not topics or record["topic"] in topics)]
    for message in pulled + dumped:
        message["sysFlag"] &= ~COMPRESSED  # The 5.x client clears it.
    assert dumped
    assert by_queue(pulled) == by_queue(dumped)
    return pulled


def assert_finds_keys(broker, messages):
    """Through the index, by each key and by id, for a sample from first to last."""
    for message in messages[::len(messages) // 12] + messages[-1:]:
        topic = message["topic"]
        found = broker.find_by_key(topic, message["msgId"], unique=True)
        assert {hit["msgId"] for hit in found} == {message["msgId"]}
        for key in message.get("keys", []):
            assert {hit["msgId"] for hit in broker.find_by_key(topic, key)} == {
                other["msgId"] for other in messages
                if other["topic"] == topic and key in other.get("keys", [])}


def index_contents(store):
    """In order, without the names, which are times of creation."""
    return list(contents(store / "index").values())
