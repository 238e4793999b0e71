#include "formats/failure.hpp"
#include "libstore/repair/plan.hpp"
#include "libstore/repair/store_copy.hpp"
#include "libstore/session/write_session.hpp"
#include "mqstore/check.hpp"

namespace mqstore {
namespace {

using namespace check;
using Role = WriteSession::Role;

std::vector<RepairAction> actions_of(const Journal& journal, const Store& store) {
  std::vector<RepairAction> actions = journal.manifest().actions;
  for (RepairAction& action : actions) action.file = store.root() / action.file;
  return actions;
}

void refuse_if_live(const Store& store) {
  if (!store.is_live()) return;
  fail(ErrorKind::in_use,
       "{} is in use. Stop the broker or writer first; 'mqstore verify' works beside it",
       store.root().native());
}

RepairReport plan_only(const Store& store, const RepairChoices& choices) {
  store.require_file_queues();
  refuse_if_live(store);
  const Survey survey(store, choices.restore_topics);
  return RepairPlan(survey, choices).report;
}

/// Returns the report of the interrupted repair, if there was one that could be finished.
RepairReport finish_interrupted(const Store& store) {
  auto journal = Journal::find_unfinished(store) ? Journal::open_last(store) : std::nullopt;
  if (!journal) return {};
  if (!journal->fits_store()) {
    store.warn(fmt::format(
        "the store has been written since a repair was interrupted, so that one can be neither "
        "finished nor undone; what it saved is now in {}",
        journal->abandon().native()));
    return {};
  }
  journal->apply();
  return {actions_of(*journal, store), journal->manifest().lost};
}

/// Nothing if there is nothing to do.
std::optional<Journal> stage(const Store& store, const RepairChoices& choices,
                             RepairReport& report) {
  const Survey survey(store, choices.restore_topics);
  const RepairPlan plan(survey, choices);
  report.actions.insert(report.actions.end(), plan.report.actions.begin(),
                        plan.report.actions.end());
  report.lost.insert(report.lost.end(), plan.report.lost.begin(), plan.report.lost.end());
  report.unmended = plan.report.unmended;
  if (plan.report.actions.empty()) return std::nullopt;

  Draft draft(store);
  stage_log(plan, draft);
  stage_the_rest(plan, stage_queues_and_index(plan, draft), draft);
  return draft.publish(plan.report);
}

}  // namespace

RepairReport plan_repair(const Path& store_path, const RepairChoices& choices,
                         const StoreOptions& options) {
  const Store store(store_path, options);
  RepairReport report = plan_only(store, choices);
  if (const auto journal = Journal::find_unfinished(store)) {
    report.actions.insert(report.actions.begin(),
                          {"finish-repair", *journal, "finish the interrupted repair"});
  }
  return report;
}

RepairReport repair(const Path& store_path, const RepairChoices& choices,
                    const StoreOptions& options) {
  Store store(store_path, options, Store::Access::write);
  store.require_file_queues();
  const WriteSession session(store, {Role::log, Role::dispatch});
  Journal::discard_draft(store);
  session.sync_everything();
  RepairReport report = finish_interrupted(store);
  if (auto journal = stage(store, choices, report)) journal->apply();
  return report;
}

RepairReport repair_copy(const Path& store_path, const Path& output, const RepairChoices& choices,
                         const StoreOptions& options) {
  const Store store(store_path, options);
  check_output(store, output);
  std::ignore = plan_only(store, choices);  // Refuses before the long copy.
  copy_store(store, output);
  refuse_if_live(store);
  StoreOptions of_copy = options;
  of_copy.broker_conf.clear();
  return repair(output, choices, of_copy);
}

std::vector<RepairAction> undo_repair(const Path& store_path, const StoreOptions& options) {
  Store store(store_path, options, Store::Access::write);
  const WriteSession session(store, {Role::log, Role::dispatch});
  // That is all there is to a repair that had not yet begun, or to an undo that had nearly ended.
  if (Journal::discard_draft(store)) return {};
  auto journal = Journal::open_last(store);
  if (!journal) fail(ErrorKind::bad_input, "{} has no repair to undo", store.root().native());
  if (!journal->fits_store()) {
    fail(ErrorKind::bad_input,
         "{} has been written since its last repair, and undoing that would destroy newer data. "
         "The bytes that it replaced are in {}",
         store.root().native(), (journal->directory() / Journal::kBefore).native());
  }
  journal->undo();
  return actions_of(*journal, store);
}

}  // namespace mqstore
