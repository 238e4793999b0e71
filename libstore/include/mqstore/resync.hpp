#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "mqstore/check.hpp"

// Making a stopped replica follow its master again, or seeding a new one.
namespace mqstore {

struct ResyncChoices {
  /// Compares every byte that both logs have. Else only the end, samples, and what lies near a
  /// difference.
  bool compare_all = false;
  /// The master's broker.conf, if its log lies elsewhere. StoreOptions has the replica's.
  std::filesystem::path master_conf;
};

struct ResyncReport {
  std::vector<RepairAction> actions;  ///< Empty if there was nothing to do. See mqstore-resync(1).
  std::vector<Finding> warnings;
  std::optional<LogOffset> fork_offset;  ///< Where the two histories part.
  std::int64_t discarded = 0;            ///< Messages that only the replica had.
  std::filesystem::path saved_to;        ///< Their JSON Lines; empty if there are none.
  std::int64_t copied_bytes = 0;         ///< Of the log, less what an interrupted run had copied.
  std::int64_t needed_bytes = 0;         ///< An estimate of the disk space that it takes.
  LogSpan log;                           ///< The replica's, afterwards.
  std::vector<LogSpan> not_compared;     ///< Both have it, and only samples were compared.
};

/// What resync() would do. Never writes.
[[nodiscard]] MQSTORE_API ResyncReport plan_resync(const std::filesystem::path& replica,
                                                   const std::filesystem::path& master,
                                                   const ResyncChoices& choices = {},
                                                   const StoreOptions& options = {});

/// Makes the log of `replica`, which may be absent or empty, equal to that of `master`, and brings
/// its other files along. The master is only read, and may be running. If it is interrupted, the
/// same call goes on; undo_repair() takes it back. Throws damaged if the master must be repaired
/// first, and bad_input if it cannot be this replica's master.
MQSTORE_API ResyncReport resync(const std::filesystem::path& replica,
                                const std::filesystem::path& master,
                                const ResyncChoices& choices = {},
                                const StoreOptions& options = {});

}  // namespace mqstore
