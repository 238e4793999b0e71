#pragma once

#include <functional>
#include <optional>

#include "libstore/queue/consume_queue.hpp"
#include "libstore/queue/queue_map.hpp"
#include "libstore/search/search_pass.hpp"

namespace mqstore {

/// What each queue holds: by its files, and by the log wherever the files leave a gap.
class Census {
 public:
  enum class Effort {
    /// Takes the queues of a large store at their word, if it did not crash and a sample of its
    /// log agrees with them. Bytes are then estimated.
    quick,
    exact,
  };

  struct Queue {
    QueueRange range;
    std::int64_t messages = 0, bytes = 0;
    std::int64_t undispatched = 0;
    std::optional<ConsumeQueue> files;
    QueueRange range_in_files;
    LogOffset first_in_files = kNoLimit, end_in_files;
  };

  /// `log` must outlive it.
  Census(const CommitLog& log, Effort effort);

  [[nodiscard]] const CommitLog& log() const { return log_; }
  [[nodiscard]] LogOffset log_end() const { return log_end_; }
  [[nodiscard]] const QueueMap<Queue>& queues() const { return queues_; }
  /// An unknown queue is an empty one.
  [[nodiscard]] const Queue& queue(QueueRef key) const;
  [[nodiscard]] std::int64_t unqueued_records() const { return unqueued_; }
  [[nodiscard]] bool bytes_are_estimates() const { return estimated_; }
  [[nodiscard]] std::int64_t damaged_places() const { return damage_.places(); }

  /// Visits at least the records that are in no queue file, until `visit` returns false.
  void for_each_undispatched(const std::function<bool(const RecordView&)>& visit);

 private:
  void read_queue_files();
  [[nodiscard]] bool agrees_with(LogRange sample) const;
  [[nodiscard]] bool agrees_with_samples() const;
  void add_bytes(Queue& queue, std::int64_t most_entries);
  void add_from_log(QueueRef key, QueueOffset offset, const RecordView& record);

  const CommitLog& log_;
  LogOffset log_end_, dispatched_until_;
  QueueMap<Queue> queues_;
  DamageReport damage_;
  std::int64_t unqueued_ = 0;
  bool trusts_queues_ = false, estimated_ = false;
};

}  // namespace mqstore
