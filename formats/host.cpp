#include "formats/host.hpp"

#include <arpa/inet.h>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kPortBytes = sizeof(std::int32_t);

}  // namespace

Host Host::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view address = text.substr(0, colon);
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  }
  const auto port = parse_decimal<std::uint16_t>(text.substr(colon + 1));
  const bool v6 = address.find(':') != std::string_view::npos;

  Host host;
  host.size_ = v6 ? record_layout::kHostV6Bytes : record_layout::kHostV4Bytes;
  std::array<char, INET6_ADDRSTRLEN + 1> terminated{};
  address.copy(terminated.data(), INET6_ADDRSTRLEN);
  if (!port || ::inet_pton(v6 ? AF_INET6 : AF_INET, terminated.data(), host.bytes_.data()) != 1) {
    fail(ErrorKind::bad_input, "host '{}' is not of the form 192.0.2.1:10911 or [::1]:10911",
         printable(text.substr(0, 80)));
  }
  store_be<std::int32_t>(&host.bytes_[host.size_ - kPortBytes], *port);
  return host;
}

Host Host::from_stored(std::string_view stored) {
  Host host;
  host.size_ = stored.copy(host.bytes_.data(), host.bytes_.size());
  return host;
}

std::string Host::text() const {
  const auto port = load_be<std::int32_t>(&bytes_[size_ - kPortBytes]);
  if (!is_v6()) {  // Several times as fast as inet_ntop().
    const auto byte = [this](std::size_t at) { return static_cast<unsigned char>(bytes_[at]); };
    return fmt::format("{}.{}.{}.{}:{}", byte(0), byte(1), byte(2), byte(3), port);
  }
  std::array<char, INET6_ADDRSTRLEN> address{};
  ::inet_ntop(AF_INET6, bytes_.data(), address.data(), address.size());
  return fmt::format("[{}]:{}", address.data(), port);
}

std::string offset_msg_id_of(const RecordView& record) {
  std::array<char, kMaxOffsetMsgIdBytes> id{};
  return {id.data(), write_offset_msg_id(id.data(), record)};
}

char* write_offset_msg_id(char* out, const RecordView& record) {
  return write_offset_digits(write_hex(out, record.store_host()), record);
}

}  // namespace mqstore
