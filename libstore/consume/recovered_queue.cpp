#include "libstore/consume/recovered_queue.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/consume/queue_reading.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/search.hpp"
#include "libstore/search/stored_message.hpp"

namespace mqstore {
namespace {

/// Visits (record, its offsets) for the queue's records that `selection` takes, stand-ins included.
template <typename Visit>
void for_each_in_log(const CommitLog& log, const QueueKey& key, Selection selection, Visit visit) {
  selection.topic = key.topic;
  selection.queue_id = key.queue_id;
  selection.include_repairs = true;
  Search(log, std::move(selection)).for_each([&](const Match& match) {
    const RecordView& record = match.record();
    const std::optional<QueueOffset> offset = offset_in(record, key);
    if (!offset || *offset > QueueOffset{kMaxQueueOffset}) return true;
    const DispatchProperties properties(record.properties());
    visit(record, QueueRange{*offset, *offset + offsets_taken(record.sys_flag(), properties)});
    return true;
  });
}

}  // namespace

bool has_crashed(const Store& store) { return has_abort_marker(store) && !store.is_live(); }

std::optional<QueueOffset> first_in_log(const CommitLog& log, const QueueKey& key, QueueOffset from,
                                        Timestamp time) {
  std::optional<QueueOffset> first;
  for_each_in_log(log, key, {.from_offset = from, .begin = time, .limit = 1},
                  [&](const RecordView& /*record*/, QueueRange offsets) { first = offsets.min; });
  return first;
}

RecoveredQueue::RecoveredQueue(CommitLog& log, QueueKey key)
    : log_(log), key_(std::move(key)), files_(QueueCatalog(log.store()).open(key_)) {
  log.refresh();
  range_ = range_of(files_, log);
  if (!has_crashed(log.store())) return;
  for_each_in_log(log, key_, {.from_offset = range_.max},
                  [this](const RecordView& /*record*/, QueueRange offsets) {
                    if (range_.min == range_.max) range_.min = offsets.min;
                    range_.max = std::max(range_.max, offsets.max);
                  });
}

QueueOffset RecoveredQueue::offset_at_time(Timestamp time) const {
  const QueueOffset in_files = files_.offset_of(first_slot_at_time(files_, log_, time));
  if (in_files < files_.max_offset() || in_files == range_.max) return in_files;
  return first_in_log(log_, key_, in_files, time).value_or(range_.max);
}

PullResult RecoveredQueue::pull(QueueOffset offset, std::size_t max_messages) const {
  if (offset < std::max(files_.max_offset(), range_.min) || offset >= range_.max) {
    return mqstore::pull(files_, range_, log_, offset, max_messages);
  }
  PullResult result{PullStatus::no_matched_message, offset, range_};
  const auto limit = static_cast<std::int64_t>(std::min<std::size_t>(max_messages, INT32_MAX));
  for_each_in_log(log_, key_, {.from_offset = offset, .limit = limit},
                  [&](const RecordView& record, QueueRange offsets) {
                    result.status = PullStatus::found;
                    result.next_offset = offsets.max;
                    result.messages.push_back(to_message(record));
                  });
  return result;
}

}  // namespace mqstore
