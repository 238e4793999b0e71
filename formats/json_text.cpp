#include "formats/json_text.hpp"

#include <fmt/compile.h>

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

using Words = std::uint64_t __attribute__((vector_size(16)));

/// Which of the sixteen bytes at `from` are special, after copying them to `out`.
inline Block copy_block(char* out, const char* from) {
  Block block;
  std::memcpy(&block, from, sizeof block);
  std::memcpy(out, &block, sizeof block);
  return is_special(block);
}

inline bool is_clear(Block special) {
  const auto words = std::bit_cast<Words>(special);
  return (words[0] | words[1]) == 0;
}

/// Copies the first and the last sizeof(Word) bytes, which may overlap, and tests them together.
template <typename Word>
bool copy_ends_if_ordinary(char* out, std::string_view text) {
  constexpr std::uint64_t kFiller = sizeof(Word) == 8 ? 0 : 0x2020202000000000;  // Spaces.
  Word head = 0, tail = 0;
  const std::size_t tail_at = text.size() - sizeof(Word);
  std::memcpy(&head, text.data(), sizeof head);
  std::memcpy(&tail, text.data() + tail_at, sizeof tail);
  std::memcpy(out, &head, sizeof head);
  std::memcpy(out + tail_at, &tail, sizeof tail);
  return is_clear(is_special(std::bit_cast<Block>(Words{head | kFiller, tail | kFiller})));
}

/// Copies the ordinary bytes at the start of `text` and returns their number. May write 16 more.
inline std::size_t copy_ordinary(char* out, std::string_view text) {
  const std::size_t size = text.size();
  std::size_t at = 0;
  for (; at + sizeof(Block) <= size; at += sizeof(Block)) {
    const Block special = copy_block(out + at, text.data() + at);
    if (is_clear(special)) continue;
    const auto words = std::bit_cast<Words>(special);
    return at + (words[0] != 0 ? std::countr_zero(words[0]) : 64 + std::countr_zero(words[1])) / 8;
  }
  // What is left is most often ordinary too, which one overlapping step shows.
  if (at == size) return size;
  if (at > 0      ? is_clear(copy_block(out + size - sizeof(Block), &text[size - sizeof(Block)]))
      : size >= 8 ? copy_ends_if_ordinary<std::uint64_t>(out, text)
                  : size >= 4 && copy_ends_if_ordinary<std::uint32_t>(out, text)) {
    return size;
  }
  for (; at < size && is_special(static_cast<signed char>(text[at])) == 0; ++at) out[at] = text[at];
  return at;
}

/// The eight decimal digits of a number below 10^8, one in each byte, the first in the lowest. The
/// halves are divided side by side, by multiplying with reciprocals.
inline std::uint64_t eight_digits(std::uint64_t value) {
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

/// Goes on from the first special byte, and closes the string.
[[gnu::noinline]] char* put_rest(char* out, std::string_view text, bool replace_malformed) {
  constexpr char32_t kEndOfControls = 0xA0;  // DEL and the C1 controls can drive a terminal too.
  while (!text.empty()) {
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
    const std::size_t ordinary = copy_ordinary(out, text);
    out += ordinary;
    text.remove_prefix(ordinary);
  }
  return put(out, "\"");
}

inline char* put_quoted(char* out, std::string_view text, bool replace_malformed) {
  *out++ = '"';
  const std::size_t ordinary = copy_ordinary(out, text);
  if (ordinary == text.size()) return put(out + text.size(), "\"");
  return put_rest(out + ordinary, text.substr(ordinary), replace_malformed);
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
