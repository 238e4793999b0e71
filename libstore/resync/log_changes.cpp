#include "libstore/resync/log_changes.hpp"

#include <algorithm>
#include <set>

#include "libstore/io/read_errors.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/journal/sparse_bytes.hpp"

namespace mqstore {
namespace {

/// The log is compared in blocks, and this far on both sides of each difference.
constexpr std::int64_t kComparedBlockBytes = 8 * kMiB, kWindowBytes = 64 * kMiB;
constexpr std::int64_t kSampleBytes = 4 * kKiB;
/// Differences that lie closer than this are copied as one.
constexpr std::int64_t kJoinedGapBytes = 512;

class ChangeSearch {
 public:
  ChangeSearch(const LogPair& pair, LogChanges& changes)
      : pair_(pair), changes_(changes), shared_(pair.shared()) {}

  void run(bool compares_all) {
    LogOffset from = std::min(shared_.end - kWindowBytes, pair_.dispatched - kComparedBlockBytes);
    if (pair_.common) from = std::min(from, *pair_.common);
    want({compares_all ? shared_.begin : from, shared_.end});
    for (const Segment& segment : pair_.master_log->segments()) examine(segment);
    while (!wanted_.empty()) {
      const std::int64_t block = wanted_.extract(wanted_.begin()).value();
      compared_.insert(block);
      compare_block(block);
      const std::int64_t done = std::ssize(compared_) * kComparedBlockBytes;
      pair_.replica.report_progress(done, done + std::ssize(wanted_) * kComparedBlockBytes);
    }
    LogOffset at = shared_.begin;
    for (const std::int64_t block : compared_) {
      const LogSpan span = span_of(block);
      if (at < span.begin) changes_.not_compared.push_back({at, span.begin});
      at = span.end;
    }
  }

 private:
  [[nodiscard]] LogSpan span_of(std::int64_t block) const {
    const LogOffset begin{block * kComparedBlockBytes};
    return {std::max(begin, shared_.begin), std::min(begin + kComparedBlockBytes, shared_.end)};
  }

  void want(LogSpan span) {
    span = {std::max(span.begin, shared_.begin), std::min(span.end, shared_.end)};
    for (std::int64_t block = span.begin.value / kComparedBlockBytes;
         span.begin < span.end && block * kComparedBlockBytes < span.end.value; ++block) {
      if (!compared_.contains(block)) wanted_.insert(block);
    }
  }

  void want_around(LogSpan span) { want({span.begin - kWindowBytes, span.end + kWindowBytes}); }

  /// Settles all of the segment but its part of the shared range, of which it takes samples.
  void examine(const Segment& segment) {
    const std::int64_t bytes = segment.end - segment.start;
    const Segment* own = pair_.own_segment(segment.start);
    if (own == nullptr) {
      if (segment.start < pair_.master_span.end) changes_.added.push_back(&segment);
      return;
    }
    if (own->file_bytes != bytes) {
      changes_.edits[segment.start].segment = &segment;
      want({segment.start, segment.end});
    }
    const std::int64_t shared =
        shared_.begin < shared_.end
            ? std::clamp<std::int64_t>(shared_.end - segment.start, 0, bytes)
            : 0;
    compare(segment, {{shared, bytes}}, true);
    if (shared < bytes) return;
    const std::int64_t size = std::min(kSampleBytes, bytes), middle = (bytes - size) / 2;
    if (compare(segment, {{0, size}, {middle, middle + size}, {bytes - size, bytes}}, false)) {
      want({segment.start, segment.end});
    }
  }

  void compare_block(std::int64_t block) {
    const LogSpan span = span_of(block);
    const CommitLog& log = *pair_.master_log;
    for (const Segment* segment = log.segment_at_or_after(span.begin);
         segment != nullptr && segment->start < span.end;
         segment = log.segment_at_or_after(segment->end)) {
      const io::Extent part{std::max(span.begin, segment->start) - segment->start,
                            std::min(span.end, segment->end) - segment->start};
      if (pair_.own_segment(segment->start) != nullptr && compare(*segment, {part}, true)) {
        want_around(span);
      }
    }
  }

  /// Returns whether anything differs.
  bool compare(const Segment& segment, std::initializer_list<io::Extent> parts, bool notes) {
    const io::File theirs = open_master_segment(segment);
    const io::File ours = io::File::open(pair_.target_of(segment));
    const std::int64_t used = used_bytes(pair_, segment);
    bool differs = false;
    const auto note = [&](std::int64_t at, std::string_view bytes, std::string_view) {
      differs = true;
      if (!notes) return;
      LogChanges::Edit& edit = changes_.edits[segment.start];
      edit.segment = &segment;
      const bool joins = !edit.extents.empty() && edit.extents.back().end <= at &&
                         at - edit.extents.back().end < kJoinedGapBytes;
      io::add_extent(edit.extents, {joins ? edit.extents.back().end : at, at + std::ssize(bytes)});
    };
    for (const io::Extent part : parts) {
      for_each_difference(&theirs, &ours, {part.begin, std::min(part.end, used)}, note);
      for_each_difference(nullptr, &ours, {std::max(part.begin, used), part.end}, note);
    }
    return differs;
  }

  const LogPair& pair_;
  LogChanges& changes_;
  LogSpan shared_;
  std::set<std::int64_t> wanted_, compared_;
};

}  // namespace

std::int64_t used_bytes(const LogPair& pair, const Segment& segment) {
  return std::clamp(pair.master_span.end, segment.start, segment.end) - segment.start;
}

LogChanges find_log_changes(const LogPair& pair, bool compares_all, bool keeps_older) {
  LogChanges changes;
  ChangeSearch(pair, changes).run(compares_all);
  for (const std::string& stray : pair.replica_log->strays()) {
    if (Path(stray).filename() != kIncomingInLog) changes.strays.emplace_back(stray);
  }

  const Segment& last = pair.master_log->segments().back();
  const Segment* spare = nullptr;
  for (const Segment& own : pair.replica_log->segments()) {
    const Segment* theirs = pair.master_log->segment_at_or_after(own.start);
    const bool is_older = own.start < pair.master_span.begin;
    if (is_older ? keeps_older : theirs != nullptr && theirs->start == own.start) continue;
    if (own.start == last.end && own.file_bytes == own.end - own.start &&
        io::File::open(own.path).end_of_content() == 0) {
      spare = &own;
    } else {
      changes.removed.push_back(&own);
    }
  }
  // A spare segment is no reason for a change, but with one the files become the master's.
  if (changes.empty()) return changes;
  if (spare != nullptr) changes.removed.push_back(spare);
  if (last.start >= pair.master_span.end && pair.own_segment(last.start) == nullptr) {
    changes.added.push_back(&last);
  }
  return changes;
}

}  // namespace mqstore
