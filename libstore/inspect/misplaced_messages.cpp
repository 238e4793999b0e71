#include "libstore/inspect/misplaced_messages.hpp"

#include <algorithm>

#include "libstore/inspect/log_difference.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/whole_records.hpp"

namespace mqstore {

void MisplacedMessages::search(LogRange range) {
  const CommitLog& log = own_.log();
  for (const Segment* segment = log.segment_at_or_after(range.from);
       segment != nullptr && segment->start < range.until;
       segment = log.segment_at_or_after(segment->end)) {
    search_file(segment->path,
                {std::max(range.from, segment->start) - segment->start,
                 std::min(range.until, segment->end) - segment->start},
                segment->start);
  }
}

void MisplacedMessages::search_strays() {
  for (const std::string& stray : own_.log().strays()) search_stray(stray);
}

void MisplacedMessages::search_stray(const Path& path) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored)) {
    search_file(path, {0, INT32_MAX}, std::nullopt);
  } else if (std::filesystem::is_directory(std::filesystem::symlink_status(path, ignored))) {
    for (const auto& entry : io::list_directory(path, &failed_)) search_stray(path / entry.name);
  }
}

void MisplacedMessages::search_file(const Path& path, io::Extent part,
                                    std::optional<LogOffset> start) {
  auto file = io::File::open_if_present(path, &failed_);
  if (!file) return;
  const io::MappedFile mapped(std::move(*file));
  part.end = std::min(part.end, std::ssize(mapped.bytes()));
  if (part.begin >= part.end) return;
  for_each_whole_record(mapped, part, [&](std::int64_t position, const RecordView& record) {
    const auto has_it = [&](RecordReader& reader, LogOffset at) {
      const RecordView* there = at.value >= 0 ? reader.at(at) : nullptr;
      return there != nullptr && is_same_message(record, *there);
    };
    // No CRC covers its offset, which may be all that is wrong with it.
    const bool is_known = has_it(own_, record.log_offset()) ||
                          has_it(other_, record.log_offset()) ||
                          (start && has_it(other_, *start + position));
    if (is_known || record.is_from_repair()) return true;
    ++count_;
    if (visit_) visit_(record);
    return true;
  });
}

}  // namespace mqstore
