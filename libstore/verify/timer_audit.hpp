#pragma once

#include "libstore/reconcile/reconciliation.hpp"
#include "libstore/timer/timer_recovery.hpp"

namespace mqstore {

/// The timer files, held against the log. It scans the log again from the first timer, if there is
/// one. Of a live store it checks only the sizes.
struct TimerAudit {
  explicit TimerAudit(const Reconciliation& reconciled);
  TimerAudit(const TimerAudit&) = delete;

  /// What a start would do wrong, to follow "it would"; empty if nothing.
  [[nodiscard]] std::string harm() const;

  std::optional<TimerFiles> files;  ///< Absent if the store has neither timers nor their files.
  Timestamp now = 0;
  std::optional<TimerFiles::Obstacle> obstacle;
  TimerHistory history;
  TimerOutcome outcome;
  QueueOffset queue_end;  ///< Of the timer topic, once it is repaired.
  /// A repair of the log replaces or cuts timer records, or the proof that one was delivered.
  bool is_touched_by_repair = false;
  bool ends_early = false;  ///< The timer log ends before its flush position.
  /// The files are as a broker left them at the log's end. It saves them only once a second, so it
  /// may then repeat a few timers even so.
  bool are_files_current = false;
};

}  // namespace mqstore
