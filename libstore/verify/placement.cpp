#include "libstore/verify/placement.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "libstore/inspect/log_difference.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/log/whole_records.hpp"
#include "libstore/verify/history_evidence.hpp"
#include "libstore/verify/record_groups.hpp"

// A record names its own offset, but no CRC covers that field, and a file may be from another store
// or from before a truncation. So records are judged in groups: those of one file that all lie at
// the same distance from their place. A gap is a part of the log that has no intact message.
//
// | A record's place       | In a copy of a segment                    | Among other bytes    |
// |------------------------|-------------------------------------------|----------------------|
// | has the same record    | not needed                                | not needed           |
// | has another record     | conflict; but a spare copy beside a log   | the group is ignored |
// |                        |   of one history counts up to their fork  |                      |
// | is in a gap            | taken                                     | taken, if it fits    |
// | the same, but times or | conflict                                  | the group is ignored |
// |   queues speak against |                                           |                      |
// | is before the log's    | taken, if the file is in the log or ends  | ignored              |
// |   start                |   where the log starts                    |                      |
namespace mqstore {
namespace {

constexpr auto kLeastRecordBytes = static_cast<std::int64_t>(record_layout::kMinBytes);

/// What a group has to give.
struct Offer {
  explicit Offer(const Reconciliation& found) : history(found) {}

  void add(LogSpan span) {
    if (spans.empty() || spans.back().end != span.begin) spans.push_back(span);
    spans.back().end = span.end;
  }
  void keep_only_common_history() {
    const LogOffset until = shared_until.value_or(LogOffset{});
    std::erase_if(spans, [&](LogSpan span) { return span.begin >= until; });
    if (!spans.empty()) spans.back().end = std::min(spans.back().end, until);
    messages = messages_before_shared;
  }

  std::vector<LogSpan> spans;
  std::int64_t messages = 0;
  /// The end of the last record that the log has too, and the messages before that.
  std::optional<LogOffset> shared_until;
  std::int64_t messages_before_shared = 0;
  bool fits_in_time = false, has_records_on_both_sides = false;
  HistoryEvidence history;
  std::optional<LogOffset> contradicts_at;
  bool contradicts_other_copy = false;
};

/// Damage before the log's record, `there`, may have ended with a sector inside its header, which
/// no CRC covers. The copy is the better one if it has the record before, which the log lacks.
bool has_better_header(const RecordView& copy, const RecordView& there, const Offer& offer,
                       LogSpan place) {
  if (offer.spans.empty() || offer.spans.back().end != place.begin) return false;
  const std::int64_t in_first_sector = kSectorBytes - there.log_offset().value % kSectorBytes;
  const auto start_of = [&](const RecordView& record) {
    return record.bytes().substr(0, static_cast<std::size_t>(in_first_sector));
  };
  return in_first_sector < there.size() && in_first_sector < kSectorBytes &&
         start_of(copy) != start_of(there);
}

class PlacementFinder {
 public:
  PlacementFinder(const Reconciliation& found, std::int64_t segment_bytes,
                  std::vector<RecordGroup> groups)
      : found_(found),
        log_(found.log),
        facts_(found.facts),
        segment_bytes_(segment_bytes),
        in_place_(log_),
        groups_(std::move(groups)) {
    add_gap({LogOffset{}, log_.start()});
    for (const Damage& span : facts_.spans) add_gap({span.begin, span.end});
    add_gap({facts_.end, kNoLimit});
    for (Segment segment : log_.segments()) {
      segment.end = segment.start + segment_bytes;
      segments_[segment.start] = segment;
    }
    for (const RecordGroup& group : groups_) {
      if (group.is_copy) copied_.insert(LogOffset{group.shift});
    }
  }

