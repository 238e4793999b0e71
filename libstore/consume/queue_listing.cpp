#include <fmt/core.h>

#include "libstore/config/checkpoint.hpp"
#include "libstore/log/commit_log.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/nearest_names.hpp"
#include "mqstore/queues.hpp"

namespace mqstore {

bool list_queue_entries(const std::filesystem::path& path, const QueueListing& listing,
                        const std::function<bool(const QueueKey&, const ListedEntry&)>& visit,
                        const StoreOptions& options) {
  const Store store(path, options);
  const QueueCatalog catalog(store);
  catalog.require_sound_database();
  const LogOffset log_start = CommitLog(store).start();
  if (listing.topic) warn_if_unknown_topic(store, *listing.topic);
  if (has_crashed(store)) {
    store.warn(
        "the store was not closed cleanly, so its ConsumeQueues may lack the newest messages; "
        "'mqstore reput' adds them");
  }

  bool whole = true;
  for (const QueueKey& key : listing.topic ? catalog.queues_of(*listing.topic) : catalog.queues()) {
    if (listing.queue_id && key.queue_id != *listing.queue_id) continue;
    const ConsumeQueue queue = catalog.open(key);
    const std::int64_t first =
        std::max(listing.with_expired ? queue.first_slot() : queue.first_slot_from(log_start),
                 queue.slot_of(listing.from));
    QueueCursor cursor(queue);
    std::int64_t missing = queue.end_slot() - first;
    for (std::int64_t slot = first; slot < queue.end_slot();
         slot = queue.next_stored_slot(slot + 1)) {
      const QueueEntry entry = cursor.at(slot);
      if (!entry.is_written()) continue;
      --missing;
      if (entry.is_blank() && !listing.with_expired) continue;
      ListedEntry listed{entry.queue_offset, entry.log_offset, entry.size,
                         catalog.tags_code(key, entry)};
      if (queue.kind() == QueueKind::batch) listed.batch_size = entry.batch_size;
      listed.is_blank = entry.is_blank();
      if (!visit(key, listed)) return whole;
    }
    if (missing > 0) {
      store.warn(fmt::format("queue {} lacks {} entries before its end; run 'mqstore verify'",
                             describe(key), missing));
      whole = false;
    }
  }
  catalog.require_sound_database();
  return whole;
}

}  // namespace mqstore
