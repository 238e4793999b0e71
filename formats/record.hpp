#pragma once

#include <cstdint>
#include <string_view>

#include "formats/bytes.hpp"
#include "formats/sys_flag.hpp"
#include "mqstore/position.hpp"

// A commit log record. A host is address (4, or 16 by a sysFlag bit) and port (4).
// | size (4) | magic (4) | body CRC (4) | queue id (4) | flag (4) | queue offset (8) |
// | own log offset (8) | sysFlag (4) | born time (8) | born host | store time (8) | store host |
// | reconsume times (4) | prepared offset (8) | length (4), body |
// | length (1; V2: 2), topic | length (2), properties |
namespace mqstore {

namespace record_layout {
inline constexpr std::uint32_t kMagicV1 = 0xDAA320A7, kMagicV2 = 0xDAA320AB;
inline constexpr std::size_t kMagicAt = 4, kBodyCrcAt = 8, kQueueIdAt = 12, kFlagAt = 16,
                             kQueueOffsetAt = 20, kLogOffsetAt = 28, kSysFlagAt = 36,
                             kBornTimeAt = 40, kBornHostAt = 48;
inline constexpr std::size_t kHostV4Bytes = 8, kHostV6Bytes = 20;
/// A V1 record with IPv4 hosts and no body, topic or properties.
inline constexpr std::size_t kMinBytes = 91;
/// "__CRC32#" 0x01, ten digits, 0x02: optionally the last bytes, covering all before them.
inline constexpr std::size_t kPropertyCrcBytes = 20;

/// A closed segment ends in a blank: | bytes left (4) | kBlankMagic (4) | anything |.
inline constexpr std::uint32_t kBlankMagic = 0xCBD43194;
inline constexpr std::int64_t kBlankBytes = 8;

[[nodiscard]] constexpr bool is_record_magic(std::uint32_t magic) {
  return magic == kMagicV1 || magic == kMagicV2;
}
[[nodiscard]] constexpr std::size_t host_bytes(std::int32_t flags, std::int32_t v6_bit) {
  return (flags & v6_bit) != 0 ? kHostV6Bytes : kHostV4Bytes;
}
[[nodiscard]] constexpr std::size_t store_time_at(std::int32_t flags) {
  return kBornHostAt + host_bytes(flags, sys_flag::kBornHostV6);
}
}  // namespace record_layout

/// The `flag` of the fillers and stand-ins that repair writes: "MQLS" in ASCII.
inline constexpr std::int32_t kRepairFlag = 0x4D514C53;

/// Why bytes are not an intact record.
enum class Defect {
  none,
  zeros,
  bad_magic,
  cut_short,
  bad_lengths,
  wrong_offset,
  bad_body_crc,
  bad_property_crc,
  torn_properties,
  bad_frame,
  missing_segment,
};

[[nodiscard]] std::string_view describe(Defect defect);

/// The fields of one record, borrowed from the bytes that it was parsed from.
class RecordView {
 public:
  /// Takes the record at the start of `rest`, checking only its magic and lengths. After a defect
  /// the view holds nothing usable.
  [[nodiscard]] Defect parse(std::string_view rest);

  /// Checks a parsed record's own offset and CRCs. `rest` is what parse() was given.
  [[nodiscard]] Defect check(std::string_view rest, LogOffset position) const;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::int32_t size() const { return static_cast<std::int32_t>(bytes_.size()); }
  [[nodiscard]] bool is_v2() const {
    return field<std::uint32_t>(record_layout::kMagicAt) == record_layout::kMagicV2;
  }
  [[nodiscard]] std::int32_t body_crc() const { return field(record_layout::kBodyCrcAt); }
  [[nodiscard]] std::int32_t queue_id() const { return field(record_layout::kQueueIdAt); }
  [[nodiscard]] std::int32_t flag() const { return field(record_layout::kFlagAt); }
  [[nodiscard]] std::int32_t sys_flag() const { return field(record_layout::kSysFlagAt); }
  [[nodiscard]] QueueOffset queue_offset() const {
    return {field<std::int64_t>(record_layout::kQueueOffsetAt)};
  }
  [[nodiscard]] LogOffset log_offset() const {
    return {field<std::int64_t>(record_layout::kLogOffsetAt)};
  }
  [[nodiscard]] LogOffset end() const { return log_offset() + size(); }
  [[nodiscard]] Timestamp born_timestamp() const {
    return field<Timestamp>(record_layout::kBornTimeAt);
  }
  [[nodiscard]] Timestamp store_timestamp() const { return field<Timestamp>(store_time_at_); }
  /// Hosts in their stored form; see formats/host.hpp.
  [[nodiscard]] std::string_view born_host() const {
    return {&bytes_[record_layout::kBornHostAt], store_time_at_ - record_layout::kBornHostAt};
  }
  [[nodiscard]] std::string_view store_host() const {
    const std::size_t at = store_time_at_ + sizeof(Timestamp);
    return {&bytes_[at], reconsume_times_at_ - at};
  }
  [[nodiscard]] std::int32_t reconsume_times() const { return field(reconsume_times_at_); }
  [[nodiscard]] std::int64_t prepared_offset() const {
    return field<std::int64_t>(reconsume_times_at_ + sizeof(std::int32_t));
  }
  /// As stored: compressed if sys_flag() says so.
  [[nodiscard]] std::string_view body() const { return body_; }
  [[nodiscard]] std::string_view topic() const { return topic_; }
  /// Encoded; see formats/properties.hpp.
  [[nodiscard]] std::string_view properties() const { return properties_; }

  [[nodiscard]] bool is_queued() const { return sys_flag::is_queued(sys_flag()); }
  [[nodiscard]] bool is_rollback() const { return sys_flag::is_rollback(sys_flag()); }
  [[nodiscard]] bool is_from_repair() const { return flag() == kRepairFlag; }
  [[nodiscard]] bool has_property_crc() const;

 private:
  template <typename Int = std::int32_t>
  [[nodiscard]] Int field(std::size_t at) const {
    return load_be<Int>(bytes_.data() + at);
  }
  [[nodiscard]] bool looks_torn(std::string_view after) const;

  std::string_view bytes_, body_, topic_, properties_;
  std::size_t store_time_at_ = 0, reconsume_times_at_ = 0;
};

/// Writes the kPropertyCrcBytes that should follow `covered`.
void write_property_crc(char* out, std::string_view covered);

}  // namespace mqstore
