#include "libstore/resync/head_check.hpp"

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/queue/queue_map.hpp"

namespace mqstore {

std::optional<std::int64_t> check_head(const Reconciliation& reconciled, LogSpan head) {
  struct Place {
    QueueCursor cursor;
    std::int64_t slot, end;
  };
  QueueMap<Place> places;
  for (const QueueVerdict& queue : reconciled.queues) {
    const QueueEntries& stored = queue.stored();
    places.try_emplace(queue.key(),
                       Place{QueueCursor(stored, reconciled.model.value().block_bytes()),
                             stored.first_slot_from(head.begin), stored.first_slot_from(head.end)});
  }
  const auto is_stored = [&](QueueRef queue, const QueueEntry& wanted) {
    const auto found = places.find(queue);
    if (found == places.end()) {
      const std::string topic(queue.topic);
      return reconciled.topics.is_authoritative() && reconciled.topics.find(topic) == nullptr &&
             !needs_no_listing(topic);
    }
    Place& place = found->second;
    const QueueEntry entry = place.cursor.at(place.slot++);
    return entry.log_offset == wanted.log_offset && entry.size == wanted.size &&
           entry.queue_offset == wanted.queue_offset;
  };

  const auto rules = DispatchBatch::Rules::of(reconciled.store);
  std::int64_t keys = 0;
  bool agrees = true;
  parallel_scan<DispatchBatch>(
      reconciled.log, {head.begin, head.end},
      [&](Scanner& scanner, DispatchBatch& batch) { batch.fill(scanner, rules); },
      [&](const DispatchBatch& batch) {
        keys += std::ssize(batch.hashes());
        agrees = !batch.damage();
        for (const auto& request : batch.queue_requests()) {
          agrees = agrees && is_stored(batch.queue_of(request), request.entry);
        }
        return agrees;
      });
  const auto is_done = [](const auto& one) { return one.second.slot == one.second.end; };
  return agrees && std::all_of(places.begin(), places.end(), is_done) ? std::optional(keys)
                                                                      : std::nullopt;
}

}  // namespace mqstore
