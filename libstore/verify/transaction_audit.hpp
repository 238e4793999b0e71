#pragma once

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/reconcile/reconciliation.hpp"

// A broker goes through the half queue from a saved position. It passes over each record that an op
// record names, reading those from a second position. Of any other it writes a new copy, and asks
// the producer. So it must meet the newest copy of each open transaction, and no other record.
namespace mqstore {

/// Those two positions, held against the log. It scans from the first of them, or, if half records
/// have been lost, from the first that is left.
struct TransactionAudit {
  explicit TransactionAudit(const Reconciliation& reconciled);

  /// Open transactions whose newest intact copy a broker has passed, since a newer one is lost.
  std::int64_t unchecked = 0;
  /// Records that it would check though they are settled, or have a newer copy. A second commit
  /// delivers a message twice.
  std::int64_t repeated = 0;
  bool is_stale = false;                 ///< The positions are older than a crash would leave them.
  std::optional<Timestamp> oldest_born;  ///< Among the open ones.

  // If either count is above 0, what puts that right:
  std::vector<SavedPosition> positions;
  std::vector<QueueOffset> to_close;  ///< Half records for which op records must be written.
};

}  // namespace mqstore
