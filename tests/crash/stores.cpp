#include "tests/crash/stores.hpp"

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
  site.ledger.owe_debris("torn");
  io::File::open_for_writing(last.path).write_at(find_end_of_log(log) - last.start,
                                                 start_of_a_record);
}

void make_expired_store(Site& site) {
  make_closed_store(site);
  site.expire(1);
}

void make_long_queue(Site& site, int entries) {
  site.queue_file_entries = 100;
  site.append({.batches = std::vector(entries, 1), .queues = {{"orders", 0}}});
}

}  // namespace mqstore::crash
