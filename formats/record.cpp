#include "formats/record.hpp"

#include <array>

#include "formats/hashes.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

constexpr std::string_view kPropertyCrcName = "__CRC32#\x01";
constexpr std::size_t kSectorBytes = 512;

}  // namespace

std::string_view describe(Defect defect) {
  switch (defect) {
    case Defect::none:
      return "no defect";
    case Defect::zeros:
      return "zeros where a record should be";
    case Defect::bad_magic:
      return "bytes that are no record";
    case Defect::cut_short:
      return "a record that runs past the end of its file";
    case Defect::bad_lengths:
      return "a record whose lengths disagree";
    case Defect::wrong_offset:
      return "a record that belongs at another offset";
    case Defect::bad_body_crc:
      return "a record whose body fails its CRC";
    case Defect::bad_property_crc:
      return "a record that fails its property CRC";
    case Defect::torn_properties:
      return "a record whose end is overwritten";
    case Defect::bad_frame:
      return "a broken DLedger entry";
    case Defect::missing_segment:
      return "a missing or shortened segment";
  }
  return "an unknown defect";
}

Defect RecordView::parse(std::string_view rest) {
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

bool RecordView::has_property_crc() const {
  return properties_.size() >= kPropertyCrcBytes && properties_.back() == '\x02' &&
         properties_.substr(properties_.size() - kPropertyCrcBytes).starts_with(kPropertyCrcName);
}

// No CRC covers topic and properties, so a write that stopped inside them leaves a record that
// passes every other test. Such a write also spoils what comes next: only then are they doubted.
// A value may rightly end in a NUL or two, but a lost write leaves more, or starts on a sector.
bool RecordView::looks_torn(std::string_view after) const {
  if (after.size() >= kBlankBytes) {
    const auto magic = load_be<std::uint32_t>(after.data() + kMagicAt);
    const auto first = load_be<std::int32_t>(after.data());
    const bool dledger_frame_follows = first == 1 || first == -1;
    if (is_record_magic(magic) || magic == kBlankMagic || dledger_frame_follows) return false;
  }
  if (!is_utf8(topic_) || !is_utf8(properties_) || topic_.find('\0') != std::string_view::npos) {
    return true;
  }
  const std::size_t zeros = properties_.size() - (properties_.find_last_not_of('\0') + 1);
  return zeros > 2 || (zeros > 0 && (end().value - zeros) % kSectorBytes == 0);
}

Defect RecordView::check(std::string_view rest, LogOffset position) const {
  if (log_offset() != position) return Defect::wrong_offset;
  if (masked_crc32(body_) != body_crc()) return Defect::bad_body_crc;
  if (has_property_crc()) {
    std::array<char, kPropertyCrcBytes> expected{};
    write_property_crc(expected.data(), bytes_.substr(0, bytes_.size() - kPropertyCrcBytes));
    const bool agrees = bytes_.ends_with({expected.data(), expected.size()});
    return agrees ? Defect::none : Defect::bad_property_crc;
  }
  if (topic_.empty() && !is_rollback()) return Defect::torn_properties;
  return looks_torn(rest.substr(bytes_.size())) ? Defect::torn_properties : Defect::none;
}

void write_property_crc(char* out, std::string_view covered) {
  std::int32_t crc = masked_crc32(covered);
  out += kPropertyCrcName.copy(out, kPropertyCrcName.size());
  for (int digit = 0; digit < 10; ++digit, crc /= 10) {  // Least significant first.
    *out++ = static_cast<char>('0' + crc % 10);
  }
  *out = '\x02';
}

}  // namespace mqstore
