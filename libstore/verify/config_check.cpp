#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/journal/journal.hpp"
#include "libstore/layout/conf_review.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

/// A broker saves the groups' progress as often as its delay offsets, even if there is none.
bool has_lost_group_offsets(const Store& store) {
  const auto has = [&](std::string_view name) {
    return io::is_visible(table_path(store, name)) || io::is_visible(store.config_path(name)) ||
           io::is_visible(store.config_path(name) += ".bak");
  };
  return has(kGroupsFile) && has(kDelayFile) && !has(kOffsetsFile) && !has(kLmqOffsetsFile);
}

}  // namespace

void Diagnosis::check_tables_and_topics() {
  const Store& store = survey_.store;
  const ConfigFacts& config = survey_.config;
  struct {
    NameList names;
    Remedy remedy;
  } unlisted, forgotten, too_few, wrong_type;
  for (const TopicFault& fault : config.topics) {
    using Kind = TopicFault::Kind;
    auto& topics = fault.kind == Kind::unlisted     ? unlisted
                   : fault.kind == Kind::forgotten  ? forgotten
                   : fault.kind == Kind::wrong_type ? wrong_type
                                                    : too_few;
    topics.names.add(fault.topic);
    topics.remedy.list_topics.insert(&fault);
  }

  bool is_explained = config.is_absent;
  for (const TableFault& table : config.tables) {
    const std::string problem =
        fmt::format("{}{} cannot be used ({})", table.is_in_database ? "the database for " : "",
                    table.name, printable(table.problem));
    Fault& fault = add(
        {table.has_backup && table.is_missing ? Severity::warning : Severity::error,
         table.has_backup ? "config-damaged" : "config-lost", table_path(store, table.name),
         std::nullopt,
         table.has_backup ? fmt::format("{}; {} can be used, but may be older", problem,
                                        backup_name(table.is_in_database))
                          : fmt::format("{}{}, {}", problem,
                                        table.is_in_database
                                            ? ". Without it"
                                            : ", and its .bak cannot be used either. Without them",
                                        table.loss)},
        {.restore_tables = {&table}});
    if (table.name != kTopicsFile || table.has_backup) continue;
    fault.remedy.add(unlisted.remedy);
    is_explained = true;
  }
  for (const TableFault& file : config.leftovers) {
    const Path path = store.config_path(file.name);
    add({Severity::error, "config-damaged", path, std::nullopt,
         fmt::format("this table is in RocksDB, but a broker also loads the old {}, and cannot "
                     "read it ({})",
                     file.name, printable(file.problem))},
        {.remove_paths = {path}});
  }
  if (config.is_absent && (survey_.facts.messages > 0 || !config.topics.empty())) {
    add({Severity::warning, "no-config", store.root() / "config", std::nullopt,
         "there is no config/, so a broker would serve none of the topics",
         survey_.catalog ? command("repair", "--create-config --execute") : ""},
        unlisted.remedy);
  }

  if (!survey_.is_live && survey_.facts.messages > 0 && !store.has_read_errors() &&
      has_lost_group_offsets(store)) {
    add({Severity::warning, "no-config", table_path(store, kOffsetsFile), std::nullopt,
         fmt::format("{} gone, so each group would start as a new one, and repeat or skip messages",
                     store.settings().config_store.database_of(kOffsetsFile).empty()
                         ? "consumerOffset.json and its .bak are"
                         : "the database of consumer offsets is"),
         "take it from a replica or a backup, or set each group with 'mqstore offsets'"});
  }

  const Path path = table_path(store, kTopicsFile);
  if (unlisted.names.count() > 0 && !is_explained) {
    add({Severity::error, "topic-unlisted", path, std::nullopt,
         fmt::format("topics.json lacks {}, which a broker would not serve: {}",
                     quantity(unlisted.names.count(), "topic"), unlisted.names.text())},
        unlisted.remedy);
  }
  if (forgotten.names.count() > 0) {
    add({Severity::warning, "topic-unlisted", path, std::nullopt,
         "config v2 does not save topics that the broker created automatically, so after a start "
         "nobody can consume these until they are created again: " +
             forgotten.names.text(),
         "create them with 'mqadmin updateTopic'"});
  }
  if (too_few.names.count() > 0) {
    add({Severity::warning, "topic-queues", path, std::nullopt,
         "messages are in queues beyond the readQueueNums of " + too_few.names.text() +
             ", where no consumer reads them",
         "nothing, if the topic was shrunk on purpose; else raise it with 'mqadmin updateTopic'"});
  }
  if (wrong_type.names.count() > 0) {
    add({Severity::error, "topic-type", path, std::nullopt,
         "queue.type in topics.json does not match the queue files of " + wrong_type.names.text(),
         "set queue.type to BatchCQ for the topics in batchconsumequeue/, and for no others"});
  }
}

