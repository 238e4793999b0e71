#include "mqstore/trim.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

std::string holders_text(const Terminal& terminal, const TrimReport& report) {
  constexpr std::size_t kMostHolders = 20;
  Table table(terminal, {{"HELD BY", Column::fixed},
                         {"GROUP"},
                         {"TOPIC"},
                         {"QUEUE", Column::number},
                         {"LOG OFFSET", Column::number}});
  const std::span all(report.held_by);
  for (const LogNeed& need : all.first(std::min(all.size(), kMostHolders))) {
    const bool has_queue = !need.queue.topic.empty();
    table.add({name_of(need.kind), need.group.empty() ? "-" : need.group,
               has_queue ? need.queue.topic : "-",
               has_queue ? std::to_string(need.queue.queue_id) : "-",
               std::to_string(need.log_offset.value)});
  }
  return table.take() + (all.size() > kMostHolders ? "... --json lists them all\n" : "");
}

class TrimCommand : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.flag("--execute", "Apply the plan", execute_);
    options.time("--before", "Keep all that was stored at or after TIME", choices_.before);
    options.list("--ignore-group", "GROUP",
                 "Do not keep segments for this group's backlog; may be repeated",
                 choices_.ignored_groups);
    options.list("--ignore-topic", "TOPIC",
                 "Do not keep segments for this topic's backlog; may be repeated",
                 choices_.ignored_topics);
    options.parsed("--move-to", "DIR", "Keep the files there, so that it can be undone",
                   choices_.move_to, parse_text);
  }

  Exit run(Console& console) override {
    for (std::string& name : choices_.ignored_groups) name = parse_name(name);
    for (std::string& name : choices_.ignored_topics) name = parse_name(name);
    const std::string before = choices_.before ? zoned_time(*choices_.before) : "";
    const StoreOptions options = store_.options(console);
    const TrimReport report =
        execute_ ? trim(store_.path, choices_, options) : plan_trim(store_.path, choices_, options);
    if (store_.json) {
      console.print(json_line(report, choices_, execute_));
      return Exit::ok;
    }
    const Terminal& terminal = console.terminal();
    console.print(fact_lines(terminal, facts_of(report, before)) + '\n' +
                  holders_text(terminal, report) + '\n' + outcome(report) + '\n');
    return Exit::ok;
  }

 private:
  [[nodiscard]] static bool is_idle(const TrimReport& report) {
    return report.segments + report.other_files == 0;
  }

  [[nodiscard]] std::vector<Fact> facts_of(const TrimReport& report,
                                           const std::string& before) const {
    std::vector<Fact> facts;
    if (!before.empty()) facts.push_back({"Before", before});
    const bool moves = !choices_.move_to.empty();
    if (!is_idle(report)) {
      const char* done = moves ? "Moved" : "Removed";
      const char* planned = moves ? "To move" : "To remove";
      facts.push_back(
          {execute_ ? done : planned,
           fmt::format("{} ({}), and {} ({})", counted(report.segments, "segment"),
                       human_size(report.bytes), counted(report.other_files, "queue or index file"),
                       human_size(report.other_bytes))});
    }
    facts.push_back({"Log kept", fmt::format("from offset {}", report.log_start.value)});
    if (!execute_ && !is_idle(report)) {
      facts.push_back({"Disk space", report.needed_bytes == 0
                                         ? "none is needed"
                                         : fmt::format("{} in {}", human_size(report.needed_bytes),
                                                       choices_.move_to.native())});
    }
    return facts;
  }

  [[nodiscard]] std::string outcome(const TrimReport& report) const {
    if (is_idle(report)) {
      const auto can_be_ignored = [](const LogNeed& need) {
        using enum LogNeed::Kind;
        return need.kind == group || need.kind == unconsumed_topic || need.kind == dead_letters;
      };
      return std::all_of(report.held_by.begin(), report.held_by.end(), can_be_ignored)
                 ? "Nothing to trim, unless you ignore those backlogs with --ignore-group or "
                   "--ignore-topic."
                 : "Nothing to trim.";
    }
    const bool moves = !choices_.move_to.empty();
    if (execute_) {
      return moves ? fmt::format(
                         "Trimmed; the files are in {}. Until the store is next written, 'mqstore "
                         "repair --undo' can undo this.",
                         printable(choices_.move_to.native()))
                   : "Trimmed. This cannot be undone.";
    }
    return std::string("That is the plan; nothing has been changed. Apply it with --execute.\n") +
           (moves ? "'mqstore repair --undo' can then undo it."
                  : "It cannot be undone, unless --move-to DIR keeps the files.");
  }

  StoreArguments store_;
  TrimChoices choices_;
  bool execute_ = false;
};

}  // namespace

CommandInfo trim_command() {
  return {"trim", "Free disk space: remove the oldest segments that nobody needs",
          "  mqstore trim ~/store                  # the plan\n"
          "  mqstore trim ~/store --execute\n"
          "  mqstore trim ~/store --before 2d --move-to /mnt/spare/old --execute\n"
          "  mqstore trim ~/store --ignore-group retired-app\n",
          CommandInfo::Kind::writes, make_command<TrimCommand>};
}

}  // namespace mqstore::cli
