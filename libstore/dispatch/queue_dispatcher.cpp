#include "libstore/dispatch/queue_dispatcher.hpp"

#include <fmt/core.h>

#include "libstore/io/directory.hpp"
#include "libstore/runtime/pipeline.hpp"

namespace mqstore {

QueueDispatcher::QueueDispatcher(const Store& store, Path root, Lacking lacking)
    : store_(store),
      root_(std::move(root)),
      lacking_(std::move(lacking)),
      catalog_(store),
      topics_(store),
      writes_files_(!store.has_rocksdb_queues()) {
  if (!writes_files_) write_database_too();
  // Asked now, before the first file of ours could be taken for evidence.
  for (const QueueKind kind : {QueueKind::simple, QueueKind::batch}) {
    std::ignore = catalog_.file_bytes(kind);
  }
}

QueueDispatcher::Queue* QueueDispatcher::find(QueueRef key, bool is_inner_batch) {
  if (const auto found = queues_.find(key); found != queues_.end()) return found->second.get();
  const QueueKey name = key.key();
  std::unique_ptr<Queue>& queue = queues_[name];
  const LogRange records = lacking_ ? lacking_(name) : LogRange{};
  if (records.from >= records.until) return nullptr;
  if (!is_possible(name)) {
    problem_ = fmt::format("a record names queue {}, which cannot exist", describe(name));
    return nullptr;
  }
  const QueueKind kind = kind_of_queues(catalog_, topics_, name.topic, is_inner_batch);
  const std::int64_t file_bytes = catalog_.file_bytes(kind);
  const Path directory = queue_directory(root_ / store_.queue_root(kind).filename(), name);
  const ConsumeQueue stored =
      writes_files_ ? ConsumeQueue(directory, kind, file_bytes) : catalog_.open(name);
  queue = std::make_unique<Queue>(
      Queue{{directory, kind, file_bytes, unsynced_}, records, kind, stored.end_slot()});
  if (stored.has_storage()) queue->next_offset = stored.max_offset();
  return queue.get();
}

/// For an entry that is not the next one. A queue without files starts wherever its log does.
[[gnu::noinline]] bool QueueDispatcher::may_start_at(Queue& queue, QueueRef key,
                                                     const QueueEntry& entry) {
  const std::int64_t offset = entry.queue_offset.value;
  const bool skips_batch = queue.kind == QueueKind::batch && entry.queue_offset > queue.next_offset;
  if (offset < 0 || offset >= kMaxQueueOffset || (queue.next_offset && !skips_batch)) {
    problem_ = fmt::format("queue {} ends at {}, but the record at log offset {} claims offset {}",
                           describe(key.key()), queue.next_offset.value_or(QueueOffset{}).value,
                           entry.log_offset.value, offset);
    return false;
  }
  if (queue.kind == QueueKind::batch || !writes_files_) return true;
  // A broker's recovery takes zeros before a file's first entry for the end of the queue.
  const std::int64_t file_slots = catalog_.file_bytes(queue.kind) / entry_bytes(queue.kind);
  for (queue.next_slot = offset - offset % file_slots; queue.next_slot < offset;) {
    queue.writer.put(queue.next_slot++, kBlankEntry);
  }
  return true;
}

void QueueDispatcher::write_database_too() {
  writes_database_ = store_.has_queue_database();
  if (writes_database_) checkpoint_ = QueueDatabase::of(store_)->checkpoint();
}

QueueDatabaseWriter& QueueDispatcher::database() {
  if (database_) return *database_;
  database_.emplace(rocks::write_database(store_.queue_database_directory(),
                                          QueueDatabaseWriter::families(), rocks::Commits::logged),
                    checkpoint_);
  if (first_left_ != kNoLimit) database_->leave_to_broker(first_left_);
  return *database_;
}

void QueueDispatcher::dispatch(const DispatchBatch& batch) {
  constexpr std::int64_t kMostBufferedEntries = 2'500'000;
  router_.route(
      batch, [this](QueueRef key, bool is_inner_batch) { return find(key, is_inner_batch); },
      [&](Queue& queue, const DispatchBatch::QueueRequest& request) {
        const QueueEntry& entry = request.entry;
        if (entry.log_offset < queue.records.from || entry.log_offset >= queue.records.until ||
            !problem_.empty() ||
            (entry.queue_offset != queue.next_offset &&
             !may_start_at(queue, batch.queue_of(request), entry))) {
          return;
        }
        if (writes_files_) queue.writer.put(queue.next_slot++, entry);
        if (writes_database_) database().put(batch.queue_of(request), entry);
        queue.next_offset =
            entry.queue_offset + (queue.kind == QueueKind::batch ? entry.batch_size : 1);
        ++entries_since_flush_;
        if (last_dispatched_ != entry.log_offset) ++dispatched_;
        last_dispatched_ = entry.log_offset;
      });
  if (entries_since_flush_ >= kMostBufferedEntries) flush();
  unsynced_.sync_ahead();
}

void QueueDispatcher::flush() {
  std::vector<Queue*> unflushed;
  for (const auto& [key, queue] : queues_) {
    if (queue && !queue->writer.is_flushed()) unflushed.push_back(queue.get());
  }
  runtime::for_each_in_parallel(unflushed.size(), store_.thread_count(),
                                [&](std::size_t n) { unflushed[n]->writer.flush(); });
  if (database_) database_->commit();
  entries_since_flush_ = 0;
}

void QueueDispatcher::sync() {
  flush();
  unsynced_.sync();
  if (!database_) return;
  checkpoint_ = database_->checkpoint();
  database_->finish();
  database_.reset();
}

}  // namespace mqstore
