#pragma once

#include <string>

#include "cli/text/terminal.hpp"
#include "mqstore/summary.hpp"

namespace mqstore::cli {

struct TopicTotal {
  std::string topic;
  std::int64_t queues = 0, messages = 0, bytes = 0;
};

/// Largest first. Light queues are left out: they take no room of their own in the log.
[[nodiscard]] std::vector<TopicTotal> topic_totals(const StoreSummary& summary);
/// Furthest behind first.
[[nodiscard]] std::vector<GroupSummary> group_totals(const StoreSummary& summary);

/// Fits one screen, unless it is to list `all` topics and groups.
[[nodiscard]] std::string overview_text(const StoreSummary& summary, const Terminal& terminal,
                                        bool all);

}  // namespace mqstore::cli
