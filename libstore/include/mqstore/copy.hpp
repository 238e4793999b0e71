#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/position.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

enum class QueueStore { files, rocksdb };

/// Whatever is left unset stays as it is in the source.
struct CopyOptions {
  /// Only these topics, with their parked, retried and dead-letter messages.
  std::vector<std::string> topics;
  /// Only what was stored from `begin` to `end`, and what was parked earlier and still waits.
  std::optional<Timestamp> begin, end;

  std::optional<std::int64_t> segment_bytes, queue_file_entries;
  IndexShape index;
  std::optional<QueueStore> queue_store;
  /// Replaces bodies, keys, ids, the values of user properties and addresses with filler.
  bool redact = false;
};

struct CopyResult {
  std::int64_t copied = 0;  ///< Records, less stand-ins.
  std::int64_t bytes = 0;   ///< Of the new log.
  /// Records that hold the queue offset of a message which was left out, or lost earlier.
  std::int64_t stand_ins = 0;
  std::int64_t uncommitted = 0;  ///< Of `copied`, those after DLedger's committed index.
  std::int64_t waiting_timers = 0;
  bool offsets_changed = false;       ///< Some record has another log offset, and so another id.
  std::filesystem::path conf;         ///< Where `settings` are saved.
  std::vector<std::string> settings;  ///< "key=value" lines that the broker's conf needs.
};

/// Writes a new store into `destination`, an absent or empty directory. Each message keeps its
/// queue offset, each group its position, and what was pending stays so. The log is a plain one in
/// one directory. `store` is only read, and must be undamaged and not in use.
///
/// If this throws before the copy is complete, it removes what it has written. If it is killed,
/// neither mqstore nor a broker opens the unfinished copy, and the same call starts it again.
MQSTORE_API CopyResult copy_store(const std::filesystem::path& store,
                                  const std::filesystem::path& destination,
                                  const CopyOptions& options = {},
                                  const StoreOptions& store_options = {});

}  // namespace mqstore
