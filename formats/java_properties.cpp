#include "formats/java_properties.hpp"

#include <fmt/core.h>

#include <charconv>

#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

constexpr std::string_view kSpaces = " \t\f";

std::string_view skip_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kSpaces), text.size()));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return skip_spaces(line);
}

bool continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

/// Removes `prefix` and the four hex digits after it, if `text` begins with those.
std::optional<char32_t> take_unit(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix) || text.size() < prefix.size() + 4) return std::nullopt;
  const char* digits = text.data() + prefix.size();
  std::uint16_t unit = 0;
  if (std::from_chars(digits, digits + 4, unit, 16).ptr != digits + 4) return std::nullopt;
  text.remove_prefix(prefix.size() + 4);
  return unit;
}

/// Removes and unescapes what precedes the first unescaped character of `stops`.
std::string take_unescaped(std::string_view& text, std::string_view stops, bool* has_bad_escape) {
  constexpr std::string_view kLetters = "tnrf", kMeanings = "\t\n\r\f";
  std::string out;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    if (auto unit = take_unit(text, "\\u")) {
      const bool is_first_of_pair = (*unit & 0xFC00) == 0xD800;
      if (const auto second = is_first_of_pair ? take_unit(text, "\\u") : std::nullopt) {
        unit = 0x10000 + ((*unit & 0x3FF) << 10) + (*second & 0x3FF);
      }
      append_code_point(out, *unit);
      continue;
    }
    const bool escaped = text.front() == '\\' && text.size() > 1;
    const char c = text[escaped ? 1 : 0];
    text.remove_prefix(escaped ? 2 : 1);
    if (escaped && c == 'u' && has_bad_escape != nullptr) *has_bad_escape = true;
    const std::size_t letter = escaped ? kLetters.find(c) : std::string_view::npos;
    out += letter == std::string_view::npos ? c : kMeanings[letter];
  }
  return out;
}

}  // namespace

JavaProperties parse_java_properties(std::string_view text, bool* has_bad_escape) {
  JavaProperties properties;
  while (!text.empty()) {
    std::string line(take_line(text));
    if (line.empty() || line.front() == '#' || line.front() == '!') continue;
    while (continues(line)) {
      line.pop_back();
      line += take_line(text);
    }
    std::string_view rest = line;
    std::string key = take_unescaped(rest, "=: \t\f", has_bad_escape);
    rest = skip_spaces(rest);
    if (rest.starts_with('=') || rest.starts_with(':')) rest.remove_prefix(1);
    rest = skip_spaces(rest);
    properties.insert_or_assign(std::move(key), take_unescaped(rest, {}, has_bad_escape));
  }
  return properties;
}

std::string escape_java_property(std::string_view value) {
  const bool is_text = is_utf8(value);
  std::string out;
  while (!value.empty()) {
    const char byte = value.front();
    if (!is_text && static_cast<unsigned char>(byte) >= 0x80) {
      out += byte;
      value.remove_prefix(1);
      continue;
    }
    const std::uint32_t point = take_code_point(value);
    if (point >= 0x10000) {
      out += fmt::format("\\u{:04X}\\u{:04X}", 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF));
    } else if (point < ' ' || point > '~' || point == '\\' || (point == ' ' && out.empty())) {
      out += fmt::format("\\u{:04X}", point);
    } else {
      out += byte;
    }
  }
  return out;
}

}  // namespace mqstore
