#pragma once

#include <set>

#include "mqstore/check.hpp"
#include "tests/damage/faults.hpp"

namespace mqstore::damage {

/// Judges a repaired store by the sound sample and the faults that struck it. It throws Broken
/// unless:
///
/// - Each record that no fault touched is unchanged, and at its offset in each of its queues.
/// - Each message that is no longer at its offset is listed as lost, and no other is.
/// - Each entry leads to a record, and each whole record is in a queue or is named.
///
/// Where the damaged bytes are also those of another history, no repair can know which is true.
/// The result names each such exception that the case needed.
[[nodiscard]] std::set<std::string> judge_repair(const Sample& sample, const Damaged& damaged,
                                                 const Files& repaired, const RepairReport& report);

}  // namespace mqstore::damage
