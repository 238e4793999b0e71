"""mqstore on the store of a broker that is taking messages."""

import threading
from concurrent.futures import ThreadPoolExecutor

from support import mqstore
from workloads import Traffic, create_topics

# Every kind of file rolls several times a second.
TINY_FILES = {"mappedFileSizeCommitLog": 65536, "mappedFileSizeConsumeQueue": 400,
              "maxHashSlotNum": 100, "maxIndexNum": 400}
WRITERS = [["append", "-t", "intruder"], ["reput"], ["reput", "--rebuild"], ["rebuild-index"]]


def load(broker, stop):
    traffic = Traffic(4)
    while not stop.is_set():
        broker.send(traffic.mixed(80), await_dispatch=False)


def read_quietly(*arguments):
    result = mqstore(*arguments)
    assert result.err == ""
    return result.lines


def test_readers_see_whole_messages_and_writers_stay_out(rocketmq, tmp_path):
    store, stop = tmp_path / "store", threading.Event()
    with rocketmq.cluster(store, conf=TINY_FILES) as cluster, ThreadPoolExecutor() as pool:
        broker = cluster.broker
        create_topics(broker)
        broker.send(Traffic(5).messages(10))
        loading = pool.submit(load, broker, stop)
        try:
            seen, entries, growths = [], {}, 0
            while growths < 25 and not loading.done():
                for entry in read_quietly("dump-cq", store):
                    place = entry["topic"], entry["queueId"], entry["queueOffset"]
                    assert entries.setdefault(place, entry) == entry
                records = read_quietly("dump", store)
                assert records[:len(seen)] == seen
                growths += len(records) > len(seen)
                seen = records
            for command, *options in WRITERS:
                assert "broker" in mqstore(command, store, *options, stdin="x\n", code=3).err
        finally:
            stop.set()
        loading.result()
        served = {(message["topic"], message["queueId"], message["position"]): message
                  for message in broker.pull()}

    assert not (store / "mqstore").exists()
    assert {record["topic"] for record in mqstore("dump", store).lines}.isdisjoint({"intruder"})
    for record in seen:
        message = served[record["topic"], record["queueId"], record["queueOffset"]]
        assert {**message, "sysFlag": record["sysFlag"]} == {
            **record, "position": record["queueOffset"]}
    for place, entry in entries.items():
        assert (entry["commitLogOffset"], entry["size"]) == (
            served[place]["commitLogOffset"], served[place]["storeSize"])
