#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <tuple>

#include "formats/short_text.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Tests sixteen bytes in one step. Vectors of that width are part of every x86-64 and ARM64, so no
// run-time choice is needed. Nothing here reads outside the text that it is given.
namespace mqstore {

/// Comparing one with a character gives a block whose matching bytes are all ones.
using ByteBlock = signed char __attribute__((vector_size(16)));
using WordPair = std::uint64_t __attribute__((vector_size(16)));

inline constexpr std::size_t kByteBlockSize = sizeof(ByteBlock);

/// One bit for each byte of a comparison's result, the first in the lowest.
[[nodiscard]] inline unsigned bits_of(ByteBlock matches) {
#ifdef __SSE2__
  return _mm_movemask_epi8(std::bit_cast<__m128i>(matches));
#else
  const auto gather = [](std::uint64_t word) {
    return static_cast<unsigned>((word & kHighBits) * 0x0002040810204081 >> 56);
  };
  const auto words = std::bit_cast<WordPair>(matches);
  return gather(words[0]) | gather(words[1]) << 8;
#endif
}

/// `bits` is not 0.
[[nodiscard]] inline std::size_t lowest_bit(std::uint64_t bits) {
  return static_cast<unsigned>(__builtin_ctzll(bits));
}

/// Fewer than sixteen bytes, then zeros.
[[nodiscard, gnu::noinline]] inline ByteBlock load_partial_block(std::string_view text) {
  const std::string_view first = text.substr(0, 8);
  return std::bit_cast<ByteBlock>(
      WordPair{load_short(first), load_short(text.substr(first.size()))});
}

/// A bit for each of the sixteen bytes from `at`, a multiple of sixteen, that `test` marks, and one
/// for the end of the text if that comes first.
template <typename Test>
[[nodiscard, gnu::always_inline]] inline unsigned stops_at(std::string_view text, std::size_t at,
                                                           Test test) {
  const std::size_t size = text.size(), left = size - at;
  if (left >= kByteBlockSize) return bits_of(test(load_native<ByteBlock>(text.data() + at)));
  const unsigned bits =
      size >= kByteBlockSize
          ? bits_of(test(load_native<ByteBlock>(text.data() + size - kByteBlockSize))) >>
                (kByteBlockSize - left)
          : bits_of(test(load_partial_block(text))) & ((1U << left) - 1);
  return bits | 1U << left;
}

/// The place of the first byte that `test` marks, else the size of the text.
template <typename Test>
[[nodiscard]] std::size_t find_marked(std::string_view text, Test test) {
  for (std::size_t at = 0;; at += kByteBlockSize) {
    if (const unsigned stops = stops_at(text, at, test)) return at + lowest_bit(stops);
  }
}

template <typename Unit>
[[gnu::always_inline]] inline Unit copy_unit(char* out, const char* from, std::size_t at) {
  const auto unit = load_native<Unit>(from + at);
  std::memcpy(out + at, &unit, sizeof unit);
  return unit;
}

/// Copies `text` to `out`, and returns whether `test` marks any of its bytes. Short texts are the
/// rule, and take two overlapping moves instead of a loop or a call.
template <typename Test>
[[nodiscard, gnu::always_inline]] inline bool copy_and_test(char* out, std::string_view text,
                                                            Test test) {
  const char* from = text.data();
  const std::size_t size = text.size();
  if (size >= kByteBlockSize) {
    const std::size_t last = size - kByteBlockSize;
    ByteBlock found = test(copy_unit<ByteBlock>(out, from, last));
    for (std::size_t at = 0; at < last; at += kByteBlockSize) {
      found |= test(copy_unit<ByteBlock>(out, from, at));
    }
    return bits_of(found) != 0;
  }
  WordPair words{};
  unsigned wanted = 0xFFFF;
  if (size >= 8) {
    words = WordPair{copy_unit<std::uint64_t>(out, from, 0),
                     copy_unit<std::uint64_t>(out, from, size - 8)};
  } else if (size >= 4) {
    words = WordPair{copy_unit<std::uint32_t>(out, from, 0),
                     copy_unit<std::uint32_t>(out, from, size - 4)};
    wanted = 0x0F0F;
  } else {
    for (std::size_t at = 0; at < size; ++at)
      words[0] |= std::uint64_t{copy_unit<std::uint8_t>(out, from, at)} << 8 * at;
    wanted = (1U << size) - 1;
  }
  return (bits_of(test(std::bit_cast<ByteBlock>(words))) & wanted) != 0;
}

/// Like put(), and quicker for the few bytes of a name, a key or an address.
[[gnu::always_inline]] inline char* put_short(char* out, std::string_view text) {
  std::ignore = copy_and_test(out, text, [](ByteBlock) { return ByteBlock{}; });
  return out + text.size();
}

}  // namespace mqstore
