#include "libstore/repair/repair_plan.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/repair/placing.hpp"
#include "libstore/verify/lost_messages.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostSingleActions = 20;

void add(RepairPlan& plan, const char* code, Path file, std::string message) {
  plan.report.actions.push_back({code, std::move(file), std::move(message)});
}

void refuse_forbidden_write(const RepairPlan& plan) {
  const auto at = first_forbidden_write(plan.survey, plan.remedy);
  if (!at) return;
  fail(ErrorKind::unsupported, "the DLedger log is damaged at offset {}. Nothing was changed; {}",
       at->value, advice_for_dledger(plan.survey.store));
}

void plan_patches(RepairPlan& plan, Holes holes) {
  const Survey& survey = plan.survey;
  plan.patches = lay_out_patches(survey, plan.remedy, holes);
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
                    offsets == 0 ? "" : ", with stand-ins for " + quantity(offsets, "message")));
    i += count;
  }
}

void refuse_to_invalidate_rows(const RepairPlan& plan) {
  const LogOffset end = plan.survey.facts.end;
  const auto& patches = plan.patches;
  if (patches.empty() && !plan.remedy.cuts_tail && plan.remedy.rebuild_queues.empty()) return;
  const auto is_changed = [&](LogOffset at) {
    const auto patch = std::partition_point(patches.begin(), patches.end(),
                                            [at](const Patch& one) { return one.end <= at; });
    return at >= end || (patch != patches.end() && patch->begin <= at);
  };
  refuse_to_invalidate_rocksdbstore(plan.survey.store, is_changed, end);
}

void plan_headers(RepairPlan& plan) {
  for (const LogOffset at : plan.remedy.rewrite_headers) {
    const Correction& correction = plan.survey.corrections.at(at);
    add(plan, "relabel-record", plan.survey.file_at(at),
        fmt::format("change the record at log offset {} from {} to {}", at.value,
                    phrase(correction.found), phrase(correction.right)));
  }
}

void name_doubtful_record(RepairPlan& plan, LogOffset at, const QueueFields& claim) {
  add(plan, "set-aside", plan.survey.file_at(at),
      fmt::format("leave the record at log offset {0} as it is, with no ConsumeQueue entry: it is "
                  "uncertain whether it belongs at {1}. 'mqstore dump --at {0}' prints it",
                  at.value, phrase(claim)));
}

/// Setting a record aside writes nothing, so it makes no plan by itself.
void name_doubtful_records(RepairPlan& plan) {
  if (plan.report.actions.empty() && !plan.remedy.closes_store) return;
  for (const auto& [at, correction] : plan.survey.corrections) {
    for (const Correction::Place& place : correction.left_out_of) {
      name_doubtful_record(plan, at, {place.queue, place.offset});
    }
  }
  static_assert(kFewRecords <= 2, "only the first and last record of a run are known");
  // A record or two that flipped bits have put in front of a queue look the same as the rest of a
  // topic that was made again.
  std::map<std::string_view, std::int64_t> superseded;
  for (const QueueVerdict& queue : plan.survey.queues) {
    superseded[queue.key().topic] += queue.superseded_records;
  }
  for (const QueueVerdict& queue : plan.survey.queues) {
    if (queue.is_deleted || queue.superseded_records == 0 ||
        superseded[queue.key().topic] > kFewRecords) {
      continue;
    }
    for (const Run& run : queue.queue->runs) {
      if (run.first.at > queue.remade_after) break;
      name_doubtful_record(plan, run.first.at, {queue.key(), run.first.offset});
      if (run.records > 1) name_doubtful_record(plan, run.last.at, {queue.key(), run.last.offset});
    }
  }
}

