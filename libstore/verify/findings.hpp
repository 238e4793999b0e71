#pragma once

#include <string>
#include <vector>

#include "libstore/verify/restart.hpp"

namespace mqstore::check {

/// Words a survey, so that one fault is one finding.
class Findings {
 public:
  Findings(const Survey& survey, const Restart& restart);

  /// The gravest first.
  [[nodiscard]] const std::vector<Finding>& all() const { return findings_; }
  /// The errors that repair leaves as they are.
  [[nodiscard]] const std::vector<Finding>& beyond_repair() const { return beyond_repair_; }

 private:
  /// "mqstore NAME STORE [-c CONF] OPTIONS", ready to paste into a shell.
  [[nodiscard]] std::string command(std::string_view name, std::string_view options = {}) const;
  /// An error that repair mends, unless the store's layout forbids it.
  void add_error(std::string code, Path file, std::optional<std::int64_t> offset,
                 std::string message);
  void add_beyond_repair(Finding finding);

  // log_findings.cpp
  void add_log_damage();
  void add_damaged_span(const DamagedSpan& span);
  void add_log_error(std::string code, LogOffset at, std::string message);
  void add_record_faults();
  void add_record_formats();
  void add_file_faults();
  // queue_findings.cpp
  void add_queue_faults();
  void add_queue_lag();
  void add_topic_history();
  void add_index_faults();
  // findings.cpp
  void add_tables();
  void add_topics();
  void add_positions();
  void add_state();

  const Survey& survey_;
  const Restart& restart_;
  std::string repair_;
  bool tail_is_explained_ = false;  ///< A finding already says why the log ends early.
  std::vector<Finding> findings_, beyond_repair_;
};

}  // namespace mqstore::check
