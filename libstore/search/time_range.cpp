// Store times are in order only as long as the clock never jumped. So there are three steps:
//
// 1. A binary search guesses where the two times lie.
// 2. Samples of the log, denser near the guesses, give the range. It takes in every stretch between
//    two samples that spans a wanted time or goes back in time. That finds a lasting clock step.
// 3. The times outside the range are checked one by one, nearest first and within a read budget:
//    from the index, which has them to the second, or else from the log. That finds a short step.
#include "libstore/search/time_range.hpp"

#include <algorithm>
#include <utility>

#include "formats/invariant.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kResolutionBytes = 64 * kKiB;
constexpr int kEvenSamples = 64;
constexpr std::int64_t kQuickBudgetBytes = 64 * kMiB, kThoroughBudgetBytes = 512 * kMiB;
constexpr std::int64_t kEntriesPerBlock = 65536, kLogBlockBytes = 4 * kMiB;
/// What the budget is charged for one record's time, and for each byte of the log that is scanned.
constexpr std::int64_t kRecordCostBytes = 128, kScanCostFactor = 4;
/// Where two entries lie further apart than this, records without keys are sought between them.
constexpr std::int64_t kWideGapBytes = 16 * kKiB;

/// About where `is_before` stops holding for store times.
template <typename Before>
LogOffset bisect(const CommitLog& log, LogRange range, Before is_before) {
  while (range.until - range.from > kResolutionBytes) {
    const LogOffset middle = range.from + (range.until - range.from) / 2;
    const std::optional<Probe> found = probe(log, middle);
    (found && is_before(found->time) ? range.from : range.until) = middle;
  }
  return range.from;
}

class TimeSearch {
 public:
  TimeSearch(const CommitLog& log, LogRange content, Timestamp begin, Timestamp end, Check check)
      : log_(log),
        content_(content),
        begin_(begin),
        end_(end),
        records_(log),
        index_(log),
        budget_bytes_(check == Check::quick ? kQuickBudgetBytes : kThoroughBudgetBytes) {
    // The index lacks records without keys, so prefer the log if it fits in the budget.
    if ((content.until - content.from) * kScanCostFactor < budget_bytes_) index_.files.clear();
  }

  TimeRange run() {
    const std::vector<Probe> samples = take_samples();
    for (std::size_t i = 1; i < samples.size(); ++i) {
      const Probe &a = samples[i - 1], &b = samples[i];
      if (a.time > b.time || (a.time <= end_ && b.time >= begin_))
        include({a.position, b.position});
    }
    for (const Block& block : blocks_nearest_first()) {
      if (budget_bytes_ <= 0) break;
      if (block.file == nullptr) {
        check_log(block.span);
      } else if (!check_index(*block.file, block.first_entry)) {
        include({frame_start(log_, block.file->header.begin_offset),
                 frame_start(log_, block.file->header.end_offset)});
      }
    }
    assert_that(range_.from <= range_.until, "every time lies between two samples");
    return {range_, budget_bytes_ > 0};
  }

 private:
  /// Some entries of an index file with a guess at their span, or a span that no such file covers.
  struct Block {
    LogRange span;
    const IndexFile* file = nullptr;
    std::int64_t first_entry = 0;
  };

  void include(LogRange more) {
    range_ = {std::min(range_.from, std::max(more.from, content_.from)),
              std::max(range_.until, more.until)};
  }
  void include_if_wanted(const RecordView& record) {
    if (record.store_timestamp() < begin_ || record.store_timestamp() > end_) return;
    include({frame_start(log_, record.log_offset()), record.end()});
  }
  [[nodiscard]] bool is_included(LogRange span) const {
    return std::max(span.from, content_.from) >= range_.from && span.until <= range_.until;
  }

  /// In log order, between two made-up samples that stand for the start and the end of time.
  [[nodiscard]] std::vector<Probe> take_samples() const {
    std::vector<Probe> samples = probe_evenly(log_, kEvenSamples);
    const auto sample = [&](LogOffset at) {
      if (at < content_.from || at >= content_.until) return;
      if (const auto found = probe(log_, at)) samples.push_back(*found);
    };
    const LogOffset from = bisect(log_, content_, [this](Timestamp time) { return time < begin_; });
    const LogOffset until = bisect(log_, content_, [this](Timestamp time) { return time <= end_; });
    for (auto bytes = kResolutionBytes; bytes < content_.until - content_.from; bytes *= 2) {
      sample(from - bytes);
      sample(until + bytes);
    }
    if (const auto last = probe_last(log_)) samples.push_back(*last);
    std::sort(samples.begin(), samples.end(),
              [](const Probe& a, const Probe& b) { return a.position < b.position; });
    samples.insert(samples.begin(), {content_.from, INT64_MIN});
    samples.push_back({kNoLimit, INT64_MAX});
    return samples;
  }

