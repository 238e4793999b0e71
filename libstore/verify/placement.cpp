#include "libstore/verify/placement.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "libstore/io/directory.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/log/whole_records.hpp"

// A record names its own offset, but no CRC covers that field, and a file may be from another store
// or from before a truncation. So records are judged in groups: those of one file that all lie at
// the same distance from their place. A gap is a part of the log that has no intact message.
//
// | A record's place          | In a copy of a segment           | Among other bytes    |
// |---------------------------|----------------------------------|----------------------|
// | has the same record       | not needed                       | not needed           |
// | has another record        | conflict                         | the group is ignored |
// | is in a gap               | taken                            | taken, if it fits    |
// | the same, but no time of  | conflict, unless the file is in  | the group is ignored |
// |   the group fits the gap  |   the log or shares a record     |                      |
// | is before the log's start | taken, if the file is in the log | ignored              |
// |                           |   or ends where the log starts   |                      |
namespace mqstore {
namespace {

using Kind = Placement::Move::Kind;

constexpr std::int64_t kDiskSectorBytes = 512;
constexpr auto kLeastRecordBytes = static_cast<std::int64_t>(record_layout::kMinBytes);

struct RecordGroup {
  Path file;
  const Segment* member = nullptr;  ///< Null if the file is not in the log.
  std::int64_t shift = 0;           ///< A record's own offset, less its position in the file.
  std::vector<io::Extent> runs;
  std::int64_t records = 0, bytes = 0;
  /// Its first record lies where one would start, so its offset may be all that is wrong.
  bool is_in_line = false;
  bool is_copy = false;
};

/// What a group has to give.
struct Offer {
  std::vector<LogSpan> spans;
  std::int64_t messages = 0;
  bool shares_record = false, fits_in_time = false;
  std::optional<LogOffset> contradicts_at;
};

/// No CRC covers the times, so one of them may be damaged.
bool is_same_record(const RecordView& a, const RecordView& b) {
  return a.size() == b.size() && a.body_crc() == b.body_crc() &&
         (a.store_timestamp() == b.store_timestamp() || a.born_timestamp() == b.born_timestamp());
}

class PlacementFinder {
 public:
  PlacementFinder(const CommitLog& log, const LogFacts& facts, std::int64_t segment_bytes)
      : log_(log), facts_(facts), segment_bytes_(segment_bytes), in_place_(log) {
    add_gap({LogOffset{}, log.start()});
    for (const Damage& span : facts.spans) add_gap({span.begin, span.end});
    add_gap({facts.end, kNoLimit});
    for (const Segment& segment : log.segments()) segments_[segment.start] = segment;
  }

  Placement run() && {
    for (const Segment& segment : log_.segments()) collect(segment.path, &segment);
    for (const std::string& stray : log_.strays()) collect(stray, nullptr);
    for (RecordGroup& group : groups_) {
      if (group.is_copy && group.records == 1) group.is_copy = is_copy_by_one_record(group);
    }
    // Copies go from last to first, so that each may extend the log's start.
    std::stable_sort(groups_.begin(), groups_.end(), [](const auto& a, const auto& b) {
      return std::tuple(a.is_copy, a.is_copy ? a.shift : 0, a.bytes) >
             std::tuple(b.is_copy, b.is_copy ? b.shift : 0, b.bytes);
    });
    for (const RecordGroup& group : groups_) judge(group);
    if (!result_.conflicts.empty()) return {.conflicts = result_.conflicts};
    std::stable_sort(result_.moves.begin(), result_.moves.end(),
                     [](const auto& a, const auto& b) { return a.to < b.to; });
    if (!result_.moves.empty()) list_segments();
    return std::move(result_);
  }

 private:
  [[nodiscard]] LogOffset segment_of(LogOffset at) const { return at - at.value % segment_bytes_; }

  void add_gap(LogSpan gap) {
    if (gap.begin >= gap.end) return;
    if (const auto after = gaps_.extract(gap.end)) gap.end = after.mapped();
    const auto before = gap_around({gap.begin, gap.begin});
    LogOffset& end = gaps_[before ? before->begin : gap.begin];
    end = std::max(end, gap.end);
  }

