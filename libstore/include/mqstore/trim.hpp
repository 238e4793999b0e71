#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/position.hpp"
#include "mqstore/store_options.hpp"

// Freeing disk space without losing a message that somebody still needs.
namespace mqstore {

struct TrimChoices {
  std::optional<Timestamp> before;  ///< Messages stored at or after it stay, needed or not.
  /// Their backlog, retries and dead letters are no reason to keep a segment.
  std::vector<std::string> ignored_groups;
  /// No group needs these topics, even if nobody has consumed them.
  std::vector<std::string> ignored_topics;
  std::filesystem::path move_to;  ///< If set, the files are kept there, and the trim can be undone.
};

/// One reason why the log must be kept from some record on.
struct LogNeed {
  enum class Kind {
    group,
    unconsumed_topic,  ///< No group has committed an offset in it.
    dead_letters,
    delay,
    timer,
    transaction,
    pop,       ///< Handed to a pop consumer, and not known to be acknowledged.
    dispatch,  ///< Not yet in its queue, or not yet confirmed by the replicas.
    time,      ///< TrimChoices::before.
    last_segment,
  };

  Kind kind = Kind::group;
  std::string group;  ///< Empty unless a consumer group has the need.
  QueueKey queue;     ///< Its topic is empty unless the need lies in a queue.
  LogOffset log_offset;
};

struct TrimReport {
  std::int64_t segments = 0, bytes = 0;
  std::int64_t other_files = 0, other_bytes = 0;  ///< Queue and index files that go with them.
  LogOffset log_start;                            ///< Afterwards.
  /// Who needs the first segment that stays: the oldest need of each kind, group and topic.
  std::vector<LogNeed> held_by;
  std::int64_t needed_bytes = 0;  ///< On the disk of TrimChoices::move_to.
};

/// What trim() would do. Never writes, and works beside a broker.
[[nodiscard]] MQSTORE_API TrimReport plan_trim(const std::filesystem::path& store,
                                               const TrimChoices& choices = {},
                                               const StoreOptions& options = {});

/// Removes the oldest segments that nobody needs, and works on a full disk. If it is interrupted,
/// the same call goes on. Only with TrimChoices::move_to can undo_repair() take it back. Throws
/// damaged or unsupported where the needs cannot be counted.
MQSTORE_API TrimReport trim(const std::filesystem::path& store, const TrimChoices& choices = {},
                            const StoreOptions& options = {});

}  // namespace mqstore
