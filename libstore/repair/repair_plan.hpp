#pragma once

#include "libstore/config/epochs.hpp"
#include "libstore/journal/journal_draft.hpp"
#include "libstore/repair/patches.hpp"

namespace mqstore {

/// A remedy, worked out in detail and put in words. It borrows from the survey. Making one writes
/// nothing.
struct RepairPlan {
  /// Throws unsupported if the store's layout does not allow what the remedy needs.
  RepairPlan(const Survey& surveyed, Remedy chosen, Holes holes = Holes::stand_in);

  [[nodiscard]] bool rebuilds_queue_database() const;

  const Survey& survey;
  Remedy remedy;
  std::vector<Patch> patches;
  std::vector<std::string> op_records;  ///< Encoded. They follow the log's last record.
  LogOffset log_end;                    ///< After those.
  ConfigTexts config_files;
  /// The epoch files and DLedger's checkpoint, in the order of writing. Without a text, it goes.
  std::vector<std::pair<Path, std::optional<std::string>>> replica_files;
  std::optional<LogOffset> confirmed;  ///< The confirm offset, in controller mode.
  RepairReport report;
};

/// The part of a plan for delayed and half messages. Returns the positions that must be saved.
[[nodiscard]] std::vector<SavedPosition> plan_parked(RepairPlan& plan);

// The timer files' part of a plan and of its staging.
void plan_timers(RepairPlan& plan);
void stage_timers(const RepairPlan& plan, JournalDraft& draft);

// The same for epochs and DLedger's own files. The plan also gets its warnings about replicas.
void plan_replica_state(RepairPlan& plan);
void stage_replica_state(const RepairPlan& plan, JournalDraft& draft);

struct StagingOptions {
  bool has_staged_index = false;  ///< The new index is in the draft already.
  /// An entry keeps a tags code that the log cannot confirm, such as an ext address.
  bool keeps_tags_codes = true;
  bool closes_only_with_changes = false;
};

/// Records the plan's changes. The log is made sound before anything that keeps a broker from
/// starting is taken away, so no step lets a start destroy more.
void stage(const RepairPlan& plan, JournalDraft& draft, StagingOptions options = {});

}  // namespace mqstore
