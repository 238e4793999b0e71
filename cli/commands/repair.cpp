#include <fmt/core.h>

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

std::string actions_text(const Terminal& terminal, std::span<const RepairAction> actions,
                         const std::filesystem::path& store) {
  std::string text;
  for (const RepairAction& action : actions) {
    text += fmt::format("{}  {}\n", terminal.paint(Style::bold, printable(action.code)),
                        printable(action.file.lexically_proximate(store).native())) +
            fact_lines(terminal, {{"", action.message}});
  }
  return text;
}

std::string lost_text(const Terminal& terminal, std::span<const LostMessages> lost) {
  if (lost.empty()) return {};
  Table table(terminal, {{"TOPIC"}, {"QUEUE", Column::number}, {"OFFSETS", Column::fixed}});
  for (const LostMessages& range : lost.first(std::min(lost.size(), kMostLostRows))) {
    const std::int64_t first = range.first.value;
    table.add({range.queue.topic, std::to_string(range.queue.queue_id),
               range.count == 1 ? std::to_string(first)
                                : fmt::format("{}-{}", first, first + range.count - 1)});
  }
  return fmt::format("\n{}\n{}{}",
                     terminal.paint(Style::bad, counted(count_messages(lost), "message") +
                                                    " cannot be recovered:"),
                     table.take(),
                     lost.size() > kMostLostRows ? "... --json lists them all\n" : "");
}

class Repair : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.flag("--execute", "Carry the plan out in place", execute_);
    options.text("--output", "DIR", "Write a repaired copy there, and leave STORE alone", output_);
    options.flag("--undo", "Take the last change back", undo_);
    options.choice<Holes>("--holes", "What fills a lost queue offset (default: stand-in)",
                          choices_.holes,
                          {{"stand-in", Holes::stand_in}, {"repeat", Holes::repeat}});
    options.list("--restore-topic", "TOPIC", "Bring a deleted topic back from the log",
                 choices_.restore_topics);
    options.flag("--create-config", "List the topics even if the store has no config/",
                 choices_.create_config);
  }

  Exit run(Console& console) override {
    if (output_ && (execute_ || undo_ || output_->empty())) {
      fail(ErrorKind::bad_input,
           "--output takes a directory, and goes with neither --execute nor --undo");
    }
    const RepairReport report = act(store_.options(console));
    if (store_.json) {
      print_json(console, report, execute_ || undo_ || output_);
    } else {
      const Terminal& terminal = console.terminal();
      const std::filesystem::path store = output_.value_or(store_.path);
      console.print(
          actions_text(terminal, report.actions, store) + lost_text(terminal, report.lost) +
          findings_text(terminal, report.unmended, store) +
          (report.actions.empty() && report.unmended.empty() ? "" : "\n") + outcome(report) + '\n');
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
      return "Only the draft of an interrupted change was removed; the store is as it was.";
    }
    if (undo_) return "Undone: the store is as it was before that change.";
    if (output_) return "The repaired copy is in " + printable(*output_) + ".";
    if (report.actions.empty())
      return report.unmended.empty() ? "Nothing to repair." : "Nothing that repair can do.";
    return execute_ ? "Repaired. Until the store is next written, --undo takes this back."
                    : "That is the plan; nothing has been changed. Carry it out with --execute, or "
                      "on a copy with --output DIR.";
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
          "  mqstore repair ~/store --output /mnt/spare/store\n"
          "  mqstore repair ~/store --undo\n",
          CommandInfo::Kind::writes, make_command<Repair>};
}

}  // namespace mqstore::cli
