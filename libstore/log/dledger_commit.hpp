#pragma once

#include "libstore/log/scanner.hpp"

namespace mqstore {

/// One value of `checkpoint` or `currterm`, trimmed; empty if there is none. Like DLedger, it reads
/// the .bak if the file is missing or empty.
[[nodiscard]] std::string read_dledger_state(const Path& file, const std::string& key,
                                             io::ReadErrors* errors);

/// Where the entries end that a DLedger node has recorded as committed. A new leader may replace
/// later ones, so they must not be dispatched. kNoLimit for a plain log, or if nothing is recorded.
[[nodiscard]] LogOffset committed_end(const Store& store);

}  // namespace mqstore
