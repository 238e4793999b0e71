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

[[nodiscard]] std::string in_lower_case(std::string text);

/// Decimal, even with leading zeros.
[[nodiscard]] std::int64_t parse_number(std::string_view text, std::int64_t min, std::int64_t max);

/// Bytes, or a number with KiB, MiB, GiB or TiB.
[[nodiscard]] std::int64_t parse_size(std::string_view text);

/// Seconds, which may have a fraction, as milliseconds.
[[nodiscard]] std::int64_t parse_seconds(std::string_view text);

/// The day, minute, second or millisecond that a time names.
struct NamedTime {
  Timestamp first = 0, last = 0;
  bool is_guessed = false;  ///< A bare number, whose unit was taken from its length.
};

/// The forms are listed in mqstore(1). Without a zone it is local time.
[[nodiscard]] NamedTime parse_time(std::string_view text);

}  // namespace mqstore::cli
