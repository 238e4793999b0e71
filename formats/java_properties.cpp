#include "formats/java_properties.hpp"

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

/// Removes and unescapes what precedes the first unescaped character of `stops`.
std::string take_unescaped(std::string_view& text, std::string_view stops, bool* has_bad_escape) {
  constexpr std::string_view kLetters = "tnrf", kMeanings = "\t\n\r\f";
  std::string out;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    const bool escaped = text.front() == '\\' && text.size() > 1;
    const char c = text[escaped ? 1 : 0];
    text.remove_prefix(escaped ? 2 : 1);
    std::uint16_t unit = 0;
    if (escaped && c == 'u' && text.size() >= 4 &&
        std::from_chars(text.data(), text.data() + 4, unit, 16).ptr == text.data() + 4) {
      append_code_point(out, unit);
      text.remove_prefix(4);
    } else {
      if (escaped && c == 'u' && has_bad_escape != nullptr) *has_bad_escape = true;
      const std::size_t letter = escaped ? kLetters.find(c) : std::string_view::npos;
      out += letter == std::string_view::npos ? c : kMeanings[letter];
    }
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

}  // namespace mqstore
