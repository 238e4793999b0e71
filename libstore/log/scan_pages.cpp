#include "libstore/log/scan_pages.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

namespace mqstore {
namespace {

/// More than the kernel reads ahead, and a multiple of the largest block that it caches as one.
constexpr std::int64_t kWindowBytes = 8 * kMiB;
constexpr std::int64_t kReadAheadBytes = 32 * kMiB;

}  // namespace

ScanPages::ScanPages(const CommitLog& log, LogOffset from, LogOffset until)
    : log_(log),
      from_(from),
      until_(until),
      is_long_(until - from > kWindowBytes),
      is_beside_broker_(is_long_ && log.is_live()),
      position_(from) {}

ScanPages::~ScanPages() {
  reader_ = {};
  evict_before(until_);
}

void ScanPages::enter(const Segment& segment) {
  // Too many small segments would stay mapped.
  if (!is_long_ || segment.file_bytes < kMiB || std::exchange(newest_, &segment) == &segment)
    return;
  auto file = log_.map(segment);
  if (!file) return;
  const io::Extent range{std::max<std::int64_t>(from_ - segment.start, 0),
                         std::min(until_, segment.end) - segment.start};
  if (is_beside_broker_ && segment.source.empty()) {
    const auto uncached = file->uncached(range);
    const std::lock_guard lock(mutex_);
    entered_.push_back({segment.start, file, {uncached.begin(), uncached.end()}});
  }
  // A broker that writes into a large block must then flush all of that block.
  if (is_beside_broker_ && segment.end >= until_) return;
  file->read_in_large_blocks();
  if (log_.store().thread_count() == 1) return;
  try {
    reader_ = std::jthread([this, file, start = segment.start, range](const std::stop_token& stop) {
      read_ahead(stop, *file, start, range);
    });
  } catch (const std::system_error&) {  // The scan reads the pages itself.
  }
}

void ScanPages::read_ahead(const std::stop_token& stop, const io::MappedFile& file, LogOffset start,
                           io::Extent range) {
  for (std::int64_t at = range.begin; at < range.end; at += io::kLargeBlockBytes) {
    std::unique_lock lock(mutex_);
    moved_.wait(lock, stop, [&] { return start + at < position_ + kReadAheadBytes; });
    if (stop.stop_requested()) return;
    if (start + at < position_) continue;
    lock.unlock();
    file.prefetch({at, at + 1});
  }
}

void ScanPages::leave_behind(LogOffset position) {
  if (!is_long_ || position - position_ < kWindowBytes) return;
  std::unique_lock lock(mutex_);
  position_ = position;
  lock.unlock();
  moved_.notify_one();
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
