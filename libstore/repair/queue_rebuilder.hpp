#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/queue/queue_writer.hpp"
#include "libstore/repair/rebuilt_entries.hpp"
#include "libstore/verify/survey.hpp"

namespace mqstore {

/// Stages new files for one queue. What has expired is carried over, since the log no longer tells
/// of it.
class QueueRebuilder {
 public:
  /// The same queue in another store, which is to have the surveyed log.
  struct Replica {
    Path directory;
    std::int64_t file_bytes = 0;
    /// If this is set, its entries before `kept_slots` stay, and only later ones are added.
    const ConsumeQueue* kept = nullptr;
    std::int64_t kept_slots = 0;
  };

  QueueRebuilder(const Reconciliation& survey, const QueueVerdict& verdict, JournalDraft& draft,
                 io::SyncSet& unsynced, bool keeps_tags_codes,
                 const std::optional<Replica>& replica = {});

  /// Call in log order.
  void add(const QueueEntry& entry);
  void flush() { writer_.flush(); }
  /// Records how the staged files differ from the queue's own.
  void finish();

 private:
  void carry_over_batches();
  void carry_over_entries();
  void carry_over_kept(const ConsumeQueue& kept, std::int64_t end_slot);
  void copy_stored_entries();
  void put(const QueueEntry& entry) { writer_.put(next_slot_++, entry); }
  /// An ext address means nothing in another store.
  [[nodiscard]] QueueEntry stored_entry(std::int64_t slot);

  const Reconciliation& survey_;
  const QueueVerdict& verdict_;
  const ConsumeQueue& old_;
  JournalDraft& draft_;
  Path directory_;
  std::int64_t file_bytes_;
  QueueCursor cursor_;
  QueueWriter writer_;
  RebuiltEntries entries_;
  bool is_for_replica_;
  std::string first_file_;  ///< Those of a replica that sort before it stay.
  std::int64_t next_slot_ = 0;
};

/// Gives entries to the rebuilders of several queues, and limits how many they hold in memory.
class QueueFeeder {
 public:
  explicit QueueFeeder(QueueMap<QueueRebuilder>& queues) : queues_(queues) {}

  void add(QueueRebuilder& queue, const QueueEntry& entry);
  /// Passes over the requests for other queues.
  void add(const DispatchBatch& batch);

 private:
  QueueMap<QueueRebuilder>& queues_;
  std::size_t added_ = 0;
};

}  // namespace mqstore
