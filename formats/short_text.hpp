#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace mqstore {

static_assert(std::endian::native == std::endian::little);

/// Up to eight bytes as one word, the first in the lowest bits and zeros above the last. It reads
/// nothing outside `text`, and has no loop whose length the processor would have to guess.
[[nodiscard]] inline std::uint64_t load_short(std::string_view text) {
  const std::size_t size = text.size();
  if (size >= 4) {
    std::uint32_t head = 0, tail = 0;
    std::memcpy(&head, text.data(), 4);
    std::memcpy(&tail, text.data() + size - 4, 4);
    return head | std::uint64_t{tail} << 8 * (size - 4);
  }
  if (size == 0) return 0;
  const auto byte = [text](std::size_t at) {
    return std::uint64_t{static_cast<unsigned char>(text[at])} << 8 * at;
  };
  return byte(0) | byte(size / 2) | byte(size - 1);
}

}  // namespace mqstore
