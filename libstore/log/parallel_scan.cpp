#include "libstore/log/parallel_scan.hpp"

#include <algorithm>

#include "libstore/io/pipeline.hpp"

namespace mqstore::detail {
namespace {

constexpr std::int64_t kChunkBytes = kMiB;

/// What a thread knows about the chunk that it holds.
struct Attempt {
  LogRange range;
  std::optional<LogOffset> first;  ///< The record from which it was read, if it has been.
  LogOffset stop;
  bool log_ended = false;
};

}  // namespace

// A thread does not know where a record starts in its chunk, so it searches for one. That guess is
// checked on delivery against where the chunk before stopped; after damage, or if a body holds the
// image of a record, the chunk is read again from the right place.
LogOffset scan_in_chunks(const CommitLog& log, LogRange range, unsigned threads, Progress progress,
                         const std::function<void(Scanner&, unsigned)>& read,
                         const std::function<bool(unsigned)>& deliver) {
  const LogOffset begin = Scanner(log, range.from).position();
  const LogOffset content_end = range.until == kNoLimit ? log.end_of_content() : range.until;
  LogOffset unclaimed = begin, position = begin;
  std::vector<Attempt> attempts(threads);

  const auto read_from = [&](Scanner& scanner, unsigned thread) {
    Attempt& attempt = attempts[thread];
    attempt.first = scanner.position();
    read(scanner, thread);
    attempt.stop = scanner.position();
    attempt.log_ended = scanner.reached_end_of_log();
  };

  io::Pipeline pipeline;
  pipeline.take = [&](unsigned thread) {
    if (unclaimed >= range.until) return false;
    // The last chunk runs on to the end, where a live writer may have added more.
    const Segment* segment = log.segment_at_or_after(unclaimed);
    LogOffset until = range.until;
    if (segment != nullptr && unclaimed < content_end) {
      until = std::min({std::max(unclaimed + kChunkBytes, segment->start), segment->end, until});
    }
    attempts[thread] = {{unclaimed, until}};
    unclaimed = until;
    return true;
  };
  pipeline.work = [&](unsigned thread) {
    const LogRange chunk = attempts[thread].range;
    if (chunk.from >= content_end) return;
    log.prefetch(chunk.from, std::min(chunk.until, content_end));
    Scanner scanner(log, chunk.from, chunk.until);
    if (scanner.seek()) read_from(scanner, thread);
  };
  pipeline.deliver = [&](unsigned thread) {
    const Attempt& attempt = attempts[thread];
    if (position >= attempt.range.until) return true;
    if (attempt.first != position) {
      Scanner scanner(log, position, attempt.range.until);
      read_from(scanner, thread);
    }
    position = attempt.stop;
    if (progress == Progress::report) {
      log.store().report_progress(position - begin, content_end - begin);
    }
    return deliver(thread) && !attempt.log_ended;
  };
  pipeline.run(content_end - begin > kChunkBytes ? threads : 1);
  return position;
}

}  // namespace mqstore::detail
