#include "formats/filter/java_numbers.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>

#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

// The zero of each script whose digits are one UTF-16 unit. Full-width digits are the last.
constexpr std::array<char32_t, 37> kZeros = {
    0x30,   0x660,  0x6F0,  0x7C0,  0x966,  0x9E6,  0xA66,  0xAE6,  0xB66,  0xBE6,
    0xC66,  0xCE6,  0xD66,  0xDE6,  0xE50,  0xED0,  0xF20,  0x1040, 0x1090, 0x17E0,
    0x1810, 0x1946, 0x19D0, 0x1A80, 0x1A90, 0x1B50, 0x1BB0, 0x1C40, 0x1C50, 0xA620,
    0xA8D0, 0xA900, 0xA9D0, 0xA9F0, 0xAA50, 0xABF0, 0xFF10};

std::optional<int> digit_value(char32_t point) {
  for (const char32_t zero : kZeros) {
    if (point >= zero && point < zero + 10) return static_cast<int>(point - zero);
  }
  return std::nullopt;
}

bool take_minus_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

std::optional<double> parse_magnitude(std::string_view text) {
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text == "Infinity") return std::numeric_limits<double>::infinity();
  if (!text.empty() && text.find_last_of("dDfF") == text.size() - 1) text.remove_suffix(1);
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex && text.find_first_of("pP") == std::string_view::npos) return std::nullopt;
  const std::string_view digits = text.substr(hex ? 2 : 0);
  // from_chars would also take a second sign, "inf" and "nan".
  if (digits.empty() ||
      (digits[0] != '.' && !std::isxdigit(static_cast<unsigned char>(digits[0])))) {
    return std::nullopt;
  }
  double value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(
      digits.data(), end, value, hex ? std::chars_format::hex : std::chars_format::general);
  if (stop != end) return std::nullopt;
  // Out of range is infinity or zero to Java, and from_chars does not say which.
  return error == std::errc{} ? value : std::strtod(std::string(text).c_str(), nullptr);
}

}  // namespace

std::optional<std::int64_t> parse_java_long(std::string_view text) {
  const int sign = take_minus_sign(text) ? -1 : 1;
  if (text.empty()) return std::nullopt;
  std::int64_t value = 0;
  while (!text.empty()) {
    const std::optional<int> digit = digit_value(take_code_point(text));
    if (!digit || __builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, sign * *digit, &value)) {
      return std::nullopt;
    }
  }
  return value;
}

std::optional<double> parse_java_double(std::string_view text) {
  text = trim(text);
  const bool negative = take_minus_sign(text);
  const std::optional<double> magnitude = parse_magnitude(text);
  if (!magnitude) return std::nullopt;
  return negative ? -*magnitude : *magnitude;
}

int compare_java_doubles(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return int{std::isnan(a)} - int{std::isnan(b)};
  if (a != b) return a < b ? -1 : 1;
  return int{std::signbit(b)} - int{std::signbit(a)};
}

}  // namespace mqstore
