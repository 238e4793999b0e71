#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formats/record.hpp"
#include "formats/unique_key.hpp"

namespace mqstore {

/// An address and port as a record stores them. The default is 127.0.0.1:10911.
class Host {
 public:
  Host() = default;
  /// From "1.2.3.4:5" or "[::1]:5"; also Java's "0:0:0:0:0:0:0:1:5". Throws bad_input.
  [[nodiscard]] static Host parse(std::string_view text);
  /// From RecordView::born_host() or store_host().
  [[nodiscard]] static Host from_stored(std::string_view stored);

  [[nodiscard]] bool is_v6() const { return size_ == record_layout::kHostV6Bytes; }
  [[nodiscard]] std::string_view stored() const { return {bytes_.data(), size_}; }
  [[nodiscard]] std::string text() const;

 private:
  std::array<char, record_layout::kHostV6Bytes> bytes_{127, 0, 0, 1, 0, 0, 0x2A, '\x9F'};
  std::size_t size_ = record_layout::kHostV4Bytes;
};

/// The longest offset message id: an IPv6 store host and a log offset, in hex.
inline constexpr std::size_t kMaxOffsetMsgIdBytes = 56;

/// The part of an offset message id that follows the store host. Returns the end.
inline char* write_offset_digits(char* out, const RecordView& record) {
  return write_hex(out, {&record.bytes()[record_layout::kLogOffsetAt], sizeof(std::int64_t)});
}

/// Returns the end of what it wrote.
char* write_offset_msg_id(char* out, const RecordView& record);

[[nodiscard]] std::string offset_msg_id_of(const RecordView& record);

}  // namespace mqstore
