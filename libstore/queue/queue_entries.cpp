#include "libstore/queue/queue_entries.hpp"

#include <algorithm>
#include <array>

namespace mqstore {

void QueueEntries::set_slots(std::int64_t first, std::int64_t content_end) {
  first_slot_ = first;
  end_slot_ = content_end_slot_ = content_end;
  // A live broker may be halfway through its newest entry.
  if (end_slot_ > first_slot_ && !entry(end_slot_ - 1).is_written()) --end_slot_;
}

QueueEntry QueueEntries::entry(std::int64_t slot) const {
  std::array<char, entry_bytes(QueueKind::batch)> bytes{};
  if (slot >= 0 && slot <= kMaxQueueOffset) {
    read(slot, std::span(bytes).first(entry_bytes(kind_)));
  }
  return decode_queue_entry(bytes.data(), kind_, slot);
}

/// A binary search over the written entries. A stretch that is not written goes with what follows.
template <typename Before>
std::int64_t QueueEntries::partition_point(Before is_before) const {
  std::int64_t low = first_slot_, high = end_slot_;
  while (low < high) {
    const std::int64_t middle = low + (high - low) / 2;
    QueueCursor cursor(*this);
    std::int64_t probe = middle;
    while (probe < high && !cursor.at(probe).is_written()) probe = next_stored_slot(probe + 1);
    if (probe < high && is_before(cursor.at(probe))) {
      low = probe + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::int64_t QueueEntries::first_slot_from(LogOffset offset) const {
  const auto is_before = [offset](const QueueEntry& entry) {
    return entry.is_blank() || entry.log_offset < offset;
  };
  if (const QueueEntry first = entry(first_slot_); first.is_written() && !is_before(first)) {
    return first_slot_;
  }
  return partition_point(is_before);
}

std::int64_t QueueEntries::slot_of(QueueOffset offset) const {
  if (kind_ == QueueKind::simple) return offset.value;
  return partition_point(
      [offset](const QueueEntry& entry) { return entry.next_offset() <= offset; });
}

QueueOffset QueueEntries::offset_of(std::int64_t slot) const {
  if (kind_ == QueueKind::simple) return {slot};
  if (end_slot_ == first_slot_) return {};
  return slot < end_slot_ ? entry(slot).queue_offset : entry(end_slot_ - 1).next_offset();
}

void QueueCursor::load(std::int64_t slot) {
  constexpr std::int64_t kFirstBlockSlots = 8, kGrowth = 64;
  const std::int64_t unit = entry_bytes(kind_);
  const std::int64_t ahead = slot == end_ ? (end_ - first_) * kGrowth : 0;
  const std::int64_t left = slot < 0 ? 0 : queue_->content_end_slot() - slot;
  const std::int64_t wanted = std::max(std::min(ahead, left), kFirstBlockSlots);
  const std::int64_t count = std::clamp<std::int64_t>(max_block_bytes_ / unit, 1, wanted);
  block_.assign(count * unit, '\0');
  if (slot >= 0 && slot <= kMaxQueueOffset) queue_->read(slot, block_);
  first_ = slot;
  end_ = slot + count;
}

}  // namespace mqstore
