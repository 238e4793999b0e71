#pragma once

#include <cstdint>
#include <string_view>

namespace mqstore {

/// zlib's CRC-32 with the top bit cleared, as RocketMQ stores it.
[[nodiscard]] std::int32_t masked_crc32(std::string_view bytes);

/// Java's String.hashCode of UTF-8 text: it runs over UTF-16 units, and malformed bytes count as
/// U+FFFD. Passing the hash of a prefix as `seed` gives the hash of prefix + text.
[[nodiscard]] std::int32_t java_hash(std::string_view text, std::int32_t seed = 0);

}  // namespace mqstore