  [[nodiscard]] std::vector<Block> blocks_nearest_first() const {
    std::vector<Block> blocks;
    LogOffset position = content_.from;
    const auto add_log_blocks = [&](LogOffset until) {
      for (; position < until; position = position + kLogBlockBytes) {
        const LogRange span{position, std::min(position + kLogBlockBytes, until)};
        if (!is_included(span)) blocks.push_back({span});
      }
    };
    for (const IndexFile& file : index_.files) {
      const LogRange span{file.header.begin_offset, file.header.end_offset};
      add_log_blocks(span.from + 1);
      position = span.until;
      const std::int64_t step = (span.until - span.from) / file.header.next_entry;
      for (std::int64_t first = 1; first < file.header.next_entry && !is_included(span);
           first += kEntriesPerBlock) {
        blocks.push_back({{span.from + first * step, span.from + (first + kEntriesPerBlock) * step},
                          &file,
                          first});
      }
    }
    add_log_blocks(content_.until);
    const auto distance = [this](const Block& block) {
      return std::max(range_.from - block.span.until, block.span.from - range_.until);
    };
    std::sort(blocks.begin(), blocks.end(),
              [&](const Block& a, const Block& b) { return distance(a) < distance(b); });
    return blocks;
  }

  void check_log(LogRange span) {
    if (span.until <= span.from) return;
    Scanner scanner(log_, span.from,
                    std::min(span.until, span.from + budget_bytes_ / kScanCostFactor));
    budget_bytes_ -= (span.until - span.from) * kScanCostFactor;
    if (!scanner.seek()) return;
    for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
      if (step == Scanner::Step::record) include_if_wanted(scanner.record());
    }
  }

  /// Puts the record at `offset` in `record_`, without reading its body.
  bool read_header(LogOffset offset) {
    budget_bytes_ -= kRecordCostBytes;
    return record_.parse(records_.bytes_from(offset)) == Defect::none &&
           record_.log_offset() == offset;
  }

  /// False if the entries are damaged or cannot be read.
  bool check_index(const IndexFile& file, std::int64_t first) try {
    const IndexFileReader reader(file, index_.geometry);
    const IndexHeader& header = file.header;
    const std::int64_t until = std::min<std::int64_t>(first + kEntriesPerBlock, header.next_entry);
    LogOffset reached = first == 1 ? header.begin_offset : reader.entry(first - 1).log_offset;
    if (reached < header.begin_offset) return false;
    const LogRange span{reached, reader.entry(until - 1).log_offset};
    if (span.from < span.until && span.until < range_.until && is_included(span)) return true;
    const RecordView* base = records_.at(header.begin_offset);
    if (base != nullptr && base->store_timestamp() != header.begin_time) return false;

    // An entry has the whole seconds since the file's first record, and 0 for any time before it.
    const auto seconds = [&](Timestamp time) {
      const double elapsed = static_cast<double>(time) - static_cast<double>(header.begin_time);
      return header.begin_time <= 0
                 ? 0
                 : static_cast<std::int32_t>(std::clamp<double>(elapsed / 1000, 0, INT32_MAX));
    };
    const std::int32_t least = seconds(begin_), most = seconds(end_);
    budget_bytes_ -= (until - first) * IndexEntry::kBytes;
    return reader.for_each_entry(first, until, [&](const IndexEntry& entry) {
      const LogOffset at = entry.log_offset, before = std::exchange(reached, at);
      if (at <= before) return at == before && entry.hash != 0;
      if (at > header.end_offset) return log_.store().is_live();
      if (budget_bytes_ <= 0 || at < content_.from) return true;
      if (at - before > kWideGapBytes && !is_included({before, at})) {
        check_log({read_header(before) ? record_.end() : std::max(before, content_.from),
                   frame_start(log_, at)});
      }
      if (entry.seconds_after_begin < least || entry.seconds_after_begin > most ||
          is_included({at, at + 1})) {
        return true;
      }
      if (!read_header(at)) return false;
      include_if_wanted(record_);
      return true;
    });
  } catch (const Error&) {
    return false;
  }

  const CommitLog& log_;
  const LogRange content_;
  const Timestamp begin_, end_;
  RecordReader records_;
  RecordView record_;
  UsableIndex index_;
  std::int64_t budget_bytes_;
  LogRange range_{kNoLimit, {}};
};

}  // namespace

TimeRange find_time_range(const CommitLog& log, const Selection& selection, Check check) {
  if (selection.scan || (!selection.begin && !selection.end)) return {{log.start()}};
  const LogRange content{log.start(), log.end_of_content()};
  if (content.until - content.from <= kSmallLogBytes) return {{log.start()}};
  return TimeSearch(log, content, selection.begin.value_or(INT64_MIN),
                    selection.end.value_or(INT64_MAX), check)
      .run();
}

}  // namespace mqstore
