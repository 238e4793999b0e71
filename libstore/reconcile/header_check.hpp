#pragma once

#include <functional>
#include <span>

#include "libstore/config/topic_table.hpp"
#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/reconcile/queue_model.hpp"

namespace mqstore {

/// A finished pass of the model, and what else tells where a record belongs.
struct HeaderEvidence {
  const CommitLog& log;
  const LogFacts& facts;
  const QueueModel& model;
  const Corrections& corrections;  ///< Those under which the pass was made.
  const TopicTable& topics;
  std::span<const std::string> restore_topics;
  LogOffset commit_point = kNoLimit;
  bool may_lag = false;  ///< The store was not closed, so its queues may lack the newest entries.
  /// Makes that pass again.
  std::function<void(const std::function<void(const DispatchBatch&)>&)> read_again;
};

/// The entry of an offset that has no record, which leads to a record that no other entry confirms.
struct StrayEntry {
  std::size_t queue;  ///< Its number in the model.
  QueueEntry entry;
};

/// Further corrections for the records whose topic, queue id, queue offset or transaction type is
/// wrong or in doubt.
struct HeaderVerdict {
  Corrections corrections;
  /// Else records were moved, and a pass with those corrections may bring more to light.
  bool is_final = true;
  /// If it is final: the entries that did not prove where their records belong.
  std::vector<StrayEntry> unproven;
};

/// With `may_move` false, every record that does not fit is set aside.
[[nodiscard]] HeaderVerdict check_headers(const HeaderEvidence& evidence, bool may_move);

}  // namespace mqstore