void Diagnosis::check_positions() {
  const auto& all = survey_.config.positions_ahead;
  for (auto one = all.begin(); one != all.end();) {
    const PositionAhead& first = *one;
    NameList names;
    Remedy remedy;
    bool all_left_over = true;
    for (; one != all.end() && one->file == first.file; ++one) {
      names.add(fmt::format("{} ({} > {})", phrase(*one), one->offset.value, one->max.value));
      remedy.pull_back.insert(&*one);
      all_left_over &= one->is_left_over;
    }
    add({all_left_over ? Severity::warning : Severity::error, "position-ahead",
         table_path(survey_.store, first.file), first.offset.value,
         fmt::format("{} beyond the end of the queue, so that new messages could be skipped: {}",
                     quantity(names.count(), "saved offset is", "saved offsets are"),
                     names.text())},
        std::move(remedy));
  }
}

void Diagnosis::check_checkpoint() {
  const LogFacts& facts = survey_.facts;
  if (survey_.is_live || !facts.last || explains_end_) return;
  const Path path = survey_.store.checkpoint_path();
  const auto add_problem = [&](std::string_view problem, Harm harm = Harm::not_to_log) {
    add({Severity::warning, "checkpoint", path, std::nullopt,
         fmt::format("the checkpoint {}, which misleads a recovery after a crash", problem)},
        {.closes_store = true}, harm);
  };
  const auto file = io::status_of(path, survey_.store.read_errors());
  if (!file) return add_problem("is missing");
  if (file->size != Checkpoint::kFileBytes) {
    return add_problem(fmt::format("has {} bytes", file->size));
  }
  // Where the queues were lost with the log's end, this is the only sign of it.
  const Checkpoint& checkpoint = survey_.checkpoint;
  const Timestamp margin = survey_.has_abort ? Checkpoint::kRecoveryMarginMs : 0;
  const Timestamp earlier = std::min(checkpoint.log_time, checkpoint.queue_time);
  if ((earlier > 0 && earlier - margin > facts.latest_time) ||
      std::max(checkpoint.confirmed, checkpoint.last_dispatched) > facts.end) {
    return add_problem("is ahead of the log", Harm::to_log_end);
  }
  // With `abort`, zeros are how a writer asks the broker to dispatch everything.
  if (checkpoint == Checkpoint{} && !survey_.has_abort) add_problem("holds only zeros");
}

void Diagnosis::check_state() {
  const Store& store = survey_.store;
  if (survey_.is_live) {
    add({Severity::note, "in-use", store.root() / "lock", std::nullopt,
         "the store is being written: config files and undispatched records were not checked, and "
         "the prediction is for a crash at this moment"});
  } else if (const auto journal = Journal::find_unfinished(store)) {
    add({Severity::error, "repair-unfinished", *journal, std::nullopt,
         "a repair, its undo, or a writer's change was interrupted"},
        {.closes_store = true});
  } else if (io::is_visible(incoming_directory(store))) {
    add({Severity::error, "repair-unfinished", incoming_directory(store), std::nullopt,
         "a resync was interrupted before it changed the log",
         "run the same 'mqstore resync' again, or cancel it with " + command("repair", "--undo")});
  } else if (survey_.has_abort) {
    add({Severity::note, "not-closed", store.abort_path(), {}, "the store was not closed cleanly"},
        {.closes_store = true});
  }
  if (const std::string& why = survey_.config.unsupported; !why.empty()) {
    add({Severity::warning, "not-checked", store.root() / "config", std::nullopt,
         "topics, groups and consumer offsets were not checked: " + why, "use a later mqstore"});
  }
  if (auto conflict = config_store_conflict(store); !conflict.empty()) {
    add({Severity::warning, "conf-mismatch", store.root() / "config", std::nullopt,
         std::move(conflict),
         "pass the broker's conf with -c, with the configManagerVersion that it last ran with"});
  }
}

}  // namespace mqstore
