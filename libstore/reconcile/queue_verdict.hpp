#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "libstore/reconcile/log_facts.hpp"
#include "libstore/reconcile/queue_trace.hpp"

namespace mqstore::check {

/// Offsets inside a queue that have no record. They lay in the log between `after` and `before`.
struct Hole {
  QueueOffset first;
  std::int64_t count = 0;
  LogOffset after, before;
  bool is_new = false;  ///< Lost in damage that is still there.
};

/// What one queue should hold, and how its files differ from that.
struct QueueVerdict {
  const QueueTrace* trace = nullptr;
  /// Its topic was deleted, and if it was made again, this queue has had no message since.
  bool is_deleted = false;
  /// Where the offsets in the log go back or leap, so that no queue could hold them all.
  std::optional<Claim> disorder;
  /// Records up to here are from before the topic was deleted and made again.
  LogOffset reborn_after{-1};
  std::int64_t records = 0, superseded_records = 0;

  QueueOffset first, end;  ///< What has not expired, holes included.
  std::vector<Hole> holes;
  std::int64_t lost_at_tail = 0;  ///< Offsets from `end` on whose records went with the log's tail.

  std::int64_t wrong = 0;  ///< Entries that are wrong, zeroed, or left over after the end.
  QueueOffset first_wrong;
  std::int64_t missing = 0;  ///< Records that have yet to be dispatched.
  Claim first_missing;
  std::int64_t repeats = 0;  ///< Entries that fill a hole by repeating a neighbour.

  [[nodiscard]] const QueueKey& key() const { return trace->key; }
  [[nodiscard]] QueueKind kind() const { return trace->files.kind(); }
  [[nodiscard]] bool has_losses() const;
  [[nodiscard]] bool is_sound() const { return wrong == 0 && missing == 0 && !has_losses(); }
};

struct Circumstances {
  const CommitLog& log;
  const LogFacts& facts;
  const TopicTable& topics;
  std::span<const std::string> restore_topics;
  /// Only beside a live broker: where the log started after the pass.
  std::optional<LogOffset> live_start;
};

/// One verdict for each queue, sorted. They borrow from `queues`.
[[nodiscard]] std::vector<QueueVerdict> judge_queues(QueueTracer& queues,
                                                     const Circumstances& circumstances);

/// Null if there is no such queue.
template <typename Verdict>
[[nodiscard]] Verdict* find_verdict(std::span<Verdict> sorted, const QueueKey& queue) {
  const auto found = std::partition_point(sorted.begin(), sorted.end(),
                                          [&](Verdict& one) { return one.key() < queue; });
  return found != sorted.end() && found->key() == queue ? &*found : nullptr;
}

/// Whether the entry may stand before a queue's first message.
[[nodiscard]] inline bool has_expired(const QueueEntry& entry, LogOffset log_start) {
  return entry.is_blank() || (entry.is_written() && entry.log_offset < log_start);
}

}  // namespace mqstore::check
