#include "formats/unique_key.hpp"

#include "formats/bytes.hpp"

namespace mqstore {

UniqueKey::UniqueKey(std::uint64_t origin, std::uint64_t serial) {
  std::array<char, 16> bytes{};
  store_be(bytes.data(), origin);
  store_be(bytes.data() + sizeof origin, serial);
  write_hex(digits_.data(), {bytes.data(), bytes.size()});
}

}  // namespace mqstore
