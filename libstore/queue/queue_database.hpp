#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "libstore/layout/store.hpp"
#include "libstore/log/scanner.hpp"
#include "libstore/queue/queue_entries.hpp"
#include "libstore/queue/queue_map.hpp"
#include "libstore/rocks/database.hpp"

namespace mqstore {

/// A store's consume queues in RocksDB, as they were when it was opened. Never writes. Safe from
/// several threads. Damage is noted and not thrown: what it hides reads as absent.
class QueueDatabase : public std::enable_shared_from_this<QueueDatabase> {
 public:
  /// It is opened again only if its files have changed. Throws unsupported if this build cannot
  /// read it.
  [[nodiscard]] static std::shared_ptr<const QueueDatabase> of(const Store& store);

  /// False if it has yet to be made, or is lost.
  [[nodiscard]] bool exists() const { return exists_; }
  /// The first that was met; empty if none was.
  [[nodiscard]] std::string damage() const;
  /// After a crash: it has a table that its manifest does not name yet. Writing it in place would
  /// delete that.
  [[nodiscard]] bool has_later_table() const { return has_later_table_; }
  /// The queues whose stored min is too high, so that a broker would not serve their first entries.
  [[nodiscard]] std::vector<QueueKey> queues_with_wrong_min() const;
  /// Looks for damage in every table.
  void check() const;
  /// A broker's start dispatches only what follows this.
  [[nodiscard]] LogOffset checkpoint() const { return checkpoint_; }

  /// The last entry of each queue. Only its log offset and queue offset are set.
  [[nodiscard]] const std::map<QueueKey, QueueEntry>& last_entries() const { return last_entries_; }
  /// The entries between the queue's min and max, after one that has expired or is blank. Others
  /// may linger, since a broker neither deletes them at once nor in order.
  [[nodiscard]] std::shared_ptr<const QueueEntries> open(const QueueKey& key) const;
  /// Visits those that are stored, with their store times, until `visit` returns false.
  void for_each_entry(QueueRef queue, QueueRange offsets,
                      const std::function<bool(const QueueEntry&)>& visit) const;

 private:
  class Rows;

  QueueDatabase(const Store& store, std::string stamp, LogOffset log_start);
  void take_expired_counters(const rocks::Database& salvaged);
  void add_bound(std::string_view key, std::string_view value);
  [[noreturn]] void refuse_row() const;
  void noting_damage(const std::function<void()>& read) const;

  Path directory_;
  std::string stamp_;
  std::function<void(std::string_view)> warn_;
  bool exists_, has_later_table_ = false;
  std::unique_ptr<rocks::Database> rows_;
  LogOffset log_start_, checkpoint_;
  std::map<QueueKey, QueueEntry> last_entries_, first_entries_;
  mutable std::mutex mutex_;
  mutable std::string damage_;
};

/// Why mqstore cannot read the store's database of queues, although that may be sound. Empty if it
/// can, or if there is none.
[[nodiscard]] std::string why_queues_are_unreadable(const Store& store);
/// Throws that as unsupported.
void require_readable_queues(const Store& store);

/// Adds entries to a database of queues, which it creates if it is absent. Entries, the ends of
/// their queues and the checkpoint always change together.
class QueueDatabaseWriter {
 public:
  /// `checkpoint` is the one that it has so far.
  explicit QueueDatabaseWriter(std::unique_ptr<rocks::Writer> rows, LogOffset checkpoint = {})
      : rows_(std::move(rows)), checkpoint_(checkpoint) {}
  explicit QueueDatabaseWriter(const Path& directory)
      : QueueDatabaseWriter(rocks::write_database(directory, families())) {}
  [[nodiscard]] static std::vector<std::string> families();

  /// The entry, which needs its store time, becomes the queue's last.
  void put(QueueRef queue, const QueueEntry& entry);
  /// For a queue that gets no entry: its next message is to have the offset `next`.
  void keep_counter(QueueRef queue, QueueOffset next, LogOffset log_start);
  /// The record at `at` stays without its entry, so a broker's start must dispatch it.
  void leave_to_broker(LogOffset at) { limit_ = std::min(limit_, std::max(at - 1, LogOffset{})); }

  [[nodiscard]] LogOffset checkpoint() const { return checkpoint_; }
  void commit();
  /// Makes all of it durable, and closes the database.
  void finish();

 private:
  std::unique_ptr<rocks::Writer> rows_;
  QueueMap<QueueEntry> new_ends_;
  LogOffset checkpoint_, limit_ = kNoLimit;
  std::int64_t uncommitted_ = 0;
};

}  // namespace mqstore
