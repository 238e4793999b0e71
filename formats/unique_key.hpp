#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace mqstore {

/// A UNIQ_KEY: 32 upper-case hex digits, as long as the Java client's.
class UniqueKey {
 public:
  /// `origin` is drawn at random by whoever makes keys; `serial` counts up from a random start.
  UniqueKey(std::uint64_t origin, std::uint64_t serial);
  [[nodiscard]] std::string_view text() const { return {digits_.data(), digits_.size()}; }

 private:
  std::array<char, 32> digits_{};
};

/// Writes two upper-case hex digits for each byte, and returns the end.
inline char* write_hex(char* out, std::string_view bytes) {
  static constexpr auto kPairs = [] {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    std::array<std::array<char, 2>, 256> pairs{};
    for (int byte = 0; byte < 256; ++byte) pairs[byte] = {kDigits[byte / 16], kDigits[byte % 16]};
    return pairs;
  }();
#pragma GCC unroll 8
  for (const char byte : bytes) {
    std::memcpy(out, kPairs[static_cast<unsigned char>(byte)].data(), 2);
    out += 2;
  }
  return out;
}

}  // namespace mqstore
