#include "formats/record.hpp"

#include <array>

#include "formats/utf8.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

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
    case Defect::early_blank:
      return "an end-of-file blank with intact records after it";
    case Defect::missing_segment:
      return "a missing or shortened segment";
    case Defect::read_error:
      return "bytes that the disk could not read";
  }
  return "an unknown defect";
}

// A value may rightly end in a NUL or two, but a lost write leaves more, or starts on a sector.
bool RecordView::looks_torn() const {
  if (!is_utf8(topic_) || !is_utf8(properties_) || topic_.find('\0') != std::string_view::npos) {
    return true;
  }
  const std::size_t zeros = properties_.size() - (properties_.find_last_not_of('\0') + 1);
  return zeros > 2 || (zeros > 0 && (end().value - zeros) % kSectorBytes == 0);
}

bool RecordView::property_crc_agrees() const {
  std::array<char, kPropertyCrcBytes> expected{};
  write_property_crc(expected.data(), bytes_.substr(0, bytes_.size() - kPropertyCrcBytes));
  return bytes_.ends_with({expected.data(), expected.size()});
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
