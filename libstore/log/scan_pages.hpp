#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "libstore/log/commit_log.hpp"

namespace mqstore {

/// How a long scan uses the page cache. It reads in large blocks, and a thread of its own keeps the
/// disk busy while the others compute. Beside a live broker, it also removes the pages that it has
/// brought in, so that they do not push out those of the broker. All of this is advice to the
/// kernel, and changes no result. enter() and leave_behind() may run at the same time.
class ScanPages {
 public:
  /// For a scan from `from` to `until`. `log` must outlive it.
  ScanPages(const CommitLog& log, LogOffset from, LogOffset until);
  ~ScanPages();
  ScanPages(const ScanPages&) = delete;

  /// Call it in log order, before any page of the segment is read.
  void enter(const Segment& segment);
  /// The scan has passed `position`.
  void leave_behind(LogOffset position);

 private:
  struct Entered {
    LogOffset start;
    std::shared_ptr<const io::MappedFile> file;
    std::deque<io::Extent> uncached;  ///< When the scan came to it, and not yet removed again.
  };

  void read_ahead(const std::stop_token& stop, const io::MappedFile& file, LogOffset start,
                  io::Extent range);
  void evict_before(LogOffset position);

  const CommitLog& log_;
  const LogOffset from_, until_;
  const bool is_long_, is_beside_broker_;
  const Segment* newest_ = nullptr;
  std::mutex mutex_;
  std::deque<Entered> entered_;
  LogOffset position_;  ///< Of the scan, in steps of some MiB. Only leave_behind() changes it.
  std::condition_variable_any moved_;
  std::jthread reader_;
};

}  // namespace mqstore
