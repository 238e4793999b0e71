#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libstore/layout/store.hpp"
#include "mqstore/reader.hpp"

// The broker's answers to "where does this consumer start?" and "is that message cold?".
namespace mqstore {

/// A message counts as "in disk" when it lies further behind the log's end than this.
struct HotWindow {
  std::optional<std::int64_t> memory_bytes;  ///< Absent: this host's.
  int ratio_percent = 40;

  [[nodiscard]] std::int64_t bytes() const;
};

struct InDiskAnswer {
  std::optional<LogOffset> log_offset;  ///< Absent if the queue has no such live entry.
  bool in_disk = false;
  std::int64_t behind_bytes = 0;
  bool resident = false;  ///< Whether the record is in the page cache now.
  QueueRange range;
};

/// The broker's checkInDiskByConsumeOffset.
[[nodiscard]] InDiskAnswer check_in_disk(const Store& store, const QueueKey& queue,
                                         QueueOffset offset, const HotWindow& window);

struct OffsetQuery {
  std::string topic;
  std::optional<std::int32_t> queue_id;  ///< Absent: every queue of the topic.
  std::string group;
  std::optional<Timestamp> time;  ///< Asked instead of the group.
  bool zero_fallback = true;
  HotWindow window;
};

struct OffsetAnswer {
  enum class Source { committed, zero_fallback, time };

  std::int32_t queue_id = 0;
  std::optional<QueueOffset> offset;  ///< Absent: QUERY_NOT_FOUND.
  Source source = Source::committed;
  QueueRange range;
};

/// The broker's queryConsumerOffset. Warns of a group or topic that the store has never seen.
[[nodiscard]] std::vector<OffsetAnswer> query_offsets(const Store& store, const OffsetQuery& query);

}  // namespace mqstore
