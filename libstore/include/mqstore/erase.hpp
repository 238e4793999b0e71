#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "mqstore/check.hpp"
#include "mqstore/selection.hpp"

// Taking single messages out of a store, with every offset left as it is.
namespace mqstore {

struct EraseChoices {
  /// Keeps no copy in any file of the store. Neither this nor an earlier change can then be undone.
  bool shred = false;
};

struct ErasedRecord {
  enum class Reason {
    selected,
    copy,     ///< The same message: parked, delivered, retried, or a dead letter.
    mention,  ///< A trace record, or the cancellation of a timer, that names it.
  };

  QueueKey queue;
  QueueOffset queue_offset;
  LogOffset log_offset;
  Reason reason = Reason::selected;
};

struct EraseReport {
  std::int64_t erased = 0;            ///< Records, with those of an interrupted run.
  std::vector<ErasedRecord> records;  ///< In log order, without those of an interrupted run.
  SelectionReport selection;
  std::int64_t needed_bytes = 0;  ///< An estimate of the disk space that it takes.
  /// With EraseChoices::shred: the other files in which bytes are overwritten, and those that may
  /// still hold some.
  std::vector<std::filesystem::path> cleaned;
  std::vector<Finding> not_cleaned;
};

/// What erase() would do. Never writes.
[[nodiscard]] MQSTORE_API EraseReport plan_erase(const std::filesystem::path& store,
                                                 const Selection& selection,
                                                 const EraseChoices& choices = {},
                                                 const StoreOptions& options = {});

/// Replaces the selected messages and their copies with stand-ins. Replicas and backups keep
/// theirs. If it is interrupted, the same call finishes it. Unless it shreds, undo_repair() takes
/// it back. Throws bad_input for a selection without any condition.
MQSTORE_API EraseReport erase(const std::filesystem::path& store, const Selection& selection,
                              const EraseChoices& choices = {}, const StoreOptions& options = {});

}  // namespace mqstore
