#pragma once

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// What is known about a store's database of queues, beyond the model's verdicts.
struct QueueDatabaseAudit {
  /// `options` are those of `survey`. Under double write this takes another pass over the log.
  QueueDatabaseAudit(const Reconciliation& survey, Reconciliation::Options options);

  /// Why this build cannot read it; empty if it can.
  std::string unreadable;
  std::string damage;
  bool has_later_table = false;
  std::vector<QueueKey> wrong_min;
  bool is_absent = false;  ///< The store should have one, and has none.
  /// Under double write, its queues that disagree with the log, and those that only lack entries.
  std::vector<QueueKey> wrong, lacking;
};

}  // namespace mqstore
