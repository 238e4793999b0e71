#pragma once

#include <deque>

#include "libstore/verify/refused_records.hpp"
#include "libstore/verify/source_warnings.hpp"
#include "libstore/verify/survey.hpp"

namespace mqstore {

/// Bytes for one segment. Without a source, they are zeros.
struct HealingTake {
  LogSpan span;
  const HealSource* source = nullptr;
  std::int64_t messages = 0;
  bool is_replacement = false;  ///< Of one whole record that the log has.
};

/// One pass over the gaps of a survey. The result is in the order in which it is laid over the log.
[[nodiscard]] std::vector<HealingTake> run_healing_round(const Survey& survey,
                                                         std::deque<SourceState>& sources,
                                                         std::int64_t segment_bytes,
                                                         SourceWarnings& warnings,
                                                         RefusedRecords& refused);

}  // namespace mqstore
