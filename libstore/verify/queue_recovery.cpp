#include "libstore/verify/queue_recovery.hpp"

#include <algorithm>

#include "libstore/log/scanner.hpp"

namespace mqstore {

QueueRecovery::QueueRecovery(const ConsumeQueue& queue, bool has_no_gap) {
  constexpr std::size_t kFilesRead = 3;
  const io::FileChain& files = queue.files();
  const auto& members = files.members();
  if (members.empty()) return;
  const std::int64_t unit = entry_bytes(queue.kind());
  end_slot = members[members.size() - std::min(members.size(), kFilesRead)].start / unit;
  if (has_no_gap) end_slot = std::max(end_slot, queue.end_slot() - 1);
  QueueCursor cursor(queue);
  for (; end_slot < queue.end_slot(); end_slot = queue.next_stored_slot(end_slot + 1)) {
    const QueueEntry entry = cursor.at(end_slot);
    if (!entry.is_written()) break;
    reach = std::min(entry.log_offset, kNoLimit - entry.size) + entry.size;
  }
  const auto* last = files.at_or_after(end_slot * unit);
  if (last != nullptr && last->start >= end_slot * unit && last->size > 0) empty_file = last;
}

bool ends_in_empty_file(const ConsumeQueue& queue) {
  const std::int64_t end = queue.content_end_slot() * entry_bytes(queue.kind());
  const io::FileChain::Member* next = queue.files().at_or_after(end);
  return next != nullptr && next->start >= end;
}

}  // namespace mqstore
