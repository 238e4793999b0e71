#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/repair/dledger_units.hpp"
#include "libstore/repair/repair_plan.hpp"
#include "libstore/verify/dledger_audit.hpp"
#include "libstore/verify/wording.hpp"

// The files that tie a log to its replicas, and what a repair means for those replicas. A node's
// brokerIdentity and currterm are its own, and are never changed.
namespace mqstore {
namespace {

/// Whether a replica may hold bytes beyond the end that this log is left with.
bool shortens_log(const RepairPlan& plan) {
  const Survey& survey = plan.survey;
  const Remedy& remedy = plan.remedy;
  const auto loses_entries = [](const QueueVerdict* queue) { return queue->lost_at_tail > 0; };
  const Checkpoint& checkpoint = survey.checkpoint;
  return remedy.cuts_tail || remedy.accepts_shorter_log ||
         std::any_of(remedy.rebuild_queues.begin(), remedy.rebuild_queues.end(), loses_entries) ||
         (remedy.closes_store &&
          std::max(checkpoint.confirmed, checkpoint.last_dispatched) > survey.facts.end);
}

void plan_epochs(RepairPlan& plan) {
  const Store& store = plan.survey.store;
  const LogOffset end = plan.survey.facts.end;
  const EpochFiles files = read_epochs(store);
  // A broker that finds no epoch in the file would take those of the .bak.
  const bool keeps_none = epochs_before(files.epochs(), end).empty();
  for (const auto& [path, old] : {std::pair(epoch_backup_path(store), files.backup.epochs),
                                  {epoch_path(store), files.file.epochs}}) {
    const Epochs kept = keeps_none ? Epochs() : epochs_before(old, end);
    if (kept == old) continue;
    plan.replica_files.emplace_back(
        path, kept.empty() ? std::nullopt : std::optional(encode_epochs(kept)));
    plan.report.actions.push_back(
        {"drop-epochs", path,
         fmt::format("drop {} with no data in the log, which ends at offset {}",
                     quantity(std::ssize(old) - std::ssize(kept), "epoch"), end.value)});
  }
}

void plan_confirm_offset(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  const LogOffset old = survey.checkpoint.confirmed;
  if (old <= LogOffset{}) return;  // Nothing is recorded, so everything has been dispatched.
  LogOffset offset = old >= survey.facts.end    ? survey.facts.end
                     : plan.remedy.closes_store ? boundary_at_or_before(survey.log, old)
                                                : old;
  for (const Patch& patch : plan.patches) {
    if (patch.begin < offset && offset < patch.end) offset = patch.begin;
  }
  plan.confirmed = offset;
  if (offset == old) return;
  plan.report.actions.push_back(
      {"lower-confirm-offset", survey.store.checkpoint_path(),
       fmt::format("move the confirm offset from {} back to {}, {}", old.value, offset.value,
                   offset == survey.facts.end ? "the log's end" : "where a record starts")});
}

void plan_dledger(RepairPlan& plan, const DledgerAudit& audit) {
  const Path& directory = plan.survey.store.dledger_directory().value();
  auto& actions = plan.report.actions;
  if (!audit.right_headers.empty()) {
    const LogOffset first = audit.right_headers.begin()->first;
    actions.push_back(
        {"renumber-entries", plan.survey.file_at(first),
         fmt::format(
             "give {} the number and term that neighbours and index show, from log offset {}",
             quantity(std::ssize(audit.right_headers), "entry", "entries"), first.value)});
  }
  if (audit.wrong_units > 0 || audit.has_units_beyond || audit.unloadable) {
    actions.push_back(
        {"rebuild-dledger-index", directory / "index",
         fmt::format("make DLedger's index match the log, whose last entry is number {}",
                     audit.last)});
  }
  const Path file = directory / "checkpoint";
  for (const Path& path : {Path(file) += ".bak", file}) {
    const auto number = [&](const char* key) {
      return parse_decimal(read_dledger_state(path, key, plan.survey.store.read_errors()))
          .value_or(-1);
    };
    const std::int64_t committed = number("committedIndex");
    if (!io::is_present(path) || std::max(committed, number("endIndex")) <= audit.last) continue;
    plan.replica_files.emplace_back(path, fmt::format("committedIndex={}\nendIndex={}\n",
                                                      std::min(committed, audit.last), audit.last));
    actions.push_back({"lower-committed-index", path,
                       fmt::format("lower its indexes to {}, the log's last entry", audit.last)});
  }
}

StagedUnits::Edits stage_dledger_units(const Survey& survey, const DledgerAudit& audit,
                                       const Path& index, JournalDraft& draft) {
  if (audit.wrong_units == 0) return {};
  StagedUnits units(index, draft);
  for_each_dledger_entry(survey, {audit.first_wrong, audit.last_wrong + 1},
                         [&](const DledgerUnit& header) {
                           const auto right = audit.right_headers.find(header.at);
                           units.add(right == audit.right_headers.end() ? header : right->second);
                         });
  return std::move(units).finish();
}

/// The units of entries that have expired, or that lie in damage, stay as they are.
void stage_dledger_index(const Survey& survey, const DledgerAudit& audit, JournalDraft& draft) {
  constexpr std::int64_t kFileBytes = DledgerIndex::kFileBytes;
  const Path& directory = survey.store.dledger_directory().value();
  const Path index = directory / "index";
  const DledgerIndex old(directory, survey.store.read_errors());
  const std::int64_t begin = std::max<std::int64_t>(audit.first, 0) * dledger::kUnitBytes /
                             kFileBytes * kFileBytes,
                     end = (audit.last + 1) * dledger::kUnitBytes;
  for (const std::string& stray : old.files().strays()) draft.remove(stray);
  const bool has_first_file = old.files().at(begin) != nullptr;
  for (const auto& member : old.files().members()) {
    const bool has_expired_units = member.start < begin && (audit.unloadable || !has_first_file);
    if (member.start >= end || has_expired_units) draft.remove(old.files().path_of(member));
  }
  StagedUnits::Edits edits = stage_dledger_units(survey, audit, index, draft);
  for (std::int64_t start = begin; start < end; start += kFileBytes) {
    const Path path = index / io::FileChain::name_for(start);
    auto& extents = edits[start];
    if (audit.has_units_beyond && end < start + kFileBytes)
      extents.push_back({end - start, kFileBytes});
    const auto* member = old.files().at(start);
    if (extents.empty() && member != nullptr && member->size == kFileBytes) continue;
    std::ignore = io::File::open_for_writing(draft.staged(path));
    draft.edit(path, kFileBytes, std::move(extents));
  }
}

std::string meaning_of_shorter_log(const RepairPlan& plan, StoreRole role) {
  if (role == StoreRole::slave) {
    return "This slave gets the rest from its master again, if the master still has it";
  }
  if (role == StoreRole::controlled) {
    return "If this replica becomes the master, a replica that has more cuts itself to match, and "
           "those messages are gone. The controller may elect it, since it still counts as in sync";
  }
  if (role == StoreRole::plain) {
    return "If this is a master, a slave that has more may hold the missing messages. Left as it "
           "is, that slave resumes inside a record and stops dispatching, while sends still "
           "succeed";
  }
  const auto& audit = plan.remedy.dledger;
  if (audit && audit->committed > audit->last) {
    return fmt::format(
        "Entries {} to {} were committed, so restore them from a peer first. Without them, this "
        "node can help to elect a leader that lacks them, and the group then drops them",
        audit->last + 1, audit->committed);
  }
  return "No entry after it is recorded as committed, but the committed index may be out of date. "
         "A leader that has such entries sends them again";
}

void warn_of_replicas(RepairPlan& plan, StoreRole role, bool is_shorter) {
  const Survey& survey = plan.survey;
  const std::string heal = command_for(
      survey.store, "repair", role == StoreRole::dledger ? "--from PEER" : "--from REPLICA");
  const std::string fix =
      role == StoreRole::dledger
          ? fmt::format(
                "before this node starts: {}. Else start it only while the others have a "
                "leader, unless it is the last node",
                heal)
          : fmt::format(
                "before any broker of this group starts: {}. If something stays lost, then "
                "run on each slave: mqstore resync SLAVE --from MASTER",
                heal);
  if (is_shorter) {
    const LogOffset end = survey.facts.end;
    plan.report.warnings.push_back({Severity::warning, "log-shortened", survey.file_at(end),
                                    end.value,
                                    fmt::format("the log will end at offset {}. {}", end.value,
                                                meaning_of_shorter_log(plan, role)),
                                    fix});
  }
  const auto& headers = plan.remedy.rewrite_headers;
  if (plan.patches.empty() && headers.empty()) return;
  const LogOffset at = plan.patches.empty() ? *headers.begin() : plan.patches.front().begin;
  plan.report.warnings.push_back(
      {Severity::warning, "not-replicated", survey.file_at(at), at.value,
       fmt::format("{} are never replicated to a replica that has this part of the log. It may "
                   "still hold the true records, and the two logs then differ",
                   plan.patches.empty() ? "changed headers" : "stand-ins and fillers"),
       fix});
}

}  // namespace

void plan_replica_state(RepairPlan& plan) {
  const StoreRole role = role_of(plan.survey.store);
  const bool is_shorter = shortens_log(plan);
  if (role == StoreRole::controlled && plan.remedy != Remedy{}) {
    if (is_shorter) plan_epochs(plan);
    plan_confirm_offset(plan);
  }
  if (plan.remedy.dledger) plan_dledger(plan, *plan.remedy.dledger);
  warn_of_replicas(plan, role, is_shorter);
}

void stage_replica_state(const RepairPlan& plan, JournalDraft& draft) {
  if (plan.remedy.dledger) stage_dledger_index(plan.survey, *plan.remedy.dledger, draft);
  for (const auto& [path, text] : plan.replica_files) {
    if (text) {
      draft.write(path, *text);
    } else {
      draft.remove(path);
    }
  }
}

}  // namespace mqstore
