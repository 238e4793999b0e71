#pragma once

#include "libstore/log/commit_log.hpp"
#include "libstore/queue/consume_queue.hpp"
#include "mqstore/reader.hpp"

// Questions that need a queue and the log together. Beside a live writer, open the queue first:
// the log's listing then covers all that the queue points at.
namespace mqstore {

[[nodiscard]] inline QueueRange range_of(const ConsumeQueue& queue, const CommitLog& log) {
  return {queue.min_offset(log.start()), queue.max_offset()};
}

/// The broker's getMessage.
[[nodiscard]] PullResult pull(const ConsumeQueue& queue, QueueRange range, const CommitLog& log,
                              QueueOffset offset, std::size_t max_messages);

/// The first live slot stored at or after `time`, else the end slot. Like the broker's, it is a
/// binary search, so it takes store times to be in order.
[[nodiscard]] std::int64_t first_slot_at_time(const ConsumeQueue& queue, const CommitLog& log,
                                              Timestamp time);

}  // namespace mqstore
