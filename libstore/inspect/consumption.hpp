#pragma once

#include <map>
#include <optional>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/pending/pending.hpp"
#include "libstore/reconcile/queue_view.hpp"

namespace mqstore {

/// Tells whether a store's messages have yet to reach a consumer. It reads queues and parked
/// messages only once it is asked about one, and warns of nothing. For one thread.
class Consumption {
 public:
  enum class State : std::uint8_t {
    done,  ///< Also the broker's bookkeeping, and the messages of deleted topics.
    unconsumed,
    waiting,   ///< Still parked: delayed, a timer, or a half message.
    no_group,  ///< No group has committed an offset in its topic.
  };

  /// `offsets` may be null. It must outlive this.
  Consumption(const Store& store, const ConsumerOffsets* offsets);

  [[nodiscard]] State of(const RecordView& record);

 private:
  struct Queue {
    std::optional<QueueView> view;
    std::optional<QueueOffset> first_unconsumed;  ///< By the group that is furthest behind.
  };
  const Queue& queue_of(const RecordView& record);
  bool is_waiting(const RecordView& record);

  Store store_;
  const ConsumerOffsets* offsets_;
  std::map<std::string, std::vector<std::string_view>, std::less<>> groups_by_topic_;
  std::optional<QueueViews> views_;
  std::optional<CommitLog> log_;
  std::optional<PendingMessages> pending_;
  std::map<QueueKey, Queue> queues_;
  QueueKey key_;  ///< Reused, to save an allocation for each record.
};

}  // namespace mqstore
