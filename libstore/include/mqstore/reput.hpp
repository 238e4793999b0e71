#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/store_options.hpp"

// Making consume queues and the key index from the commit log. Both functions take the store's
// lock, can be repeated or killed at any point, and throw Error. After a crash they cut a torn end
// of a plain log with readable queues, and warn of the messages lost; at any other damage to the
// log they throw damaged and change nothing. undo_repair() takes back what they overwrite.
namespace mqstore {

struct ReputOptions {
  /// Rebuild the queues instead of adding what they lack. Fully expired ones keep their offsets.
  bool rebuild = false;
  /// Leave all other queues, and the index, alone.
  std::optional<std::string> topic;
  std::optional<std::int32_t> queue_id;
  /// Only count what would be done. Takes no lock.
  bool dry_run = false;
  /// If set, go on dispatching beside a Writer that does not dispatch, until this returns false.
  /// It is asked many times a second.
  std::function<bool()> keep_following;
};

struct ReputResult {
  std::int64_t scanned = 0;     ///< Records read.
  std::int64_t dispatched = 0;  ///< Records that got a queue entry.
  std::int64_t keys = 0;        ///< Entries added to the index.
  /// One sentence for each queue that could not be completed, for example at a gap in its
  /// offsets. A queue is never shifted to close one.
  std::vector<std::string> problems;
  /// A broker serves them only once topics.json lists them. One that has no queues either was
  /// deleted, and is dispatched only if `topic` names it.
  std::vector<std::string> unlisted_topics;
};

/// Gives queues and index whatever they lack, however far each single queue lags.
MQSTORE_API ReputResult reput(const std::filesystem::path& store, const ReputOptions& options = {},
                              const StoreOptions& store_options = {});

/// maxHashSlotNum and maxIndexNum. If only one is given, there are four entries to a slot.
struct IndexShape {
  std::optional<std::int32_t> slots, entries;
};

struct RebuildIndexResult {
  std::int64_t scanned = 0, keys = 0, files = 0;
};

/// Builds a new key index, and replaces the old one. Without a shape it keeps the one it has. It
/// also adds the entries that the queues lack, as reput() does. Those are written directly, and a
/// missing index/ is renamed into place, so undo_repair() takes back neither.
MQSTORE_API RebuildIndexResult rebuild_index(const std::filesystem::path& store,
                                             const IndexShape& shape = {},
                                             const StoreOptions& store_options = {});

}  // namespace mqstore
