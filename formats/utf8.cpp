#include "formats/utf8.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <boost/locale/utf.hpp>
#include <iterator>

namespace mqstore {
namespace {

namespace utf = boost::locale::utf;

bool is_terminal_control(char32_t point) {
  return point < 0x20 || (point >= 0x7F && point < 0xA0) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

}  // namespace

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

char32_t take_wide_code_point(std::string_view& text) {
  const char* next = text.data();
  const utf::code_point point = utf::utf_traits<char>::decode(next, text.data() + text.size());
  const bool malformed = point == utf::illegal || point == utf::incomplete;
  text.remove_prefix(malformed ? 1 : next - text.data());
  return malformed ? kReplacementCharacter : point;
}

void append_code_point(std::string& out, char32_t point) {
  utf::utf_traits<char>::encode(point, std::back_inserter(out));
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view before = text;
    const char32_t point = take_code_point(text);
    const std::size_t length = before.size() - text.size();
    if (point == '\n') {
      out += "\\n";
    } else if (point == '\t') {
      out += "\\t";
    } else if (length == 1 && (point == kReplacementCharacter || is_terminal_control(point))) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(before.front()));
    } else if (is_terminal_control(point)) {
      out += fmt::format("\\u{:04x}", static_cast<unsigned>(point));
    } else {
      out += before.substr(0, length);
    }
  }
  return out;
}

}  // namespace mqstore
