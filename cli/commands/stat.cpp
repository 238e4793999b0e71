#include <algorithm>
#include <array>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/stat_overview.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/failure.hpp"

namespace mqstore::cli {
namespace {

using By = UsageQuery::By;

constexpr std::size_t kSharesShown = 20;

std::string usage_text(Usage usage, By by, bool all, const Terminal& terminal) {
  if (usage.shares.empty()) return "No messages.\n";
  const std::size_t shown = all || by == By::hour ? usage.shares.size() : kSharesShown;
  for (; usage.shares.size() > shown; usage.shares.pop_back()) {
    usage.rest.messages += usage.shares.back().messages;
    usage.rest.bytes += usage.shares.back().bytes;
  }
  std::int64_t total = usage.rest.bytes, largest = usage.rest.bytes;
  for (const Usage::Share& share : usage.shares) {
    total += share.bytes;
    largest = std::max(largest, share.bytes);
  }
  constexpr std::array kTitles = {"TOPIC", "QUEUE", "TAG", "PRODUCER", "HOUR"};  // As in By.
  const std::string title = kTitles.at(static_cast<std::size_t>(by));
  Table table(terminal, {{by == By::hour ? time_title(title) : title},
                         {"MESSAGES", Column::number},
                         {"SIZE", Column::number},
                         {"SHARE", Column::number},
                         {"", Column::bar}});
  const auto add = [&](const Cell& name, const Usage::Share& share) {
    const double percent = 100.0 * static_cast<double>(share.bytes) / static_cast<double>(total);
    table.add({name, human_count(share.messages), human_size(share.bytes),
               fmt::format("{:.1f}%", percent), Cell::bar(share.bytes, largest)});
  };
  for (const Usage::Share& share : usage.shares) {
    add(share.name.empty() ? Cell("(none)", Style::dim) : Cell(share.name), share);
  }
  if (usage.rest.messages > 0) add({"(others)", Style::dim}, usage.rest);
  return table.take();
}

class Stat : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.choice<By>("--by",
                       "Show what uses the space in the CommitLog; this reads the CommitLog", by_,
                       {{"topic", By::topic},
                        {"queue", By::queue},
                        {"tag", By::tag},
                        {"producer", By::producer},
                        {"hour", By::hour}});
    options.parsed("-t,--topic", "TOPIC", "With --by: only this topic", query_.topic, parse_name);
    options.time("-b,--begin", "With --by: stored at or after TIME", query_.begin);
    options.time("-e,--end", "With --by: stored at or before TIME", query_.end, &NamedTime::last);
    options.flag("--all", "List every row, not only the largest", all_);
  }

  Exit run(Console& console) override {
    const std::int64_t damaged_places = by_ ? print_usage(*by_, console) : print_overview(console);
    return damaged_places > 0 ? Exit::incomplete : Exit::ok;
  }

 private:
  std::int64_t print_overview(Console& console) {
    if (!query_.topic.empty() || query_.begin || query_.end) {
      fail(ErrorKind::bad_input, "-t, -b and -e need --by; add, for example, --by queue");
    }
    const StoreSummary summary = summarize_by_group(store_.path, store_.options(console));
    console.print(store_.json ? json_line(summary)
                              : overview_text(summary, console.terminal(), all_));
    return summary.damaged_places;
  }

  std::int64_t print_usage(By by, Console& console) {
    query_.by = by;
    const Usage usage = measure_usage(store_.path, query_, store_.options(console));
    console.print(store_.json ? json_line(usage) : usage_text(usage, by, all_, console.terminal()));
    return usage.damaged_places;
  }

  StoreArguments store_;
  std::optional<By> by_;
  UsageQuery query_;
  bool all_ = false;
};

}  // namespace

CommandInfo stat_command() {
  return {"stat", "Show what a store holds, on one screen",
          "  mqstore stat ~/store\n"
          "  mqstore stat ~/store --by producer -b 1d\n"
          "  mqstore stat ~/store --by tag -t orders\n",
          CommandInfo::Kind::reads, make_command<Stat>};
}

}  // namespace mqstore::cli
