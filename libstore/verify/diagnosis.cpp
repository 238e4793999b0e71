#include "libstore/verify/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/invariant.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/verify/lost_messages.hpp"

namespace mqstore {

void Remedy::add(Remedy other) {
  fill.merge(other.fill);
  rewrite_headers.merge(other.rewrite_headers);
  cuts_tail |= other.cuts_tail;
  drops_segments_from = std::min(drops_segments_from, other.drops_segments_from);
  remove.merge(other.remove);
  resize.merge(other.resize);
  rebuild_queues.merge(other.rebuild_queues);
  index = std::max(index, other.index);
  restore_tables.merge(other.restore_tables);
  list_topics.merge(other.list_topics);
  pull_back.merge(other.pull_back);
  closes_store |= other.closes_store;
  places_records |= other.places_records;
  remove_paths.merge(other.remove_paths);
  without_ext.merge(other.without_ext);
  rebuilds_queue_database |= other.rebuilds_queue_database;
  rebuilds_timers |= other.rebuilds_timers;
  moves_delays |= other.moves_delays;
  moves_transactions |= other.moves_transactions;
  keeps_log_end |= other.keeps_log_end;
  accepts_shorter_log |= other.accepts_shorter_log;
  if (other.dledger) dledger = std::move(other.dledger);
}

Diagnosis::Diagnosis(const Survey& survey, std::span<const BrokerVersion> versions,
                     OtherFiles other_files)
    : survey_(survey),
      other_faults_(other_files == OtherFiles::checked ? check_other_files(survey)
                                                       : std::vector<OtherFault>()),
      restart_(predict_restart(survey.found(), versions, other_faults_)),
      repair_(survey.queue_database.unreadable.empty()
                  ? "see the plan with " + command("repair")
                  : "move the database of queues, which this mqstore cannot read, out of the "
                    "store; then see the plan with " +
                        command("repair")) {
  check_placement();
  check_damage();
  check_records();
  check_record_formats();
  check_files();
  check_queue_entries();
  check_epochs_and_confirm_offset();
  check_queue_lag();
  check_queue_database();
  check_topic_history();
  check_index();
  check_tables_and_topics();
  check_positions();
  check_checkpoint();
  check_timers();
  check_delays();
  check_transactions();
  check_state();
  check_empty_queue_files();
  check_index_files();
  check_recovery();
  add_other_faults();
  const bool has_lost_messages = !survey.lost().empty();
  for (Fault& fault : faults_) {
    const Remedy& remedy = fault.remedy;
    const bool gives_up_bytes = !remedy.fill.empty() || remedy.cuts_tail ||
                                remedy.accepts_shorter_log ||
                                (has_lost_messages && fault.harm != Harm::not_to_log);
    if (!gives_up_bytes || fault.finding.fix != repair_ || !survey.catalog) continue;
    fault.finding.fix = fmt::format(
        "first take what is lost from a replica or backup: {}; if there is none, {}",
        command("repair", survey.store.dledger_directory() ? "--from PEER" : "--from REPLICA"),
        repair_);
  }
  drop_remedies_that_need_a_peer();
  check_read_errors();
  check_conf();  // Last, since it moves the other faults.
  std::stable_sort(faults_.begin(), faults_.end(), [](const Fault& a, const Fault& b) {
    return a.finding.severity > b.finding.severity;
  });
}

std::string Diagnosis::command(std::string_view name, std::string_view options) const {
  return command_for(survey_.store, name, options);
}

Fault& Diagnosis::add(Finding finding, Remedy remedy, Harm harm) {
  if (finding.fix.empty() && finding.severity != Severity::note && remedy != Remedy{}) {
    finding.fix = repair_;
  }
  return faults_.emplace_back(Fault{std::move(finding), std::move(remedy), harm});
}

Fault& Diagnosis::log_fault() {
  const auto found = std::find_if(faults_.begin(), faults_.end(),
                                  [](const Fault& one) { return one.harm != Harm::not_to_log; });
  assert_that(found != faults_.end(), "what is lost from the log has a finding");
  return *found;
}

VerifyReport verify(const std::filesystem::path& store_path, std::string_view broker_version,
                    const StoreOptions& options) {
  std::vector<BrokerVersion> versions;
  if (!broker_version.empty()) versions = {BrokerVersion::parse(broker_version)};
  const Store store(store_path, noting_read_errors(options), Store::Access::verify);
  return Diagnosis(*survey_after_placing(store), versions).report();
}

VerifyReport Diagnosis::report() const {
  const Survey& survey = survey_;
  const Store& store = survey.store;
  VerifyReport report{.messages = survey.facts.messages,
                      .restart = forecast(),
                      .log = {survey.read_from, survey.facts.end},
                      .segment_bytes = survey.segment_bytes,
                      .lost = describe_lost(survey)};
  report.log_directories = store.log_directories();
  if (store.dledger_directory()) {
    std::erase_if(report.log_directories, [](const Path& one) { return !io::is_present(one); });
    report.log_directories.push_back(store.dledger_data_directory());
  }
  report.conf = store.options().broker_conf;
  for (const Fault& fault : faults_) report.findings.push_back(fault.finding);
  for (const Damage& span : survey.facts.spans) report.damage.push_back({span.begin, span.end});
  if (const auto& tail = survey.facts.torn_tail) report.damage.push_back({tail->begin, tail->end});
  return report;
}

}  // namespace mqstore
