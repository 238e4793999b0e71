#pragma once

#include "libstore/repair/repair_plan.hpp"

// Putting records where they belong. The plan's survey already shows them there.
namespace mqstore {

/// Adds the actions. Throws damaged if it is in doubt which files are the log.
void plan_placing(RepairPlan& plan);

/// Stages the bytes that a segment gets from other files, and returns where they are, in no order.
[[nodiscard]] std::vector<io::Extent> stage_placing(const Segment& segment, JournalDraft& draft);

}  // namespace mqstore