  [[nodiscard]] std::optional<LogSpan> gap_around(LogSpan span) const {
    auto gap = gaps_.upper_bound(span.begin);
    if (gap == gaps_.begin() || (--gap)->second < span.end) return std::nullopt;
    return LogSpan{gap->first, gap->second};
  }

  /// Whether the log as it was found has no intact record in this segment.
  [[nodiscard]] bool is_vacant_at(LogOffset start) const {
    const auto spans = facts_.spans_between(start, start + 1);
    return start < log_.start() || start >= facts_.end ||
           (!spans.empty() && spans.front().end >= start + segment_bytes_);
  }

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

  void collect(const Path& path, const Segment* member) {
    const auto parts =
        member != nullptr ? unused_parts(*member) : std::vector<io::Extent>{{0, INT32_MAX}};
    if (parts.empty() || !std::filesystem::is_regular_file(path)) return;
    const io::Mapping& file = mapped(path);
    std::map<std::int64_t, RecordGroup> by_shift;
    std::int64_t all_bytes = 0;
    for (const io::Extent part : parts) {
      std::int64_t last_end = part.begin;
      for_each_whole_record(file, part, [&](std::int64_t at, const RecordView& record) {
        const std::int64_t shift = record.log_offset().value - at, end = at + record.size();
        RecordGroup& group = by_shift[shift];
        if (group.records++ == 0) group.is_in_line = at == last_end || end == part.end;
        if (group.runs.empty() || group.runs.back().end != at) group.runs.push_back({at, at});
        group.runs.back().end = last_end = end;
        group.bytes += record.size();
        all_bytes += record.size();
        return true;
      });
    }
    for (auto& [shift, group] : by_shift) {
      if (member != nullptr && shift == member->start.value &&
          group.runs.back().end <= segment_bytes_) {
        continue;  // They are in place, and the survey had its reason not to take them.
      }
      group.file = path;
      group.member = member;
      group.shift = shift;
      group.is_copy = shift >= 0 && shift % segment_bytes_ == 0 && 2 * group.bytes > all_bytes &&
                      (member == nullptr || is_vacant_at(member->start)) &&
                      (member == nullptr || group.runs.front().begin < segment_bytes_);
      groups_.push_back(std::move(group));
    }
  }

  /// One flipped bit could give that record its offset, so the names must speak for it too.
  [[nodiscard]] bool is_copy_by_one_record(const RecordGroup& group) const {
    if (group.member == nullptr) {
      const auto named = start_in_name(group.file.filename().native());
      return named ? *named == group.shift : group.runs.front().begin == 0;
    }
    const std::int64_t name = group.member->start.value;
    const bool has_expired = group.shift + segment_bytes_ < log_.start().value && facts_.last;
    return (group.shift < name && !has_expired) ||
           std::any_of(groups_.begin(), groups_.end(),
                       [&](const RecordGroup& other) { return other.shift == name; });
  }

  /// A few files stay mapped. The result lasts until two more have been asked for.
  const io::Mapping& mapped(const Path& path) {
    const auto found = std::find_if(files_.begin(), files_.end(), [&](const auto& file) {
      return file->file().path().native() == path.native();
    });
    if (found != files_.end()) {
      std::rotate(files_.begin(), found, found + 1);
    } else {
      if (files_.size() > 2) files_.pop_back();
      files_.insert(files_.begin(), std::make_shared<io::MappedFile>(io::File::open(path)));
    }
    return *files_.front();
  }

  /// What an earlier repair wrote in this segment gives way to the true records.
  void open_fillers(LogOffset start) {
    if (is_vacant_at(start) || !opened_.insert(start).second) return;
    const LogOffset end = start + segment_bytes_;
    Scanner scanner(log_, start, end);
    if (!scanner.seek()) return;
    std::optional<LogOffset> begin;
    const auto close = [&](LogOffset at) {
      if (begin) fillers_[*begin] = at;
      if (begin) add_gap({*begin, at});
      begin.reset();
    };
    for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
      if (step == Scanner::Step::damage) {
        close(scanner.damage().begin);
      } else if (!scanner.record().is_from_repair()) {
        close(scanner.record().log_offset());
      } else if (!begin) {
        begin = scanner.record().log_offset();
      }
    }
    close(std::min(end, scanner.position()));
  }

