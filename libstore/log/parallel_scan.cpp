#include "libstore/log/parallel_scan.hpp"

#include <algorithm>

#include "formats/invariant.hpp"
#include "libstore/log/scan_pages.hpp"

namespace mqstore::detail {
namespace {

constexpr std::int64_t kChunkBytes = kMiB;

/// What is known about a lane's chunk.
struct ChunkRead {
  LogRange range;
  std::optional<LogOffset> first;  ///< The record from which it was read, if it has been.
  LogOffset stop;
  bool log_ended = false, is_delivered = false;
};

}  // namespace

// A thread does not know where a record starts in its chunk, so it searches for one. That guess is
// checked on delivery against where the chunk before stopped; after damage, or if a body holds the
// bytes of a record, the chunk is read again from the right place.
LogOffset scan_in_chunks(const CommitLog& log, LogRange range, unsigned threads, Progress progress,
                         const std::function<void(Scanner&, unsigned)>& read,
                         const std::function<bool(unsigned)>& deliver,
                         const std::vector<std::function<void(unsigned)>>& later_steps) {
  const LogOffset begin = Scanner(log, range.from).position();
  const LogOffset content_end = range.until == kNoLimit ? log.end_of_content() : range.until;
  LogOffset unclaimed = begin, position = begin;
  std::vector<ChunkRead> reads(runtime::Pipeline::lanes_for(threads));
  ScanPages pages(log, begin, content_end);

  const auto read_from = [&](Scanner& scanner, unsigned lane) {
    ChunkRead& done = reads[lane];
    done.first = scanner.position();
    read(scanner, lane);
    done.stop = scanner.position();
    done.log_ended = scanner.reached_end_of_log();
  };

  runtime::Pipeline pipeline;
  pipeline.take = [&](unsigned lane) {
    if (unclaimed >= range.until) return false;
    // The last chunk runs on to the end, where a live writer may have added more.
    const Segment* segment = log.segment_at_or_after(unclaimed);
    LogOffset until = range.until;
    if (segment != nullptr && unclaimed < content_end) {
      until = std::min({std::max(unclaimed + kChunkBytes, segment->start), segment->end, until});
      pages.enter(*segment);
    }
    reads[lane] = {{unclaimed, until}};
    unclaimed = until;
    return true;
  };
  pipeline.work = [&](unsigned lane) {
    const LogRange chunk = reads[lane].range;
    if (chunk.from >= content_end) return;
    log.prefetch(chunk.from, std::min(chunk.until, content_end));
    Scanner scanner(log, chunk.from, chunk.until);
    if (scanner.seek()) read_from(scanner, lane);
  };
  pipeline.deliver = [&](unsigned lane) {
    ChunkRead& done = reads[lane];
    if (position >= done.range.until) return true;
    if (done.first != position) {
      Scanner scanner(log, position, done.range.until);
      read_from(scanner, lane);
    }
    assert_that(done.stop >= position, "a scan goes forward");
    position = done.stop;
    done.is_delivered = true;
    pages.leave_behind(position);
    if (progress == Progress::report) {
      log.store().report_progress(position - begin, content_end - begin);
    }
    return deliver(lane) && !done.log_ended;
  };
  for (const auto& step : later_steps) {
    pipeline.later_steps.emplace_back([&reads, &step](unsigned lane) {
      if (reads[lane].is_delivered) step(lane);
    });
  }
  pipeline.run(content_end - begin > kChunkBytes ? threads : 1);
  return position;
}

}  // namespace mqstore::detail
