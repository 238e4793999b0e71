#include <fmt/core.h>

#include <algorithm>

#include "libstore/config/epochs.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/wording.hpp"

// What a log must keep to because it has replicas.
namespace mqstore {
namespace {

bool is_in_dledger(const Survey& survey, LogOffset at) {
  const Segment* segment = survey.log.segment_at_or_after(at);
  return segment != nullptr && segment->is_dledger;
}

}  // namespace

std::optional<LogOffset> first_forbidden_write(const Survey& survey, const Remedy& remedy) {
  for (const DamagedSpan* span : remedy.fill) {
    if (is_in_dledger(survey, span->end - 1)) return span->begin;
  }
  for (const LogOffset at : remedy.rewrite_headers) {
    if (is_in_dledger(survey, at)) return at;
  }
  return std::nullopt;
}

std::string advice_for_dledger(const Store& store) {
  return fmt::format(
      "repair does not write a DLedger log with bytes of its own. Stop this node, and take its "
      "entries from a peer or backup: {}. If no copy has them, keep this store, and save its "
      "intact messages with {}",
      command_for(store, "repair", "--from PEER"), command_for(store, "dump"));
}

void Diagnosis::check_epochs_and_confirm_offset() {
  const Store& store = survey_.store;
  if (survey_.is_live || role_of(store) != StoreRole::controlled) return;
  const LogFacts& facts = survey_.facts;
  const auto is_inside_record = [&](LogOffset at) {
    return at >= survey_.read_from && at < facts.end &&
           facts.spans_between(at - 1, at + 1).empty() &&
           boundary_at_or_before(survey_.log, at) < at;
  };
  const EpochFiles files = read_epochs(store);
  const Path path = files.uses_backup() ? epoch_backup_path(store) : epoch_path(store);
  const Epochs& epochs = files.epochs();
  const auto inside = std::find_if(epochs.begin(), epochs.end(),
                                   [&](const Epoch& one) { return is_inside_record(one.start); });
  if (inside != epochs.end()) {
    add({Severity::error, "epoch-boundary", path, inside->start.value,
         fmt::format("epoch {} starts inside a record, so a replica that must cut its log there "
                     "cannot follow its master",
                     inside->number),
         fmt::format("if an earlier repair filled that place: {}; else make this replica follow "
                     "its master with {}",
                     command("repair", "--from REPLICA"), command("resync", "--from MASTER"))});
  }
  const auto ahead = std::find_if(epochs.begin(), epochs.end(),
                                  [&](const Epoch& one) { return one.start > facts.end; });
  if (ahead != epochs.end()) {
    add({Severity::error, "epoch-ahead", path, ahead->start.value,
         fmt::format("epoch {} starts after the log's end at offset {}, so the log was once longer",
                     ahead->number, facts.end.value)},
        {.accepts_shorter_log = true}, Harm::to_log_end);
    note_that_last_explains_end();
  }

  // A slave confirms what it has received, and that may end inside a record. Only the recovery
  // after a crash moves the offset back to a record's end.
  const LogOffset confirmed = survey_.checkpoint.confirmed;
  if (confirmed > (facts.torn_tail ? facts.torn_tail->end : facts.end)) {
    add({Severity::error, "confirm-offset", store.checkpoint_path(), confirmed.value,
         fmt::format("the log ends {} before the confirm offset, so confirmed messages are missing",
                     quantity(confirmed - facts.end, "byte"))},
        {.accepts_shorter_log = true}, Harm::to_log_end);
    note_that_last_explains_end();
  } else if (!survey_.has_abort && is_inside_record(confirmed)) {
    add({Severity::warning, "confirm-offset", store.checkpoint_path(), confirmed.value,
         "a starting broker continues to dispatch at the confirm offset, and no record starts "
         "there"},
        {.closes_store = true});
  }
  if (!facts.last || facts.last->at < survey_.commit_point) return;
  const std::string unconfirmed =
      fmt::format("the last {} of the log are not confirmed, and are in no queue",
                  quantity(facts.end - survey_.commit_point, "byte"));
  if (store.options().broker_conf.empty() || store.settings().conf.flag("enableControllerMode")) {
    add({Severity::note, "unconfirmed", store.checkpoint_path(), survey_.commit_point.value,
         unconfirmed + "; the broker dispatches them, or cuts them to follow its master"});
  } else {
    add({Severity::error, "unconfirmed", store.checkpoint_path(), survey_.commit_point.value,
         unconfirmed + "; with this conf a broker is not in controller mode, and may skip them",
         "set enableControllerMode=true; to leave that mode, set it to false and run " +
             command("reput")});
  }
}

// Another peer may have the rest, so all that leads to it stays as it is.
void Diagnosis::drop_remedies_that_need_a_peer() {
  const auto is_forbidden = [this](const Fault& one) {
    return first_forbidden_write(survey_, one.remedy).has_value();
  };
  if (std::none_of(faults_.begin(), faults_.end(), is_forbidden)) return;
  for (Fault& fault : faults_) {
    if (is_forbidden(fault)) fault.finding.fix = advice_for_dledger(survey_.store);
  }
  const auto placing = std::find_if(faults_.begin(), faults_.end(),
                                    [](const Fault& one) { return one.remedy.places_records; });
  if (placing == faults_.end() || !survey_.healing) return;
  Remedy possible;
  for (Fault& fault : faults_) {
    Remedy part = fault.remedy;
    part.fill.clear();
    part.rewrite_headers.clear();
    std::erase_if(part.rebuild_queues,
                  [](const QueueVerdict* one) { return one->has_new_holes(); });
    part.rebuilds_timers = part.moves_delays = part.moves_transactions = false;
    if (part == fault.remedy) continue;
    possible.add(std::move(part));
    fault.remedy = {};
    fault.finding.fix = advice_for_dledger(survey_.store);
  }
  placing->remedy.add(std::move(possible));
}

}  // namespace mqstore
