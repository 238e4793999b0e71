#pragma once

#include "tests/damage/sample.hpp"

namespace mqstore::damage {

/// Looks up records in a damaged copy of a sample. It borrows from the files.
class LogView {
 public:
  /// Only the segments that are among `parts`, or in one of them. "" is the whole store.
  LogView(const Sample& sample, const Files& files, const std::vector<std::string>& parts = {""})
      : sample_(&sample) {
    for (const auto& [start, name] : sample.segments) {
      const auto file = files.find(name);
      for (const std::string& part : parts) {
        if (file != files.end() && name.starts_with(part)) segments_[start] = *file->second;
      }
    }
  }

  /// Up to the end of the segment.
  [[nodiscard]] std::string_view bytes_from(std::int64_t at) const {
    const std::int64_t within = at % sample_->segment_bytes;
    const auto segment = segments_.find(at - within);
    if (segment == segments_.end() || within >= std::ssize(segment->second)) return {};
    return segment->second.substr(static_cast<std::size_t>(within));
  }
  /// Byte for byte, and with its DLedger frame.
  [[nodiscard]] bool has(const RawRecord& record) const {
    const std::string_view frame = sample_->frame_of(record);
    return bytes_from(record.at).starts_with(record.bytes) &&
           bytes_from(record.at - std::ssize(frame)).starts_with(frame);
  }
  /// The message at `at`, if its lengths and its body's CRC are right. Its other bytes may be
  /// wrong.
  [[nodiscard]] std::optional<RawRecord> whole_at(std::int64_t at) const {
    const auto record = parse_record(bytes_from(at), at);
    return record && record->has_right_body_crc() && !record->is_from_repair() ? record
                                                                               : std::nullopt;
  }
  [[nodiscard]] std::int64_t start() const {
    return segments_.empty() ? INT64_MAX : segments_.begin()->first;
  }

 private:
  const Sample* sample_;
  std::map<std::int64_t, std::string_view> segments_;
};

}  // namespace mqstore::damage
