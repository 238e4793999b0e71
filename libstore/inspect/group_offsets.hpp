#pragma once

#include <vector>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/reconcile/queue_view.hpp"
#include "mqstore/offsets.hpp"

namespace mqstore {

/// Visits (group, queue, offset) for the committed offsets that pass the filter, in sorted order.
template <typename Visit>
void for_each_offset(const ConsumerOffsets& offsets, const OffsetFilter& filter, Visit&& visit) {
  const auto& all = offsets.by_group();
  const auto [first, last] =
      filter.group.empty() ? std::pair(all.begin(), all.end()) : all.equal_range(filter.group);
  for (auto one = first; one != last; ++one) {
    const auto& [group, by_queue] = *one;
    for (const auto& [queue, offset] : by_queue) {
      if ((filter.topic.empty() || queue.topic == filter.topic) &&
          filter.queue_id.value_or(queue.queue_id) == queue.queue_id) {
        visit(group, queue, offset);
      }
    }
  }
}

/// Also has the queues of each group's topics in which it has committed no offset.
[[nodiscard]] std::vector<GroupOffset> with_lag(const ConsumerOffsets& offsets,
                                                const OffsetFilter& filter,
                                                const QueueViews& queues);

/// Warns of the filter's group and topic if the store does not know them.
void warn_of_unknown_names(const Store& store, const ConsumerOffsets& offsets,
                           const OffsetFilter& filter);

}  // namespace mqstore
