#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// Bytes are held as std::string and viewed as std::string_view throughout. Every integer in
// RocketMQ's files and frames is big-endian and unaligned. Callers check bounds.
namespace mqstore {

inline constexpr std::int64_t kKiB = 1024, kMiB = 1024 * kKiB, kGiB = 1024 * kMiB;
/// The smallest page of memory, and the smallest part of a disk that is written whole.
inline constexpr std::int64_t kPageBytes = 4 * kKiB, kSectorBytes = 512;
inline constexpr std::size_t kCacheLineBytes = 64;

template <typename Int>
[[nodiscard]] Int load_be(const char* at) {
  Int value;
  std::memcpy(&value, at, sizeof value);
  return boost::endian::big_to_native(value);
}

template <typename Int>
void store_be(char* at, Int value) {
  boost::endian::native_to_big_inplace(value);
  std::memcpy(at, &value, sizeof value);
}

template <typename Int>
void append_be(std::string& out, Int value) {
  boost::endian::native_to_big_inplace(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

[[nodiscard]] inline bool all_zero(std::string_view bytes) {
  return bytes.empty() ||
         (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace mqstore
