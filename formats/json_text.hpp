#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "formats/byte_block.hpp"

// Writes JSON values straight into memory that the caller has reserved. Each returns the end. The
// usual cases are inline: a message has twelve numbers and as many short strings.
namespace mqstore::json_text {

inline constexpr std::size_t kMaxIntegerBytes = 20;

/// Enough room for put_string() of this many bytes.
[[nodiscard]] constexpr std::size_t string_room(std::size_t bytes) { return 6 * bytes + 32; }

namespace detail {

/// The bytes that cannot simply be copied.
inline constexpr auto kIsSpecial = [](ByteBlock c) {
  using Unsigned = unsigned char __attribute__((vector_size(16)));
  // One more turns DEL negative, like the bytes above it, so one comparison finds all the controls.
  const auto next = std::bit_cast<ByteBlock>(std::bit_cast<Unsigned>(c) + 1);
  return (next < ' ' + 1) | (c == '"') | (c == '\\');
};

/// The decimal digits of its index, one in each byte, the first in the lowest.
extern const std::array<std::uint32_t, 10'000> kFourDigits;

[[nodiscard]] inline std::uint64_t eight_digits(std::uint32_t value) {
  return kFourDigits[value / 10'000] | std::uint64_t{kFourDigits[value % 10'000]} << 32;
}

/// Writes eight bytes, of which the digits without the first `skipped` count.
inline char* put_digits(char* out, std::uint64_t digits, std::size_t skipped) {
  const std::uint64_t text = (digits | 0x3030303030303030) >> 8 * skipped;
  std::memcpy(out, &text, sizeof text);
  return out + 8 - skipped;
}

/// For a number from 1 to 10^8 - 1.
inline char* put_first_digits(char* out, std::uint64_t number) {
  const std::uint64_t digits = eight_digits(static_cast<std::uint32_t>(number));
  return put_digits(out, digits, lowest_bit(digits) / 8);
}

char* put_any_integer(char* out, std::int64_t value);
char* put_escaped(char* out, std::string_view text, bool replace_malformed);

[[gnu::always_inline]] inline char* put_quoted(char* out, std::string_view text,
                                               bool replace_malformed) {
  *out++ = '"';
  if (copy_and_test(out, text, kIsSpecial)) return put_escaped(out, text, replace_malformed);
  out[text.size()] = '"';
  return out + text.size() + 1;
}

}  // namespace detail

[[gnu::always_inline]] inline char* put_integer(char* out, std::int64_t value) {
  using namespace detail;
  constexpr std::uint64_t kEightDigits = 100'000'000;
  const auto number = static_cast<std::uint64_t>(value);
  if (number < 10) {
    *out = static_cast<char>('0' + number);
    return out + 1;
  }
  if (number < kEightDigits) return put_first_digits(out, number);
  if (number >= kEightDigits * kEightDigits) return put_any_integer(out, value);
  const auto last = static_cast<std::uint32_t>(number % kEightDigits);
  return put_digits(put_first_digits(out, number / kEightDigits), eight_digits(last), 0);
}

/// A quoted string. Malformed UTF-8 becomes U+FFFD, as it does in Java.
[[gnu::always_inline]] inline char* put_string(char* out, std::string_view text) {
  return detail::put_quoted(out, text, true);
}

/// Like put_string(), but gives up and returns null if `text` is not UTF-8.
[[gnu::always_inline]] inline char* put_string_if_utf8(char* out, std::string_view text) {
  return detail::put_quoted(out, text, false);
}

}  // namespace mqstore::json_text
