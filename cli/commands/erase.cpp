#include "mqstore/erase.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/check_output.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/selector_options.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kMostErasedRows = 40;
constexpr std::string_view kCopiesElsewhere = "Replicas and backups keep their copies.";

std::string erased_text(const Terminal& terminal, std::span<const ErasedRecord> records) {
  if (records.empty()) return {};
  Table table(terminal, {{"TOPIC"},
                         {"QUEUE", Column::number},
                         {"OFFSET", Column::number},
                         {"LOG OFFSET", Column::number},
                         {"WHY", Column::fixed}});
  for (const ErasedRecord& record : records.first(std::min(records.size(), kMostErasedRows))) {
    table.add({record.queue.topic, std::to_string(record.queue.queue_id),
               std::to_string(record.queue_offset.value), std::to_string(record.log_offset.value),
               name_of(record.reason)});
  }
  return table.take() + (records.size() > kMostErasedRows ? "... --json lists them all\n\n" : "\n");
}

class EraseCommand : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    selectors_.declare(options);
    options.flag("--execute", "Apply the plan", execute_);
    options.flag("--shred", "Keep no copy in any file of the store; cannot be undone",
                 choices_.shred);
  }

  Exit run(Console& console) override {
    if (selectors_.has_blank_tags()) {
      throw Error(ErrorKind::bad_input, "--tags: the value is empty; for every tag, write '*'");
    }
    const Selection selection = selectors_.selection();
    std::vector<Fact> facts;
    if (selection.begin) facts.push_back({"From", zoned_time(*selection.begin)});
    if (selection.end) facts.push_back({"Until", zoned_time(*selection.end)});
    const auto act = execute_ ? mqstore::erase : plan_erase;
    const EraseReport report = act(store_.path, selection, choices_, store_.options(console));
    if (store_.json) {
      print_json(console, report, choices_, execute_);
      if (!is_idle(report)) console.note(kCopiesElsewhere);
    } else {
      const Terminal& terminal = console.terminal();
      add_facts(report, facts);
      const std::string text =
          fact_lines(terminal, facts) + findings_text(terminal, report.not_cleaned, store_.path);
      console.print(erased_text(terminal, report.records) + text + (text.empty() ? "" : "\n") +
                    outcome(report) + '\n');
    }
    const Exit exit = report_selection(console, report.selection);
    if (!report.not_cleaned.empty()) return execute_ ? Exit::incomplete : Exit::ok;
    return exit == Exit::no ? exit : Exit::ok;
  }

 private:
  [[nodiscard]] static bool is_idle(const EraseReport& report) {
    return report.erased == 0 && report.cleaned.empty();
  }

  void add_facts(const EraseReport& report, std::vector<Fact>& facts) const {
    if (is_idle(report)) return;
    facts.push_back({execute_ ? "Erased" : "To erase", counted(report.erased, "record")});
    for (const auto& file :
         std::span(report.cleaned).first(std::min(report.cleaned.size(), kMostErasedRows))) {
      facts.push_back(
          {execute_ ? "Cleaned" : "To clean", file.lexically_proximate(store_.path).native()});
    }
    if (report.cleaned.size() > kMostErasedRows) facts.push_back({"", "... --json lists them all"});
    if (!execute_) facts.push_back({"Disk space", "up to " + human_size(report.needed_bytes)});
  }

  [[nodiscard]] std::string outcome(const EraseReport& report) const {
    if (is_idle(report)) return "Nothing to erase.";
    const char* undoing = choices_.shred
                              ? "It cannot be undone, and after it no earlier change can be undone."
                              : "Until the store is next written, 'mqstore repair --undo' can undo "
                                "it. The undo data keeps the messages, unless you use --shred.";
    const char* state = !execute_
                            ? "That is the plan; nothing has been changed. Apply it with --execute."
                        : report.not_cleaned.empty() ? "Done."
                                                     : "Done, except for the files named above.";
    return fmt::format("{}\n{}\n{}", state, undoing, kCopiesElsewhere);
  }

  StoreArguments store_;
  SelectorOptions selectors_;
  EraseChoices choices_;
  bool execute_ = false;
};

}  // namespace

CommandInfo erase_command() {
  return {"erase", "Replace selected messages and their copies with stand-ins",
          "  mqstore erase ~/store -t orders -k order-17              # the plan\n"
          "  mqstore erase ~/store -t orders -k order-17 --execute\n"
          "  mqstore erase ~/store --grep 'password=' --shred --execute\n",
          CommandInfo::Kind::writes, make_command<EraseCommand>};
}

}  // namespace mqstore::cli
