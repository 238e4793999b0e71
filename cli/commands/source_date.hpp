#pragma once

#include "mqstore/store_options.hpp"

namespace mqstore::cli {

/// Sets `fixed_time` from SOURCE_DATE_EPOCH, unless that is unset or empty. Throws bad_input.
[[nodiscard]] StoreOptions with_source_date(StoreOptions options);

}  // namespace mqstore::cli
