#include <algorithm>
#include <set>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/consume/queue_reading.hpp"
#include "libstore/consume/recovered_queue.hpp"
#include "libstore/log/scanner.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/search/nearest_names.hpp"
#include "mqstore/queues.hpp"

namespace mqstore {
namespace {

std::optional<QueueEntry> live_entry(const ConsumeQueue& queue, QueueRange range,
                                     QueueOffset offset) {
  if (offset < range.min || offset >= range.max) return std::nullopt;
  const QueueEntry entry = queue.entry(queue.slot_of(offset));
  return entry.is_written() && !entry.is_blank() ? std::optional(entry) : std::nullopt;
}

bool is_resident(const CommitLog& log, const QueueEntry& entry) {
  const Segment* segment = log.segment_at_or_after(entry.log_offset);
  if (segment == nullptr || segment->start > entry.log_offset) return false;
  const auto mapping = log.map(*segment);
  const std::int64_t within = entry.log_offset - segment->start;
  return mapping && mapping->is_resident({within, within + entry.size});
}

std::set<std::int32_t> queue_ids(const Store& store, const OffsetQuery& query,
                                 const std::optional<ConsumerOffsets>& offsets) {
  if (query.queue_id) return {*query.queue_id};
  std::set<std::int32_t> ids = TopicTable(store).queue_ids(query.topic);
  for (const QueueKey& key : QueueCatalog(store).queues_of(query.topic)) ids.insert(key.queue_id);
  if (offsets && offsets->by_group().contains(query.group)) {
    for (const auto& [key, offset] : offsets->by_group().at(query.group)) {
      if (key.topic == query.topic) ids.insert(key.queue_id);
    }
  }
  return ids;
}

bool starts_at_zero(const ConsumeQueue& queue, QueueRange range, const CommitLog& log,
                    const HotWindow& window) {
  if (range.min.value > 0) return false;
  const auto first = live_entry(queue, range, {});
  return !first || find_end_of_log(log) - first->log_offset <= window.bytes();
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
  const ConsumeQueue opened = QueueCatalog(store).open(queue);
  const CommitLog log(store);
  InDiskAnswer answer{.range = range_of(opened, log)};
  if (const auto entry = live_entry(opened, answer.range, offset)) {
    answer.log_offset = entry->log_offset;
    answer.resident = is_resident(log, *entry);  // Before finding the end brings pages in.
    answer.behind_bytes = find_end_of_log(log) - entry->log_offset;
    answer.in_disk = answer.behind_bytes > window.bytes();
  }
  return answer;
}

std::vector<OffsetAnswer> query_offsets(const std::filesystem::path& path, const OffsetQuery& query,
                                        const StoreOptions& options) {
  const Store store(path, options);
  store.require_file_queues();
  std::optional<ConsumerOffsets> offsets;
  if (!query.time) warn_if_unknown_group(store, offsets.emplace(store), query.group);
  warn_if_unknown_topic(store, query.topic);

  std::vector<OffsetAnswer> answers;
  CommitLog log(store);
  for (const std::int32_t id : queue_ids(store, query, offsets)) {
    const QueueKey key{query.topic, id};
    const RecoveredQueue queue(log, key);
    OffsetAnswer answer{.queue_id = id, .range = queue.range()};
    const auto committed = offsets ? offsets->find(query.group, key) : std::nullopt;
    if (query.time) {
      answer.offset = queue.offset_at_time(*query.time);
      answer.source = OffsetAnswer::Source::time;
    } else if (committed && committed->value >= 0) {
      answer.offset = committed;
    } else if (query.zero_fallback &&
               starts_at_zero(queue.files(), answer.range, log, query.window)) {
      answer.offset = QueueOffset{};
      answer.source = OffsetAnswer::Source::zero_fallback;
    }
    answers.push_back(answer);
  }
  return answers;
}

}  // namespace mqstore
