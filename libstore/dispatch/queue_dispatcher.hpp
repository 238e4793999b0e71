#pragma once

#include <functional>
#include <memory>
#include <string>

#include "libstore/queue/queue_database.hpp"
#include "libstore/queue/queue_writer.hpp"
#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// Adds entries at the ends of consume queues of every kind, however many, in bounded memory and
/// with no file held open. It decides nothing about what is stored, and overwrites none of it.
class QueueDispatcher {
 public:
  /// Which of a queue's records lack their entries.
  using Lacking = std::function<LogRange(const QueueKey&)>;

  /// Without `lacking`, every record gets an entry. The queues lie under `root` as under a store's;
  /// those in RocksDB are always the store's own.
  QueueDispatcher(const Store& store, Path root, Lacking lacking = {});

  /// Under double write, the database gets the same entries. It must end where the files do.
  void write_database_too();
  /// The record at `at` lacks an entry that this dispatcher will not add.
  void leave_to_broker(LogOffset at) { first_left_ = std::min(first_left_, at); }

  void dispatch(const DispatchBatch& batch);
  /// Makes what was dispatched visible to readers.
  void flush();
  /// Also closes the database, until there is more to add.
  void sync();

  /// Records that got an entry.
  [[nodiscard]] std::int64_t dispatched() const { return dispatched_; }
  /// Set at the first record that does not follow on in its queue. No later one is dispatched.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct Queue {
    void prefetch() const { writer.prefetch(); }

    QueueWriter writer;
    LogRange records;
    QueueKind kind;
    std::int64_t next_slot;
    std::optional<QueueOffset> next_offset;  ///< Absent while it has no file.
  };

  /// Null for a queue that is left alone.
  Queue* find(QueueRef key, bool is_inner_batch);
  bool may_start_at(Queue& queue, QueueRef key, const QueueEntry& entry);
  QueueDatabaseWriter& database();

  const Store& store_;
  Path root_;
  Lacking lacking_;
  QueueCatalog catalog_;
  TopicTable topics_;
  io::SyncSet unsynced_;
  bool writes_files_, writes_database_ = false;
  std::optional<QueueDatabaseWriter> database_;
  LogOffset checkpoint_, first_left_ = kNoLimit;
  QueueMap<std::unique_ptr<Queue>> queues_;
  QueueRouter<Queue> router_;
  std::int64_t dispatched_ = 0, entries_since_flush_ = 0;
  LogOffset last_dispatched_{-1};
  std::string problem_;
};

}  // namespace mqstore
