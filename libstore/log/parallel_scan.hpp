#pragma once

#include <functional>
#include <vector>

#include "formats/dledger.hpp"
#include "libstore/log/scanner.hpp"
#include "libstore/runtime/pipeline.hpp"

namespace mqstore {

/// A stretch of the log: from a record boundary, up to the first record at or after `until`.
struct LogRange {
  LogOffset from, until = kNoLimit;
};

/// Where the scanner takes the record at `offset` to start: before it, in a DLedger log.
[[nodiscard]] inline LogOffset frame_start(const CommitLog& log, LogOffset offset) {
  const Segment* segment = log.segment_at_or_after(offset);
  return segment != nullptr && segment->is_dledger
             ? std::max(offset - dledger::kHeaderBytes, segment->start)
             : offset;
}

/// A scan that is one step of a larger job leaves the reporting to that job.
enum class Progress { report, quiet };

namespace detail {
LogOffset scan_in_chunks(const CommitLog& log, LogRange range, unsigned threads, Progress progress,
                         const std::function<void(Scanner&, unsigned)>& read,
                         const std::function<bool(unsigned)>& deliver,
                         const std::vector<std::function<void(unsigned)>>& later_steps);
}

/// Scans a range on the store's threads, about a MiB at a time, and reports progress.
///
/// `read(Scanner&, Chunk&)` first resets the chunk, then calls next() until `end`. It runs on any
/// thread, and may run on a stretch that is then read again, so it must change only its chunk.
/// `deliver(Chunk&)` gets the chunks one at a time in log order, and returns false to stop. The
/// records of a chunk stay mapped only if the chunk keeps the mapping, so copy what is needed.
/// Each of `later_steps` then gets the delivered chunks in the same way. Different steps run at the
/// same time, on different chunks.
///
/// What is delivered is exactly what one Scanner would yield. Returns that Scanner's position().
template <typename Chunk, typename Read, typename Deliver>
LogOffset parallel_scan(const CommitLog& log, LogRange range, Read&& read, Deliver&& deliver,
                        Progress progress = Progress::report,
                        const std::vector<std::function<void(const Chunk&)>>& later_steps = {}) {
  struct alignas(128) Padded {  // Threads must not share a cache line.
    Chunk chunk;
  };
  const unsigned threads = log.store().thread_count();
  std::vector<Padded> chunks(runtime::Pipeline::lanes_for(threads));
  std::vector<std::function<void(unsigned)>> steps;
  steps.reserve(later_steps.size());
  for (const auto& step : later_steps) {
    steps.emplace_back([&chunks, &step](unsigned lane) { step(chunks[lane].chunk); });
  }
  return detail::scan_in_chunks(
      log, range, threads, progress,
      [&](Scanner& scanner, unsigned lane) { read(scanner, chunks[lane].chunk); },
      [&](unsigned lane) { return deliver(chunks[lane].chunk); }, steps);
}

}  // namespace mqstore
