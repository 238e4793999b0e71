#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "mqstore/position.hpp"

// Quantities for people. Offsets are not among them: those get pasted, so they stay bare.
namespace mqstore::cli {

[[nodiscard]] inline Timestamp current_time() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

/// "912 B", "1.5 MiB", "240 GiB".
[[nodiscard]] std::string human_size(std::int64_t bytes);

/// "1,234,567".
[[nodiscard]] std::string human_count(std::int64_t count);

/// "1 queue", "2,048 queues". Give `plural` where adding "s" is wrong.
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun,
                                  std::string_view plural = {});

/// The zone that local time has now: "+0800".
[[nodiscard]] std::string local_zone();

/// The title of a column of times: "STORED (+0800)".
[[nodiscard]] inline std::string time_title(std::string_view title) {
  return std::string(title) + " (" + local_zone() + ")";
}

/// "2025-03-01 14:05:09" in local time, which the time options accept as it stands. Its zone
/// follows if that is not local_zone(), as for summer time in winter.
[[nodiscard]] std::string human_time(Timestamp time);

/// The same with milliseconds.
[[nodiscard]] std::string precise_time(Timestamp time);

/// The same with milliseconds and the local zone: "2025-03-01 14:05:09.000 +0800".
[[nodiscard]] std::string zoned_time(Timestamp time);

/// The two largest units: "250ms", "42s", "5m 3s", "3d 4h".
[[nodiscard]] std::string human_duration(std::int64_t milliseconds);

/// "5m 3s ago", or "in 2h".
[[nodiscard]] std::string human_age(Timestamp time, Timestamp now);

/// `share` (0 to 1) of `width` cells, in eighths of a cell. Only zero draws nothing.
[[nodiscard]] std::string draw_bar(double share, std::size_t width);

/// One cell for each value, as high as its share of the largest. Zero is a dot.
[[nodiscard]] std::string sparkline(std::span<const std::int64_t> values);

}  // namespace mqstore::cli
