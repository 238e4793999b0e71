#include "libstore/verify/record_groups.hpp"

#include <algorithm>
#include <map>

#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/whole_records.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

bool has_dledger_header(std::string_view file, std::int64_t at, const RecordView& record) {
  constexpr std::int64_t kHeader = dledger::kHeaderBytes;
  return at >= kHeader &&
         dledger::entry_size(file.substr(at - kHeader), record.log_offset() - kHeader) ==
             record.size() + kHeader;
}

class GroupFinder {
 public:
  GroupFinder(const CommitLog& log, const LogFacts& facts, std::int64_t segment_bytes)
      : log_(log), facts_(facts), segment_bytes_(segment_bytes) {}

  std::vector<RecordGroup> run() && {
    for (const Segment& segment : log_.segments()) {
      const auto parts = unused_parts(segment);
      if (!parts.empty()) collect(segment.path, &segment, parts);
    }
    for (const std::string& stray : log_.strays()) collect_stray(stray);
    failed_.pass_on(log_.store().read_errors());
    for (RecordGroup& group : groups_) {
      if (group.is_copy && group.records == 1) group.is_copy = is_copy_by_one_record(group);
    }
    for (RecordGroup& group : groups_) {
      if (is_last_trace_of_segment(group)) group.is_copy = is_copy_by_one_record(group);
    }
    return std::move(groups_);
  }

 private:
  /// The parts of a segment's file in which the scan took no record.
  [[nodiscard]] std::vector<io::Extent> unused_parts(const Segment& segment) const {
    std::vector<io::Extent> parts;
    const auto add = [&](LogOffset begin, LogOffset end) {
      begin = std::max(begin, segment.start);
      end = std::min(end, segment.end);
      if (begin < end) parts.push_back({begin - segment.start, end - segment.start});
    };
    for (const Damage& span : facts_.spans_between(segment.start, segment.end)) {
      add(span.begin, span.end);
    }
    if (const auto& tail = facts_.torn_tail) add(tail->begin, tail->end);
    if (segment.file_bytes > segment_bytes_) parts.push_back({segment_bytes_, segment.file_bytes});
    return parts;
  }

  /// A folder is searched too, as fsck leaves files in lost+found.
  void collect_stray(const Path& path) {
    std::error_code ignored;
    try {
      if (std::filesystem::is_regular_file(path, ignored)) {
        collect(path, nullptr, {{0, INT32_MAX}});
      } else if (std::filesystem::is_directory(std::filesystem::symlink_status(path, ignored))) {
        for (const auto& entry : io::list_directory(path, &failed_))
          collect_stray(path / entry.name);
      }
    } catch (const Error&) {
      return;  // It is reported as a stray. A repair that cannot read it cannot remove it either.
    }
  }

  void collect(const Path& path, const Segment* member, const std::vector<io::Extent>& parts) {
    auto opened = io::File::open_if_present(path, &failed_);
    if (!opened) return;
    const io::MappedFile file(std::move(*opened));
    std::map<std::pair<std::int64_t, bool>, RecordGroup> found;
    std::int64_t all_bytes = 0;
    for (const io::Extent part : parts) {
      std::int64_t last_end = part.begin;
      RecordGroup* last = nullptr;
      for_each_whole_record(file, part, [&](std::int64_t at, const RecordView& record) {
        const bool is_dledger = has_dledger_header(file.bytes(), at, record);
        const std::int64_t shift = record.log_offset().value - at;
        RecordGroup& group = found[{shift, is_dledger}];
        group.shift = shift;
        group.is_dledger = is_dledger;
        const std::int64_t begin = at - group.header_bytes(), end = at + record.size();
        if (last != nullptr && last != &group && last->records == 1 && begin == last_end) {
          last->is_in_line = true;
        }
        last = &group;
        if (group.records++ == 0) group.is_in_line = begin == last_end || end == part.end;
        if (group.runs.empty() || group.runs.back().end != begin) group.runs.push_back({begin});
        group.runs.back().end = last_end = end;
        group.bytes += record.size();
        all_bytes += record.size();
        return true;
      });
    }
    std::optional<LogOffset> file_start;
    for (const auto& [key, group] : found) {
      if (group.records > 1 && 2 * group.bytes > all_bytes) file_start = LogOffset{group.shift};
    }
    for (auto& [key, group] : found) {
      if (member != nullptr && group.shift == member->start.value &&
          group.runs.back().end <= segment_bytes_) {
        continue;  // They are in place, and the survey had its reason not to take them.
      }
      group.file = path;
      group.member = member;
      group.file_start = member != nullptr ? member->start : file_start;
      // Misdirected writes may have filled most of the only file that a segment has.
      const LogOffset home{group.shift};
      const bool is_only_source =
          group.records > 1 && is_vacant(facts_, {home, home + segment_bytes_});
      group.is_copy = group.shift >= 0 && group.shift % segment_bytes_ == 0 &&
                      (2 * group.bytes > all_bytes || is_only_source) &&
                      (member == nullptr || (is_vacant(facts_, {member->start, member->end}) &&
                                             group.runs.front().begin < segment_bytes_));
      groups_.push_back(std::move(group));
    }
  }

  /// Whether one record, among misdirected ones, is all that shows which segment its file is.
  [[nodiscard]] bool is_last_trace_of_segment(const RecordGroup& group) const {
    const auto is_wanted_segment = [this](const RecordGroup& one) {
      const LogOffset home{one.shift};
      return one.shift >= 0 && one.shift % segment_bytes_ == 0 &&
             is_vacant(facts_, {home, home + segment_bytes_});
    };
    const Segment* member = group.member;
    if (group.is_copy || group.records > 1 || !is_wanted_segment(group) ||
        group.runs.front().begin >= segment_bytes_ ||
        (member != nullptr && !is_vacant(facts_, {member->start, member->end}))) {
      return false;
    }
    return std::none_of(groups_.begin(), groups_.end(), [&](const RecordGroup& other) {
      return other.is_copy && is_wanted_segment(other) &&
             (other.shift == group.shift || other.file == group.file);
    });
  }

  /// One flipped bit could give that record its offset, so the names must speak for it too.
  [[nodiscard]] bool is_copy_by_one_record(const RecordGroup& group) const {
    if (group.is_dledger) return true;  // The entry's header repeats the offset.
    if (group.member == nullptr) {
      const auto named = start_in_name(group.file.filename().native());
      return named == group.shift || group.runs.front().begin == 0;
    }
    const std::int64_t name = group.member->start.value;
    const bool has_expired = group.shift + segment_bytes_ < log_.start().value && facts_.last;
    return (group.shift < name && !has_expired) ||
           std::any_of(groups_.begin(), groups_.end(),
                       [&](const RecordGroup& other) { return other.shift == name; });
  }

  const CommitLog& log_;
  io::ReadErrors failed_;
  const LogFacts& facts_;
  std::int64_t segment_bytes_;
  std::vector<RecordGroup> groups_;
};

}  // namespace

std::vector<RecordGroup> find_record_groups(const CommitLog& log, const LogFacts& facts,
                                            std::int64_t segment_bytes) {
  return GroupFinder(log, facts, segment_bytes).run();
}

bool is_vacant(const LogFacts& facts, LogSpan segment) {
  const auto spans = facts.spans_between(segment.begin, segment.begin + 1);
  return segment.begin < facts.start || segment.begin >= facts.end ||
         (!spans.empty() && spans.front().end >= segment.end);
}

}  // namespace mqstore
