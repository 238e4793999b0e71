#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "libstore/config/topic_table.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/reconcile/queue_router.hpp"

namespace mqstore::check {

/// One record's claim to a place in a queue. It is confirmed if the entry there leads to it.
struct Claim {
  LogOffset at;
  QueueOffset offset;
  bool confirmed = false;
  bool fanned_out = false;  ///< Made by INNER_MULTI_DISPATCH instead of the header.
};

/// Records that follow each other in a queue without a gap. A healthy queue is a single run.
struct Run {
  Claim first, last;
  QueueOffset end;
  std::int64_t records = 0;
  std::int64_t wrong = 0;    ///< Records whose entry is not what dispatch would write.
  std::int64_t missing = 0;  ///< Records that lie beyond the queue's end.
  bool any_confirmed = false;
  Claim first_wrong, last_wrong, first_missing;
};

/// A queue's files, and what the log says should be in them.
struct QueueTrace {
  QueueTrace(QueueKey queue, ConsumeQueue opened, bool on_disk)
      : key(std::move(queue)), files(std::move(opened)), has_directory(on_disk), cursor(files) {}
  QueueTrace(const QueueTrace&) = delete;

  /// Announces its next record.
  void prefetch() const {
    cursor.prefetch(next_slot);
    if (runs.empty()) return;
    __builtin_prefetch(&runs.back().last, 1);
    __builtin_prefetch(&runs.back().any_confirmed, 1);
  }

  QueueKey key;
  ConsumeQueue files;
  bool has_directory;
  std::vector<Run> runs;

  QueueCursor cursor;
  std::int64_t next_slot = 0;
  bool tags_vary = false;  ///< Its tags codes are due times, which depend on the broker's conf.
};

/// Follows every queue through one pass over the log. `store` and `topics` must outlive it.
class QueueTracer {
 public:
  /// Notes where each queue ends, so beside a live broker it must be made before the log is listed.
  QueueTracer(const Store& store, const TopicTable& topics);

  /// Call in log order.
  void add(const DispatchBatch& batch);
  /// Forgets the pass, for another.
  void rewind();

  [[nodiscard]] const QueueCatalog& catalog() const { return catalog_; }
  [[nodiscard]] const std::deque<QueueTrace>& traces() const { return traces_; }
  /// The trace of a queue, which is added if neither files nor records have shown it. `is_batch`
  /// decides the kind of one that is not listed either.
  QueueTrace& trace_of(QueueRef queue, bool is_batch);
  /// Whether the entry's tags code may rightly be another than the record alone gives.
  [[nodiscard]] bool trusts_tags_code(const QueueTrace& queue, const QueueEntry& entry) const {
    return queue.tags_vary || (has_ext_files_ && entry.has_ext_address());
  }
  /// How much of each queue may be buffered at a time.
  [[nodiscard]] std::int64_t block_bytes() const;

 private:
  QueueTrace& add_trace(QueueKey key, ConsumeQueue files, bool has_directory);
  void follow(QueueTrace& trace, const QueueEntry& expected, bool fanned_out);
  void start_run(QueueTrace& trace, const Claim& claim);

  const TopicTable& topics_;
  QueueCatalog catalog_;
  bool has_ext_files_;
  std::deque<QueueTrace> traces_;
  QueueMap<QueueTrace*> by_key_;
  QueueRouter<QueueTrace> router_;
  std::size_t on_disk_ = 0, runs_ = 0;
};

}  // namespace mqstore::check
