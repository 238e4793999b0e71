#include "libstore/queue/queues_end.hpp"

#include <algorithm>

#include "libstore/log/scanner.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {

LogOffset end_of_queues(const Store& store, LogOffset log_start) {
  LogOffset end = log_start;
  const auto catalog = QueueCatalog::if_readable(store);
  if (!catalog) return end;
  for (const auto& [key, queue] : catalog->open_all()) {
    const QueueEntry last = queue.entry(queue.end_slot() - 1);
    if (last.is_written() && !last.is_blank() && last.log_offset < kNoLimit - last.size) {
      end = std::max(end, last.log_offset + last.size);
    }
  }
  return end;
}

}  // namespace mqstore
