#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/reconcile/reconciliation.hpp"
#include "libstore/resync/log_pair.hpp"
#include "mqstore/resync.hpp"

namespace mqstore {

/// All that a replica keeps beside its log. The model is applied to the replica's future log and
/// the master's queues and topics: those tell what has expired or was deleted, while the replica's
/// may be of another history. Only stage() writes.
class DerivedFiles {
 public:
  /// The replica's entries for the log before `changed_from` stay, and that part is not read, if
  /// each of its queues stands there where the master's does. With `only_estimates` it reads no
  /// more than the log's end, and serves only describe().
  DerivedFiles(const LogPair& pair, const std::vector<Segment>& future_log, LogOffset changed_from,
               bool only_estimates);

  [[nodiscard]] bool is_estimate() const { return model_->read_from > rebuilds_from_; }

  [[nodiscard]] const Reconciliation& model() const { return *model_; }
  /// For a replica whose log needs no change: whether its other files need none either.
  [[nodiscard]] bool are_sound() const;
  /// Adds the actions, warnings and disk space.
  void describe(ResyncReport& report) const;
  void stage(JournalDraft& draft, LogOffset fork) const;

 private:
  void reconcile(const std::vector<Segment>& future_log, LogOffset from);
  [[nodiscard]] bool is_whole() const { return rebuilds_from_ <= model_->facts.start; }
  [[nodiscard]] bool needs_unread_log() const;
  /// Reads the head that the replica lacks, and tells whether that is enough to dispatch it.
  [[nodiscard]] bool takes_head();
  /// Whether the queue gets entries before those that the replica has.
  [[nodiscard]] bool gets_head(const QueueVerdict& queue) const;
  /// How many slots of the replica's queue can stay; nothing if it must be rebuilt.
  [[nodiscard]] std::optional<std::int64_t> kept_slots(const QueueVerdict& queue,
                                                       const ConsumeQueue& own) const;
  [[nodiscard]] bool takes_epochs() const;
  [[nodiscard]] Epochs future_epochs(LogOffset fork) const;
  [[nodiscard]] bool has_timers() const;
  [[nodiscard]] bool has_rocksdb_timers() const;

  void remove_other_queues(JournalDraft& draft) const;
  /// Returns the end time of the index.
  Timestamp stage_queues_and_index(JournalDraft& draft) const;
  void stage_timers(JournalDraft& draft, ConfigTexts& texts) const;
  void list_topics(ConfigTexts& texts) const;
  [[nodiscard]] ConfigTexts tables() const;
  void stage_epochs(JournalDraft& draft, LogOffset fork) const;

  const LogPair& pair_;
  const Store &replica_, &master_;
  QueueCatalog own_queues_;
  std::unique_ptr<const Reconciliation> model_;
  bool only_estimates_;
  LogOffset rebuilds_from_;
  LogSpan head_;  ///< What the replica lacks before its start. Empty if the whole log is read.
  std::int64_t entries_ = 0, keys_ = 0;  ///< In the part that was read.
};

}  // namespace mqstore
