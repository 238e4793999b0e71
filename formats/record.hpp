#pragma once

#include <cstdint>
#include <string_view>

#include "formats/bytes.hpp"
#include "formats/dledger.hpp"
#include "formats/hashes.hpp"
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
/// This name, ten digits and 0x02 are optionally the last bytes, covering all before them.
inline constexpr std::string_view kPropertyCrcName = "__CRC32#\x01";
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
/// The stand-in of an erased message also has this prepared offset, "MQERASED" in ASCII, and if
/// there is room, this at the start of its body. A broker's copy of it keeps only the body.
inline constexpr std::int64_t kErasedMark = 0x4D51455241534544;
inline constexpr std::string_view kErasedBody = "MQSTORE_ERASED";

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
  early_blank,
  missing_segment,
  read_error,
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
  /// A filler or stand-in. A producer may choose that flag too, but gives a born time and an id.
  [[nodiscard]] bool is_from_repair() const {
    return flag() == kRepairFlag && born_timestamp() == 0 &&
           properties_.find("UNIQ_KEY\x01") == std::string_view::npos;
  }
  /// Of those, one for a message that was taken out on purpose, and is not lost.
  [[nodiscard]] bool is_erased() const {
    return is_from_repair() && (prepared_offset() == kErasedMark || body_.starts_with(kErasedBody));
  }
  [[nodiscard]] bool marks_loss() const { return is_from_repair() && !is_erased(); }
  [[nodiscard]] bool has_property_crc() const {
    using namespace record_layout;
    if (properties_.size() < kPropertyCrcBytes) return false;
    const std::string_view tail(properties_.end() - kPropertyCrcBytes, kPropertyCrcBytes);
    return tail.starts_with(kPropertyCrcName) && tail.back() == '\x02';
  }

 private:
  template <typename Int = std::int32_t>
  [[nodiscard]] Int field(std::size_t at) const {
    return load_be<Int>(bytes_.data() + at);
  }
  [[nodiscard]] bool property_crc_agrees() const;
  [[nodiscard]] bool looks_torn() const;

  std::string_view bytes_, body_, topic_, properties_;
  std::size_t store_time_at_ = 0, reconsume_times_at_ = 0;
};

inline Defect RecordView::parse(std::string_view rest) {
  using namespace record_layout;
  if (rest.size() < kBlankBytes) return Defect::cut_short;
  const char* start = rest.data();
  const std::size_t size = load_be<std::uint32_t>(start);
  const auto magic = load_be<std::uint32_t>(start + kMagicAt);
  if (!is_record_magic(magic)) return size == 0 && magic == 0 ? Defect::zeros : Defect::bad_magic;
  if (size < kMinBytes || size > INT32_MAX) return Defect::bad_lengths;
  if (size > rest.size()) return Defect::cut_short;

  const auto flags = load_be<std::int32_t>(start + kSysFlagAt);
  store_time_at_ = store_time_at(flags);
  reconsume_times_at_ =
      store_time_at_ + sizeof(Timestamp) + host_bytes(flags, sys_flag::kStoreHostV6);
  std::size_t at = reconsume_times_at_ + sizeof(std::int32_t) + sizeof(std::int64_t);

  // Each length is signed in Java, so a negative one reads here as too large.
  const auto take = [&]<typename Int>(Int /*length type*/, std::string_view& part) {
    if (at + sizeof(Int) > size) return false;
    const auto length = load_be<Int>(start + at);
    at += sizeof(Int);
    if (length < 0 || static_cast<std::size_t>(length) > size - at) return false;
    part = {start + at, static_cast<std::size_t>(length)};
    at += part.size();
    return true;
  };
  const bool fits =
      take(std::int32_t{}, body_) &&
      (magic == kMagicV2 ? take(std::int16_t{}, topic_) : take(std::int8_t{}, topic_)) &&
      take(std::int16_t{}, properties_);
  if (!fits || at != size) return Defect::bad_lengths;
  bytes_ = {start, size};
  return Defect::none;
}

inline Defect RecordView::check(std::string_view rest, LogOffset position) const {
  using namespace record_layout;
  if (log_offset() != position) return Defect::wrong_offset;
  if (masked_crc32(body_) != body_crc()) return Defect::bad_body_crc;
  if (has_property_crc()) return property_crc_agrees() ? Defect::none : Defect::bad_property_crc;
  if (topic_.empty() && !is_rollback()) return Defect::torn_properties;

  // No CRC covers topic and properties, so a write that stopped inside them leaves a record that
  // passes every other test. Such a write also spoils what comes next: only then are they doubted.
  if (rest.size() - bytes_.size() >= kBlankBytes) {
    const char* next = rest.data() + bytes_.size();
    const auto magic = load_be<std::uint32_t>(next + kMagicAt);
    if (is_record_magic(magic) || magic == kBlankMagic) return Defect::none;
    const auto dledger_magic = load_be<std::int32_t>(next);
    if (dledger_magic == dledger::kMagic || dledger_magic == dledger::kBlankMagic)
      return Defect::none;
  }
  return looks_torn() ? Defect::torn_properties : Defect::none;
}

/// Writes the kPropertyCrcBytes that should follow `covered`.
void write_property_crc(char* out, std::string_view covered);

}  // namespace mqstore
