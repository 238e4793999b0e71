#include "libstore/queue/consume_queue.hpp"

#include <algorithm>
#include <array>

#include "libstore/io/file.hpp"

namespace mqstore {

ConsumeQueue::ConsumeQueue(const io::Path& directory, QueueKind kind,
                           std::int64_t expected_file_bytes)
    : kind_(kind), files_({directory}, expected_file_bytes, entry_bytes(kind)) {
  const auto& links = files_.links();
  if (links.empty()) return;
  const std::int64_t unit = entry_bytes(kind);
  first_slot_ = end_slot_ = links.front().start / unit;
  for (auto link = links.rbegin(); link != links.rend(); ++link) {
    const auto file = io::File::open_if_present(files_.path_of(*link));
    if (const std::int64_t end = file ? file->end_of_content() : 0; end > 0) {
      end_slot_ = (link->start + std::min(end, files_.file_bytes()) + unit - 1) / unit;
      break;
    }
  }
  // A live broker may be halfway through its newest entry.
  content_end_slot_ = end_slot_;
  if (end_slot_ > first_slot_ && !entry(end_slot_ - 1).is_written()) --end_slot_;
}

QueueEntry ConsumeQueue::entry(std::int64_t slot) const {
  std::array<char, entry_bytes(QueueKind::batch)> bytes{};
  if (slot >= 0 && slot <= kMaxQueueOffset) {
    files_.read(slot * entry_bytes(kind_), std::span(bytes).first(entry_bytes(kind_)));
  }
  return decode_queue_entry(bytes.data(), kind_, slot);
}

/// A binary search over the written entries. A stretch that is not written goes with what follows.
template <typename Before>
std::int64_t ConsumeQueue::partition_point(Before is_before) const {
  std::int64_t low = first_slot_, high = end_slot_;
  while (low < high) {
    const std::int64_t middle = low + (high - low) / 2;
    QueueCursor cursor(*this);
    std::int64_t probe = middle;
    while (probe < high && !cursor.at(probe).is_written()) probe = next_slot_in_files(probe + 1);
    if (probe < high && is_before(cursor.at(probe))) {
      low = probe + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::int64_t ConsumeQueue::next_slot_in_files(std::int64_t slot) const {
  const auto* link = files_.at_or_after(slot * entry_bytes(kind_));
  return link == nullptr ? std::max(slot, end_slot_)
                         : std::max(slot, link->start / entry_bytes(kind_));
}

std::int64_t ConsumeQueue::first_slot_from(LogOffset offset) const {
  const auto is_before = [offset](const QueueEntry& entry) {
    return entry.is_blank() || entry.log_offset < offset;
  };
  if (const QueueEntry first = entry(first_slot_); first.is_written() && !is_before(first)) {
    return first_slot_;
  }
  return partition_point(is_before);
}

std::int64_t ConsumeQueue::slot_of(QueueOffset offset) const {
  if (kind_ == QueueKind::simple) return offset.value;
  return partition_point(
      [offset](const QueueEntry& entry) { return entry.next_offset() <= offset; });
}

QueueOffset ConsumeQueue::offset_of(std::int64_t slot) const {
  if (kind_ == QueueKind::simple) return {slot};
  if (end_slot_ == first_slot_) return {};
  return slot < end_slot_ ? entry(slot).queue_offset : entry(end_slot_ - 1).next_offset();
}

void QueueCursor::load(std::int64_t slot) {
  constexpr std::int64_t kFirstBlockSlots = 8, kGrowth = 64;
  const std::int64_t unit = entry_bytes(queue_->kind());
  const std::int64_t ahead = slot == end_ ? (end_ - first_) * kGrowth : 0;
  const std::int64_t left = slot < 0 ? 0 : queue_->content_end_slot() - slot;
  const std::int64_t wanted = std::max(std::min(ahead, left), kFirstBlockSlots);
  const std::int64_t count = std::clamp<std::int64_t>(max_block_bytes_ / unit, 1, wanted);
  block_.assign(count * unit, '\0');
  if (slot >= 0 && slot <= kMaxQueueOffset) queue_->files().read(slot * unit, block_);
  first_ = slot;
  end_ = slot + count;
}

}  // namespace mqstore
