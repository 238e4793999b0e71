#include "formats/json_text.hpp"

#include <fmt/compile.h>

#include <array>
#include <bit>
#include <cstring>

#include "formats/buffer.hpp"
#include "formats/utf8.hpp"

namespace mqstore::json_text {
namespace {

// Sixteen-byte vectors are part of every x86-64 and ARM64, so no run-time choice is needed.
using Block = signed char __attribute__((vector_size(16)));
static_assert(std::endian::native == std::endian::little);

/// Whether a byte cannot simply be copied. Bytes from 0x80 on are negative, so they count.
constexpr auto is_special(auto c) { return (c < ' ') | (c == '"') | (c == '\\') | (c == 0x7F); }

constexpr auto kSpecial = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 256; ++c) table[c] = is_special(static_cast<signed char>(c)) != 0;
  return table;
}();

/// Copies the ordinary bytes at the start of `text` and returns their number. May write 16 more.
std::size_t copy_ordinary(char* out, std::string_view text) {
  std::size_t at = 0;
  for (; at + sizeof(Block) <= text.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, text.data() + at, sizeof block);
    std::memcpy(out + at, &block, sizeof block);
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(is_special(block));
    if (halves[0] != 0) return at + std::countr_zero(halves[0]) / 8;
    if (halves[1] != 0) return at + 8 + std::countr_zero(halves[1]) / 8;
  }
  for (; at < text.size() && !kSpecial[static_cast<unsigned char>(text[at])]; ++at) {
    out[at] = text[at];
  }
  return at;
}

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

char* put_quoted(char* out, std::string_view text, bool replace_malformed) {
  constexpr char32_t kEndOfControls = 0xA0;  // DEL and the C1 controls can drive a terminal too.
  *out++ = '"';
  for (;;) {
    const std::size_t ordinary = copy_ordinary(out, text);
    out += ordinary;
    text.remove_prefix(ordinary);
    if (text.empty()) break;
    const std::string_view before = text;
    const char32_t point = take_code_point(text);
    const std::size_t length = before.size() - text.size();
    if (point >= kEndOfControls && length > 1) {
      out = put(out, before.substr(0, length));
    } else if (point < kEndOfControls || replace_malformed) {
      out = put_escape(out, point);
    } else {
      return nullptr;
    }
  }
  *out++ = '"';
  return out;
}

}  // namespace

char* put_integer(char* out, std::int64_t value) {
  return fmt::format_to(out, FMT_COMPILE("{}"), value);
}

char* put_string(char* out, std::string_view text) { return put_quoted(out, text, true); }

char* put_string_if_utf8(char* out, std::string_view text) { return put_quoted(out, text, false); }

}  // namespace mqstore::json_text
