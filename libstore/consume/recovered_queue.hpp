#pragma once

#include <optional>

#include "libstore/log/commit_log.hpp"
#include "libstore/queue/consume_queue.hpp"
#include "mqstore/reader.hpp"

namespace mqstore {

/// Not closed cleanly, and nobody is writing it now.
[[nodiscard]] bool has_crashed(const Store& store);

/// The first offset of the queue, from `from` on, that was stored at or after `time`. Needs no
/// queue file.
[[nodiscard]] std::optional<QueueOffset> first_in_log(const CommitLog& log, const QueueKey& key,
                                                      QueueOffset from, Timestamp time);

/// One queue as a broker would serve it after its recovery: after a crash, the records that are
/// in the log but not yet in the queue's files count too. `log` must outlive it.
class RecoveredQueue {
 public:
  /// Lists the log again, so that it covers all that the queue points at.
  RecoveredQueue(CommitLog& log, QueueKey key);

  [[nodiscard]] const ConsumeQueue& files() const { return files_; }
  [[nodiscard]] QueueRange range() const { return range_; }
  [[nodiscard]] QueueOffset offset_at_time(Timestamp time) const;
  [[nodiscard]] PullResult pull(QueueOffset offset, std::size_t max_messages) const;

 private:
  const CommitLog& log_;
  QueueKey key_;
  ConsumeQueue files_;
  QueueRange range_;
};

}  // namespace mqstore
