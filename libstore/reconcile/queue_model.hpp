#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "libstore/queue/queue_entries.hpp"
#include "libstore/reconcile/log_facts.hpp"
#include "libstore/reconcile/queue_router.hpp"

// The one answer to "what should this queue hold, given the log?". It compares the log's dispatch
// requests with stored entries, and then gives a verdict on each queue. It opens no file, reads no
// clock and writes nothing; reconciliation.hpp feeds it from a store.
//
//   What it sees                                             Verdict
//   Records after the queue's last entry                     missing: the queue lags
//   An entry that is blank, or zeroed wholly or in part      wrong
//   An entry with other bytes than dispatch would write      wrong, and conflicting
//   Offsets with no record, and damage in the log there      a new hole
//   Offsets with no record, and a repair's filler there      an old hole, which repeats a neighbour
//   Offsets with no record, and neither                      the same, and listed as lost once
//   Entries that go on past the log's end                    lost_at_tail; any others are stale
//   Offsets that start again from 0                          the topic was deleted and made again
//   Offsets that go back or leap in any other way            disorder: no queue can hold them all
//   A topic that topics.json lacks, with no queues, or with  is_deleted
//   only the newest entries, which a crash recovery made
//   Records after DLedger's commit point                     not counted: a leader may replace them
//
// It takes every request at its word. header_check.hpp has already moved or left out the records
// that a few faults could have put where they are.

namespace mqstore {

/// How many records a few faults are taken to be able to falsify in a row.
inline constexpr std::int64_t kFewRecords = 2;

/// One record's claim to a queue offset. It is confirmed if the entry there leads to the record.
struct Claim {
  LogOffset at;
  QueueOffset offset;
  bool confirmed = false;
};

/// Records that follow each other in a queue without a gap. A healthy queue is a single run.
struct Run {
  Claim first, last;
  QueueOffset end;
  std::int64_t records = 0, bytes = 0;
  LogOffset first_confirmed = kNoLimit;
  std::int64_t missing = 0, wrong = 0, conflicting = 0;
  /// Of the missing and wrong ones, those whose record also lacks an entry in an earlier queue.
  std::int64_t counted_before = 0;
  Claim first_wrong, last_wrong, first_missing;

  [[nodiscard]] bool any_confirmed() const { return first_confirmed != kNoLimit; }
};

/// A queue's stored entries, and the runs that the log has for it.
struct ComparedQueue {
  ComparedQueue(QueueKey queue, std::unique_ptr<const QueueEntries> entries, bool is_stored);

  /// Announces its next record.
  void prefetch() const {
    cursor.prefetch(next_slot);
    if (runs.empty()) return;
    __builtin_prefetch(&runs.back().last, 1);
    __builtin_prefetch(&runs.back().first_confirmed, 1);
  }

  QueueKey key;
  std::unique_ptr<const QueueEntries> stored;
  std::vector<Run> runs;
  QueueCursor cursor;
  std::int64_t next_slot = 0, end_slot;
  bool exists;  ///< False if only records tell of it.
  bool is_batch;
  bool has_due_times;  ///< In place of tags codes. They depend on the broker's conf.
  /// The right entries of the records that are not confirmed, in log order, up to the first one
  /// that there was no room to keep.
  std::vector<QueueEntry> unconfirmed;
  std::optional<Claim> first_not_kept;
  std::int64_t withheld = 0;  ///< Records after the confirm offset, which rightly have no entry.
};

/// Offsets inside a queue that have no record. They lay in the log between `after` and `before`.
struct Hole {
  QueueOffset first;
  std::int64_t count = 0;
  LogOffset after, before;
  bool is_new = false;  ///< Lost in damage that is still there.
  /// No damage accounts for it, and the stored queue does not yet allow for it.
  bool is_unexplained = false;
};

/// What one queue should hold, and how its stored entries differ from that.
struct QueueVerdict {
  const ComparedQueue* queue = nullptr;
  /// Its topic was deleted, and if it was made again, this queue has had no message since.
  bool is_deleted = false;
  /// The first record whose offset goes back or leaps, and the offset that was due there.
  std::optional<Claim> disorder;
  QueueOffset due_at_disorder;
  /// The disorder keeps the newest records from getting entries.
  bool is_blocked = false;

  /// Records up to here are from before the topic was deleted and made again.
  LogOffset remade_after{-1};
  /// The queue holds its records from the first to the last of these.
  LogOffset first_record = kNoLimit, last_record{-1};
  std::int64_t records = 0, bytes = 0, superseded_records = 0;
  QueueOffset first, end;  ///< What has not expired, holes included.
  std::vector<Hole> holes;
  std::int64_t repeats = 0;  ///< Entries that fill a hole by repeating a neighbour.

  std::int64_t missing = 0;  ///< Records that have yet to be dispatched.
  Claim first_missing;
  std::int64_t wrong = 0;  ///< Entries that must be written again, or removed.
  QueueOffset first_wrong;
  std::int64_t conflicting =
      0;                   ///< Of the wrong ones, those before `end` that are not just zeroed.
  std::int64_t stale = 0;  ///< Of the wrong ones, those after `end`.
  std::int64_t lost_at_tail = 0;  ///< Offsets from `end` on whose records went with the log's end.
  LogOffset last_lost{-1};        ///< The furthest that an entry of those points.
  /// Records without their entry, and how many of them also lack one in an earlier queue.
  std::int64_t undispatched = 0, counted_before = 0;

