#include "libstore/inspect/group_offsets.hpp"

#include <algorithm>

#include "libstore/search/nearest_names.hpp"
#include "libstore/search/queue_ledger.hpp"

namespace mqstore {
namespace {

QueueOffset next_to_consume(const GroupOffset& row) { return std::max(row.offset, row.range.min); }

std::optional<Timestamp> time_by_queue(const GroupOffset& row, const Census& census,
                                       RecordReader& records) {
  const auto& files = census.queue(row.queue).files;
  if (!files) return std::nullopt;
  const QueueEntry entry = files->entry(files->slot_of(next_to_consume(row)));
  if (!is_true_entry(records, row.queue, entry)) return std::nullopt;
  return records.at(entry.log_offset)->store_timestamp();
}

void add_times(std::vector<GroupOffset>& rows, Census& census) {
  RecordReader records(census.log());
  QueueMap<std::vector<GroupOffset*>> in_log_only;
  for (GroupOffset& row : rows) {
    if (row.lag == 0) continue;
    row.oldest_unconsumed = time_by_queue(row, census, records);
    if (!row.oldest_unconsumed && census.queue(row.queue).undispatched > 0) {
      in_log_only[row.queue].push_back(&row);
    }
  }
  if (in_log_only.empty()) return;
  census.for_each_undispatched([&](const RecordView& record) {
    const auto waiting = in_log_only.find(QueueRef(record.topic(), record.queue_id()));
    if (waiting == in_log_only.end() || !record.is_queued()) return true;
    std::erase_if(waiting->second, [&](GroupOffset* row) {
      if (record.queue_offset() < next_to_consume(*row)) return false;
      row->oldest_unconsumed = record.store_timestamp();
      return true;
    });
    if (waiting->second.empty()) in_log_only.erase(waiting);
    return !in_log_only.empty();
  });
}

}  // namespace

std::vector<GroupOffset> with_lag(const ConsumerOffsets& offsets, const OffsetFilter& filter,
                                  Census& census) {
  std::vector<GroupOffset> rows;
  for_each_offset(offsets, filter, [&](const auto& group, const auto& queue, QueueOffset offset) {
    GroupOffset row{group, queue, offset, census.queue(queue).range};
    row.lag = std::max<std::int64_t>(row.range.max - next_to_consume(row), 0);
    if (offset.value >= 0) row.expired = next_to_consume(row) - offset;
    rows.push_back(std::move(row));
  });
  add_times(rows, census);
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
  const ConsumerOffsets offsets(opened);
  warn_of_unknown_names(opened, offsets, filter);
  const CommitLog log(opened);
  Census census(log, Census::Effort::quick);
  return with_lag(offsets, filter, census);
}

}  // namespace mqstore
