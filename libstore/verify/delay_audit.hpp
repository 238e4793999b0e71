#pragma once

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// The saved position of each delay level, held against the delivered copies in the log. It scans
/// only if a message at a saved position was due before the log's end, and then from that message.
struct DelayAudit {
  explicit DelayAudit(const Reconciliation& reconciled);

  std::int64_t repeated = 0;  ///< Messages that a broker would deliver again.
  bool is_stale = false;      ///< The file is older than a crash would leave it.
  /// The right ones, of the levels whose saved position lies before a delivered message.
  std::vector<SavedPosition> positions;
};

}  // namespace mqstore
