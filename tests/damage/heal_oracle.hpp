#pragma once

#include <set>

#include "tests/damage/replicas.hpp"

namespace mqstore::damage {

/// Judges the first copy after a repair that had the others as sources. It throws Broken unless:
///
/// - Each record that is intact in any copy of the same history is there, byte for byte.
/// - No record of the fork is, and the log is no shorter.
/// - `healed` counts what came from the sources, and judge_repair() agrees with the rest.
///
/// The result names each exception that the case needed, because the bytes cannot tell the two
/// histories apart, or two versions of one record.
[[nodiscard]] std::set<std::string> judge_healing(const Sample& sample, const Replicas& replicas,
                                                  const Files& repaired,
                                                  const RepairReport& report);

/// A DLedger log can have no stand-ins, so what no peer has is left as it is, and reported. Then
/// judge_healing() checks only the records, and that no source had the rest.
[[nodiscard]] bool leaves_damage(const Sample& sample, const RepairReport& report);

/// Whether the first copy lacks a record that no source is proven to have.
[[nodiscard]] bool lacks_a_record_for_good(const Sample& sample, const Replicas& replicas);

}  // namespace mqstore::damage
