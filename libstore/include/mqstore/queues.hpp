#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/position.hpp"
#include "mqstore/store_options.hpp"

// Consume queue entries, and the broker's answers to "where does this consumer start?" and "is
// that message cold?". These functions never write, and throw Error.
namespace mqstore {

struct QueueListing {
  std::optional<std::string> topic;
  std::optional<std::int32_t> queue_id;
  QueueOffset from;
  bool with_expired = false;  ///< Also entries that point before the log, and blanks.
};

struct ListedEntry {
  QueueOffset queue_offset;
  LogOffset log_offset;
  std::int32_t size = 0;
  std::int64_t tags_code = 0;  ///< Looked up in consumequeue_ext/ where it is kept there.
  std::optional<std::int32_t> batch_size;  ///< Set in batch queues only.
  bool is_blank = false;                   ///< Padding before the queue's first message.
};

/// Visits the stored entries by topic, queue and offset, until `visit` returns false. Returns false
/// if it had to warn of holes in a queue.
MQSTORE_API bool list_queue_entries(
    const std::filesystem::path& store, const QueueListing& listing,
    const std::function<bool(const QueueKey&, const ListedEntry&)>& visit,
    const StoreOptions& options = {});

/// A message counts as "in disk" when it lies further behind the log's end than bytes().
struct HotWindow {
  std::optional<std::int64_t> memory_bytes;  ///< Absent: this host's.
  int ratio_percent = 40;

  [[nodiscard]] MQSTORE_API std::int64_t bytes() const;
};

struct InDiskAnswer {
  std::optional<LogOffset> log_offset;  ///< Absent if the queue has no such live entry.
  bool in_disk = false;
  std::int64_t behind_bytes = 0;
  bool resident = false;  ///< Whether the record is in the page cache now.
  QueueRange range;
};

/// The broker's checkInDiskByConsumeOffset.
[[nodiscard]] MQSTORE_API InDiskAnswer check_in_disk(const std::filesystem::path& store,
                                                     const QueueKey& queue, QueueOffset offset,
                                                     const HotWindow& window = {},
                                                     const StoreOptions& options = {});

struct OffsetQuery {
  std::string topic;
  std::optional<std::int32_t> queue_id;  ///< Absent: every queue of the topic.
  std::string group;
  std::optional<Timestamp> time;  ///< Asked instead of the group.
  bool zero_fallback = true;      ///< Without a committed offset, answer 0 where a broker would.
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
[[nodiscard]] MQSTORE_API std::vector<OffsetAnswer> query_offsets(
    const std::filesystem::path& store, const OffsetQuery& query, const StoreOptions& options = {});

}  // namespace mqstore