  [[nodiscard]] const QueueKey& key() const { return queue->key; }
  [[nodiscard]] const QueueEntries& stored() const { return *queue->stored; }
  [[nodiscard]] QueueKind kind() const { return stored().kind(); }
  [[nodiscard]] bool has_new_holes() const;
  [[nodiscard]] bool has_losses() const { return lost_at_tail > 0 || has_new_holes(); }
  [[nodiscard]] bool is_sound() const { return wrong == 0 && missing == 0 && !has_losses(); }
  /// Of the missing records, those that a broker would have dispatched by now.
  [[nodiscard]] std::int64_t overdue() const {
    return missing > queue->withheld ? missing - queue->withheld : 0;
  }
  /// Adding entries after the last one is all that it needs.
  [[nodiscard]] bool only_lags() const { return missing > 0 && wrong == 0 && !has_losses(); }
  /// It needs no change: it is sound, or lacks only records that are withheld.
  [[nodiscard]] bool needs_no_change() const {
    return wrong == 0 && overdue() == 0 && !has_losses();
  }
  /// The offset that a broker would give to its next message.
  [[nodiscard]] QueueOffset next_offset() const { return is_deleted ? stored().max_offset() : end; }
};

/// A damaged record whose header can still be read.
struct DamagedRecord {
  QueueKey queue;
  LogOffset at;
  QueueRange offsets;
  bool is_in_torn_tail = false;
};

/// Consecutive entries of one queue that are taken as right without reading their records.
struct AcceptedEntries {
  QueueEntry first, last;
  std::int64_t count = 0, bytes = 0, end_slot = 0;
};

/// What verdicts rest on, besides the requests.
struct Evidence {
  const LogFacts& log;
  /// Whether topics.json can be trusted, and lacks a topic that needs to be listed.
  std::function<bool(const std::string& topic)> is_unlisted;
  std::span<const DamagedRecord> damaged_records;
  /// Only if the queues are being written: where the log started after the pass.
  std::optional<LogOffset> live_start;
  /// Expired entries are not examined one by one.
  bool skips_expired = false;
  /// Whether an intact record lies where the entry points, with the entry's size.
  std::function<bool(const QueueEntry&)> leads_to_record;
};

class QueueModel {
 public:
  struct Rules {
    /// The empty queue for a record whose queue is not stored.
    std::function<std::unique_ptr<const QueueEntries>(std::string_view topic, bool is_inner_batch)>
        make_empty;
    /// Requests from here on are left out.
    LogOffset commit_point = kNoLimit;
    bool has_ext_files = false;
    /// For ComparedQueue::unconfirmed, in all queues together.
    std::int64_t most_entries_kept = 0;
    /// Requests from here on count as ComparedQueue::withheld.
    LogOffset withholds_from = kNoLimit;
  };
  using Stored = std::vector<std::pair<QueueKey, std::unique_ptr<const QueueEntries>>>;

  QueueModel(Stored&& stored, Rules rules);

  /// Call these two in log order, as far as each queue is concerned.
  void add(const DispatchBatch& batch);
  void accept(std::size_t stored_queue, const AcceptedEntries& entries);
  /// Forgets all requests, for another pass.
  void rewind();
  /// One verdict for each queue, sorted. They borrow from the model.
  [[nodiscard]] std::vector<QueueVerdict> judge(const Evidence& evidence);

  /// The stored ones first, in the order given.
  [[nodiscard]] const std::deque<ComparedQueue>& queues() const { return queues_; }
  /// Whether the entry's tags code may rightly be another than the record alone gives.
  [[nodiscard]] bool trusts_tags_code(const ComparedQueue& queue, const QueueEntry& entry) const {
    return entry.has_ext_address() ? rules_.has_ext_files : queue.has_due_times;
  }
  /// How much of each queue may be buffered at a time.
  [[nodiscard]] std::int64_t block_bytes() const;

 private:
  ComparedQueue& find_or_add(QueueRef key, bool is_inner_batch);
  Run& start_run(ComparedQueue& queue, const Claim& claim);
  void compare(ComparedQueue& queue, const QueueEntry& wanted);
  void note_difference(ComparedQueue& queue, const Claim& claim, const QueueEntry& wanted);

  Rules rules_;
  std::deque<ComparedQueue> queues_;
  QueueMap<ComparedQueue*> by_key_;
  QueueRouter<ComparedQueue> router_;
  std::size_t stored_count_, runs_ = 0;
  std::int64_t entries_kept_ = 0;
  LogOffset last_undispatched_{-1};
};

/// Null if there is no such queue.
template <typename Verdict>
[[nodiscard]] Verdict* find_verdict(std::span<Verdict> sorted, const QueueKey& queue) {
  const auto found = std::partition_point(sorted.begin(), sorted.end(),
                                          [&](Verdict& one) { return one.key() < queue; });
  return found != sorted.end() && found->key() == queue ? &*found : nullptr;
}

/// How many offsets of the queue the damage between two log offsets can have held.
[[nodiscard]] std::int64_t most_offsets_lost(const LogFacts& facts, const ComparedQueue& queue,
                                             LogOffset after, LogOffset before);
/// Whether damage between two log offsets can account for `count` absent offsets of the queue.
[[nodiscard]] bool damage_explains(const LogFacts& facts, const ComparedQueue& queue,
                                   LogOffset after, LogOffset before, std::int64_t count);
/// Whether `count` offsets of the queue can ever have lain between two log offsets.
[[nodiscard]] bool has_room_for(const LogFacts& facts, const ComparedQueue& queue, LogOffset after,
                                LogOffset before, std::int64_t count);
/// Whether a queue of this name could exist.
[[nodiscard]] bool is_possible(const QueueKey& queue);

}  // namespace mqstore
