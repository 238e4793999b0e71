#include "formats/hashes.hpp"

#include <libdeflate.h>

#include "formats/utf8.hpp"

namespace mqstore {

std::int32_t masked_crc32(std::string_view bytes) {
  return static_cast<std::int32_t>(libdeflate_crc32(0, bytes.data(), bytes.size()) & 0x7FFFFFFF);
}

std::int32_t detail::hash_by_code_point(std::string_view text, std::int32_t seed) {
  auto hash = static_cast<std::uint32_t>(seed);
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

// The jump consistent hash of Lamping and Veach. In Java the 31-bit draw wraps when 1 is added.
std::int32_t consistent_hash(std::int32_t hash, std::int32_t buckets) {
  constexpr std::uint64_t kMultiplier = 2862933555777941757;
  auto state = static_cast<std::uint64_t>(std::int64_t{hash});
  for (std::int32_t bucket = 0;;) {
    state = state * kMultiplier + 1;
    const double draw = static_cast<std::int32_t>((state >> 33) + 1) / 0x1p31;
    const double next = (bucket + 1) / draw;
    if (next < 0 || next >= buckets) return bucket;
    bucket = static_cast<std::int32_t>(next);
  }
}

}  // namespace mqstore
