#include "libstore/log/record_reader.hpp"

namespace mqstore {

std::string_view RecordReader::bytes_from(LogOffset offset) {
  if (mapping_) mapping_->throw_if_shrunk();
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

const RecordView* RecordReader::at(LogOffset offset) {
  const std::string_view rest = bytes_from(offset);
  defect_ = rest.empty() ? Defect::missing_segment : record_.parse(rest);
  if (defect_ == Defect::none) defect_ = record_.check(rest, offset);
  if (defect_ == Defect::none) return &record_;
  confirm();
  return nullptr;
}

}  // namespace mqstore
