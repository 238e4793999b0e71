#include "libstore/inspect/log_difference.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "libstore/log/record_reader.hpp"

// Each log is cut into pieces that lie end to end, and the two rows of pieces are walked side by
// side. Where both are intact and differ, the whole run of such pieces is judged:
//
// | The run                                                                  | Kind    |
// |--------------------------------------------------------------------------|---------|
// | one record, with the same size, body and one of its times                | altered |
// | one record, with the same size, body and properties, before an equal one | altered |
// | a few records, each of which differs in one byte                         | altered |
// | anything else                                                            | fork    |
namespace mqstore {
namespace {

using Content = LogDifference::Content;

/// What is compared in one go must still be in the page cache when its CRCs are checked.
constexpr std::int64_t kEqualWindowBytes = 64 * kMiB, kEqualBlockBytes = 128 * kKiB;
/// Differences come in groups, and each return to comparing blocks has a cost.
constexpr std::int64_t kWalkedAfterDifferenceBytes = 16 * kKiB;
constexpr int kMostAlteredInRow = 3;

struct LogPiece {
  LogOffset begin, end;
  Content content = Content::absent;
  std::string_view bytes;  ///< Of a record or a DLedger entry; empty for a blank.
  const RecordView* record = nullptr;
};

class LogPieces {
 public:
  LogPieces(const CommitLog& log, LogOffset from, LogOffset end)
      : log_(log), end_(end), reader_(log) {
    restart(from);
  }

  void restart(LogOffset from) {
    scanner_.emplace(log_, from, end_);
    step_.reset();
    piece_ = {from, std::max(from, log_.start())};
  }

  /// `position` must not go back. The piece is valid until the next call.
  const LogPiece& at(LogOffset position) {
    while (piece_.end <= position) piece_ = piece_from(piece_.end);
    return piece_;
  }
  [[nodiscard]] const Damage& damage() const { return scanner_->damage(); }

 private:
  LogPiece piece_from(LogOffset begin) {
    if (!step_) step_ = scanner_->next();
    const RecordView& record = scanner_->record();
    const LogOffset next = step_ == Scanner::Step::record   ? frame_start(log_, record.log_offset())
                           : step_ == Scanner::Step::damage ? damage().begin
                                                            : scanner_->position();
    if (begin < next) return passed_over(begin, next);
    if (step_ == Scanner::Step::end) return {begin, kNoLimit};
    if (std::exchange(step_, std::nullopt) == Scanner::Step::damage) {
      return {begin, std::max(damage().end, begin + 1), Content::damage};
    }
    const std::int64_t header_bytes = record.log_offset() - next;
    return {next,
            record.end(),
            record.is_from_repair() ? Content::stand_ins : Content::intact,
            {record.bytes().data() - header_bytes, static_cast<std::size_t>(record.end() - next)},
            &record};
  }

  /// The scanner is silent about blanks, empty entries and segments that have just expired.
  LogPiece passed_over(LogOffset begin, LogOffset until) {
    const Segment* segment = log_.segment_at_or_after(begin);
    const std::string_view rest = reader_.bytes_from(begin);
    if (segment == nullptr) return {begin, until};
    if (segment->is_dledger && dledger::entry_size(rest, begin) == dledger::kHeaderBytes) {
      return {begin, begin + dledger::kHeaderBytes, Content::intact,
              rest.substr(0, dledger::kHeaderBytes)};
    }
    return {begin, std::min(until, segment->end), rest.empty() ? Content::absent : Content::intact};
  }

