#include "cli/commands/check_output.hpp"

#include <fmt/core.h>

#include <set>

#include "cli/commands/json_reports.hpp"
#include "cli/text/table.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

Style style_of(Severity severity) {
  if (severity == Severity::error) return Style::bad;
  return severity == Severity::warning ? Style::warning : Style::dim;
}

}  // namespace

std::string findings_text(const Terminal& terminal, std::span<const Finding> findings,
                          const std::filesystem::path& store) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("\n{} {}  {}{}\n",
                        terminal.paint(style_of(finding.severity), name_of(finding.severity)),
                        terminal.paint(Style::bold, finding.code),
                        printable(finding.file.lexically_proximate(store).native()),
                        finding.offset ? fmt::format(", offset {}", *finding.offset) : "");
    text += fact_lines(terminal, {{"", finding.message}});
    // Never wrapped, so that it can be pasted.
    if (!finding.fix.empty()) {
      text += fmt::format("  fix: {}\n", terminal.paint(Style::accent, printable(finding.fix)));
    }
  }
  return text;
}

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

std::vector<std::filesystem::path> unchecked_in(const VerifyReport& report) {
  std::set<std::filesystem::path> paths;
  for (const Finding& finding : report.findings) {
    if (finding.code == "not-checked") paths.insert(finding.file);
    if (finding.code == "in-use") paths.insert(finding.file.parent_path() / "config");
  }
  return {paths.begin(), paths.end()};
}

std::int64_t count_messages(std::span<const LostMessages> lost) {
  std::int64_t total = 0;
  for (const LostMessages& range : lost) total += range.count;
  return total;
}

}  // namespace mqstore::cli
