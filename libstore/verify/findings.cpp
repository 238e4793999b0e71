#include "libstore/verify/findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/journal/journal.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore::check {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+%@:,=").find(static_cast<char>(c)) != std::string::npos;
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

Findings::Findings(const Survey& survey, const Restart& restart)
    : survey_(survey),
      restart_(restart),
      repair_(survey.tracer ? command("repair", "--execute")
                            : "repair does not write a store with RocksDB queues; restore it from "
                              "a replica, or save its messages with " +
                                  command("dump")) {
  add_log_damage();
  add_record_faults();
  add_record_formats();
  add_file_faults();
  add_queue_faults();
  add_queue_lag();
  add_topic_history();
  add_index_faults();
  add_tables();
  add_topics();
  add_positions();
  add_state();
  std::stable_sort(findings_.begin(), findings_.end(),
                   [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
}

std::string Findings::command(std::string_view name, std::string_view options) const {
  const Path& conf = survey_.store.options().broker_conf;
  return fmt::format("mqstore {} {}{}{}{}", name, shell_word(survey_.store.root()),
                     conf.empty() ? "" : " -c " + shell_word(conf), options.empty() ? "" : " ",
                     options);
}

void Findings::add_error(std::string code, Path file, std::optional<std::int64_t> offset,
                         std::string message) {
  findings_.push_back(
      {Severity::error, std::move(code), std::move(file), offset, std::move(message), repair_});
}

void Findings::add_beyond_repair(Finding finding) {
  findings_.push_back(finding);
  beyond_repair_.push_back(std::move(finding));
}

void Findings::add_tables() {
  const Store& store = survey_.store;
  for (const TableFault& table : survey_.config.tables) {
    const std::string problem =
        fmt::format("{} cannot be used ({})", table.name, printable(table.problem));
    const Path path = store.config_path(table.name);
    if (table.has_backup) {
      findings_.push_back({table.is_missing ? Severity::warning : Severity::error,
                           "config-damaged",
                           path,
                           {},
                           problem + "; its .bak can, but may be older",
                           repair_});
    } else {
      add_error("config-lost", path, {},
                fmt::format("{}, nor can its .bak. Without them, {}", problem, table.loss));
    }
  }
  if (survey_.config.is_absent && survey_.facts.messages > 0) {
    findings_.push_back({Severity::warning,
                         "no-config",
                         store.root() / "config",
                         {},
                         "there is no config/, so a broker would serve none of the topics",
                         survey_.tracer ? command("repair", "--create-config --execute") : ""});
  }
}

void Findings::add_topics() {
  const auto& tables = survey_.config.tables;
  const bool table_is_faulty = !tables.empty() && tables.front().name == kTopicsFile;
  const Path path = survey_.store.config_path(kTopicsFile);
  NameList unlisted, too_few, wrong_type;
  for (const TopicFault& fault : survey_.config.topics) {
    using Kind = TopicFault::Kind;
    (fault.kind == Kind::unlisted     ? unlisted
     : fault.kind == Kind::wrong_type ? wrong_type
                                      : too_few)
        .add(fault.topic);
  }
  const bool is_explained =
      survey_.config.is_absent || (table_is_faulty && !tables.front().has_backup);
  if (unlisted.count() > 0 && !is_explained) {
    add_error("topic-unlisted", path, {},
              fmt::format("topics.json lacks {}, which a broker would not serve: {}",
                          quantity(unlisted.count(), "topic"), unlisted.text()));
  }
  if (too_few.count() > 0) {
    findings_.push_back({Severity::warning,
                         "topic-queues",
                         path,
                         {},
                         "messages lie in queues beyond the readQueueNums of " + too_few.text(),
                         repair_});
  }
  if (wrong_type.count() > 0) {
    add_beyond_repair(
        {Severity::error,
         "topic-type",
         path,
         {},
         "queue.type in topics.json does not match the queue files of " + wrong_type.text(),
         "set queue.type to BatchCQ for the topics in batchconsumequeue/, and for no others"});
  }
}

void Findings::add_positions() {
  const auto& all = survey_.config.overshoots;
  for (auto first = all.begin(); first != all.end();) {
    const auto last = std::find_if(first, all.end(),
                                   [&](const Overshoot& one) { return one.file != first->file; });
    NameList names;
    bool all_left_over = true;
    for (auto one = first; one != last; ++one) {
      names.add(fmt::format("{} ({} > {})", phrase(*one), one->offset.value, one->max.value));
      all_left_over &= one->is_left_over;
    }
    findings_.push_back(
        {all_left_over ? Severity::warning : Severity::error, "position-ahead",
         survey_.store.config_path(first->file), first->offset.value,
         fmt::format("{} beyond the end of the queue, so that new messages could "
                     "be skipped: {}",
                     quantity(names.count(), "saved position lies", "saved positions lie"),
                     names.text()),
         repair_});
    first = last;
  }
}

void Findings::add_state() {
  const Store& store = survey_.store;
  const auto add_note = [this](const char* code, const Path& file, std::string message) {
    findings_.push_back({Severity::note, code, file, {}, std::move(message)});
  };
  const std::string problem = tail_is_explained_ ? "" : survey_.checkpoint_problem();
  if (!problem.empty()) {
    findings_.push_back({Severity::warning,
                         "checkpoint",
                         store.checkpoint_path(),
                         {},
                         "the checkpoint " + problem + ", which misleads a recovery after a crash",
                         repair_});
  }
  if (survey_.is_live) {
    add_note("in-use", store.root() / "lock",
             "the store is being written: config files and undispatched records were not checked, "
             "and the forecast is for a crash at this moment");
  } else if (const auto journal = Journal::find_unfinished(store)) {
    add_error("repair-unfinished", *journal, {}, "a repair or its undo was interrupted");
  } else if (survey_.has_abort) {
    add_note("not-closed", store.abort_path(), "the store was not closed cleanly");
  }
  if (!survey_.tracer) {
    add_note("not-checked", store.queue_root(QueueKind::simple),
             "the queues are in RocksDB, and were not checked");
  }
  if (store.has_rocksdb_config()) {
    add_note("not-checked", store.root() / "config",
             "topics, groups and consumer offsets are in RocksDB, and were not checked");
  }
}

}  // namespace mqstore::check
