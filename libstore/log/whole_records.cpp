#include "libstore/log/whole_records.hpp"

#include <algorithm>
#include <map>

#include "libstore/log/scanner.hpp"

namespace mqstore {
namespace {

/// What the magics of V1 and V2 have in common.
constexpr std::string_view kMagicPrefix = "\xDA\xA3\x20";
constexpr int kMostRecordsCompared = 10'000;

/// The store time of the last whole record that starts before `position`; 0 if there is none.
Timestamp time_before(const io::Mapping& segment, LogOffset start, std::int64_t position) {
  for (std::int64_t back = 4 * kKiB;; back *= 16) {
    Timestamp time = 0;
    for_each_whole_record(segment, {std::max<std::int64_t>(position - back, 0), position},
                          [&](std::int64_t at, const RecordView& record) {
                            if (record.log_offset() == start + at) time = record.store_timestamp();
                            return true;
                          });
    if (time != 0 || back >= position) return time;
  }
}

}  // namespace

void for_each_whole_record(const io::Mapping& file, io::Extent range,
                           const std::function<bool(std::int64_t, const RecordView&)>& visit) {
  constexpr auto kToMagic = static_cast<std::int64_t>(record_layout::kMagicAt);
  const std::string_view bytes = file.bytes();
  const std::int64_t end = std::min<std::int64_t>(range.end + kToMagic, std::ssize(bytes));
  // Reading a short range costs less than asking the file where its holes are.
  std::int64_t data_end = end - range.begin <= kMiB ? end : 0;
  RecordView record;
  for (std::int64_t magic = range.begin + kToMagic; magic < end;) {
    if (magic >= data_end) {
      const auto data = file.next_content(magic);
      if (!data) return;
      magic = std::max(magic, data->begin);
      data_end = std::min(data->end, end);
      continue;
    }
    const std::size_t found =
        bytes.substr(0, data_end + kMagicPrefix.size() - 1).find(kMagicPrefix, magic);
    if (file.has_faulted()) {  // Asking is what has the read error noted.
      const auto searched_end = static_cast<std::int64_t>(std::min<std::size_t>(found, data_end));
      std::ignore = file.end_of_unreadable({magic, searched_end});
    }
    if (found == std::string_view::npos) {
      magic = data_end;
      continue;
    }
    const std::int64_t at = static_cast<std::int64_t>(found) - kToMagic;
    const std::string_view rest = bytes.substr(at);
    const bool is_whole = record.parse(rest) == Defect::none && record.log_offset().value >= 0 &&
                          record.log_offset().value < kNoLimit.value / 2 &&
                          read_record(file, rest, record.log_offset(), record) == Defect::none;
    if (is_whole && !visit(at, record)) return;
    magic = at + kToMagic + (is_whole ? record.size() : 1);
  }
}

std::int64_t blank_size(std::string_view rest, bool is_dledger) {
  using namespace record_layout;
  if (rest.size() < kBlankBytes) return 0;
  const auto first = load_be<std::int32_t>(rest.data());
  if (is_dledger) {
    return first == dledger::kBlankMagic ? load_be<std::int32_t>(&rest[dledger::kSizeAt]) : 0;
  }
  return load_be<std::uint32_t>(&rest[kMagicAt]) == kBlankMagic ? first : 0;
}

bool hides_current_records(const io::Mapping& segment, LogOffset start, std::int64_t blank,
                           const io::Mapping& next) {
  using Queue = std::pair<std::string_view, std::int32_t>;
  std::map<Queue, QueueOffset> first_offsets;
  std::optional<Timestamp> last_time;
  for_each_whole_record(
      segment, {blank + record_layout::kBlankBytes, std::ssize(segment.bytes())},
      [&](std::int64_t at, const RecordView& record) {
        if (record.log_offset() != start + at) return true;
        last_time = record.store_timestamp();
        if (record.is_queued()) {
          first_offsets.try_emplace({record.topic(), record.queue_id()}, record.queue_offset());
        }
        return true;
      });
  // After a cut, the broker wrote newer records before the blank, or gave the same queue offsets
  // out again after it.
  if (!last_time || *last_time < time_before(segment, start, blank)) return false;
  bool is_reused = false;
  int count = 0;
  for_each_whole_record(
      next, {0, std::ssize(next.bytes())}, [&](std::int64_t /*at*/, const RecordView& record) {
        const auto first = first_offsets.find({record.topic(), record.queue_id()});
        if (!record.is_queued() || first == first_offsets.end()) {
          return ++count < kMostRecordsCompared;
        }
        is_reused = record.queue_offset() <= first->second;
        return false;
      });
  return !is_reused;
}

}  // namespace mqstore
