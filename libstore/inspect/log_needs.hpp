#pragma once

#include <vector>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/reconcile/queue_view.hpp"
#include "mqstore/trim.hpp"

namespace mqstore {

/// How much of the start of the log nobody needs. The broker's own work counts from the positions
/// that it has saved, since that is where it goes on.
struct LogNeeds {
  enum class Effort {
    exact,
    /// Reads no stretch of a large log. It trusts the timer wheel, and leaves out pop consumers'
    /// messages in flight.
    quick,
  };

  /// Throws damaged or unsupported where the needs are in doubt, and bad_input for a group or topic
  /// in `choices` that the store does not have.
  LogNeeds(const QueueViews& queues, const ConsumerOffsets& offsets, const TrimChoices& choices,
           Effort effort);

  std::vector<Segment> unneeded;  ///< Oldest first.
  LogOffset kept_from;            ///< The start of the first segment that stays.
  std::vector<LogNeed> held_by;   ///< Those in that segment, oldest first.
};

}  // namespace mqstore
