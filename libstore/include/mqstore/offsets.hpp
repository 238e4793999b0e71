#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/position.hpp"
#include "mqstore/store_options.hpp"

// Consumer groups' committed offsets. Queue ranges here are what a broker would have after its
// recovery: they include the messages that a crash left in the log alone. Functions throw Error.
namespace mqstore {

/// An empty field leaves nothing out.
struct OffsetFilter {
  std::string group, topic;
  std::optional<std::int32_t> queue_id;
};

struct GroupOffset {
  std::string group;
  QueueKey queue;
  QueueOffset offset;  ///< As stored, even if it is out of range.
  QueueRange range;
  std::int64_t lag = 0;      ///< Messages that are still there to consume.
  std::int64_t expired = 0;  ///< Messages that expired unconsumed.
  std::optional<Timestamp> oldest_unconsumed;
  /// False for a queue of the group's topic that has no committed offset. It counts from its min.
  bool committed = true;
};

/// Sorted by group, topic and queue. Never writes.
[[nodiscard]] MQSTORE_API std::vector<GroupOffset> read_offsets(const std::filesystem::path& store,
                                                                const OffsetFilter& filter = {},
                                                                const StoreOptions& options = {});

struct OffsetEdit {
  /// The first four need a group and a topic, and create what is missing.
  enum class Kind {
    set,        ///< To `offset`, which must lie in the range of each queue.
    to_min,     ///< To the oldest message.
    to_max,     ///< Past the newest message.
    to_time,    ///< To the first message stored at or after `time`.
    clamp,      ///< Into the queue's range, where it is outside.
    merge_max,  ///< Up to that of `other_store`, but not past the queue's max.
  };

  Kind kind = Kind::clamp;
  OffsetFilter filter;
  QueueOffset offset;
  Timestamp time = 0;
  /// A store, its config/ folder, its consumerOffset.json, or a folder that has that file.
  std::filesystem::path other_store;
  bool execute = false;  ///< Otherwise nothing is written or locked.
};

struct OffsetChange {
  std::string group;
  QueueKey queue;
  std::optional<QueueOffset> before;
  QueueOffset after;  ///< The same as `before` where a setting changes nothing.
  QueueRange range;
};

/// All changes are made in one step, or none. A file that is replaced becomes the broker's .bak.
MQSTORE_API std::vector<OffsetChange> edit_offsets(const std::filesystem::path& store,
                                                   const OffsetEdit& edit,
                                                   const StoreOptions& options = {});

}  // namespace mqstore