  Placement run() && {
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
  [[nodiscard]] LogOffset segment_of(LogOffset at) const {
    return segment_start(at, segment_bytes_);
  }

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

  [[nodiscard]] bool is_vacant_at(LogOffset start) const {
    return is_vacant(facts_, {start, start + segment_bytes_});
  }

  /// The last few files stay mapped.
  std::shared_ptr<const io::MappedFile> mapped_file(const Path& path) {
    const auto found = std::find_if(files_.begin(), files_.end(), [&](const auto& file) {
      return file->file().path().native() == path.native();
    });
    if (found != files_.end()) {
      std::rotate(files_.begin(), found, found + 1);
    } else {
      if (files_.size() > 2) files_.pop_back();
      files_.insert(files_.begin(), std::make_shared<io::MappedFile>(
                                        io::File::open(path, log_.store().read_errors())));
    }
    return files_.front();
  }

  /// What an earlier repair wrote in this segment gives way to the true records.
  void open_fillers(LogOffset start) {
    if (is_vacant_at(start) || !opened_.insert(start).second) return;
    for (const LogSpan span : find_fillers(found_, {start, start + segment_bytes_})) {
      fillers_[span.begin] = span.end;
      add_gap(span);
    }
  }

  std::pair<Timestamp, Timestamp> times_of(LogSpan gap) {
    const auto [found, is_new] = times_.try_emplace(gap.begin);
    if (is_new) found->second = times_around(log_, gap);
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
    using namespace record_layout;
    const LogOffset at = record.log_offset() - group.header_bytes(), end = record.end();
    const LogOffset last = log_.segments().empty() ? LogOffset{} : log_.segments().back().end;
    // A file that was joined to the last segment goes on past it.
    const bool is_in_reach = at < std::max(last, segment_of(facts_.end) + segment_bytes_) ||
                             (group.member != nullptr && group.shift == group.member->start.value);
    if (at < log_.start() || !is_in_reach) return false;
    // Its header repeats the offset, and no filler has to fit beside it.
    if (group.is_dledger) return true;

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
        blank_size(next, false) != 0 ||
        (next.size() >= kBlankBytes && is_record_magic(load_be<std::uint32_t>(&next[kMagicAt])));
    if (!is_followed && !record.has_property_crc() && group.shift % kSectorBytes == 0 &&
        (file_end - 1) % kSectorBytes < uncovered) {
      return false;
    }
    if (group.records > 1) return true;
    if (!group.is_in_line && gap.end != kNoLimit) return true;
    // Its offset may be what is damaged. That would hardly lead to the edge of another gap.
    const LogOffset found_at =
        group.file_start ? *group.file_start + group.runs.front().begin : kNoLimit;
    const bool is_same_gap = found_at >= gap.begin && found_at < gap.end;
    return !is_same_gap && (room_before == 0 || room_after == 0);
  }

  bool is_free(LogSpan span) { return gap_around(span) && first_taken(span) == taken_.end(); }

  /// Whether the log lacks the entry at `at`, which is one without a record, as a new DLedger
  /// leader writes.
  bool is_wanted_empty_entry(const RecordGroup& group, std::string_view file, LogOffset at) {
    const std::int64_t position = at.value - group.shift;
    return group.is_dledger && position >= 0 && position < std::ssize(file) &&
           dledger::entry_size(file.substr(position), at) == dledger::kHeaderBytes &&
           is_free({at, at + dledger::kHeaderBytes});
  }

  void offer_empty_entries_before(const RecordGroup& group, std::string_view file, LogOffset end,
                                  Offer& offer) {
    const LogOffset floor =
        std::max(segment_of(end), offer.spans.empty() ? LogOffset{} : offer.spans.back().end);
    LogOffset begin = end;
    while (begin - dledger::kHeaderBytes >= floor &&
           is_wanted_empty_entry(group, file, begin - dledger::kHeaderBytes)) {
      begin = begin - dledger::kHeaderBytes;
    }
    if (begin < end) offer.add({begin, end});
  }

  /// Offers the empty entries and the blank that follow a record which ends at `at`.
  void offer_what_follows(const RecordGroup& group, std::string_view file, LogOffset at,
                          Offer& offer) {
    const LogOffset segment_end = segment_of(at) + segment_bytes_;
    for (; is_wanted_empty_entry(group, file, at); at = at + dledger::kHeaderBytes) {
      offer.add({at, at + dledger::kHeaderBytes});
    }
    const LogSpan blank{at, at + record_layout::kBlankBytes};
    if (blank_size(file.substr(at.value - group.shift), group.is_dledger) == segment_end - at &&
        is_free(blank) && (!offer.spans.empty() || first_filler(blank) == fillers_.end())) {
      offer.add(blank);
    }
  }

  /// Whether the log's segment at that place, or else the store, has the group's kind of framing.
  [[nodiscard]] bool has_framing_of(const RecordGroup& group, LogOffset at) const {
    const auto segment = segments_.find(segment_of(at));
    return segment != segments_.end() ? segment->second.is_dledger == group.is_dledger
                                      : !group.is_dledger || log_.store().dledger_directory();
  }

  void offer_record(const RecordGroup& group, const RecordView& record, std::string_view file,
                    Offer& offer) {
    const LogSpan place{record.log_offset() - group.header_bytes(), record.end()};
    if (place.begin.value < 0 ||
        segment_of(place.begin) + segment_bytes_ - place.end < record_layout::kBlankBytes) {
      return;
    }
    const std::string_view next = file.substr(place.end.value - group.shift);

    RecordView earlier;
    const RecordView* there = in_place_.at(record.log_offset());
    const auto taken = first_taken(place);
    if (taken != taken_.end()) {
      const RecordGroup& other = *taken->second.group;
      const std::string_view bytes = mapped_file(other.file)->bytes();
      const std::int64_t position = record.log_offset().value - other.shift;
      const bool has_record = taken->first <= place.begin && position < std::ssize(bytes) &&
                              earlier.parse(bytes.substr(position)) == Defect::none;
      there = has_record ? &earlier : nullptr;
    }
    const auto gap = taken == taken_.end() ? gap_around(place) : std::nullopt;
    const bool has_filler = first_filler(place) != fillers_.end();
    // In a gap, a whole record may lie behind a damaged DLedger header.
    if (!gap && there != nullptr && is_same_message(*there, record)) {
      offer.shared_until = place.end;
      offer.messages_before_shared = offer.messages;
      // Damage that follows a record may have begun in its last bytes, which no CRC covers.
      const bool has_better_end = place.end != facts_.end && gaps_.contains(place.end) &&
                                  !all_zero(next.substr(0, record_layout::kBlankBytes)) &&
                                  there->properties() != record.properties();
      if (group.is_copy && taken == taken_.end() && !there->is_erased() && !record.is_erased() &&
          (has_better_end || has_better_header(record, *there, offer, place))) {
        offer.add(place);
      }
    } else if (record.is_from_repair() && (!gap || has_filler)) {
      return;
    } else if (!gap || !has_framing_of(group, place.begin)) {
      offer.contradicts_at = place.begin;
      offer.contradicts_other_copy = taken != taken_.end();
      return;
    } else {
      if (!group.is_copy && !fits(group, record, next, *gap)) return;
      const auto [earliest, latest] = times_of(*gap);
      const Timestamp time = record.store_timestamp();
      offer.fits_in_time |= time >= earliest && time <= latest;
      offer.has_records_on_both_sides |= earliest != INT64_MIN && latest != INT64_MAX;
      offer.messages += record.is_from_repair() ? 0 : 1;
      offer.history.add(record, has_filler || record.is_from_repair());
      offer_empty_entries_before(group, file, place.begin, offer);
      offer.add(place);
    }
    offer_what_follows(group, file, place.end, offer);
  }

  /// Stops at the first record that contradicts the log.
  Offer make_offer(const RecordGroup& group) {
    Offer offer(found_);
    const auto file = mapped_file(group.file);
    const std::string_view bytes = file->bytes();
    RecordView record;
    for (const io::Extent run : group.runs) {
      for (std::int64_t at = run.begin + group.header_bytes();
           at < run.end && !offer.contradicts_at && record.parse(bytes.substr(at)) == Defect::none;
           at += record.size() + group.header_bytes()) {
        offer_record(group, record, bytes, offer);
      }
    }
    file->confirm({});
    return offer;
  }

  /// Whether no segment is missing between the log's end and the one that starts at `start`.
  [[nodiscard]] bool follows_on(LogOffset start) const {
    while (start - segment_bytes_ >= facts_.end && copied_.contains(start - segment_bytes_)) {
      start = start - segment_bytes_;
    }
    return start - segment_bytes_ < facts_.end;
  }

  /// Whether the messages on offer are of another history, though no record contradicts them.
  [[nodiscard]] bool is_foreign(const RecordGroup& group, const Offer& offer) const {
    if (offer.messages == 0) return false;
    // Two histories that have forked never have the same record again.
    if (offer.messages == offer.messages_before_shared) return false;
    const auto by_entries = offer.history.agrees_with_entries();
    const auto by_neighbours = offer.history.agrees_with_neighbours();
    if (!by_entries.value_or(!group.is_copy || by_neighbours.value_or(true))) return true;
    if (offer.shared_until || (group.is_copy && group.member != nullptr && group.records > 1)) {
      return false;
    }
    if (!offer.fits_in_time) return true;
    if (!group.is_copy || by_entries.has_value() || !facts_.last) return false;
    // Any later store fits in time after the log's end, so it takes two more signs.
    const std::array signs{by_neighbours.has_value(), offer.has_records_on_both_sides,
                           follows_on(LogOffset{group.shift}), offer.history.has_same_host()};
    return std::count(signs.begin(), signs.end(), true) < 2;
  }

  /// Whether someone has set this file aside, and nothing suggests that they took the wrong one.
  [[nodiscard]] bool is_spare(const RecordGroup& group) const {
    return group.member == nullptr &&
           group.file.filename() != io::FileChain::name_for(group.shift) && has_one_history(found_);
  }

  void judge(const RecordGroup& group) {
    const LogOffset home{group.shift};
    if (group.is_copy && group.member == nullptr && facts_.last &&
        home + segment_bytes_ < segments_.begin()->first) {
      result_.unused.push_back({group.file, true});
      return;
    }
    if (group.is_copy) open_fillers(home);
    Offer offer = make_offer(group);
    if (offer.contradicts_at && group.is_copy && !offer.contradicts_other_copy && is_spare(group)) {
      offer.keep_only_common_history();
      result_.unused.push_back({group.file, false});
    } else if (offer.contradicts_at || is_foreign(group, offer)) {
      // The offset of a lone record may be what is damaged.
      if (!group.is_copy || group.records == 1) return;
      result_.conflicts.push_back(
          {group.file, offer.contradicts_at ? *offer.contradicts_at : offer.spans.front().begin});
      return;
    }
    // A needless copy in the place of a segment is damage to that segment.
    const bool is_misnamed = group.is_copy && group.member != nullptr;
    if (offer.spans.empty() && (!is_misnamed || segments_.contains(group.member->end))) return;

    if (is_misnamed) misnamed_.insert(group.member->start);
    using Kind = Placement::Move::Kind;
    const Kind kind = is_misnamed ? Kind::misnamed : group.is_copy ? Kind::copy : Kind::misdirected;
    Placement::Move move{kind, group.file, group.is_copy ? home : offer.spans.front().begin,
                         offer.messages};
    if (group.member != nullptr) move.found_at = group.member->start + group.runs.front().begin;
    result_.moves.push_back(move);
    for (const LogSpan span : offer.spans) take(group, span);
  }

  /// Where a segment that the log lacks is made: on the disk that has its records, if it may be.
  [[nodiscard]] Path directory_for(const RecordGroup& group) const {
    const Store& store = log_.store();
    if (store.dledger_directory() && group.is_dledger) return store.dledger_data_directory();
    const auto& all = store.log_directories();
    const auto found = std::find_if(all.begin(), all.end(), [&](const Path& one) {
      return io::relative_within(group.file, one).has_value();
    });
    return found != all.end() ? *found : all.front();
  }

  void take(const RecordGroup& group, LogSpan span) {
    taken_[span.begin] = {span.end, &group};
    const LogOffset start = segment_of(span.begin);
    const auto [found, is_new] = segments_.try_emplace(start);
    Segment& segment = found->second;
    if (is_new) {
      segment = {start, start + segment_bytes_,
                 directory_for(group) / io::FileChain::name_for(start.value)};
      segment.is_dledger = group.is_dledger;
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

  const Reconciliation& found_;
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
  std::set<LogOffset> copied_, misnamed_, opened_;
  Placement result_;
};

}  // namespace

bool Placement::explains(const Path& file) const {
  const auto is_of_file = [&](const auto& one) {
    return io::relative_within(one.file, file).has_value();
  };
  return std::any_of(moves.begin(), moves.end(), is_of_file) ||
         std::any_of(conflicts.begin(), conflicts.end(), is_of_file);
}

std::string_view Placement::why_unused(const Path& file) const {
  const auto found = std::find_if(unused.begin(), unused.end(), [&](const Unused& one) {
    return io::relative_within(one.file, file).has_value();
  });
  if (found == unused.end()) return {};
  return found->has_expired
             ? "Its messages end before the log starts, with a gap between, so they count as "
               "expired"
             : "It has messages of another history than the log's, which are left out";
}

Placement find_placement(const Reconciliation& found, std::int64_t segment_bytes) {
  const LogFacts& facts = found.facts;
  const auto is_unreadable = [](const Damage& span) { return span.has_read_error; };
  const auto has_failed = [&](const Segment& segment) {
    return found.store.has_read_errors() && found.store.read_errors()->has(segment.path);
  };
  const auto& segments = found.log.segments();
  if (std::any_of(segments.begin(), segments.end(), has_failed) ||
      std::any_of(facts.spans.begin(), facts.spans.end(), is_unreadable) ||
      (facts.torn_tail && is_unreadable(*facts.torn_tail))) {
    return {};
  }
  auto groups = find_record_groups(found.log, facts, segment_bytes);
  if (groups.empty()) return {};
  return PlacementFinder(found, segment_bytes, std::move(groups)).run();
}

}  // namespace mqstore
