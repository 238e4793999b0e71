#include "mqstore/resync.hpp"

#include <fmt/format.h>

#include "cli/commands/check_output.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

std::string not_compared_text(const std::vector<LogSpan>& spans) {
  constexpr std::size_t kMostSpans = 4;
  std::int64_t bytes = 0;
  std::vector<std::string> places;
  for (const LogSpan& span : spans) {
    bytes += span.end - span.begin;
    if (places.size() > kMostSpans) continue;
    places.push_back(places.size() == kMostSpans
                         ? "and more"
                         : fmt::format("{} to {}", span.begin.value, span.end.value));
  }
  return fmt::format("{} (except for samples), at log offsets {}; --compare-all compares it",
                     human_size(bytes), fmt::join(places, ", "));
}

class ResyncCommand : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.text("--from", "MASTER", "The master's store, which is only read", master_).required();
    options.flag("--execute", "Apply the plan", execute_);
    options.flag("--compare-all", "Compare every byte, and not only the end and samples",
                 choices_.compare_all);
    options.text("--master-conf", "FILE",
                 "The master's conf, if its CommitLog is in another directory",
                 choices_.master_conf);
  }

  Exit run(Console& console) override {
    const auto act = execute_ ? resync : plan_resync;
    const ResyncReport report = act(store_.path, master_, choices_, store_.options(console));
    if (store_.json) {
      for (const Finding& warning : report.warnings) {
        console.warn(warning.message + (warning.fix.empty() ? "" : "; " + warning.fix));
      }
      console.print(json_line(report, execute_));
      return Exit::ok;
    }
    const Terminal& terminal = console.terminal();
    const std::string text = actions_text(terminal, report.actions, store_.path) +
                             findings_text(terminal, report.warnings, store_.path);
    const std::string facts = fact_lines(terminal, facts_of(report));
    console.print(text + (text.empty() ? "" : "\n") + facts + (facts.empty() ? "" : "\n") +
                  outcome(report) + '\n');
    return Exit::ok;
  }

 private:
  [[nodiscard]] std::vector<Fact> facts_of(const ResyncReport& report) const {
    std::vector<Fact> facts;
    if (report.fork_offset)
      facts.push_back({"Fork", fmt::format("at log offset {}", report.fork_offset->value)});
    if (report.discarded > 0) {
      facts.push_back(
          {"Discarded",
           fmt::format("{}, {} in {}", counted(report.discarded, "message"),
                       execute_ ? "saved" : "to be saved", printable(report.saved_to.native()))});
    }
    if (!report.actions.empty()) {
      facts.push_back({execute_ ? "Copied" : "To copy", human_size(report.copied_bytes)});
      if (!execute_) facts.push_back({"Disk space", "about " + human_size(report.needed_bytes)});
    }
    if (!report.not_compared.empty()) {
      facts.push_back({"Not compared", not_compared_text(report.not_compared)});
    }
    return facts;
  }

  [[nodiscard]] std::string outcome(const ResyncReport& report) const {
    if (!execute_ && !report.actions.empty()) {
      return "That is the plan; nothing has been changed. Apply it with --execute.";
    }
    const std::string equal =
        fmt::format("has the master's log up to offset {}{}.", report.log.end.value,
                    report.not_compared.empty() ? "" : ", as far as it was compared");
    if (report.actions.empty()) return "Nothing to do: the replica " + equal;
    return "The replica " + equal +
           " Until it is next written, 'mqstore repair --undo' can undo this.";
  }

  StoreArguments store_;
  std::filesystem::path master_;
  ResyncChoices choices_;
  bool execute_ = false;
};

}  // namespace

CommandInfo resync_command() {
  return {"resync", "Make a stopped replica follow its master again, or create a new one",
          "  mqstore resync /data/slave --from /mnt/master            # the plan\n"
          "  mqstore resync /data/slave --from /mnt/master --execute\n"
          "  mqstore resync /data/new --from /mnt/master -c slave.conf --execute\n",
          CommandInfo::Kind::writes, make_command<ResyncCommand>};
}

}  // namespace mqstore::cli
