#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/repair/rebuilt_entries.hpp"

namespace mqstore {

/// Stages a whole new database of queues for `target`, which is to have the surveyed log.
class QueueDatabaseRebuilder {
 public:
  /// The queues that `is_rebuilt` takes get their entries from add(). The others keep the entries
  /// that the surveyed store has for them.
  QueueDatabaseRebuilder(const Reconciliation& survey, const Store& target, JournalDraft& draft,
                         const std::function<bool(const QueueVerdict&)>& is_rebuilt,
                         bool keeps_tags_codes);

  /// Call in log order. Throws unsupported at an inner batch, unless batch queue files hold it.
  void add(const DispatchBatch& batch);
  /// Records the swap.
  void finish();

 private:
  void carry_over(const QueueVerdict& queue);
  void keep_counters();
  void put(QueueRef queue, const QueueEntry& entry);

  const Reconciliation& survey_;
  const Store& target_;
  JournalDraft& draft_;
  std::shared_ptr<const QueueDatabase> old_;  ///< The surveyed store's, if it has one.
  QueueDatabaseWriter writer_;
  QueueMap<std::optional<RebuiltEntries>> queues_;
  QueueMap<bool> has_entries_;
};

}  // namespace mqstore
