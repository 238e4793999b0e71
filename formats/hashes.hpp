#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "formats/short_text.hpp"

namespace mqstore {

/// zlib's CRC-32 with the top bit cleared, as RocketMQ stores it.
[[nodiscard]] std::int32_t masked_crc32(std::string_view bytes);

namespace detail {

inline constexpr auto kPowersOf31 = [] {
  std::array<std::uint32_t, 9> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 31;
  return powers;
}();

/// The hash of eight ASCII bytes, the first in the lowest bits: neighbours are folded pairwise.
[[nodiscard]] inline std::uint32_t hash_of_eight(std::uint64_t bytes) {
  constexpr std::uint64_t kEvenBytes = 0x00FF00FF00FF00FF, kEvenPairs = 0x0000FFFF0000FFFF;
  const std::uint64_t pairs = (bytes & kEvenBytes) * 31 + ((bytes >> 8) & kEvenBytes);
  const std::uint64_t fours = (pairs & kEvenPairs) * kPowersOf31[2] + ((pairs >> 16) & kEvenPairs);
  return static_cast<std::uint32_t>((fours * (std::uint64_t{kPowersOf31[4]} << 32 | 1)) >> 32);
}

[[nodiscard]] std::int32_t hash_by_code_point(std::string_view text, std::int32_t seed);

}  // namespace detail

/// Java's String.hashCode of UTF-8 text: it runs over UTF-16 units, and malformed bytes count as
/// U+FFFD. Passing the hash of a prefix as `seed` gives the hash of prefix + text.
[[nodiscard]] inline std::int32_t java_hash(std::string_view text, std::int32_t seed = 0) {
  using namespace detail;
  auto hash = static_cast<std::uint32_t>(seed);
  std::uint64_t seen = 0;
  std::size_t at = text.size() % 8;
  if (at > 0) {  // Leading zeros add nothing, so the odd bytes make a word of their own.
    seen = text.size() > 8 ? load_native<std::uint64_t>(text.data()) : load_short(text);
    hash = hash * kPowersOf31[at] + hash_of_eight(seen << 8 * (8 - at));
  }
  for (; at < text.size(); at += 8) {
    const auto word = load_native<std::uint64_t>(&text[at]);
    seen |= word;
    hash = hash * kPowersOf31[8] + hash_of_eight(word);
  }
  return (seen & kHighBits) == 0 ? static_cast<std::int32_t>(hash) : hash_by_code_point(text, seed);
}

/// Guava's Hashing.consistentHash: a number below `buckets`, which must be positive.
[[nodiscard]] std::int32_t consistent_hash(std::int32_t hash, std::int32_t buckets);

/// Whether two hashes differ in at most two bits, or within one byte.
[[nodiscard]] inline bool is_near(std::int32_t a, std::int32_t b) {
  const auto difference = static_cast<std::uint32_t>(a ^ b);
  return std::popcount(difference) <= 2 || difference >> (std::countr_zero(difference) & ~7) < 256;
}

}  // namespace mqstore
