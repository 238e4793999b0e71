#include "libstore/log/record_reader.hpp"

namespace mqstore {

std::string_view RecordReader::mapped_from(LogOffset offset) {
  if (mapping_ && mapping_->has_faulted()) confirm();
  in_use_ = {};
  if (!mapping_ || offset < start_ || offset >= end_) {
    const Segment* segment = log_.segment_at_or_after(offset);
    if (segment == nullptr || offset < segment->start) return {};
    mapping_ = log_.map(*segment);
    if (!mapping_) return {};
    start_ = segment->start;
    end_ = segment->end;
  }
  const std::string_view bytes = mapping_->bytes().substr(0, end_ - start_);
  return bytes.substr(std::min<std::size_t>(offset - start_, bytes.size()));
}

std::string_view RecordReader::bytes_from(LogOffset offset) {
  using namespace record_layout;
  const std::string_view rest = mapped_from(offset);
  defect_ = rest.empty() ? Defect::missing_segment : Defect::none;
  if (rest.empty()) return rest;
  std::size_t size = kBlankBytes;
  if (rest.size() >= size && is_record_magic(load_be<std::uint32_t>(&rest[kMagicAt]))) {
    size = std::max<std::size_t>(size, load_be<std::uint32_t>(rest.data()));
  }
  size = std::min(size, rest.size());
  // A bad page is noticed only when it is touched.
  const volatile char* bytes = rest.data();
  for (std::size_t at = 0; at < size + kPageBytes; at += kPageBytes) {
    [[maybe_unused]] const char touched = bytes[std::min(at, size - 1)];
  }
  const io::Extent record{offset - start_, offset - start_ + static_cast<std::int64_t>(size)};
  if (!mapping_->has_faulted() || mapping_->end_of_unreadable(record) == 0) return rest;
  defect_ = Defect::read_error;
  return {};
}

const RecordView* RecordReader::at(LogOffset offset) {
  const std::string_view rest = mapped_from(offset);
  defect_ = rest.empty() ? Defect::missing_segment : read_record(*mapping_, rest, offset, record_);
  if (defect_ != Defect::none) {
    confirm();
    return nullptr;
  }
  in_use_ = {offset - start_, record_.end() - start_};
  return &record_;
}

}  // namespace mqstore
