#include "tests/crash/stores.hpp"

#include "libstore/io/directory.hpp"
#include "libstore/log/scanner.hpp"

namespace mqstore::crash {

void make_closed_store(Site& site) {
  site.append({.batches = {1, 3}, .queues = {{"rare", 0}}});
  site.append({.batches = {3, 3, 3, 3}});
}

void make_crashed_store(Site& site) {
  make_closed_store(site);
  site.append({.batches = {2, 3, 2}, .dispatch = false});
  const Store store(site.store, {});
  const CommitLog log(store);
  const Segment& last = log.segments().back();
  const std::string start_of_a_record = read_content(last.path)->bytes.substr(0, 40) + "torn";
  site.ledger.expect_torn_bytes("torn");
  io::File::open_for_writing(last.path).write_at(find_end_of_log(log) - last.start,
                                                 start_of_a_record);
}

void make_expired_store(Site& site) {
  make_closed_store(site);
  site.expire(1);
}

void make_batch_store(Site& site) {
  site.append({.batches = {1, 3}, .queues = {{"rare", 0}}});
  io::File topics = io::File::open_for_writing(site.store / "config/topics.json");
  topics.resize(0);
  topics.write_at(0, R"({"topicConfigTable": {
      "rare": {"topicName": "rare", "readQueueNums": 1, "writeQueueNums": 1, "perm": 6},
      "orders": {"topicName": "orders", "readQueueNums": 2, "writeQueueNums": 2, "perm": 6,
                 "attributes": {"queue.type": "BatchCQ"}}}})");
  site.append({.batches = {3, 3, 3, 3}});
  if (!exists(site.store / "batchconsumequeue/orders/1")) throw Breach("it has no batch queues");
}

void spread_log(Site& site) {
  const Path first = site.store / "commitlog", second = site.store.parent_path() / "disk2";
  create_directory(second);
  const auto segments = io::list_directory(first);
  for (std::size_t n = 1; n < segments.size(); n += 2) {
    io::rename_path(first / segments[n].name, second / segments[n].name);
  }
  io::File conf = io::File::open_for_writing(site.store / "mqstore/broker.conf");
  conf.write_at(conf.size(), "storePathRootDir=..\nstorePathCommitLog=../commitlog,../../disk2\n");
}

void make_long_queue(Site& site, int entries) {
  site.queue_file_entries = 100;
  site.append({.batches = std::vector(entries, 1), .queues = {{"orders", 0}}});
}

}  // namespace mqstore::crash
