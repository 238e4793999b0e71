#include "libstore/log/record_reader.hpp"

namespace mqstore {

std::string_view RecordReader::bytes_from(LogOffset offset) {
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

const RecordView* RecordReader::at(LogOffset offset) {
  const std::string_view rest = bytes_from(offset);
  defect_ = rest.empty() ? Defect::missing_segment : read_record(*mapping_, rest, offset, record_);
  if (defect_ != Defect::none) {
    confirm();
    return nullptr;
  }
  in_use_ = {offset - start_, record_.end() - start_};
  return &record_;
}

}  // namespace mqstore
