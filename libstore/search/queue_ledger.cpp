#include "libstore/search/queue_ledger.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "formats/topic_names.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/locator.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kCursorBudgetBytes = 32 * kMiB, kLargestBlockBytes = 64 * kKiB;

// Summed over entries that lie end to end, scatter(end) - scatter(start) cancels out except for the
// first start and the last end, in whatever order they come. So nothing needs sorting or merging.
std::uint64_t scatter(LogOffset offset) {
  auto bits = static_cast<std::uint64_t>(offset.value) * 0x9E3779B97F4A7C15;
  bits ^= bits >> 32;
  return bits * bits + bits;
}

}  // namespace

bool is_true_entry(RecordReader& records, QueueRef queue, const QueueEntry& entry) {
  const RecordView* record = entry.is_written() ? records.at(entry.log_offset) : nullptr;
  return record != nullptr && record->size() == entry.size &&
         offset_in(*record, queue) == entry.queue_offset &&
         offsets_taken(record->sys_flag(), DispatchProperties(record->properties())) ==
             entry.batch_size;
}

QueueLedger::QueueLedger(const CommitLog& log, const QueueScope& scope, const TagFilter* tags)
    : log_(log), records_(log) {
  if (tags != nullptr) tags_.emplace(log, *tags);
  const QueueCatalog catalog(log.store());
  std::vector<QueueKey> keys;
  for (const std::string& topic : catalog.topics()) {
    if (is_lmq(topic)) continue;
    for (QueueKey& key : catalog.queues_of(topic)) keys.push_back(std::move(key));
  }
  for (const QueueKey& key : keys) {
    Account& account =
        accounts_.emplace_back(key, catalog.open(key),
                               std::min(kCursorBudgetBytes / std::ssize(keys), kLargestBlockBytes));
    account.first_wanted_slot = first_wanted_slot(account, scope);
  }
}

// Slots are passed over only if they are numbered as their records are: a broker that rebuilt a
// queue across a gap has shifted it.
std::int64_t QueueLedger::first_wanted_slot(const Account& account, const QueueScope& scope) {
  const ConsumeQueue& queue = account.queue;
  const std::optional<QueueOffset> first = scope.first_wanted(account.key);
  if (!first) return queue.end_slot();
  const std::int64_t slot = std::min(queue.slot_of(*first), queue.end_slot());
  return slot > 0 && is_true_entry(records_, account.key, queue.entry(slot - 1)) ? slot : 0;
}

// A directory that was copied or renamed would account for records under the wrong name.
bool QueueLedger::is_foreign(Account& account, const QueueEntry& entry) {
  if (!account.is_foreign) {
    const RecordView* record = records_.at(entry.log_offset);
    if (record == nullptr) return false;
    account.is_foreign = !offset_in(*record, account.key);
  }
  return *account.is_foreign;
}

LogOffset QueueLedger::account(LogRange window, std::vector<LogOffset>& wanted) {
  wanted.clear();
  const std::int64_t frame_bytes = window.from - frame_start(log_, window.from);
  const bool goes_on = window.from >= accounted_until_;
  accounted_until_ = window.until;
  LogOffset last = window.from, reach = window.from;
  std::uint64_t balance = 0;
  for (Account& account : accounts_) {
    const ConsumeQueue& queue = account.queue;
    std::int64_t& slot = account.slot;
    if (!goes_on) slot = queue.first_slot_from(window.from);
    for (; slot < queue.end_slot(); ++slot) {
      const QueueEntry entry = account.cursor.at(slot);
      if (!entry.is_written()) slot = queue.next_slot_in_files(slot + 1) - 1;
      if (!entry.is_written() || entry.is_blank()) continue;
      const LogOffset start = entry.log_offset - frame_bytes;
      if (start >= window.until || is_foreign(account, entry)) break;
      if (start < window.from) continue;
      const LogOffset end = entry.log_offset + entry.size;
      balance += scatter(end) - scatter(start);
      last = std::max(last, entry.log_offset);
      reach = std::max(reach, end);
      if (slot >= account.first_wanted_slot &&
          (!tags_ || tags_->may_match(account.key.topic, entry))) {
        wanted.push_back(entry.log_offset);
      }
    }
  }
  // No neighbour vouches for the size of the last entry, or that the log really goes so far.
  const RecordView* record = records_.at(last);
  if (record == nullptr || record->end() != reach ||
      balance != scatter(reach) - scatter(window.from)) {
    wanted.clear();
    return window.from;
  }
  std::sort(wanted.begin(), wanted.end());
  return reach;
}

}  // namespace mqstore
