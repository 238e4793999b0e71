#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/check_output.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kMostLostRows = 40;

/// Without the date, if that is the same.
std::string end_of_window(Timestamp from, Timestamp until) {
  const std::string begin = human_time(from), end = human_time(until);
  const std::size_t clock_at = end.find(' ') + 1;
  return begin.starts_with(end.substr(0, clock_at)) ? end.substr(clock_at) : end;
}

std::string window_of(const LostMessages& lost) {
  const auto &from = lost.stored_from, &until = lost.stored_until;
  if (from && until) return human_time(*from) + " to " + end_of_window(*from, *until);
  if (from) return "after " + human_time(*from);
  return until ? "before " + human_time(*until) : "";
}

std::string lost_text(const Terminal& terminal, std::span<const LostMessages> lost,
                      bool has_sources) {
  if (lost.empty()) return {};
  Table table(terminal, {{"TOPIC"},
                         {"QUEUE", Column::fixed},
                         {"OFFSETS", Column::fixed},
                         {time_title("STORED"), Column::fixed},
                         {"KEYS", Column::prose}});
  for (const LostMessages& range : lost.first(std::min(lost.size(), kMostLostRows))) {
    const std::int64_t first = range.first.value;
    const bool is_parked = !range.real_topic.empty();
    table.add({is_parked ? range.real_topic : range.queue.topic,
               fmt::format("{}{}", is_parked ? range.queue.topic + "/" : "", range.queue.queue_id),
               range.count == 1 ? std::to_string(first)
                                : fmt::format("{}-{}", first, first + range.count - 1),
               window_of(range), fmt::to_string(fmt::join(range.keys, " "))});
  }
  return fmt::format("\n{}\n{}{}",
                     terminal.paint(Style::bad, counted(count_messages(lost), "message") +
                                                    " cannot be recovered from this store" +
                                                    (has_sources ? " or the sources:" : ":")),
                     table.take(),
                     lost.size() > kMostLostRows ? "... --json lists them all\n" : "");
}

class Repair : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.flag("--execute", "Apply the plan to STORE itself", execute_);
    options.text("--output", "DIR", "Write a repaired copy there, and do not change STORE",
                 output_);
    options.add({"--from", "PATH", "Take what is lost from this replica, backup or segment",
                 Option::Arity::many,
                 [this](const std::string& path) { choices_.from.emplace_back(path); }});
    options.flag("--undo", "Undo the last change", undo_);
    options.choice<Holes>("--holes", "What fills a lost queue offset (default: stand-in)",
                          choices_.holes,
                          {{"stand-in", Holes::stand_in}, {"repeat", Holes::repeat}});
    options.list("--restore-topic", "TOPIC", "Restore a deleted topic from the CommitLog",
                 choices_.restore_topics);
    options.flag("--create-config",
                 "Add the topics to topics.json even if the store has no config/",
                 choices_.create_config);
    options.flag("--log-is-gone", "Continue even if a CommitLog directory is absent or empty",
                 choices_.log_is_gone);
  }

  Exit run(Console& console) override {
    if (output_ && (execute_ || undo_)) {
      fail(ErrorKind::bad_input, "--output cannot be used with --execute or --undo");
    }
    if (undo_ && !choices_.from.empty()) fail(ErrorKind::bad_input, "--undo needs no --from");
    const RepairReport report = act(store_.options(console));
    if (store_.json) {
      print_json(console, report, execute_ || undo_ || output_);
    } else {
      const Terminal& terminal = console.terminal();
      const std::filesystem::path store = output_.value_or(store_.path);
      const bool is_quiet =
          report.actions.empty() && report.warnings.empty() && report.unmended.empty();
      console.print(actions_text(terminal, report.actions, store) +
                    lost_text(terminal, report.lost, !choices_.from.empty()) +
                    findings_text(terminal, report.warnings, store) +
                    findings_text(terminal, report.unmended, store) + (is_quiet ? "" : "\n") +
                    outcome(report) + '\n');
    }
    return report.unmended.empty() || !(execute_ || output_) ? Exit::ok : Exit::incomplete;
  }

 private:
  [[nodiscard]] RepairReport act(const StoreOptions& options) const {
    if (undo_) return {undo_repair(store_.path, options)};
    if (output_) return repair_copy(store_.path, *output_, choices_, options);
    return execute_ ? repair(store_.path, choices_, options)
                    : plan_repair(store_.path, choices_, options);
  }

  [[nodiscard]] std::string outcome(const RepairReport& report) const {
    if (undo_ && report.actions.empty()) {
      return "Only the temporary files of an interrupted change were removed; the store is as it "
             "was.";
    }
    if (undo_) return "Undone: the store is as it was before that change.";
    const std::string healed =
        report.healed == 0 ? "" : counted(report.healed, "message") + " taken from the sources.\n";
    const std::string advice =
        report.lost.empty() || !choices_.from.empty() ? ""
        : execute_ || output_
            ? "A replica or backup may hold those messages: 'mqstore repair --from PATH' can "
              "still take them from it.\n"
            : "A replica or backup may hold those messages: add --from PATH to take them from it "
              "first.\n";
    if (output_) return healed + advice + "The repaired copy is in " + printable(*output_) + ".";
    if (report.actions.empty())
      return report.unmended.empty() ? "Nothing to repair." : "Nothing that repair can do.";
    if (!execute_) {
      return advice +
             "That is the plan; nothing has been changed. Apply it with --execute, or on a copy "
             "with --output DIR.";
    }
    const bool only_closed =
        report.actions.size() == 1 && report.actions.front().code == "close-store";
    return healed + advice +
           std::string(
               !report.unmended.empty() ? "Partly repaired: the errors above remain."
               : only_closed
                   ? "No message or queue was damaged; the store is now marked as cleanly closed."
                   : "Repaired.") +
           " Until the store is next written, --undo can undo this.";
  }

  StoreArguments store_;
  RepairChoices choices_;
  std::optional<std::string> output_;
  bool execute_ = false, undo_ = false;
};

}  // namespace

CommandInfo repair_command() {
  return {"repair", "Get a damaged store running again, with every intact message",
          "  mqstore repair ~/store                # the plan\n"
          "  mqstore repair ~/store --execute\n"
          "  mqstore repair ~/store --from /mnt/slave/store --execute\n"
          "  mqstore repair ~/store --output /mnt/spare/store\n"
          "  mqstore repair ~/store --undo\n",
          CommandInfo::Kind::writes, make_command<Repair>};
}

}  // namespace mqstore::cli