  const CommitLog& log_;
  LogOffset end_;
  RecordReader reader_;
  std::optional<Scanner> scanner_;
  std::optional<Scanner::Step> step_;  ///< Taken from the scanner, and not yet made a piece.
  LogPiece piece_;
};

/// The size that the record or entry at the start of `rest` claims; 0 if there is none.
std::int64_t claimed_size(std::string_view rest, LogOffset position, bool is_dledger) {
  using namespace record_layout;
  if (is_dledger) return dledger::entry_size(rest, position).value_or(0);
  const bool is_record = rest.size() >= kMinBytes &&
                         is_record_magic(load_be<std::uint32_t>(&rest[kMagicAt])) &&
                         load_be<std::int64_t>(&rest[kLogOffsetAt]) == position.value;
  return is_record ? std::max(load_be<std::int32_t>(rest.data()), 0) : 0;
}

LogDifference::Kind kind_by_content(Content here, Content there) {
  using enum LogDifference::Kind;
  if (here == Content::damage) return there == Content::damage ? damaged_in_both : damaged_here;
  if (there == Content::damage) return damaged_there;
  if (there == Content::absent) return only_here;
  if (here == Content::absent) return only_there;
  if (here == Content::erased) return erased_here;
  if (there == Content::erased) return erased_there;
  if (here == Content::stand_ins) return there == here ? stand_ins_in_both : stand_ins_here;
  return there == Content::stand_ins ? stand_ins_there : LogDifference::Kind::fork;
}

LogPiece seen_beside(LogPiece piece, const LogPiece& other) {
  if (piece.record != nullptr && other.record != nullptr && piece.record->is_erased() &&
      other.content == Content::intact && piece.begin == other.begin &&
      is_same_message(*piece.record, *other.record)) {
    piece.content = Content::erased;
  }
  return piece;
}

/// Weighs a run of intact pieces that differ, by the table above.
class RunLikeness {
 public:
  void add(const LogPiece& a, const LogPiece& b) {
    if (++pairs_ > kMostAlteredInRow || a.begin != b.begin || a.bytes.size() != b.bytes.size()) {
      pairs_ = kMostAlteredInRow + 1;
      return;
    }
    const bool are_records = a.record != nullptr && b.record != nullptr;
    is_same_ = are_records && is_same_message(*a.record, *b.record);
    is_similar_ = !are_records || (a.record->body_crc() == b.record->body_crc() &&
                                   a.record->properties() == b.record->properties());
    by_one_byte_ &= is_same_ && std::inner_product(a.bytes.begin(), a.bytes.end(), b.bytes.begin(),
                                                   0, std::plus(), std::not_equal_to()) == 1;
  }
  [[nodiscard]] bool is_altered(bool before_equal_record) const {
    if (pairs_ == 1) return is_same_ || (is_similar_ && before_equal_record);
    return pairs_ <= kMostAlteredInRow && by_one_byte_;
  }

 private:
  int pairs_ = 0;
  bool is_same_ = false, is_similar_ = false, by_one_byte_ = true;
};

class DifferenceWalk {
 public:
  DifferenceWalk(const CommitLog& here, const CommitLog& there, const DifferenceOptions& options,
                 const std::function<bool(const LogDifference&)>& visit)
      : log_here_(here),
        log_there_(there),
        options_(options),
        visit_(visit),
        position_(std::max(options.range.from, std::min(here.start(), there.start()))),
        here_(here, position_, options.end_here),
        there_(there, position_, options.end_there) {}

  void run() {
    const LogOffset first = position_;
    const bool reports = options_.progress == Progress::report;
    const LogOffset last =
        reports ? std::max(log_here_.end_of_content(), log_there_.end_of_content()) : first;
    for (LogOffset reported = first; !has_stopped_ && position_ < options_.range.until;) {
      step();
      if (!reports || position_ - reported < kMiB) continue;
      reported = position_;
      log_here_.store().report_progress(std::min(position_, last) - first, last - first);
    }
    finish_stretch(false);
  }

 private:
  void step() {
    const LogPiece &a = here_.at(position_), &b = there_.at(position_);
    const LogOffset end = std::min({a.end, b.end, options_.range.until});
    const bool is_equal = a.content == b.content && a.content != Content::damage &&
                          a.bytes == b.bytes && (a.bytes.empty() || a.begin == b.begin);
    if (!is_equal) extend_stretch(seen_beside(a, b), seen_beside(b, a), end);
    position_ = end;
    if (!is_equal) return;
    finish_stretch(!a.bytes.empty());
    if (!a.bytes.empty() && position_ >= walk_until_ && !has_stopped_) skip_equal_records();
  }

  void extend_stretch(const LogPiece& a, const LogPiece& b, LogOffset end) {
    const auto goes_on = [this](const LogDifference::Side& side, const LogPiece& piece) {
      return side.content == piece.content &&
             (piece.content != Content::damage || piece.begin < position_);
    };
    if (stretch_ && !(goes_on(stretch_->here, a) && goes_on(stretch_->there, b))) {
      finish_stretch(false);
    }
    if (has_stopped_) return;
    if (!stretch_) {
      stretch_ = {kind_by_content(a.content, b.content), position_, end, {a.content}, {b.content}};
      if (a.content == Content::damage) stretch_->here.damage = here_.damage();
      if (b.content == Content::damage) stretch_->there.damage = there_.damage();
      likeness_ = {};
    }
    stretch_->end = end;
    if (stretch_->kind == LogDifference::Kind::fork) likeness_.add(a, b);
    if (a.content == Content::erased || b.content == Content::erased) {
      ++(a.content == Content::erased ? stretch_->here : stretch_->there).erased;
      return;
    }
    count(a, stretch_->here, true);
    count(b, stretch_->there, false);
  }

  void count(const LogPiece& piece, LogDifference::Side& side, bool is_here) const {
    if (piece.record == nullptr || piece.content != Content::intact || piece.begin != position_) {
      return;
    }
    ++side.messages;
    if (options_.on_message) options_.on_message(*piece.record, is_here);
  }