void plan_tail(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  const LogOffset end = survey.facts.end;
  if (plan.remedy.cuts_tail) {
    add(plan, "cut-tail", survey.file_at(end),
        fmt::format("zero {} after the log's end at offset {}",
                    quantity(survey.facts.torn_tail.value().end - end, "byte"), end.value));
  }
  for (const Segment& segment : survey.log.segments()) {
    if (segment.start < plan.remedy.drops_segments_from) continue;
    add(plan, "remove-segment", segment.path, "remove this segment, which is after the log's end");
  }
}

void plan_files(RepairPlan& plan) {
  for (const FileFault* file : plan.remedy.resize) {
    add(plan, "resize-file", file->path,
        fmt::format("resize it from {} to {} bytes", file->bytes, file->right_bytes));
  }
  for (const Path& path : plan.remedy.remove_paths) {
    if (io::is_present(path)) add(plan, "set-aside", path, "move this into the undo data");
  }
  for (const FileFault* file : plan.remedy.remove) {
    const std::string_view why = plan.survey.found().placement.why_unused(file->path);
    add(plan, "remove-stray", file->path,
        fmt::format("move this into the undo data{}{}", why.empty() ? "" : ". ", why));
  }
}

/// Whether the log may get records with keys, which only a new index can take.
bool adds_keys(const RepairPlan& plan) {
  bool has_key = plan.remedy.moves_transactions || plan.remedy.places_records;
  for (const Patch& patch : plan.patches) {
    for_each_record(patch, [&has_key](const RecordView& record) {
      for_each_key(DispatchProperties(record.properties()), [&has_key](auto) { has_key = true; });
    });
  }
  return has_key;
}

void plan_queues_and_index(RepairPlan& plan) {
  const Store& store = plan.survey.store;
  const auto& queues = plan.remedy.rebuild_queues;
  NameList names;
  for (const QueueVerdict* queue : queues) names.add(describe(queue->key()));
  if (!queues.empty()) {
    add(plan, "rebuild-queues", store.queue_home((*queues.begin())->kind()),
        fmt::format("rebuild {} from the log: {}", quantity(names.count(), "queue"), names.text()));
  }
  if (plan.remedy.index == Remedy::Index::rebuild) {
    add(plan, "rebuild-index", store.index_directory(),
        "rebuild the key index (IndexFile) from the log");
  } else if (plan.remedy.index == Remedy::Index::prune) {
    add(plan, "rebuild-index", store.index_directory(),
        "remove the keys of the lost messages from the index");
  } else if (plan.remedy.index == Remedy::Index::remove) {
    add(plan, "remove-index", store.index_directory(),
        "remove the key index, which is switched off or has an unknown number of slots; 'mqstore "
        "rebuild-index' makes a new one");
  }
}

/// Those that have committed an offset, or have dead letters.
std::set<std::string> groups_in_use(const Survey& survey) {
  std::set<std::string> groups;
  for_each_saved_position(
      survey.store, [&](SavedPosition position) { groups.insert(std::move(position.group)); });
  for (const QueueVerdict& queue : survey.queues) {
    const std::string& topic = queue.key().topic;
    if (topic.starts_with(topic_name::kDeadLetterPrefix))
      groups.insert(topic.substr(topic_name::kDeadLetterPrefix.size()));
  }
  std::erase_if(groups, [](const std::string& name) { return name.empty() || !is_utf8(name); });
  return groups;
}

void plan_table(RepairPlan& plan, const TableFault& table) {
  const ConfigFile file(plan.survey.store, table.name);
  const Path path = table_path(plan.survey.store, table.name);
  if (table.has_backup) {
    plan.config_files[table.name] = file.print();
    return add(
        plan, "restore-config", path,
        fmt::format("restore it from {}, which may be older", backup_name(table.is_in_database)));
  }
  // A broker that finds neither file starts with an empty table.
  plan.config_files[table.name] = plan.config_files[table.name + ".bak"] = std::nullopt;
  if (table.name == kGroupsFile)
    plan.config_files[table.name] = print_groups(groups_in_use(plan.survey));
  const bool is_rebuilt = table.name == kGroupsFile || table.name == kTopicsFile;
  add(plan, "reset-config", path,
      fmt::format("{}; {}", is_rebuilt ? "rebuild it from the store" : "move it into the undo data",
                  table.loss));
}

