#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace mqstore {

inline constexpr std::string_view kDefaultDelayLevels =
    "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h";

/// A messageDelayLevel setting in milliseconds, level 1 first. Nothing if it is malformed.
[[nodiscard]] std::optional<std::vector<std::int64_t>> parse_delay_levels(std::string_view text);

}  // namespace mqstore
