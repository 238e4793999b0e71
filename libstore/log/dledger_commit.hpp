#pragma once

#include "libstore/log/scanner.hpp"

namespace mqstore {

/// Where the entries end that a DLedger node has recorded as committed. A new leader may replace
/// later ones, so they must not be dispatched. kNoLimit for a plain log, or if nothing is recorded.
[[nodiscard]] LogOffset committed_end(const Store& store);

}  // namespace mqstore
