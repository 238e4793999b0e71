#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/check_output.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::int64_t kMapCells = 60;

Cell restart_verdict(const VerifyReport& report, bool is_preflight) {
  const RestartForecast& restart = report.restart;
  const std::string broker = fmt::format("A {} broker{}", restart.broker_version,
                                         restart.is_version_assumed ? " (assumed)" : "");
  if (!restart.starts) {
    return {fmt::format("{} will NOT start: {}.", broker, restart.obstacle), Style::bad};
  }
  if (!restart.cuts_at && !restart.timer_harm.empty()) {
    return {
        fmt::format("REPAIR IT FIRST. {} will start, but would {}.", broker, restart.timer_harm),
        Style::bad};
  }
  if (!restart.cuts_at && is_preflight && !report.ok()) {
    return {
        fmt::format("DO NOT START IT. {} would start, and make the errors below worse.", broker),
        Style::bad};
  }
  if (!restart.cuts_at) {
    return {fmt::format("{} will start, and destroy no intact message{}.", broker,
                        unchecked_in(report).empty() ? "" : ", as far as was checked"),
            Style::good};
  }
  return {fmt::format(
              fmt::runtime(
                  restart.cuts_only_queues
                      ? "DO NOT START IT. {} would cut the queues at log offset {} and lose {}."
                      : "DO NOT START IT. {} would cut the log at offset {} and destroy {}."),
              broker, restart.cuts_at->value, counted(restart.discards_messages, "intact message")),
          Style::bad};
}

Cell store_verdict(const VerifyReport& report, bool is_preflight) {
  const auto count = [&](Severity severity) {
    return std::count_if(report.findings.begin(), report.findings.end(),
                         [severity](const Finding& one) { return one.severity == severity; });
  };
  const char* good = is_preflight                   ? "safe to start"
                     : unchecked_in(report).empty() ? "sound"
                                                    : "sound as far as was checked";
  std::string text = report.ok() ? good : counted(count(Severity::error), "error");
  if (const auto warnings = count(Severity::warning)) text += ", " + counted(warnings, "warning");
  text += "; " + counted(report.messages, "intact message");
  if (is_preflight) text += fmt::format(" from log offset {} on", report.log.begin.value);
  if (!report.lost.empty()) text += ", " + human_count(count_messages(report.lost)) + " lost";
  return {text, report.ok() ? Style::good : Style::bad};
}

std::string log_directories(const VerifyReport& report) {
  std::string text;
  for (const auto& directory : report.log_directories) {
    text += (text.empty() ? "" : ", ") + printable(directory.native());
  }
  return text;
}

/// The segments side by side, each as several cells or several to a cell.
std::string segment_map(const Terminal& terminal, const VerifyReport& report) {
  const LogOffset begin = report.log.begin;
  const LogOffset end = std::max(report.log.end, report.damage.back().end);
  const std::int64_t segments = (end - begin - 1) / report.segment_bytes + 1;
  const std::int64_t cells_each = std::max<std::int64_t>(1, kMapCells / segments - 1);
  const std::int64_t segments_each = (segments - 1) / kMapCells + 1;
  const auto edge = [&](std::int64_t cell) {
    return begin + cell * segments_each * report.segment_bytes / cells_each;
  };
  std::string map = "[";
  auto span = report.damage.begin();
  for (std::int64_t cell = 0; edge(cell) < begin + segments * report.segment_bytes; ++cell) {
    if (cell > 0 && cells_each > 1 && cell % cells_each == 0) map += '|';
    while (span != report.damage.end() && span->end <= edge(cell)) ++span;
    if (span != report.damage.end() && span->begin < edge(cell + 1)) {
      map += terminal.paint(Style::bad, "X");
    } else if (edge(cell) >= report.log.end) {
      map += ' ';
    } else {
      const bool doomed = report.restart.cuts_at && edge(cell) >= *report.restart.cuts_at;
      map += doomed ? terminal.paint(Style::warning, "!") : "=";
    }
  }
  return fmt::format("\n{}]\n{} from offset {}:  = intact  X damaged{}\n", map,
                     counted(segments, "segment"), begin.value,
                     report.restart.cuts_at ? "  ! intact, but a start would destroy it" : "");
}

class Verify : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.text_or_empty(
        "--broker-version", "V",
        "The broker version whose start is predicted (default: the worst case among the "
        "versions that could have written the store)",
        broker_version_);
    options.flag("--preflight",
                 "Read only what a starting broker reads; exit 0 if that start is safe",
                 is_preflight_);
  }

  Exit run(Console& console) override {
    const VerifyReport report =
        (is_preflight_ ? preflight : verify)(store_.path, broker_version_, store_.options(console));
    console.print(store_.json ? json_line(report) : to_text(console.terminal(), report));
    return report.ok() ? Exit::ok : Exit::no;
  }

 private:
  [[nodiscard]] std::string to_text(const Terminal& terminal, const VerifyReport& report) const {
    std::vector<Fact> facts{{"Restart", restart_verdict(report, is_preflight_)},
                            {"Store", store_verdict(report, is_preflight_)}};
    std::string unchecked;
    for (const auto& path : unchecked_in(report)) {
      unchecked += (unchecked.empty() ? "" : ", ") +
                   printable(path.lexically_proximate(store_.path).native());
    }
    if (!unchecked.empty()) facts.push_back({"Unchecked", unchecked + " (see the notes)"});
    if (!report.log_directories.empty()) facts.push_back({"Log", log_directories(report)});
    facts.push_back({"Conf", report.conf.empty()
                                 ? "none given with -c, so it is assumed to fit the files"
                                 : printable(report.conf.native())});
    if (report.restart.is_version_assumed) {
      facts.push_back(
          {"Version", "assumed, since a store does not record it; pass --broker-version"});
    }
    return fact_lines(terminal, facts) + findings_text(terminal, report.findings, store_.path) +
           (report.damage.empty() ? "" : segment_map(terminal, report));
  }

  StoreArguments store_;
  std::string broker_version_;
  bool is_preflight_ = false;
};

}  // namespace

CommandInfo verify_command() {
  return {"verify", "Check a store, and say what a broker's start would do to it",
          "  mqstore verify ~/store\n"
          "  mqstore verify ~/store -c broker.conf --broker-version 5.3.3 --json\n"
          "  mqstore verify ~/store -c broker.conf --broker-version 5.3.3 --preflight\n",
          CommandInfo::Kind::reads, make_command<Verify>};
}

}  // namespace mqstore::cli
