#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "mqstore/position.hpp"

// Option values as people type them. Each throws bad_input, saying what was expected.
namespace mqstore::cli {

[[noreturn]] void reject_value(std::string_view text, std::string_view expected);

/// Anything but nothing: an unset shell variable must not widen a selection to everything.
[[nodiscard]] std::string parse_text(std::string_view text);

/// A topic, group or id, less the blanks that come with pasting.
[[nodiscard]] std::string parse_name(std::string_view text);

/// Decimal, even with leading zeros.
[[nodiscard]] std::int64_t parse_number(std::string_view text, std::int64_t min, std::int64_t max);

/// Bytes, or a number with KiB, MiB, GiB or TiB.
[[nodiscard]] std::int64_t parse_size(std::string_view text);

/// Seconds, which may have a fraction, as milliseconds.
[[nodiscard]] std::int64_t parse_seconds(std::string_view text);

/// Epoch milliseconds, ISO 8601, mqadmin's yyyy-MM-dd#HH:mm:ss:SSS, "now", or an age such as 15m.
/// Without a zone it is local time.
[[nodiscard]] Timestamp parse_time(std::string_view text);

}  // namespace mqstore::cli
