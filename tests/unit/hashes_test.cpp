#include "formats/hashes.hpp"

#include <doctest/doctest.h>

#include <limits>
#include <string>

namespace mqstore {

TEST_CASE("java_hash gives Java's values") {
  CHECK(java_hash("") == 0);
  CHECK(java_hash("TagA") == 2598919);
  CHECK(java_hash("订单") == 1129459);
  CHECK(java_hash("\U0001F600") == 1772899);
  CHECK(java_hash("polygenelubricants") == std::numeric_limits<std::int32_t>::min());
}

TEST_CASE("java_hash continues from the hash of a prefix") {
  CHECK(java_hash("lubricants", java_hash("polygene")) == std::numeric_limits<std::int32_t>::min());
}

TEST_CASE("java_hash follows its definition at every length") {
  std::string text;
  std::uint32_t expected = 0;
  for (char c = 127; c > 90; --c) {
    text += c;
    expected = expected * 31 + c;
    CHECK(java_hash(text) == static_cast<std::int32_t>(expected));
    CHECK(java_hash(text + "é") == static_cast<std::int32_t>(expected * 31 + 0xE9));
  }
}

TEST_CASE("the CRC loses its top bit") {
  CHECK(masked_crc32("123456789") == 0x4BF43926);
  CHECK(masked_crc32("") == 0);
}

}  // namespace mqstore
