#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/offsets.hpp"

// What a store holds. These functions never write, and throw Error. A "message" here is a record,
// so an inner batch counts once.
namespace mqstore {

struct QueueSummary {
  QueueKey queue;
  QueueRange range;  ///< With the messages that are not dispatched yet.
  std::int64_t messages = 0, bytes = 0;
};

struct GroupSummary {
  std::string group;
  std::int64_t queues = 0, lag = 0;
  std::optional<Timestamp> oldest_unconsumed;
};

struct StoreSummary {
  enum class State { clean, crashed, live };

  State state = State::clean;
  /// Words for what differs from a plain store, such as "dledger" or "rocksdb-queues".
  std::vector<std::string> layout;
  std::int64_t segments = 0, segment_bytes = 0, index_files = 0;
  LogOffset log_start, log_end;
  std::optional<Timestamp> first_time, last_time;
  /// Estimated bytes stored in each of the equal periods from first_time to last_time.
  std::vector<std::int64_t> traffic;

  std::int64_t messages = 0;
  std::int64_t undispatched = 0;     ///< Messages that their queue files lack.
  std::int64_t unindexed_bytes = 0;  ///< Of log with no index, where a sample finds keys.
  std::int64_t damaged_places = 0;   ///< Of those that it met; it does not look for them.
  std::vector<QueueSummary> queues;  ///< Sorted. A light queue repeats messages of other queues.
  bool bytes_are_estimates = false;
  std::vector<GroupOffset> offsets;
  std::optional<std::int64_t> free_bytes;  ///< On the fullest disk of the log.
  /// Of the segments that trim() would remove; nothing if it would refuse. On a large log it may
  /// remove fewer, once it has read the timers and pop checkpoints.
  std::optional<std::int64_t> trimmable_bytes;
  std::vector<GroupSummary> groups;  ///< The totals of `offsets`, by name.
};

/// On a store that is clean or live, the cost does not grow with the log.
[[nodiscard]] MQSTORE_API StoreSummary summarize(const std::filesystem::path& store,
                                                 const StoreOptions& options = {});

/// The same without `offsets`, which takes much memory if there are very many groups.
[[nodiscard]] MQSTORE_API StoreSummary summarize_by_group(const std::filesystem::path& store,
                                                          const StoreOptions& options = {});

struct UsageQuery {
  /// A producer is the address in the born host. Hours are local.
  enum class By { topic, queue, tag, producer, hour };

  By by = By::topic;
  std::string topic;
  std::optional<Timestamp> begin, end;
};

struct Usage {
  struct Share {
    std::string name;
    std::int64_t messages = 0, bytes = 0;
  };

  std::vector<Share> shares;  ///< Largest first; hours in order.
  Share rest;                 ///< What came after the first 100,000 names, or 16 MiB of them.
  std::int64_t damaged_places = 0;
};

/// Who fills the log, exactly.
[[nodiscard]] MQSTORE_API Usage measure_usage(const std::filesystem::path& store,
                                              const UsageQuery& query,
                                              const StoreOptions& options = {});

}  // namespace mqstore
