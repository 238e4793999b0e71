#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace mqstore {

static_assert(std::endian::native == std::endian::little);

/// The top bit of each byte of a word, which ASCII does not have.
inline constexpr std::uint64_t kHighBits = 0x8080808080808080;

template <typename Unit>
[[nodiscard]] Unit load_native(const char* at) {
  Unit unit;
  std::memcpy(&unit, at, sizeof unit);
  return unit;
}

/// Up to eight bytes as one word, the first in the lowest bits and zeros above the last. It reads
/// nothing outside `text`, and has no loop whose length the processor would have to guess.
[[nodiscard]] inline std::uint64_t load_short(std::string_view text) {
  const std::size_t size = text.size();
  if (size >= 4) {
    const std::uint64_t tail = load_native<std::uint32_t>(text.data() + size - 4);
    return load_native<std::uint32_t>(text.data()) | tail << 8 * (size - 4);
  }
  if (size == 0) return 0;
  const auto byte = [text](std::size_t at) {
    return std::uint64_t{static_cast<unsigned char>(text[at])} << 8 * at;
  };
  return byte(0) | byte(size / 2) | byte(size - 1);
}

/// Equality that needs no call for up to sixteen bytes.
[[nodiscard]] inline bool is_same_text(std::string_view a, std::string_view b) {
  const std::size_t size = a.size();
  if (size != b.size()) return false;
  if (size < 8) return load_short(a) == load_short({b.data(), size});
  const auto agree_at = [&](std::size_t at) {
    return load_native<std::uint64_t>(&a[at]) == load_native<std::uint64_t>(&b[at]);
  };
  return size <= 16 ? agree_at(0) && agree_at(size - 8) : a == b;
}

}  // namespace mqstore
