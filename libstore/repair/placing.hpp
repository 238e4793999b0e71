#pragma once

#include "libstore/repair/repair_plan.hpp"

// Putting records where they belong, from the store's files or from sources. The plan's survey
// already shows them there.
namespace mqstore {

/// Adds the actions. Throws damaged if it is in doubt which files are the log.
void plan_placing(RepairPlan& plan);

/// For a plan that is complete. One that changes nothing leaves the evidence, and needs no note.
void plan_refusals(RepairPlan& plan);
void stage_refusals(const RepairPlan& plan, JournalDraft& draft);

/// Stages the bytes that a segment gets from other files, and returns where they are, in no order.
[[nodiscard]] std::vector<io::Extent> stage_placing(const Segment& segment, JournalDraft& draft);

}  // namespace mqstore
