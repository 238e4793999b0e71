#include "libstore/log/scan_pages.hpp"

#include <algorithm>
#include <utility>

namespace mqstore {
namespace {

/// More than the kernel reads ahead, and a multiple of the largest block that it caches as one.
constexpr std::int64_t kWindowBytes = 8 * kMiB;

}  // namespace

ScanPages::ScanPages(const CommitLog& log, LogOffset from, LogOffset until)
    : log_(log),
      from_(from),
      until_(until),
      is_long_(until - from > kWindowBytes),
      is_beside_broker_(is_long_ && log.is_live()) {}

ScanPages::~ScanPages() { evict_before(until_); }

void ScanPages::enter(const Segment& segment) {
  // Too many small segments would stay mapped.
  if (!is_long_ || segment.file_bytes < kMiB || std::exchange(newest_, &segment) == &segment)
    return;
  auto file = log_.map(segment);
  if (!file) return;
  // A broker that writes into a large block must then flush all of that block.
  if (!is_beside_broker_ || segment.end < until_) file->read_in_large_blocks();
  if (!is_beside_broker_ || !segment.source.empty()) return;
  const auto uncached =
      file->uncached({std::max<std::int64_t>(from_ - segment.start, 0), until_ - segment.start});
  const std::lock_guard lock(mutex_);
  entered_.push_back({segment.start, std::move(file), {uncached.begin(), uncached.end()}});
}

void ScanPages::leave_behind(LogOffset position) {
  // Later steps of the scan may still read the newest chunks.
  if (is_beside_broker_) evict_before(position - position.value % kWindowBytes - 2 * kWindowBytes);
}

void ScanPages::evict_before(LogOffset position) {
  const std::lock_guard lock(mutex_);
  for (; !entered_.empty(); entered_.pop_front()) {
    auto& [start, file, uncached] = entered_.front();
    for (const std::int64_t end = position - start; !uncached.empty(); uncached.pop_front()) {
      io::Extent& first = uncached.front();
      if (first.begin < end) file->evict({first.begin, std::min(first.end, end)});
      first.begin = std::max(first.begin, end);
      if (first.begin < first.end) return;
    }
  }
}

}  // namespace mqstore
