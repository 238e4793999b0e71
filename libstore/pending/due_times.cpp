#include "libstore/pending/due_times.hpp"

#include "formats/topic_names.hpp"
#include "libstore/reconcile/dispatch_batch.hpp"
#include "libstore/search/queue_scope.hpp"

namespace mqstore {

DueTimes::Level::Level(const Store& store, std::int32_t queue_id)
    : key{std::string(topic_name::kSchedule), queue_id},
      catalog(store),
      queue(catalog.open(key)),
      cursor(queue) {}

std::optional<Timestamp> DueTimes::of(const RecordView& record) {
  const QueueOffset offset = record.queue_offset();
  if (record.topic() != topic_name::kSchedule || !record.is_queued() || bounded(offset) != offset) {
    return std::nullopt;
  }
  if (!has_queues_.has_value()) has_queues_ = has_readable_queues(store_);
  if (!*has_queues_) return std::nullopt;
  Level& level = levels_.try_emplace(record.queue_id(), store_, record.queue_id()).first->second;
  const QueueEntry entry = level.cursor.at(offset.value);
  if (!entry.is_written() || entry.log_offset != record.log_offset()) return std::nullopt;
  const Timestamp due = level.catalog.tags_code(level.key, entry);
  return due >= record.store_timestamp() ? std::optional(due) : std::nullopt;
}

}  // namespace mqstore
