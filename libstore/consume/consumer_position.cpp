#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/utf8.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/reconcile/queue_view.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/search/nearest_names.hpp"
#include "mqstore/queues.hpp"

namespace mqstore {
namespace {

bool is_resident(const CommitLog& log, const QueueEntry& entry) {
  const Segment* segment = log.segment_at_or_after(entry.log_offset);
  if (segment == nullptr || segment->start > entry.log_offset) return false;
  const auto mapping = log.map(*segment);
  const std::int64_t within = entry.log_offset - segment->start;
  return mapping && mapping->is_resident({within, within + entry.size});
}

std::set<std::int32_t> queue_ids(const QueueViews& queues, const OffsetQuery& query,
                                 const std::optional<ConsumerOffsets>& offsets) {
  std::set<std::int32_t> ids = queues.queue_ids(query.topic);
  if (offsets && offsets->by_group().contains(query.group)) {
    for (const auto& [key, offset] : offsets->by_group().at(query.group)) {
      if (key.topic == query.topic) ids.insert(key.queue_id);
    }
  }
  if (!query.queue_id) return ids;
  if (!ids.empty() && !ids.contains(*query.queue_id)) {
    queues.log().store().warn(fmt::format("topic '{}' has no queue {}; its highest queue id is {}",
                                          printable(query.topic), *query.queue_id, *ids.rbegin()));
  }
  return {*query.queue_id};
}

bool starts_at_zero(const QueueView& queue, LogOffset log_end, const HotWindow& window) {
  if (queue.range().min.value > 0) return false;
  const auto first = queue.entry_at({});
  return !first || log_end - first->log_offset <= window.bytes();
}

}  // namespace

std::int64_t HotWindow::bytes() const {
  // In doubles, as the broker computes it.
  return static_cast<std::int64_t>(
      static_cast<double>(memory_bytes.value_or(runtime::physical_memory_bytes())) *
      (ratio_percent / 100.0));
}

InDiskAnswer check_in_disk(const std::filesystem::path& path, const QueueKey& queue,
                           QueueOffset offset, const HotWindow& window,
                           const StoreOptions& options) {
  const Store store(path, options);
  warn_if_unknown_topic(store, queue.topic);
  // Asked first, since reading the log brings its pages in.
  const ConsumeQueue files = QueueCatalog(store).open(queue);
  const QueueEntry stored = files.entry(files.slot_of(offset));
  const bool was_resident = stored.is_written() && is_resident(CommitLog(store), stored);

  const QueueViews queues(store, {Reconciliation::Reading::samples});
  InDiskAnswer answer{.range = queues[queue].range()};
  if (const auto entry = queues[queue].entry_at(offset)) {
    answer.log_offset = entry->log_offset;
    answer.resident =
        entry->log_offset == stored.log_offset ? was_resident : is_resident(queues.log(), *entry);
    answer.behind_bytes = queues.log_end() - entry->log_offset;
    answer.in_disk = answer.behind_bytes > window.bytes();
  }
  return answer;
}

std::vector<OffsetAnswer> query_offsets(const std::filesystem::path& path, const OffsetQuery& query,
                                        const StoreOptions& options) {
  const Store store(path, options);
  require_readable_queues(store);
  std::optional<ConsumerOffsets> offsets;
  if (!query.time)
    warn_if_unknown_group(store, offsets.emplace(store, ConsumerOffsets::Groups{query.group}),
                          query.group);
  warn_if_unknown_topic(store, query.topic);

  std::vector<OffsetAnswer> answers;
  const QueueViews queues(store, {Reconciliation::Reading::samples});
  for (const std::int32_t id : queue_ids(queues, query, offsets)) {
    const QueueKey key{query.topic, id};
    const QueueView queue = queues[key];
    OffsetAnswer answer{.queue_id = id, .range = queue.range()};
    const auto committed = offsets ? offsets->find(query.group, key) : std::nullopt;
    if (query.time) {
      answer.offset = queue.offset_at_time(*query.time);
      answer.source = OffsetAnswer::Source::time;
    } else if (committed && committed->value >= 0) {
      answer.offset = committed;
    } else if (query.zero_fallback && starts_at_zero(queue, queues.log_end(), query.window)) {
      answer.offset = QueueOffset{};
      answer.source = OffsetAnswer::Source::zero_fallback;
    }
    answers.push_back(answer);
  }
  return answers;
}

}  // namespace mqstore
