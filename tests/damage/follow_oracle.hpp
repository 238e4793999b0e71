#pragma once

#include "mqstore/compare.hpp"
#include "mqstore/resync.hpp"
#include "tests/damage/histories.hpp"

namespace mqstore::damage {

/// Throws Broken if the comparison calls two copies identical, or trusts one, while the other has
/// an intact message that it lacks.
void judge_comparison(const Sample& sample, const Fork& fork, const Files& a, const Files& b,
                      const Comparison& found);

/// Throws Broken unless the replica has the master's log and queue entries, and each message that
/// only it had `before` is still there, or is in the saved file.
void judge_resync(const Sample& sample, const Fork& fork, const Files& master, const Files& before,
                  const Files& after, const ResyncReport& report);

/// Why the replica must not be made to follow this master, or null if it may.
[[nodiscard]] const char* obstacle_to_resync(const Sample& sample, const Fork& fork,
                                             const Files& master, const Files& replica);

}  // namespace mqstore::damage