  /// The store times between which the records of a gap lie. Two records on each side are asked,
  /// since the time of one may be damaged.
  std::pair<Timestamp, Timestamp> times_around(LogSpan gap) {
    const auto [found, is_new] = times_.try_emplace(gap.begin, INT64_MIN, INT64_MAX);
    auto& [earliest, latest] = found->second;
    if (!is_new) return found->second;
    std::vector<Timestamp> before;
    for (std::int64_t back = 4 * kKiB; before.size() < 2; back *= 16) {
      before.clear();
      Scanner scanner(log_, gap.begin - back, gap.begin);
      for (auto step = scanner.seek() ? scanner.next() : Scanner::Step::end;
           step != Scanner::Step::end; step = scanner.next()) {
        if (step == Scanner::Step::record) before.push_back(scanner.record().store_timestamp());
      }
      if (gap.begin - back <= log_.start() || back > kGiB) break;
    }
    if (before.size() >= 2) earliest = std::min(before.back(), before[before.size() - 2]);
    if (const auto next = gap.end == kNoLimit ? std::nullopt : probe(log_, gap.end)) {
      const auto second = probe(log_, next->position + 1);
      if (second) latest = std::max(next->time, second->time);
    }
    return found->second;
  }

  /// The spans of `spans` (begin to end) that overlap `span` start here; else spans.end().
  template <typename Map, typename EndOf>
  static auto first_overlap(Map& spans, LogSpan span, EndOf end_of) {
    auto found = spans.upper_bound(span.begin);
    if (found != spans.begin() && end_of(std::prev(found)->second) > span.begin) --found;
    return found != spans.end() && found->first < span.end ? found : spans.end();
  }
  auto first_taken(LogSpan span) {
    return first_overlap(taken_, span, [](const Taken& one) { return one.end; });
  }
  auto first_filler(LogSpan span) { return first_overlap(fillers_, span, std::identity()); }

  /// Whether a record that lies among other bytes may be trusted to go into this gap.
  [[nodiscard]] bool fits(const RecordGroup& group, const RecordView& record, std::string_view next,
                          LogSpan gap) const {
    const LogOffset at = record.log_offset(), end = record.end();
    const LogOffset last = log_.segments().empty() ? LogOffset{} : log_.segments().back().end;
    if (at < log_.start() || at >= std::max(last, segment_of(facts_.end) + segment_bytes_)) {
      return false;
    }
    const std::int64_t room_before = at - std::max(gap.begin, segment_of(at));
    const std::int64_t room_after = gap.end - end;
    if ((room_before > 0 && room_before < kLeastRecordBytes) ||
        (room_after > 0 && room_after < kLeastRecordBytes && gap.end.value % segment_bytes_ != 0)) {
      return false;
    }
    // A write ends with a sector, and no CRC covers what follows the body.
    const std::int64_t file_end = end.value - group.shift;
    const std::int64_t uncovered = record.bytes().end() - record.body().end();
    const bool is_followed =
        next.size() >= record_layout::kBlankBytes &&
        (record_layout::is_record_magic(load_be<std::uint32_t>(&next[record_layout::kMagicAt])) ||
         load_be<std::uint32_t>(&next[record_layout::kMagicAt]) == record_layout::kBlankMagic);
    if (!is_followed && !record.has_property_crc() && group.shift % kDiskSectorBytes == 0 &&
        (file_end - 1) % kDiskSectorBytes < uncovered) {
      return false;
    }
    if (group.records > 1) return true;
    if (!group.is_in_line && gap.end != kNoLimit) return true;
    // Its offset may be what is damaged. That would hardly lead to the edge of another gap.
    const LogOffset found_at =
        group.member != nullptr ? group.member->start + group.runs.front().begin : kNoLimit;
    const bool is_same_gap = found_at >= gap.begin && found_at < gap.end;
    return !is_same_gap && (room_before == 0 || room_after == 0);
  }

