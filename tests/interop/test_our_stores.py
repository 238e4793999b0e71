"""A broker takes a store that mqstore wrote for one of its own."""

from checks import SMALL, assert_finds_keys, assert_serves, by_queue
from support import body_of, contents, jsonl, mqstore
from workloads import Traffic

VIEW_MESSAGE_BY_ID = 33


def append(store, messages, *options):
    mqstore("append", store, *options, stdin=jsonl(messages))
    return messages


def essence(message):
    return (message["msgId"], message.get("tags"), message.get("keys", []), message["flag"],
            message["properties"].get("region"), body_of(message))


def assert_delivers(broker, sent):
    """What was asked for arrives, in each queue's order, and is what `dump` shows."""
    pulled = assert_serves(broker)
    wanted, got = ({queue: [essence(message) for message in messages]
                    for queue, messages in by_queue(side).items()} for side in (sent, pulled))
    assert got == wanted
    return pulled


def assert_filters_by_tag(broker, sent):
    for tags in (["Aa"], ["订单", "🚀"], ["polygenelubricants", "paid"]):
        wanted = {message["msgId"] for message in sent
                  if message["topic"] == "orders" and message.get("tags") in tags}
        assert wanted
        assert {hit["msgId"] for hit in broker.pull("orders", tags=" || ".join(tags))} == wanted


def test_mqstore_and_a_broker_take_turns(rocketmq, tmp_path):
    store, traffic = tmp_path / "store", Traffic(1)
    sent = append(store, traffic.messages(600), *SMALL)
    for compression in ("zlib", "lz4", "zstd"):
        large = traffic.messages(2, body=traffic.text(2000))
        sent += append(store, large, "--compress", compression)

    with rocketmq.cluster(store) as cluster:
        broker = cluster.broker
        pulled = assert_delivers(broker, sent)
        assert_filters_by_tag(broker, sent)
        assert_finds_keys(broker, sent)
        for message in pulled[::100]:
            # An offset id also names a port, where this broker does not listen.
            answer = broker.request(VIEW_MESSAGE_BY_ID, {
                "topic": message["topic"], "offset": int(message["offsetMsgId"][-16:], 16)})
            [viewed] = broker.call("Reader.decode", bodyBase64=answer["bodyBase64"])
            assert viewed["properties"] == message["properties"]

        added = traffic.messages(200)
        broker.send(added)
        [last] = mqstore("dump", store).lines[-1:]
        assert broker.find_by_offset_id(last["topic"], last["offsetMsgId"]) == last
        broker.stop()
        sent += added + append(store, traffic.messages(300))

        broker.start()
        assert_delivers(broker, sent)
        assert_finds_keys(broker, sent)


def test_a_broker_finishes_the_dispatch(rocketmq, tmp_path):
    """In a store that has no queues yet, and in one whose queues stop halfway."""
    traffic = Traffic(2)
    stores = [tmp_path / "bare", tmp_path / "halfway"]
    sent = [append(stores[0], traffic.messages(900), *SMALL, "--no-reput"),
            append(stores[1], traffic.messages(500), *SMALL)
            + append(stores[1], traffic.messages(900), "--no-reput")]
    for store, messages in zip(stores, sent):
        with rocketmq.cluster(store) as cluster:
            assert_delivers(cluster.broker, messages)
            assert_finds_keys(cluster.broker, messages)


def test_a_broker_keeps_an_index_rebuilt_after_a_crash(rocketmq, tmp_path):
    store, traffic = tmp_path / "store", Traffic(3)
    sent = append(store, traffic.messages(900), *SMALL)
    with rocketmq.cluster(store) as cluster:
        broker = cluster.broker
        added = traffic.messages(100)
        broker.send(added)
        broker.kill()
        assert (store / "abort").exists()

        mqstore("rebuild-index", store)
        rebuilt = contents(store / "index")
        broker.start()
        assert_delivers(broker, sent + added)
        assert_finds_keys(broker, sent + added)
        # The broker may index the last record again, so the last file may change.
        kept = contents(store / "index")
        assert len(rebuilt) > 2 and list(kept)[:len(rebuilt)] == list(rebuilt)
        assert all(kept[name] == rebuilt[name] for name in list(rebuilt)[:-1])
