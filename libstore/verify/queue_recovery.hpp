#pragma once

#include "libstore/queue/consume_queue.hpp"

namespace mqstore {

/// What a broker makes of a queue's files. It reads the last three, up to the first entry that is
/// not written, and drops all that follows.
struct QueueRecovery {
  /// With `has_no_gap`, only the last entry is read.
  QueueRecovery(const ConsumeQueue& queue, bool has_no_gap);

  std::int64_t end_slot = 0;
  LogOffset reach{-1};  ///< Where the record of the last entry ends.
  /// The file that it keeps as the last, if that has no entry.
  const io::FileChain::Member* empty_file = nullptr;
};

/// Whether the file that would take the queue's next entry is there, and holds nothing.
[[nodiscard]] bool ends_in_empty_file(const ConsumeQueue& queue);

}  // namespace mqstore
