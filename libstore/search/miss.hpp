#pragma once

#include "libstore/log/commit_log.hpp"
#include "mqstore/selection.hpp"

namespace mqstore {

/// Adds to the summary of a finished search why it found nothing, or began later than asked.
[[nodiscard]] SelectionReport explain(const CommitLog& log, const Selection& selection,
                                      const SelectionSummary& summary);

}  // namespace mqstore
