#pragma once

#include <map>

#include "libstore/journal/draft.hpp"
#include "libstore/repair/patches.hpp"

namespace mqstore::check {

/// What a repair will do about a survey, from which it borrows. Making one writes nothing.
struct RepairPlan {
  /// Throws unsupported if the store's layout does not allow what it needs.
  RepairPlan(const Survey& surveyed, const RepairChoices& choices);

  enum class IndexWork { none, rebuild, remove };

  const Survey& survey;
  std::vector<Patch> patches;
  std::optional<LogOffset> drops_segments_after;
  std::vector<const QueueVerdict*> queues;  ///< Those to rebuild.
  IndexWork index = IndexWork::none;
  /// By name in config/: the new content, or nothing to remove the file.
  std::map<std::string, std::optional<std::string>> config_files;
  bool closes_store = false;
  RepairReport report;
};

/// Fills RepairPlan::config_files, and adds their actions.
void plan_config(RepairPlan& plan, const RepairChoices& choices);

// These record the plan's changes, and are called in this order. The log is sound before anything
// that keeps a broker from starting is taken away, so no step lets a start destroy more.
void stage_log(const RepairPlan& plan, Draft& draft);
/// Returns the end time of the index as it will be.
Timestamp stage_queues_and_index(const RepairPlan& plan, Draft& draft);
void stage_the_rest(const RepairPlan& plan, Timestamp index_time, Draft& draft);

}  // namespace mqstore::check