  void offer_record(const RecordGroup& group, const RecordView& record, std::string_view next,
                    Offer& offer) {
    using namespace record_layout;
    LogSpan place{record.log_offset(), record.end()};
    const LogOffset segment_end = segment_of(place.begin) + segment_bytes_;
    if (segment_end - place.end < kBlankBytes) return;
    const auto add = [&](LogSpan span) {
      if (offer.spans.empty() || offer.spans.back().end != span.begin) offer.spans.push_back(span);
      offer.spans.back().end = span.end;
    };

    RecordView earlier;
    const RecordView* there = in_place_.at(place.begin);
    const auto taken = first_taken(place);
    if (taken != taken_.end()) {
      const RecordGroup& other = *taken->second.group;
      const bool has_record =
          taken->first <= place.begin &&
          earlier.parse(mapped(other.file).bytes().substr(place.begin.value - other.shift)) ==
              Defect::none;
      there = has_record ? &earlier : nullptr;
    }
    const auto gap = gap_around(place);
    if (there != nullptr && is_same_record(*there, record)) {
      offer.shares_record = true;
      // Damage that follows a record may have begun in its last bytes, which no CRC covers.
      if (group.is_copy && taken == taken_.end() && place.end != facts_.end &&
          gaps_.contains(place.end) && !all_zero(next.substr(0, kBlankBytes)) &&
          there->properties() != record.properties()) {
        add(place);
      }
    } else if (record.is_from_repair() &&
               (!gap || taken != taken_.end() || first_filler(place) != fillers_.end())) {
      return;
    } else if (!gap || taken != taken_.end()) {
      if (!offer.contradicts_at) offer.contradicts_at = place.begin;
      return;
    } else if (group.is_copy || fits(group, record, next, *gap)) {
      const auto [earliest, latest] = times_around(*gap);
      offer.fits_in_time |=
          record.store_timestamp() >= earliest && record.store_timestamp() <= latest;
      offer.messages += record.is_from_repair() ? 0 : 1;
      add(place);
    } else {
      return;
    }
    const LogSpan blank{place.end, place.end + kBlankBytes};
    if (next.size() >= kBlankBytes && load_be<std::uint32_t>(&next[kMagicAt]) == kBlankMagic &&
        load_be<std::int32_t>(next.data()) == segment_end - place.end && gap_around(blank) &&
        first_taken(blank) == taken_.end() &&
        (!offer.spans.empty() || first_filler(blank) == fillers_.end())) {
      add(blank);
    }
  }

  void judge(const RecordGroup& group) {
    const LogOffset home{group.shift};
    if (group.is_copy && group.member == nullptr && facts_.last &&
        home + segment_bytes_ < segments_.begin()->first) {
      return;  // It has expired.
    }
    if (group.is_copy) open_fillers(home);
    Offer offer;
    std::ignore = mapped(group.file);
    const auto file = files_.front();
    for (const io::Extent run : group.runs) {
      RecordView record;
      for (std::int64_t at = run.begin;
           at < run.end && record.parse(file->bytes().substr(at)) == Defect::none;) {
        at += record.size();
        offer_record(group, record, file->bytes().substr(at), offer);
      }
    }
    file->confirm({});

    const bool is_misnamed = group.is_copy && group.member != nullptr;
    const bool is_out_of_time = offer.messages > 0 && !offer.fits_in_time && !offer.shares_record &&
                                !(is_misnamed && group.records > 1);
    if (offer.contradicts_at || is_out_of_time) {
      if (!group.is_copy || group.records == 1) return;
      result_.conflicts.push_back(
          {group.file, offer.contradicts_at ? *offer.contradicts_at : offer.spans.front().begin});
      return;
    }
    // A needless copy in the place of a segment is damage to that segment.
    if (offer.spans.empty() && (!is_misnamed || segments_.contains(group.member->end))) return;

    if (is_misnamed) misnamed_.insert(group.member->start);
    const Kind kind = is_misnamed ? Kind::misnamed : group.is_copy ? Kind::copy : Kind::misdirected;
    Placement::Move move{kind, group.file, group.is_copy ? home : offer.spans.front().begin,
                         offer.messages};
    if (group.member != nullptr) move.found_at = group.member->start + group.runs.front().begin;
    result_.moves.push_back(move);
    for (const LogSpan span : offer.spans) take(group, span);
  }

