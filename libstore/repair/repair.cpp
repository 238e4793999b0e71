#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/repair/inherited_sizes.hpp"
#include "libstore/repair/placing.hpp"
#include "libstore/repair/repair_plan.hpp"
#include "libstore/repair/store_copy.hpp"
#include "libstore/session/write_session.hpp"
#include "libstore/verify/heal_source.hpp"
#include "libstore/verify/healing.hpp"
#include "libstore/verify/log_setting.hpp"
#include "libstore/verify/source_warnings.hpp"
#include "mqstore/check.hpp"

namespace mqstore {
namespace {

using Role = WriteSession::Role;

std::vector<RepairAction> actions_of(const Journal& journal, const Store& store) {
  std::vector<RepairAction> actions = journal.manifest().actions;
  if (journal.is_of_writer() && actions.size() > 1) actions.erase(actions.begin());
  for (RepairAction& action : actions) action.file = store.root() / action.file;
  return actions;
}

void refuse_if_live(const Store& store) {
  if (!store.is_live()) return;
  fail(ErrorKind::in_use,
       "{} is in use. Stop the broker or writer first; 'mqstore verify' works while it runs",
       store.root().native());
}

/// The store with its records in their places, and with what the sources give.
std::unique_ptr<Survey> survey_for(Store& store, const RepairChoices& choices) {
  constexpr std::int64_t kWrongEntriesKept = 100'000;
  for (const Path& path : choices.from) inherit_file_sizes(store, HealSource(path, store).store());
  const Survey::Options options{.restore_topics = choices.restore_topics,
                                .most_entries_kept = choices.from.empty() ? 0 : kWrongEntriesKept};
  auto survey = survey_after_placing(store, options);
  // A source does not make up for a disk that is not mounted.
  refuse_wrong_log_setting(*survey, choices.log_is_gone, choices.from);
  if (choices.from.empty()) return survey;
  return survey_after_healing(store, options, std::move(survey), choices.from);
}

/// Takes the remedy of every fault.
RepairPlan plan_for(const Survey& survey, const RepairChoices& choices) {
  const auto& queues = survey.queues;
  for (const std::string& topic : choices.restore_topics) {
    const auto is_of_topic = [&](const QueueVerdict& one) { return one.key().topic == topic; };
    if (std::none_of(queues.begin(), queues.end(), is_of_topic)) {
      fail(ErrorKind::bad_input, "topic '{}' cannot be restored: the log holds no message of it",
           printable(topic));
    }
  }
  Remedy all;
  std::vector<Finding> unmended;
  const Diagnosis diagnosis(survey);
  for (const Fault& fault : diagnosis.faults()) {
    if (fault.remedy == Remedy{} && fault.finding.severity == Severity::error &&
        fault.finding.code != kLogAbsent) {
      unmended.push_back(fault.finding);
    }
    all.add(fault.remedy);
  }
  // A store that no broker has served has no config/, and is not damaged for that.
  if (survey.config.is_absent && !choices.create_config &&
      all == Remedy{.list_topics = all.list_topics, .closes_store = all.closes_store}) {
    all.list_topics.clear();
  }
  // A queue that is left as it is may still need the broker's recovery to catch up.
  const auto is_blocked = [](const QueueVerdict& one) { return one.is_blocked; };
  const bool leaves_work =
      survey.has_abort && std::any_of(queues.begin(), queues.end(), is_blocked);
  all.closes_store = !leaves_work && all != Remedy{};

  RepairPlan plan(survey, std::move(all), choices.holes);
  plan.report.unmended = std::move(unmended);
  plan_refusals(plan);
  return plan;
}

RepairReport plan_only(Store store, const RepairChoices& choices) {
  store.stop_at_read_errors();
  require_readable_queues(store);
  refuse_if_live(store);
  return plan_for(*survey_for(store, choices), choices).report;
}

/// Adds to `report`. Nothing if there is nothing to do.
std::optional<Journal> make_journal(Store& store, const RepairChoices& choices,
                                    RepairReport& report) {
  const auto survey = survey_for(store, choices);
  const RepairPlan plan = plan_for(*survey, choices);
  report.actions.insert(report.actions.end(), plan.report.actions.begin(),
                        plan.report.actions.end());
  report.lost.insert(report.lost.end(), plan.report.lost.begin(), plan.report.lost.end());
  report.unmended = plan.report.unmended;
  report.healed += plan.report.healed;
  const std::vector<Finding> earlier = report.warnings;
  for (const Finding& warning : plan.report.warnings) {
    const auto is_same = [&](const Finding& one) { return one.message == warning.message; };
    if (std::none_of(earlier.begin(), earlier.end(), is_same)) report.warnings.push_back(warning);
  }
  if (plan.report.actions.empty()) return std::nullopt;

  JournalDraft draft(store);
  stage_refusals(plan, draft);
  stage(plan, draft);
  return draft.publish(plan.report);
}

RepairReport report_of(const Journal& journal, const Store& store) {
  RepairReport report{actions_of(journal, store), journal.manifest().lost};
  report.healed = journal.manifest().healed;
  report.warnings = journal.manifest().warnings;
  for (Finding& warning : report.warnings) warning.severity = severity_of_warning(warning.message);
  return report;
}

RepairReport repair_in_place(Store& store, const RepairChoices& choices, RepairReport report = {}) {
  require_readable_queues(store);
  WriteSession session(store, {Role::log, Role::dispatch});
  session.sync_everything();
  if (const auto journal = session.finish_interrupted()) report = report_of(*journal, store);
  if (auto journal = make_journal(store, choices, report)) session.apply(*journal);
  return report;
}

RepairReport repair_unfinished_copy(const Path& root, const RepairChoices& choices,
                                    StoreOptions options) {
  options.broker_conf.clear();
  Store copy(root, std::move(options), Store::Access::finish_copy);
  // An earlier run may have been stopped between its repair and its report.
  const auto earlier = Journal::find_unfinished(copy) ? std::nullopt : Journal::open_last(copy);
  return repair_in_place(copy, choices, earlier ? report_of(*earlier, copy) : RepairReport{});
}

}  // namespace

RepairReport plan_repair(const Path& store_path, const RepairChoices& choices,
                         const StoreOptions& options) {
  const Store store(store_path, options, Store::Access::plan);
  RepairReport report = plan_only(store, choices);
  if (const auto journal = Journal::find_unfinished(store)) {
    report.actions.insert(report.actions.begin(),
                          {"finish-repair", *journal, "finish the interrupted repair"});
  }
  return report;
}

RepairReport repair(const Path& store_path, const RepairChoices& choices,
                    const StoreOptions& options) {
  Store store(store_path, options, Store::Access::repair);
  return repair_in_place(store, choices);
}

// There is no plan for the original: on a failing disk, each byte is best read only once.
RepairReport repair_copy(const Path& store_path, const Path& output, const RepairChoices& choices,
                         const StoreOptions& options) {
  const Store store(store_path, noting_read_errors(options), Store::Access::plan);
  require_readable_queues(store);
  refuse_if_live(store);
  check_sources(store, choices.from);
  for (const Path& source : choices.from) {
    if (!io::relative_within(io::resolved(output), io::resolved(source))) continue;
    fail(ErrorKind::bad_input, "{} is inside the source {}, which is only read", output.native(),
         source.native());
  }
  if (may_have_wrong_log_setting(store))
    refuse_wrong_log_setting(Survey(store), choices.log_is_gone, choices.from);
  StoreCopy copying(store, output);
  copying.copy();
  refuse_if_live(store);

  RepairReport report;
  try {
    report = repair_unfinished_copy(output, choices, options);
    copying.save_true_sizes();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported && error.kind() != ErrorKind::damaged) {
      fail(error.kind(), "{}. The copy in {} is unfinished; a second run continues it",
           error.what(), output.native());
    }
    // No further run would help, and the copy may be all that is left to read messages from.
    copying.add_unreadable(report);
    for (const RepairAction& action : report.actions) store.warn(action.message);
    copying.finish();
    fail(error.kind(), "{}. The copy in {} is complete, but not repaired", error.what(),
         output.native());
  }
  copying.add_unreadable(report);
  copying.finish();
  return report;
}

std::vector<RepairAction> undo_repair(const Path& store_path, const StoreOptions& options) {
  Store store(store_path, options, Store::Access::repair);
  const WriteSession session(store, {Role::log, Role::dispatch});
  // That is all there is to a repair that had not yet begun, or to an undo that had nearly ended.
  const bool was_copying = !Journal::find_unfinished(store) && discard_incoming(store);
  if (Journal::discard_draft(store) || was_copying) return {};
  auto journal = Journal::open_last(store);
  if (!journal) fail(ErrorKind::bad_input, "{} has no repair to undo", store.root().native());
  if (journal->is_shredded()) {
    fail(ErrorKind::bad_input,
         "the last change to {} can no longer be undone: an erase has shredded bytes that it "
         "replaced",
         store.root().native());
  }
  if (!journal->fits_store()) {
    fail(ErrorKind::bad_input,
         "{} has been written since its last repair, and undoing that would destroy newer data. "
         "The bytes that it replaced are in {}",
         store.root().native(), (journal->directory() / Journal::kBefore).native());
  }
  withdraw_close_record(store);
  journal->undo();
  return actions_of(*journal, store);
}

}  // namespace mqstore
