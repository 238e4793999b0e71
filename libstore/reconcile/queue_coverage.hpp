#pragma once

#include <span>
#include <utility>
#include <vector>

#include "formats/topic_names.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_entries.hpp"
#include "libstore/queue/queue_map.hpp"

namespace mqstore {

/// The offset that the record has in this queue: its own, or that of a fan-out.
[[nodiscard]] std::optional<QueueOffset> offset_in(const RecordView& record, QueueRef queue);
/// Whether the entry points at the intact record that has its offset in this queue.
[[nodiscard]] bool is_true_entry(RecordReader& records, QueueRef queue, const QueueEntry& entry);

/// A short cut that saves reading the log: if the entries of all queues lie end to end over a
/// stretch of it, no record there is without an entry. That takes 20 bytes of reading for each
/// message, and relies on no marker that a crash could leave wrong. It says nothing of LMQs, whose
/// entries repeat those of other queues.
class QueueCoverage {
 public:
  static constexpr std::int64_t kWindowBytes = 64 * kMiB;
  using Queue = std::pair<const QueueKey*, const QueueEntries*>;

  /// `log` and the queues must outlive it.
  QueueCoverage(const CommitLog& log, std::span<const Queue> queues);

  /// For a window within one segment: how far the entries reach without a gap or an overlap.
  /// Visits (number of the queue, slot, entry) for each entry in the window, a queue at a time. If
  /// it returns the window's start, nothing is proven, and what was visited must be dropped.
  template <typename Visit>
  [[nodiscard]] LogOffset cover(LogRange window, Visit&& visit);

 private:
  struct Position {
    Queue queue;
    QueueCursor cursor;
    std::int64_t slot = 0;
    std::optional<bool> is_foreign;
  };

  // Summed over entries that lie end to end, mix(end) - mix(start) cancels out except for the first
  // start and the last end, in whatever order they come. So nothing needs sorting or merging.
  static std::uint64_t mix(LogOffset offset) {
    auto bits = static_cast<std::uint64_t>(offset.value) * 0x9E3779B97F4A7C15;
    bits ^= bits >> 32;
    return bits * bits + bits;
  }
  [[nodiscard]] bool is_foreign(Position& position, const QueueEntry& entry);

  RecordReader records_;
  std::vector<Position> positions_;
  LogOffset covered_until_ = kNoLimit;
};

template <typename Visit>
LogOffset QueueCoverage::cover(LogRange window, Visit&& visit) {
  const std::int64_t frame_bytes = window.from - frame_start(records_.log(), window.from);
  const bool goes_on = window.from >= std::exchange(covered_until_, window.until);
  LogOffset last = window.from, reach = window.from;
  std::uint64_t balance = 0;
  for (std::size_t number = 0; number < positions_.size(); ++number) {
    Position& position = positions_[number];
    const QueueEntries& queue = *position.queue.second;
    std::int64_t& slot = position.slot;
    if (is_lmq(position.queue.first->topic)) continue;
    if (!goes_on) slot = queue.first_slot_from(window.from);
    for (; slot < queue.end_slot(); ++slot) {
      const QueueEntry entry = position.cursor.at(slot);
      if (!entry.is_written()) slot = queue.next_stored_slot(slot + 1) - 1;
      if (!entry.is_written() || entry.is_blank()) continue;
      const LogOffset start = entry.log_offset - frame_bytes;
      if (start >= window.until || is_foreign(position, entry)) break;
      if (start < window.from) continue;
      const LogOffset end = entry.log_offset + entry.size;
      balance += mix(end) - mix(start);
      last = std::max(last, entry.log_offset);
      reach = std::max(reach, end);
      visit(number, slot, entry);
    }
  }
  // No later entry shows that the size of the last one is right, or that the log goes so far.
  const RecordView* record = records_.at(last);
  const bool is_covered =
      record != nullptr && record->end() == reach && balance == mix(reach) - mix(window.from);
  return is_covered ? reach : window.from;
}

}  // namespace mqstore
