#pragma once

#include <set>
#include <string>
#include <vector>

#include "libstore/verify/broker_start.hpp"

namespace mqstore {

/// Changes to a store. The pointers lead into a Survey, so each set is in that survey's order.
struct Remedy {
  /// Each includes those before it. `prune` takes out the keys of the spans that are filled.
  enum class Index { keep, prune, rebuild, remove };

  std::set<const DamagedSpan*> fill;
  std::set<LogOffset> rewrite_headers;
  bool cuts_tail = false;
  LogOffset drops_segments_from = kNoLimit;
  std::set<const FileFault*> remove, resize;
  std::set<const QueueVerdict*> rebuild_queues;
  Index index = Index::keep;
  std::set<const TableFault*> restore_tables;
  std::set<const TopicFault*> list_topics;
  std::set<const PositionAhead*> pull_back;
  bool closes_store = false;
  bool places_records = false;  ///< As the survey's Placement says.
  std::set<Path> remove_paths;
  std::set<const QueueVerdict*> without_ext;  ///< Their entries get tags codes for ext addresses.
  /// It is also rebuilt whenever one of its queues is.
  bool rebuilds_queue_database = false;
  bool rebuilds_timers = false;
  bool moves_delays = false, moves_transactions = false;  ///< To the positions of their audits.
  bool keeps_log_end = false;                             ///< No record may be appended.
  /// Epochs, confirm offset or committed index show that the log was once longer.
  bool accepts_shorter_log = false;
  std::shared_ptr<const DledgerAudit> dledger;  ///< All that it found is repaired.

  void add(Remedy other);
  friend bool operator==(const Remedy&, const Remedy&) = default;
};

/// For a queue file of the wrong size. One that would hold only zeros is taken away instead.
[[nodiscard]] Remedy resizing_queue_file(const Survey& survey, const FileFault& file);

/// Where the remedy would put bytes of our own into a DLedger log. That is never done: peers check
/// only the newest entries against each other, so the difference would stay for ever.
[[nodiscard]] std::optional<LogOffset> first_forbidden_write(const Survey& survey,
                                                             const Remedy& remedy);

/// What to do about that.
[[nodiscard]] std::string advice_for_dledger(const Store& store);

/// A finding, and what `repair` does about it.
struct Fault {
  /// This decides whether `append`, `reput` and `rebuild-index` may go on.
  enum class Harm {
    not_to_log,
    to_log_end,  ///< Of a kind that a crash leaves.
    to_log,
  };

  Finding finding;
  Remedy remedy;
  Harm harm = Harm::not_to_log;
};

/// The errors that leave it in doubt which files are the log. Nothing is repaired while there is
/// one.
[[nodiscard]] std::vector<Finding> doubts_about_segments(const Survey& survey);

/// Turns a survey into faults. Each kind of fault is coded once, in the *_check.cpp of its kind of
/// file. A fault that another explains adds its remedy to that one, and gets no finding.
class Diagnosis {
 public:
  enum class OtherFiles { checked, left_out };  ///< Those of other_files.hpp.

  /// Without `versions`, the forecast is for those that could have written the store.
  explicit Diagnosis(const Survey& survey, std::span<const BrokerVersion> versions = {},
                     OtherFiles other_files = OtherFiles::checked);

  /// The gravest first.
  [[nodiscard]] const std::vector<Fault>& faults() const { return faults_; }
  [[nodiscard]] const RestartForecast& forecast() const { return restart_.forecast; }
  /// Where the broker begins to read the log.
  [[nodiscard]] LogOffset first_read() const { return restart_.first_read; }
  [[nodiscard]] VerifyReport report() const;

 private:
  using Harm = Fault::Harm;

  /// "mqstore NAME STORE [-c CONF] OPTIONS", ready to paste into a shell.
  [[nodiscard]] std::string command(std::string_view name, std::string_view options = {}) const;
  /// Its fix is to run `repair`, unless it has another or no remedy. The result lasts until the
  /// next.
  Fault& add(Finding finding, Remedy remedy = {}, Harm harm = Harm::not_to_log);
  /// The first fault of the log. There must be one.
  [[nodiscard]] Fault& log_fault();
  void note_that_last_explains_end() { explains_end_ = explains_end_.value_or(faults_.size() - 1); }

  // placement_check.cpp
  void check_placement();
  // log_check.cpp
  void check_damage();
  void add_damaged_span(const DamagedSpan& span);
  void add_log_error(std::string code, LogOffset at, std::string message, Remedy remedy, Harm harm);
  void check_records();
  void check_record_formats();
  void check_files();
  void add_wrong_segment_size(const FileFault& fault);
  // queue_check.cpp
  void check_queue_entries();
  void check_queue_lag();
  void check_topic_history();
  void check_index();
  void check_queue_database();
  // replica_check.cpp
  void check_epochs_and_confirm_offset();
  void drop_remedies_that_need_a_peer();
  // conf_check.cpp
  void check_conf();
  // start_check.cpp
  void check_empty_queue_files();
  void check_index_files();
  void check_recovery();
  void add_other_faults();
  // config_check.cpp
  void check_tables_and_topics();
  void check_positions();
  void check_checkpoint();
  void check_state();
  // timer_check.cpp
  void check_timers();
  // parked_check.cpp
  void check_delays();
  void check_transactions();
  /// Damage to the log, or to the finding's file, explains it.
  void add_unless_explained(Finding finding, Remedy remedy);
  // read_error_check.cpp. It drops the faults that read errors may explain.
  void check_read_errors();

  const Survey& survey_;
  std::vector<OtherFault> other_faults_;
  Restart restart_;
  std::string repair_;
  std::optional<std::size_t> explains_end_;  ///< The fault that says why the log ends early.
  std::vector<Fault> faults_;
};

}  // namespace mqstore
