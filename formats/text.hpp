#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mqstore {

/// The whole of `text` as a decimal integer that fits Int. Leading zeros do not mean octal.
template <typename Int = std::int64_t>
[[nodiscard]] std::optional<Int> parse_decimal(std::string_view text) {
  Int value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

/// Removes and returns what precedes the first `separator`, or all of `text` if there is none.
[[nodiscard]] inline std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t at = text.find(separator);
  const std::string_view piece = text.substr(0, at);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + 1);
  return piece;
}

/// Removes a field that ends at a tab. Nothing unless it is a number from `min` to `max`.
[[nodiscard]] inline std::optional<std::int64_t> take_number_field(std::string_view& text,
                                                                   std::int64_t min,
                                                                   std::int64_t max) {
  const auto number = parse_decimal(take_until(text, '\t'));
  return number && *number >= min && *number <= max ? number : std::nullopt;
}

/// Whether `word` is one of `words`, which single spaces separate.
[[nodiscard]] inline bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_until(words, ' ') == word) return true;
  }
  return false;
}

/// Visits the non-empty pieces between separators.
template <typename Visit>
void for_each_piece(std::string_view text, char separator, Visit&& visit) {
  while (!text.empty()) {
    const std::string_view piece = take_until(text, separator);
    if (!piece.empty()) visit(piece);
  }
}

/// Like Java's String.trim: drops characters up to U+0020 from both ends.
[[nodiscard]] inline std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

/// Compares ASCII letters without their case.
[[nodiscard]] inline bool equal_but_for_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](char x, char y) { return lower(x) == lower(y); });
}

}  // namespace mqstore
