#include "libstore/reconcile/queue_coverage.hpp"

#include "formats/dispatch_facts.hpp"

namespace mqstore {

std::optional<QueueOffset> offset_in(const RecordView& record, QueueRef queue) {
  if (!record.is_queued()) return std::nullopt;
  const QueueRef::Equal same;
  if (same(queue, {record.topic(), record.queue_id()})) return record.queue_offset();
  std::optional<QueueOffset> found;
  if (!is_lmq(queue.topic)) return found;
  for_each_fan_out(record, DispatchProperties(record.properties()),
                   [&](std::string_view topic, std::int32_t id, QueueOffset offset) {
                     if (same(queue, {topic, id})) found = offset;
                   });
  return found;
}

bool is_true_entry(RecordReader& records, QueueRef queue, const QueueEntry& entry) {
  const RecordView* record = entry.is_written() ? records.at(entry.log_offset) : nullptr;
  return record != nullptr && record->size() == entry.size &&
         offset_in(*record, queue) == entry.queue_offset &&
         offsets_taken(record->sys_flag(), DispatchProperties(record->properties())) ==
             entry.batch_size;
}

QueueCoverage::QueueCoverage(const CommitLog& log, std::span<const Queue> queues) : records_(log) {
  const std::int64_t block_bytes = std::min(32 * kMiB / (std::ssize(queues) + 1), 64 * kKiB);
  for (const Queue& queue : queues)
    positions_.push_back({queue, QueueCursor(*queue.second, block_bytes)});
}

// A directory that was copied or renamed would cover records under the wrong name.
bool QueueCoverage::is_foreign(Position& position, const QueueEntry& entry) {
  if (!position.is_foreign) {
    const RecordView* record = records_.at(entry.log_offset);
    if (record == nullptr) return false;
    position.is_foreign = !offset_in(*record, *position.queue.first);
  }
  return *position.is_foreign;
}

}  // namespace mqstore
