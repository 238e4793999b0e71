#include "cli/commands/check_output.hpp"

#include <fmt/core.h>

#include "cli/text/table.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

std::pair<const char*, Style> look_of(Severity severity) {
  if (severity == Severity::error) return {"error", Style::bad};
  return severity == Severity::warning ? std::pair("warning", Style::warning)
                                       : std::pair("note", Style::dim);
}

}  // namespace

Json findings_json(std::span<const Finding> findings) {
  std::vector<Json> rows;
  for (const Finding& finding : findings) {
    rows.push_back(Json::object({{"severity", look_of(finding.severity).first},
                                 {"code", finding.code},
                                 {"file", finding.file.native()},
                                 {"offset", finding.offset},
                                 {"message", finding.message},
                                 {"fix", finding.fix.empty() ? Json() : Json(finding.fix)}}));
  }
  return Json::array(rows);
}

std::string findings_text(const Terminal& terminal, std::span<const Finding> findings,
                          const std::filesystem::path& store) {
  std::string text;
  for (const Finding& finding : findings) {
    const auto [severity, style] = look_of(finding.severity);
    text += fmt::format("\n{} {}  {}{}\n", terminal.paint(style, severity),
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

std::int64_t count_messages(std::span<const LostMessages> lost) {
  std::int64_t total = 0;
  for (const LostMessages& range : lost) total += range.count;
  return total;
}

}  // namespace mqstore::cli
