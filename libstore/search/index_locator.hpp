#pragma once

#include "libstore/search/locator.hpp"

namespace mqstore {

/// Finds the key in these topics, and in others only where it scans.
[[nodiscard]] std::unique_ptr<Locator> index_locator(const CommitLog& log,
                                                     const std::vector<std::string>& topics,
                                                     std::string_view key);

}  // namespace mqstore
