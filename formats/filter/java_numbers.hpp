#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Numbers as Java reads and orders them, which decides what a consumer's filter lets through.
namespace mqstore {

/// Long.valueOf: an optional sign, then digits of any script, and no spaces.
[[nodiscard]] std::optional<std::int64_t> parse_java_long(std::string_view text);

/// Double.valueOf: outer spaces, NaN, Infinity, hex floats and a d or f suffix are all accepted.
[[nodiscard]] std::optional<double> parse_java_double(std::string_view text);

/// Double.compare: NaN is above everything and equals itself, and -0.0 is below 0.0.
[[nodiscard]] int compare_java_doubles(double a, double b);

}  // namespace mqstore