void plan_topics(RepairPlan& plan) {
  if (plan.remedy.list_topics.empty()) return;
  TopicTable table(plan.survey.store);
  NameList names;
  for (const TopicFault* fault : plan.remedy.list_topics) {
    table.ensure(fault->topic, fault->queues, fault->queue_kind);
    names.add(fault->topic);
  }
  table.update_document();
  plan.config_files[std::string(kTopicsFile)] = table.file().print();
  add(plan, "list-topics", table_path(plan.survey.store, kTopicsFile),
      fmt::format("list {} with every queue that has messages: {}",
                  quantity(names.count(), "topic"), names.text()));
}

void plan_positions(RepairPlan& plan) {
  const Store& store = plan.survey.store;
  std::vector<SavedPosition> positions;
  for (const PositionAhead* position : plan.remedy.pull_back) {
    add(plan, "pull-back", table_path(store, position->file),
        fmt::format("move {} from offset {} back to {}, the end of its queue", phrase(*position),
                    position->offset.value, position->max.value));
    positions.push_back({position->file, position->group, position->queue, position->max});
  }
  for (const SavedPosition& position : plan_parked(plan)) positions.push_back(position);
  put_positions(store, positions, plan.config_files);
}

}  // namespace

bool RepairPlan::rebuilds_queue_database() const {
  return survey.store.has_queue_database() &&
         (remedy.rebuilds_queue_database ||
          (remedy.closes_store && survey.queue_database.has_later_table) ||
          !remedy.rebuild_queues.empty() || !op_records.empty());
}

RepairPlan::RepairPlan(const Survey& surveyed, Remedy chosen, Holes holes)
    : survey(surveyed),
      remedy(std::move(chosen)),
      log_end(survey.facts.end),
      report{.lost = describe_lost(survey)} {
  plan_placing(*this);
  refuse_forbidden_write(*this);
  plan_patches(*this, holes);
  refuse_to_invalidate_rows(*this);
  plan_headers(*this);
  plan_tail(*this);
  plan_files(*this);
  if (remedy.index == Remedy::Index::prune && adds_keys(*this))
    remedy.index = Remedy::Index::rebuild;
  const auto actions_before_queues = std::ssize(report.actions);
  for (const TableFault* table : remedy.restore_tables) plan_table(*this, *table);
  plan_topics(*this);
  plan_positions(*this);
  // The positions can add the op queue to those that are rebuilt, so the queues are named only now.
  const auto actions_so_far = std::ssize(report.actions);
  plan_queues_and_index(*this);
  const auto first = report.actions.begin();
  std::rotate(first + actions_before_queues, first + actions_so_far, report.actions.end());
  if (rebuilds_queue_database()) {
    add(*this, "rebuild-queue-database", survey.store.queue_database_directory(),
        survey.queue_database.damage.empty() || survey.facts.start.value == 0
            ? "build a new RocksDB database of queues, and replace the old one with it"
            : "build a new RocksDB database of queues, and replace the old one with it. A queue "
              "whose messages have all expired starts again at offset 0 if its end can no longer "
              "be read");
  }
  plan_timers(*this);
  plan_replica_state(*this);
  const auto may_be_in_database = [](const auto& file) {
    return !ConfigStore{ConfigStore::Kind::v1}.database_of(file.first).empty();
  };
  if (std::any_of(config_files.begin(), config_files.end(), may_be_in_database)) {
    survey.store.require_known_config();
  }
  name_doubtful_records(*this);
  if (!remedy.closes_store) return;
  add(*this, "close-store", survey.store.checkpoint_path(),
      "leave the checkpoint as a clean shutdown would, with no abort file");
}

}  // namespace mqstore
