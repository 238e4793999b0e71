#include "formats/json_text.hpp"

#include <fmt/compile.h>

#include <array>
#include <bit>
#include <cstring>

#include "formats/buffer.hpp"
#include "formats/short_text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::json_text {
namespace {

// Sixteen-byte vectors are part of every x86-64 and ARM64, so no run-time choice is needed.
using Block = signed char __attribute__((vector_size(16)));

/// Whether a byte cannot simply be copied. Bytes from 0x80 on are negative, so they count.
constexpr auto is_special(auto c) { return (c < ' ') | (c == '"') | (c == '\\') | (c == 0x7F); }

using Halves = std::array<std::uint64_t, 2>;

/// Writes all sixteen bytes, and returns how many come before the first special one.
std::size_t copy_block(char* out, Block block) {
  std::memcpy(out, &block, sizeof block);
  const auto special = std::bit_cast<Halves>(is_special(block));
  return special[0] != 0 ? std::countr_zero(special[0]) / 8 : 8 + std::countr_zero(special[1]) / 8;
}

/// Copies the ordinary bytes at the start of `text` and returns their number. May write 16 more.
inline std::size_t copy_ordinary(char* out, std::string_view text) {
  std::size_t at = 0;
  for (; at + sizeof(Block) <= text.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, text.data() + at, sizeof block);
    if (const std::size_t ordinary = copy_block(out + at, block); ordinary < sizeof block) {
      return at + ordinary;
    }
  }
  if (at == text.size()) return at;
  // The rest is filled up with zeros, which are special and so end the count.
  text.remove_prefix(at);
  using Words = std::uint64_t __attribute__((vector_size(16)));
  const Words rest{load_short(text.substr(0, 8)), text.size() > 8 ? load_short(text.substr(8)) : 0};
  return at + copy_block(out + at, std::bit_cast<Block>(rest));
}

/// The eight decimal digits of a number below 10^8, one in each byte, the first in the lowest. The
/// halves are divided side by side, by multiplying with reciprocals.
std::uint64_t eight_digits(std::uint64_t value) {
  const std::uint64_t fours = value / 10'000 | (value % 10'000) << 32;
  const std::uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000007F0000007F;
  const std::uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000F;
  return tens | (pairs - 10 * tens) << 8;
}

/// Writes eight bytes, of which the digits without the first `skipped` count.
char* put_digits(char* out, std::uint64_t digits, int skipped) {
  const std::uint64_t text = (digits | 0x3030303030303030) >> 8 * skipped;
  std::memcpy(out, &text, sizeof text);
  return out + 8 - skipped;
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

// A message has twelve numbers, which through fmt were a quarter of the time of `dump`.
char* put_integer(char* out, std::int64_t value) {
  constexpr std::int64_t kEightDigits = 100'000'000;
  if (value >= 0 && value < 10) {
    *out = static_cast<char>('0' + value);
    return out + 1;
  }
  if (value < 0 || value >= kEightDigits * kEightDigits) {
    return fmt::format_to(out, FMT_COMPILE("{}"), value);
  }
  const bool is_long = value >= kEightDigits;
  const std::uint64_t first = eight_digits(is_long ? value / kEightDigits : value);
  out = put_digits(out, first, std::countr_zero(first) / 8);
  return is_long ? put_digits(out, eight_digits(value % kEightDigits), 0) : out;
}

char* put_string(char* out, std::string_view text) { return put_quoted(out, text, true); }

char* put_string_if_utf8(char* out, std::string_view text) { return put_quoted(out, text, false); }

}  // namespace mqstore::json_text
