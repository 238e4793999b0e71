#include "libstore/repair/plan.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/verify/findings.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore::check {
namespace {

constexpr std::size_t kMostSingleActions = 20;

void add(RepairPlan& plan, const char* code, Path file, std::string message) {
  plan.report.actions.push_back({code, std::move(file), std::move(message)});
}

void refuse_if_dledger(const Survey& survey, LogOffset at) {
  const Segment* segment = survey.log.segment_at_or_after(at);
  if (segment == nullptr || !segment->is_dledger) return;
  fail(ErrorKind::unsupported,
       "the DLedger log is damaged at offset {}, and repair does not write one: it would differ "
       "from its replicas. Empty this node's store and let it catch up from a sound replica, or "
       "save the intact messages with 'mqstore dump'",
       at.value);
}

void plan_patches(RepairPlan& plan, Holes holes) {
  const Survey& survey = plan.survey;
  for (const DamagedSpan& span : survey.facts.spans) refuse_if_dledger(survey, span.end - 1);
  plan.patches = lay_out_patches(survey, holes);
  for (std::size_t i = 0; i < plan.patches.size();) {
    const LogOffset begin = plan.patches[i].begin;
    const std::size_t count = i + 1 < kMostSingleActions ? 1 : plan.patches.size() - i;
    std::int64_t bytes = 0, offsets = 0;
    for (const Patch& patch : std::span(plan.patches).subspan(i, count)) {
      bytes += patch.end - patch.begin;
      for (const StandIns& stand_ins : patch.stand_ins) offsets += stand_ins.count;
    }
    add(plan, "fill-damage", survey.file_at(begin),
        fmt::format("fill {} {} log offset {}{}", quantity(bytes, "byte"),
                    count == 1 ? "at" : fmt::format("in {} places from", count), begin.value,
                    offsets == 0 ? "" : ", standing in for " + quantity(offsets, "message")));
    i += count;
  }
}

void plan_labels(RepairPlan& plan) {
  for (const auto& [at, correction] : plan.survey.corrections) {
    if (correction.kind != Correction::Kind::relabel) continue;
    refuse_if_dledger(plan.survey, at);
    add(plan, "relabel-record", plan.survey.file_at(at),
        fmt::format("change the record at log offset {} from {} to {}", at.value,
                    phrase(correction.found), phrase(correction.right)));
  }
}

void plan_tail(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  const LogOffset end = survey.facts.end;
  const auto& tail = survey.facts.torn_tail;
  if (tail) {
    refuse_if_dledger(survey, end);
    add(plan, "cut-tail", survey.file_at(end),
        fmt::format("zero {} after the log's end at offset {}", quantity(tail->end - end, "byte"),
                    end.value));
  }
  for (const Segment& segment : survey.log.segments()) {
    if (segment.start <= end) continue;
    const bool is_faulty =
        (tail && tail->end > segment.start) ||
        std::any_of(survey.file_faults.begin(), survey.file_faults.end(),
                    [&](const FileFault& fault) { return fault.segment_start == segment.start; });
    if (is_faulty && !plan.drops_segments_after) plan.drops_segments_after = segment.start - 1;
    if (!plan.drops_segments_after) continue;
    refuse_if_dledger(survey, segment.start);
    add(plan, "remove-segment", segment.path,
        "remove this segment, which lies after the log's end");
  }
}

void plan_files(RepairPlan& plan) {
  for (const FileFault& fault : plan.survey.file_faults) {
    if (fault.kind == FileFault::Kind::stray) {
      add(plan, "remove-stray", fault.path,
          fault.may_hold_lost_messages ? "move this into the undo data. It may be a good copy of a "
                                         "damaged segment: if so, use it instead of repairing"
                                       : "move this into the undo data");
    } else if (fault.segment_start <= plan.drops_segments_after.value_or(kNoLimit)) {
      if (fault.segment_start) refuse_if_dledger(plan.survey, *fault.segment_start);
      add(plan, "resize-file", fault.path,
          fmt::format("bring it from {} to {} bytes", fault.bytes, fault.right_bytes));
    }
  }
}

void plan_queues(RepairPlan& plan) {
  NameList names;
  for (const QueueVerdict& queue : plan.survey.queues) {
    if (queue.is_sound()) continue;
    plan.queues.push_back(&queue);
    names.add(describe(queue.key()));
  }
  if (plan.queues.empty()) return;
  add(plan, "rebuild-queues", plan.survey.store.queue_root(plan.queues.front()->kind()),
      fmt::format("bring {} in line with the log: {}", quantity(names.count(), "queue"),
                  names.text()));
}

void plan_index(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  const IndexFacts& facts = survey.index_facts;
  const bool has_files = !survey.index.files().empty();
  const bool may_point_astray =
      !plan.patches.empty() ||
      (!facts.unchecked.empty() && (survey.facts.torn_tail || !plan.report.lost.empty()));
  if (!facts.flaw && facts.records_lacking_keys == 0 && !(has_files && may_point_astray)) return;
  const Path directory = survey.store.index_directory();
  if (survey.index.geometry() && survey.store.settings().index_enabled) {
    plan.index = RepairPlan::IndexWork::rebuild;
    add(plan, "rebuild-index", directory, "make the key index again from the log");
  } else {
    plan.index = RepairPlan::IndexWork::remove;
    add(plan, "remove-index", directory,
        "remove the key index, which is switched off or of unknown shape; 'mqstore rebuild-index' "
        "makes a new one");
  }
}

void plan_ending(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  // A queue that is left as it is may still need the broker's recovery to catch up.
  const bool leaves_work =
      survey.has_abort && std::any_of(survey.queues.begin(), survey.queues.end(),
                                      [](const QueueVerdict& one) { return one.disorder; });
  plan.closes_store = !leaves_work && (!plan.report.actions.empty() || survey.has_abort ||
                                       !survey.checkpoint_problem().empty());
  if (!plan.closes_store) return;
  add(plan, "close-store", survey.store.checkpoint_path(),
      "leave the checkpoint as a clean shutdown would, with no abort file");
}

}  // namespace

RepairPlan::RepairPlan(const Survey& surveyed, const RepairChoices& choices) : survey(surveyed) {
  for (const std::string& topic : choices.restore_topics) {
    const auto is_of_topic = [&](const QueueVerdict& one) { return one.key().topic == topic; };
    if (std::none_of(survey.queues.begin(), survey.queues.end(), is_of_topic)) {
      fail(ErrorKind::bad_input, "topic '{}' cannot be restored: the log holds no message of it",
           printable(topic));
    }
  }
  report.lost = survey.lost();
  plan_patches(*this, choices.holes);
  plan_labels(*this);
  plan_tail(*this);
  plan_files(*this);
  plan_queues(*this);
  plan_index(*this);
  plan_config(*this, choices);
  plan_ending(*this);
  const Restart restart = predict_restart(survey, possible_writers(survey));
  report.unmended = Findings(survey, restart).beyond_repair();
}

}  // namespace mqstore::check
