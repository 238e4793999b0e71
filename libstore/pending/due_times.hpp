#pragma once

#include <map>
#include <optional>

#include "formats/record.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {

/// When delayed messages are due by their queue entries. Those were made with the broker's own
/// delay levels, which we may not have been told. For one thread, and fastest in log order.
class DueTimes {
 public:
  /// `store` must outlive it.
  explicit DueTimes(const Store& store) : store_(store) {}

  /// Nothing unless the record is in the schedule topic, and has a usable entry there.
  [[nodiscard]] std::optional<Timestamp> of(const RecordView& record);

 private:
  struct Level {
    Level(const Store& store, std::int32_t queue_id);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

    QueueKey key;
    QueueCatalog catalog;  ///< Its own, since a catalog remembers the ext files of only one queue.
    ConsumeQueue queue;
    QueueCursor cursor;
  };

  const Store& store_;
  std::optional<bool> has_queues_;
  std::map<std::int32_t, Level> levels_;
};

}  // namespace mqstore
