#pragma once

#include <functional>

#include "formats/redaction.hpp"
#include "formats/stand_in.hpp"
#include "libstore/copy/moved_records.hpp"
#include "libstore/copy/new_log.hpp"
#include "libstore/pending/due_times.hpp"
#include "mqstore/copy.hpp"

namespace mqstore {

/// Moves records into a new log, and corrects the log offsets that they hold. Each queue runs from
/// the first to the last of its records that are copied, with stand-ins for any others between
/// them.
class RecordCopier {
 public:
  struct Queue {
    /// Records before it get no entry: they are of a deleted topic.
    LogOffset current_from;
    /// Where it stands; nothing until it has an entry, unless it must start at a given offset.
    std::optional<QueueRange> range;
    /// No stand-in is made from here on, since the source never had such an offset.
    QueueOffset source_end;
    QueueKind kind = QueueKind::simple;
    LogOffset first_record = kNoLimit;  ///< In the source, of those that got an entry.
  };
  struct Rules {
    std::function<Queue(const QueueKey&)> begin_queue;
    /// Absent for all records, also those of deleted topics.
    std::function<bool(const RecordView&)> is_chosen;
    bool redacts = false;
  };

  /// `source` may still be making its pass. It and `log` must outlive this.
  RecordCopier(const Reconciliation& source, NewLog& log, Rules rules, Path scratch);

  /// Copies the source's records of this batch. Returns false, and is then of no more use, at one
  /// that its queue cannot take.
  [[nodiscard]] bool copy(const DispatchBatch& batch);
  /// Adds stand-ins up to `end`. A queue without entries only gets that as its counter.
  void end_queue_at(const QueueKey& key, QueueOffset end);
  /// Adds an op record, so that a broker passes over this half record. Call end_queue_at() first.
  void close_half(QueueOffset half);

  /// Nothing if the copy has no such queue so far.
  [[nodiscard]] std::optional<QueueRange> range_of(QueueRef key) const;
  [[nodiscard]] const QueueMap<Queue>& queues() const { return queues_; }
  /// With the counts filled in.
  [[nodiscard]] const CopyResult& result() const { return result_; }

 private:
  using Requests = std::span<const DispatchBatch::QueueRequest>;

  Queue& queue_for(QueueRef key);
  bool copy(const RecordView& record, const DispatchBatch& batch, Requests requests);
  void move(const RecordView& original);
  const DispatchBatch::Rules& rules_for(const RecordView& record);
  void add_stand_ins(QueueRef key, Queue& queue, QueueOffset end, Timestamp time);
  void add_generated(const RecordContent& content, std::int32_t queue_id, QueueOffset offset,
                     Timestamp time);
  [[nodiscard]] StandInStyle stand_in_style() const;

  const Reconciliation& source_;
  NewLog& log_;
  Rules rules_;
  DispatchBatch::Rules dispatch_rules_, rules_of_delay_;
  std::optional<Redactor> redactor_;
  MovedRecords halves_;
  QueueMap<Queue> queues_;
  DueTimes due_times_{source_.store};
  std::vector<std::pair<QueueRef, QueueOffset>> entries_of_record_;
  CopyResult result_;
};

}  // namespace mqstore
