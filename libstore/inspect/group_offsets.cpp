#include "libstore/inspect/group_offsets.hpp"

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore {

std::vector<GroupOffset> with_lag(const ConsumerOffsets& offsets, const OffsetFilter& filter,
                                  const QueueViews& queues) {
  std::vector<GroupOffset> rows;
  const auto add = [&](const std::string& group, const QueueKey& key,
                       std::optional<QueueOffset> offset) {
    const QueueView queue = queues[key];
    GroupOffset row{group, key, offset.value_or(queue.range().min), queue.range()};
    const QueueOffset next = std::max(row.offset, row.range.min);
    row.lag = std::max<std::int64_t>(row.range.max - next, 0);
    if (row.offset.value >= 0) row.expired = next - row.offset;
    if (row.lag > 0) row.oldest_unconsumed = queue.time_at(next);
    row.committed = offset.has_value();
    rows.push_back(std::move(row));
  };
  const auto add_uncommitted = [&](const std::string& group) {
    for (const std::string& topic : filter.topic.empty() || filter.group.empty()
                                        ? offsets.topics_of(group)
                                        : std::set{filter.topic}) {
      if (!filter.topic.empty() && topic != filter.topic) continue;
      for (const std::int32_t id : queues.queue_ids(topic)) {
        const QueueKey key{topic, id};
        const bool is_unused = is_retry_topic(topic) && queues[key].range().max.value == 0;
        if (filter.queue_id.value_or(id) == id && !offsets.find(group, key) && !is_unused) {
          add(group, key, std::nullopt);
        }
      }
    }
  };
  for_each_offset(offsets, filter, add);
  if (filter.group.empty()) {
    for (const auto& committed : offsets.by_group()) add_uncommitted(committed.first);
  } else {
    add_uncommitted(filter.group);
  }
  std::sort(rows.begin(), rows.end(), [](const GroupOffset& a, const GroupOffset& b) {
    return std::tie(a.group, a.queue) < std::tie(b.group, b.queue);
  });
  return rows;
}

void warn_of_unknown_names(const Store& store, const ConsumerOffsets& offsets,
                           const OffsetFilter& filter) {
  if (!filter.group.empty()) warn_if_unknown_group(store, offsets, filter.group);
  if (!filter.topic.empty()) warn_if_unknown_topic(store, filter.topic);
}

std::vector<GroupOffset> read_offsets(const std::filesystem::path& store,
                                      const OffsetFilter& filter, const StoreOptions& options) {
  const Store opened(store, options);
  const ConsumerOffsets offsets(opened, names_of(filter.group, {}));
  warn_of_unknown_names(opened, offsets, filter);
  return with_lag(offsets, filter, {opened, {Reconciliation::Reading::samples}});
}

}  // namespace mqstore
