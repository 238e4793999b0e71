#pragma once

#include "libstore/search/index_locator.hpp"

namespace mqstore {

struct TimeRange {
  LogRange range;
  /// Whether the times outside `range` were all checked. If not, some were only sampled.
  bool is_certain = true;
};

/// The part of the log that holds the records with the store times of `selection`, even if the
/// broker's clock has jumped.
[[nodiscard]] TimeRange find_time_range(const CommitLog& log, const Selection& selection,
                                        Check check);

}  // namespace mqstore
