#pragma once

#include <set>

#include "libstore/repair/repair_plan.hpp"

namespace mqstore {

/// Of the queues to rebuild, some need only the entries of their new stand-ins: the survey has
/// found all their other entries right. Stages just those entries, which needs no second pass over
/// the log, and returns these queues.
[[nodiscard]] std::set<const QueueVerdict*> stage_stand_in_entries(const RepairPlan& plan,
                                                                   JournalDraft& draft);

}  // namespace mqstore
