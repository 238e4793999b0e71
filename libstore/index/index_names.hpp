#pragma once

#include <string>

#include "mqstore/position.hpp"

namespace mqstore {

/// The name for an index file whose first record was stored at `stored`, to follow `previous`
/// (empty for the first).
///
/// A broker names a file by the local time of its creation and loads files in name order, so ours
/// must sort after the older ones and before any that a broker makes later. The record's time meets
/// both, and gives the same names on every run.
[[nodiscard]] std::string next_index_name(const std::string& previous, Timestamp stored);

}  // namespace mqstore
