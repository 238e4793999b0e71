#pragma once

#include "libstore/config/checkpoint.hpp"
#include "libstore/index/index_audit.hpp"
#include "libstore/reconcile/reconciliation.hpp"
#include "libstore/verify/config_audit.hpp"
#include "libstore/verify/delay_audit.hpp"
#include "libstore/verify/file_sets.hpp"
#include "libstore/verify/placement.hpp"
#include "libstore/verify/queue_database_audit.hpp"
#include "libstore/verify/timer_audit.hpp"
#include "libstore/verify/transaction_audit.hpp"

namespace mqstore {

struct Healing;

struct IndexFacts {
  /// Why its entries were not checked; empty if they were.
  std::string_view unchecked;
  std::optional<IndexAudit::Flaw> flaw;
  std::int64_t keys = 0;  ///< That it should have.
  std::int64_t records_lacking_keys = 0, keys_lacking = 0, repeated_entries = 0;
  LogOffset first_lacking;
  std::size_t keys_of_first_lacking = 0;  ///< How many of that record's keys it has.
  bool lacks_only_at_end = true;          ///< So that adding keys makes it whole.
};

/// Holds the key index against the batches of a pass over the log.
class IndexSurvey {
 public:
  KeyIndex index;
  IndexFacts index_facts;

 protected:
  explicit IndexSurvey(const Store& store) : index(store) {}
  /// `options`, with this following each pass.
  [[nodiscard]] Reconciliation::Options following(Reconciliation::Options options, bool audits);
  void finish_audit(LogOffset log_end);

 private:
  void audit_keys(const DispatchBatch& batch, IndexAudit& audit);

  std::optional<IndexAudit> audit_;
  LogOffset commit_point_;
};

/// Everything that is known about a store: the model's verdicts, and the state of the other files.
/// Never writes. `surveyed` must outlive it.
struct Survey : IndexSurvey, Reconciliation {
  explicit Survey(const Store& surveyed, const Options& options = {}, bool audits_index = true);

  /// The survey of the files as a broker finds them.
  [[nodiscard]] const Survey& found() const { return before_placing ? *before_placing : *this; }
  /// The segment file that holds `at`, or would if it were there.
  [[nodiscard]] Path file_at(LogOffset at) const;

  bool has_abort;
  Checkpoint checkpoint;
  std::int64_t segment_bytes;
  std::vector<FileFault> file_faults;
  QueueDatabaseAudit queue_database;
  ConfigFacts config;
  Placement placement;
  std::unique_ptr<const Survey> before_placing;
  /// Set if the repair has sources. Once it takes anything, found() too is the store with that.
  std::shared_ptr<const Healing> healing;
  DelayAudit delays{*this};
  TransactionAudit transactions{*this};
  TimerAudit timers{*this};
};

/// Surveys the store as it will be once its whole records are where they belong. Where some are
/// not, that takes a second survey.
[[nodiscard]] std::unique_ptr<Survey> survey_after_placing(const Store& store,
                                                           Survey::Options options = {},
                                                           bool audits_index = true);

}  // namespace mqstore
