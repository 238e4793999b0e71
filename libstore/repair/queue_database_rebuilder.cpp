#include "libstore/repair/queue_database_rebuilder.hpp"

#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "libstore/journal/database_swap.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {

QueueDatabaseRebuilder::QueueDatabaseRebuilder(
    const Reconciliation& survey, const Store& target, JournalDraft& draft,
    const std::function<bool(const QueueVerdict&)>& is_rebuilt, bool keeps_tags_codes)
    : survey_(survey),
      target_(target),
      draft_(draft),
      old_(survey.store.has_queue_database() ? QueueDatabase::of(survey.store) : nullptr),
      writer_(begin_database(draft, target.queue_database_directory(),
                             QueueDatabaseWriter::families())) {
  using KeptCodes = RebuiltEntries::KeptCodes;
  for (const QueueVerdict& queue : survey.queues) {
    auto& entries = queues_[queue.key()];
    if (is_rebuilt(queue)) {
      entries.emplace(survey, queue, keeps_tags_codes ? KeptCodes::due_times : KeptCodes::none);
    } else {
      carry_over(queue);
    }
  }
}

void QueueDatabaseRebuilder::put(QueueRef queue, const QueueEntry& entry) {
  writer_.put(queue, entry);
  if (!has_entries_.contains(queue)) has_entries_[queue.key()] = true;
}

void QueueDatabaseRebuilder::carry_over(const QueueVerdict& queue) {
  if (queue.missing > 0) writer_.leave_to_broker(queue.first_missing.at);
  const QueueEntries& stored = queue.stored();
  const QueueRange offsets{stored.min_offset(survey_.facts.start), stored.max_offset()};
  if (survey_.store.has_rocksdb_queues()) {
    return old_->for_each_entry(queue.key(), offsets, [&](const QueueEntry& entry) {
      // A running master has gone on beyond the log that its replica gets.
      if (survey_.is_live && entry.log_offset >= survey_.facts.end) return false;
      put(queue.key(), entry);
      return true;
    });
  }
  // Queue files have no store times.
  RecordReader records(survey_.log);
  QueueCursor cursor(stored);
  for (std::int64_t slot = stored.slot_of(offsets.min); slot < stored.end_slot();
       slot = stored.next_stored_slot(slot + 1)) {
    QueueEntry entry = cursor.at(slot);
    const RecordView* record = entry.is_written() ? records.at(entry.log_offset) : nullptr;
    if (record == nullptr || entry.is_blank()) continue;
    entry.store_timestamp = record->store_timestamp();
    entry.tags_code = survey_.catalog.value().tags_code(queue.key(), entry);
    put(queue.key(), entry);
  }
}

void QueueDatabaseRebuilder::add(const DispatchBatch& batch) {
  for (const auto& request : batch.queue_requests()) {
    const QueueRef key = batch.queue_of(request);
    if (request.is_inner_batch && target_.has_rocksdb_queues()) {
      fail(ErrorKind::unsupported,
           "queue {} holds inner batches, and queues in RocksDB cannot hold those",
           describe(key.key()));
    }
    if (const auto found = queues_.find(key); found == queues_.end()) {
      // The op records that a repair adds may be the first of their queue.
      if (key.topic == topic_name::kHalfOp) put(key, request.entry);
    } else if (auto& entries = found->second) {
      entries->add(request.entry, [&](const QueueEntry& entry) { put(key, entry); });
    }
  }
}

/// Of a queue without messages, only its end tells how far it has counted.
void QueueDatabaseRebuilder::keep_counters() {
  std::map<QueueKey, QueueOffset> counters;
  for (const QueueVerdict& queue : survey_.queues) {
    counters[queue.key()] = queues_.at(queue.key()) ? queue.first : queue.stored().max_offset();
  }
  // Under double write, the files may be the ones that were left behind.
  if (survey_.store.settings().writes_queues_twice) {
    for (const auto& [key, last] : old_->last_entries()) {
      if (last.log_offset >= survey_.facts.start) continue;
      counters[key] = std::max(counters[key], last.next_offset());
    }
  }
  for (const auto& [key, next] : counters) {
    if (!has_entries_.contains(key)) writer_.keep_counter(key, next, survey_.facts.start);
  }
}

void QueueDatabaseRebuilder::finish() {
  for (auto& queue : queues_) {
    if (auto& entries = queue.second) {
      entries->finish([&](const QueueEntry& entry) { put(queue.first, entry); });
    }
  }
  keep_counters();
  writer_.finish();
  stage_database(draft_, target_.queue_database_directory());
}

}  // namespace mqstore
