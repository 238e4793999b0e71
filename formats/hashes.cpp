#include "formats/hashes.hpp"

#include <libdeflate.h>

#include <array>

#include "formats/short_text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

/// 31 to the power of the index.
constexpr auto kPowers = [] {
  std::array<std::uint32_t, 9> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 31;
  return powers;
}();
constexpr std::uint64_t kNonAsciiBits = 0x8080808080808080;

/// The hash of eight ASCII bytes, the first in the lowest bits: neighbours are folded pairwise.
std::uint32_t hash_of_eight(std::uint64_t bytes) {
  constexpr std::uint64_t kEvenBytes = 0x00FF00FF00FF00FF, kEvenPairs = 0x0000FFFF0000FFFF;
  const std::uint64_t pairs = (bytes & kEvenBytes) * 31 + ((bytes >> 8) & kEvenBytes);
  const std::uint64_t fours = (pairs & kEvenPairs) * kPowers[2] + ((pairs >> 16) & kEvenPairs);
  return static_cast<std::uint32_t>(fours) * kPowers[4] + static_cast<std::uint32_t>(fours >> 32);
}

}  // namespace

std::int32_t masked_crc32(std::string_view bytes) {
  return static_cast<std::int32_t>(libdeflate_crc32(0, bytes.data(), bytes.size()) & 0x7FFFFFFF);
}

std::int32_t java_hash(std::string_view text, std::int32_t seed) {
  auto hash = static_cast<std::uint32_t>(seed);
  for (; text.size() >= 8; text.remove_prefix(8)) {
    const std::uint64_t bytes = load_short(text.substr(0, 8));
    if ((bytes & kNonAsciiBits) != 0) break;
    hash = hash * kPowers[8] + hash_of_eight(bytes);
  }
  if (!text.empty() && text.size() < 8) {
    const std::uint64_t bytes = load_short(text) << 8 * (8 - text.size());  // Zeros add nothing.
    if ((bytes & kNonAsciiBits) == 0) {
      return static_cast<std::int32_t>(hash * kPowers[text.size()] + hash_of_eight(bytes));
    }
  }
  while (!text.empty()) {
    const char32_t point = take_code_point(text);
    if (point < 0x10000) {
      hash = hash * 31 + point;
    } else {
      hash = hash * 31 + 0xD800 + ((point - 0x10000) >> 10);
      hash = hash * 31 + 0xDC00 + (point & 0x3FF);
    }
  }
  return static_cast<std::int32_t>(hash);
}

}  // namespace mqstore
