#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace mqstore {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

[[nodiscard]] bool is_utf8(std::string_view bytes);

[[nodiscard]] inline bool is_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; });
}

[[nodiscard]] char32_t take_wide_code_point(std::string_view& text);

/// Removes the first code point of `text`, which is not empty. Malformed bytes give U+FFFD.
[[nodiscard]] inline char32_t take_code_point(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first >= 0x80) return take_wide_code_point(text);
  text.remove_prefix(1);
  return first;
}

void append_code_point(std::string& out, char32_t point);

/// `text` with control characters, direction overrides and malformed bytes written as escapes, so
/// that it cannot drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace mqstore
