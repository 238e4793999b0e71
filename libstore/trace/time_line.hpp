#pragma once

#include <vector>

#include "libstore/trace/message_history.hpp"
#include "mqstore/trace.hpp"

namespace mqstore {

/// Sorted by time.
[[nodiscard]] std::vector<TraceEvent> time_line_of(const MessageHistory& message);

}  // namespace mqstore
