#include "formats/json_text.hpp"

#include <fmt/compile.h>

#include "formats/buffer.hpp"
#include "formats/utf8.hpp"

namespace mqstore::json_text::detail {
namespace {

char* put_escape(char* out, char32_t point) {
  switch (point) {
    case '"':
      return put(out, "\\\"");
    case '\\':
      return put(out, "\\\\");
    case '\n':
      return put(out, "\\n");
    case '\r':
      return put(out, "\\r");
    case '\t':
      return put(out, "\\t");
    default:
      return fmt::format_to(out, FMT_COMPILE("\\u{:04x}"), static_cast<unsigned>(point));
  }
}

}  // namespace

constinit const std::array<std::uint32_t, 10'000> kFourDigits = [] {
  std::array<std::uint32_t, 10'000> table{};
  for (std::uint32_t n = 0; n < table.size(); ++n) {
    table[n] = n / 1000 | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
  }
  return table;
}();

char* put_any_integer(char* out, std::int64_t value) {
  return fmt::format_to(out, FMT_COMPILE("{}"), value);
}

/// Writes `text` and the closing quote.
char* put_escaped(char* out, std::string_view text, bool replace_malformed) {
  constexpr char32_t kEndOfControls = 0xA0;  // DEL and the C1 controls can drive a terminal too.
  for (;;) {
    const std::size_t ordinary = find_marked(text, kIsSpecial);
    out = put_short(out, text.substr(0, ordinary));
    text.remove_prefix(ordinary);
    if (text.empty()) return put(out, "\"");

    const std::string_view before = text;
    const char32_t point = take_code_point(text);
    const std::size_t length = before.size() - text.size();
    if (point >= kEndOfControls && length > 1) {
      out = put_short(out, before.substr(0, length));
    } else if (point < kEndOfControls || replace_malformed) {
      out = put_escape(out, point);
    } else {
      return nullptr;
    }
  }
}

}  // namespace mqstore::json_text::detail