  void finish_stretch(bool before_equal_record) {
    if (!stretch_) return;
    if (stretch_->kind == LogDifference::Kind::fork && likeness_.is_altered(before_equal_record)) {
      stretch_->kind = LogDifference::Kind::altered;
    }
    walk_until_ = std::max(walk_until_, stretch_->end + kWalkedAfterDifferenceBytes);
    has_stopped_ = !visit_(*stretch_);
    stretch_.reset();
  }

  /// Goes from record to record by their sizes alone, while the bytes are equal. Returns the start
  /// of the last one, since its size is proven only by a record that follows it.
  LogOffset last_equal_record() {
    const Segment* segment = log_here_.segment_at_or_after(position_);
    const Segment* other = log_there_.segment_at_or_after(position_);
    if (segment == nullptr || other == nullptr || segment->start > position_ ||
        segment->start != other->start || segment->end != other->end) {
      return position_;
    }
    const auto a = log_here_.map(*segment), b = log_there_.map(*other);
    if (!a || !b) return position_;
    const LogOffset start = segment->start;
    const std::int64_t first = position_ - start;
    const LogOffset until =
        std::min({options_.range.until, options_.end_here, options_.end_there, segment->end});
    const std::int64_t limit = std::min(
        {first + kEqualWindowBytes, until - start, std::ssize(a->bytes()), std::ssize(b->bytes())});
    std::int64_t last = first, next = first, equal_until = first;
    while (next < limit) {
      const std::int64_t size =
          claimed_size(a->bytes().substr(next), start + next, segment->is_dledger);
      if (size == 0 || next + size > limit) break;
      if (next + size > equal_until) {
        const io::Extent block{equal_until, std::min(limit, next + size + kEqualBlockBytes)};
        a->prefetch(block);
        b->prefetch(block);
        const auto part = [&](const auto& file) {
          return file->bytes().substr(block.begin, block.end - block.begin);
        };
        const auto is_unreadable = [&](const auto& file) {
          return file->has_faulted() && file->end_of_unreadable(block) != 0;
        };
        equal_until = block.end;
        if (part(a) != part(b) || is_unreadable(a) || is_unreadable(b)) break;
      }
      last = std::exchange(next, next + size);
    }
    a->confirm({});
    b->confirm({});
    walk_until_ = start + equal_until;
    return start + last;
  }

  void skip_equal_records() {
    LogOffset until = last_equal_record();
    if (until == position_) return;
    if (options_.checks_equal_bytes) until = visit_shared_damage(until);
    position_ = until;
    here_.restart(until);
    there_.restart(until);
  }

  /// Returns how far it has got: damage that reaches past `until` may end differently in each log.
  LogOffset visit_shared_damage(LogOffset until) {
    LogOffset reached = until;
    parallel_scan<std::vector<Damage>>(
        log_here_, {position_, until},
        [](Scanner& scanner, std::vector<Damage>& found) {
          found.clear();
          for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
            if (step == Scanner::Step::damage) found.push_back(scanner.damage());
          }
        },
        [&](const std::vector<Damage>& found) {
          return std::all_of(found.begin(), found.end(), [&](const Damage& damage) {
            if (damage.end >= until || damage.is_torn_tail || damage.has_read_error) {
              reached = std::min(damage.begin, until);
              return false;
            }
            const LogDifference::Side side{.content = Content::damage, .damage = damage};
            has_stopped_ = !visit_(
                {LogDifference::Kind::damaged_in_both, damage.begin, damage.end, side, side});
            return !has_stopped_;
          });
        },
        Progress::quiet);
    return reached;
  }

  const CommitLog &log_here_, &log_there_;
  const DifferenceOptions& options_;
  const std::function<bool(const LogDifference&)>& visit_;
  LogOffset position_, walk_until_;
  LogPieces here_, there_;
  std::optional<LogDifference> stretch_;
  RunLikeness likeness_;
  bool has_stopped_ = false;
};

}  // namespace

bool is_same_message(const RecordView& a, const RecordView& b) {
  if (a.is_erased() || b.is_erased()) {
    return a.size() == b.size() && a.store_timestamp() == b.store_timestamp() &&
           a.queue_offset() == b.queue_offset() && a.topic() == b.topic();
  }
  return a.size() == b.size() && a.body_crc() == b.body_crc() &&
         (a.store_timestamp() == b.store_timestamp() || a.born_timestamp() == b.born_timestamp());
}

void for_each_difference(const CommitLog& here, const CommitLog& there,
                         const DifferenceOptions& options,
                         const std::function<bool(const LogDifference&)>& visit) {
  DifferenceWalk(here, there, options, visit).run();
}

}  // namespace mqstore
