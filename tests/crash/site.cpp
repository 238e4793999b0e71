#include "tests/crash/site.hpp"

#include "libstore/io/file_chain.hpp"
#include "mqstore/check.hpp"

namespace mqstore::crash {
namespace {

// Header, slots and entries lie in different sectors.
constexpr IndexShape kIndexShape{.slots = 250, .entries = 20};

}  // namespace

void Site::append(const Appending& how) {
  Writer writer(
      store,
      {.flush = how.flush,
       .dispatch = how.dispatch,
       .queues = 1,
       .segment_bytes = kSegmentBytes,
       .queue_file_entries = queue_file_entries,
       .index = std::filesystem::exists(store / "commitlog") ? IndexShape{} : kIndexShape},
      kOneJob);
  for (const int count : how.batches) {
    std::unique_lock lock(mutex);
    std::vector<Message> messages;
    for (int i = 0; i < count; ++i) {
      const int number = ledger.take_number();
      messages.push_back(numbered_message(number, how.queues[number % how.queues.size()]));
    }
    lock.unlock();
    const std::vector<Receipt> receipts = writer.append_batch(messages);
    lock.lock();
    for (int i = 0; i < count; ++i) ledger.acknowledge(messages[i], receipts.at(i));
    if (how.flush == FlushMode::sync) ledger.promise_durability();
    on_promise();
  }
  writer.close();
  const std::lock_guard lock(mutex);
  ledger.promise_durability();
}

void Site::reput(const ReputOptions& options) const {
  const ReputResult result = mqstore::reput(store, options, kOneJob);
  if (!result.problems.empty()) throw Error(ErrorKind::damaged, result.problems.front());
}

void Site::rebuild_index(const IndexShape& shape) const {
  mqstore::rebuild_index(store, shape, kOneJob);
}

void Site::repair() {
  mqstore::repair(store, {}, kOneJob);
  ledger.audit_whole(store);
  const VerifyReport report = verify(store, {}, kOneJob);
  if (!report.ok()) throw Breach("verify still finds that " + report.findings.front().message);
}

void Site::expire(int segments) {
  for (int i = 0; i < segments; ++i) {
    std::filesystem::remove(store / "commitlog" / io::FileChain::name_for(i * kSegmentBytes));
  }
  ledger.write_off_missing(store);
}

}  // namespace mqstore::crash
