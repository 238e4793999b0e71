#pragma once

#include "libstore/layout/store.hpp"

namespace mqstore {

/// Where the last entry of any queue ends; the log's start if there is none.
[[nodiscard]] LogOffset end_of_queues(const Store& store, LogOffset log_start);

}  // namespace mqstore
