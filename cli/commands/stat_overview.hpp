#pragma once

#include <string>

#include "cli/framework/json_report.hpp"
#include "cli/text/terminal.hpp"
#include "mqstore/summary.hpp"

namespace mqstore::cli {

/// Fits one screen, unless it is to list `all` topics and groups.
[[nodiscard]] std::string overview_text(const StoreSummary& summary, const Terminal& terminal,
                                        bool all);

[[nodiscard]] Json overview_json(const StoreSummary& summary);

}  // namespace mqstore::cli
