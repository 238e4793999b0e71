#pragma once

#include "libstore/replay/entry_points.hpp"

namespace mqstore::cli {

/// Loads the library on the first call. It needs OpenSSL, which takes longer to load than a
/// look-up takes to run.
[[nodiscard]] const SendingFunctions& producer_library();

}  // namespace mqstore::cli
