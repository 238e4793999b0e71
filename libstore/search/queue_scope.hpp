#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/record.hpp"
#include "formats/topic_names.hpp"
#include "libstore/layout/store.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/reconcile/queue_coverage.hpp"
#include "mqstore/selection.hpp"

namespace mqstore {

/// Which queues a search wants, and from which offset in each.
struct QueueScope {
  using OffsetByQueueId = std::map<std::int32_t, QueueOffset>;
  using Topics = std::map<std::string, OffsetByQueueId, std::less<>>;

  /// Absent: every topic. A queue with no offset here is wanted from its start.
  std::optional<Topics> topics;
  std::optional<std::int32_t> queue_id;
  std::optional<QueueOffset> from;
  bool queued_only = false;  ///< Leaves out prepared and rollback records.
  /// If set, leaves out the records that no consumer gets, such as those of a deleted topic.
  class Deliverable;
  std::shared_ptr<const Deliverable> deliverable;

  /// Warns of a group that the store does not know.
  [[nodiscard]] static QueueScope of(const Store& store, const Selection& selection);

  /// Nothing if the queue is not wanted at all.
  [[nodiscard]] std::optional<QueueOffset> first_wanted(QueueRef queue) const;
  /// Whether the record belongs to a wanted part of its own queue, or of a light queue.
  [[nodiscard]] bool wants(const RecordView& record) const;
  [[nodiscard]] bool wants(const RecordView& record, QueueRef queue, QueueOffset offset) const;

  /// Light queues hold records of other topics, so nothing but themselves accounts for them.
  [[nodiscard]] bool has_lmqs() const;
  /// The queue, if there is only one.
  [[nodiscard]] std::optional<QueueKey> only_queue() const;
};

/// Whether the store has consume queues of a kind that we can read.
[[nodiscard]] inline bool has_readable_queues(const Store& store) {
  return !store.is_bare_log() && QueueCatalog::if_readable(store);
}

}  // namespace mqstore