  void take(const RecordGroup& group, LogSpan span) {
    taken_[span.begin] = {span.end, &group};
    const LogOffset start = segment_of(span.begin);
    const auto [found, is_new] = segments_.try_emplace(start);
    Segment& segment = found->second;
    if (is_new) {
      segment = {start, start + segment_bytes_,
                 group.file.parent_path() / io::FileChain::name_for(start.value)};
      segment.modified_ns = io::status_of(group.file).value_or(io::FileStatus{}).modified_ns;
    }
    if (segment.source.empty()) {
      const bool is_replaced = group.is_copy && is_vacant_at(start);
      segment.source = is_replaced || is_new ? group.file : segment.path;
      segment.file_bytes = segment_bytes_;
      if (!is_replaced && (is_new || misnamed_.contains(start))) {
        segment.layers.push_back({{0, segment_bytes_}});
      }
      if (is_replaced) replaced_by_[start] = &group;
    }
    // The stand-ins go together: what is left of them could have the queue offsets of true records.
    for (auto filler = first_filler(span); filler != fillers_.end(); filler = first_filler(span)) {
      segment.layers.push_back({{filler->first - start, filler->second - start}});
      fillers_.erase(filler);
    }
    if (const auto base = replaced_by_.find(start);
        base == replaced_by_.end() || base->second != &group) {
      segment.layers.push_back(
          {{span.begin - start, span.end - start}, group.file, span.begin.value - group.shift});
    }
  }

  /// A misnamed file that no other replaces leaves zeros inside the log, and nothing outside it.
  void list_segments() {
    const auto is_emptied = [this](const Segment& segment) {
      return segment.source.empty() && misnamed_.contains(segment.start);
    };
    auto& all = result_.segments;
    for (auto& [start, segment] : segments_) all.push_back(std::move(segment));
    while (is_emptied(all.back()) && all.size() > 1) {
      result_.emptied.push_back(all.back().path);
      all.pop_back();
    }
    const auto first = std::find_if_not(all.begin(), all.end(), is_emptied);
    std::for_each(all.begin(), first,
                  [&](const auto& one) { result_.emptied.push_back(one.path); });
    all.erase(all.begin(), first);
    for (Segment& segment : all) {
      if (!is_emptied(segment)) continue;
      segment.source = segment.path;
      segment.file_bytes = segment_bytes_;
      segment.layers.push_back({{0, segment_bytes_}});
    }
  }

  struct Taken {
    LogOffset end;
    const RecordGroup* group = nullptr;
  };

  const CommitLog& log_;
  const LogFacts& facts_;
  std::int64_t segment_bytes_;
  RecordReader in_place_;
  std::vector<std::shared_ptr<const io::MappedFile>> files_;
  std::vector<RecordGroup> groups_;
  // All by where they begin in the log.
  std::map<LogOffset, LogOffset> gaps_, fillers_;
  std::map<LogOffset, std::pair<Timestamp, Timestamp>> times_;
  std::map<LogOffset, Taken> taken_;
  std::map<LogOffset, Segment> segments_;
  std::map<LogOffset, const RecordGroup*> replaced_by_;
  std::set<LogOffset> misnamed_, opened_;
  Placement result_;
};

}  // namespace

bool Placement::explains(const Path& file) const {
  const auto is_of_file = [&](const auto& one) { return one.file == file; };
  return std::any_of(moves.begin(), moves.end(), is_of_file) ||
         std::any_of(conflicts.begin(), conflicts.end(), is_of_file);
}

Placement find_placement(const CommitLog& log, const LogFacts& facts, std::int64_t segment_bytes) {
  const auto is_unreadable = [](const Damage& span) { return span.has_read_error; };
  if (log.store().dledger_directory() ||
      std::any_of(facts.spans.begin(), facts.spans.end(), is_unreadable) ||
      (facts.torn_tail && is_unreadable(*facts.torn_tail))) {
    return {};
  }
  return PlacementFinder(log, facts, segment_bytes).run();
}

}  // namespace mqstore
