#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "mqstore/compare.hpp"

namespace mqstore::cli {
namespace {

using Trust = Comparison::Trust;
using std::to_string;

std::string describe(const std::filesystem::path& path, const Comparison::Side& side) {
  return fmt::format(
      "{}: log offsets {} to {}{}", path.native(), side.log_start.value, side.log_end.value,
      side.damaged_places > 0 ? ", damaged in " + counted(side.damaged_places, "place") : "");
}

std::string describe_logs(const Comparison& comparison) {
  const Comparison::Side &a = comparison.a, &b = comparison.b;
  const LogOffset from = std::max(a.log_start, b.log_start);
  if (!comparison.overlap()) {
    return "nothing in common to compare: one starts after the other has ended";
  }
  std::string text = comparison.first_difference
                         ? fmt::format("they part at {}", comparison.first_difference->value)
                         : "the same";
  if (a.log_start != b.log_start) {
    text += fmt::format("; compared from {}, since {} has expired the {} before", from.value,
                        a.log_start == from ? "A" : "B",
                        human_size(from - std::min(a.log_start, b.log_start)));
  }
  if (comparison.stored_differently > 0) {
    text += fmt::format("; both have {} in another place or form",
                        counted(comparison.stored_differently, "message"));
  }
  return text;
}

Cell verdict_of(const Comparison& comparison) {
  const Trust trust = comparison.trust();
  if (comparison.identical()) return {"identical", Style::good};
  if (trust == Trust::neither) {
    return {"trust neither alone: each has messages that the other lacks. Keep both.", Style::bad};
  }
  if (trust == Trust::either) {
    return {comparison.first_difference ? "the same messages, but not the same log"
                                        : "the same messages, but other committed offsets",
            Style::warning};
  }
  const bool is_a = trust == Trust::a;
  return {fmt::format("trust {}: it has all that {} has there, and {} more", is_a ? "A" : "B",
                      is_a ? "B" : "A",
                      counted((is_a ? comparison.a : comparison.b).only_here, "message")),
          Style::warning};
}

std::string heading(const Terminal& terminal, const std::string& title, std::int64_t count,
                    std::size_t shown) {
  const bool is_cut = static_cast<std::int64_t>(shown) < count && shown > 0;
  return "\n" + terminal.paint(Style::bold, fmt::format("{}: {}", title, human_count(count))) +
         (is_cut ? fmt::format(" (the first {})\n", shown) : "\n");
}

std::string list_messages(const char* name, const Comparison::Side& side,
                          const Terminal& terminal) {
  if (side.only_here == 0) return {};
  const bool wide = terminal.is_wide();
  Table table(terminal, {{"STORED", Column::fixed},
                         {"TOPIC"},
                         {"Q", Column::number},
                         {"OFFSET", Column::number},
                         {"LOG OFFSET", Column::number},
                         {wide ? "ID" : "", Column::fixed}});
  for (const StoredMessage& message : side.examples) {
    table.add({precise_time(message.store_timestamp), message.topic,
               to_string(message.queue_id.value_or(0)), to_string(message.queue_offset.value),
               to_string(message.log_offset.value), wide ? id_of(message) : ""});
  }
  return heading(terminal, fmt::format("Messages only in {}", name), side.only_here,
                 side.examples.size()) +
         (side.examples.empty() ? "" : table.take());
}

std::string list_offsets(const Comparison& comparison, std::size_t limit,
                         const Terminal& terminal) {
  if (comparison.offsets.empty()) return {};
  Table table(
      terminal,
      {{"GROUP"}, {"TOPIC"}, {"Q", Column::number}, {"A", Column::number}, {"B", Column::number}});
  const auto text = [](const auto& offset) { return offset ? to_string(offset->value) : "-"; };
  const std::size_t shown = std::min(limit, comparison.offsets.size());
  for (const auto& one : std::span(comparison.offsets).first(shown)) {
    table.add(
        {one.group, one.queue.topic, to_string(one.queue.queue_id), text(one.a), text(one.b)});
  }
  return heading(terminal, "Committed offsets that differ", std::ssize(comparison.offsets), shown) +
         (shown == 0 ? "" : table.take());
}

class Diff : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.text("OTHER", "", "The replica to compare it with: B, where STORE is A", other_)
        .required();
    options.number<std::int32_t>("--limit", "N", "List at most N of each kind (default 10)",
                                 limit_);
  }

  Exit run(Console& console) override {
    const Comparison comparison =
        compare_stores(store_.path, other_, limit_, store_.options(console));
    console.print(store_.json ? json_line(comparison) : to_text(comparison, console.terminal()));
    if (comparison.a.damaged_places + comparison.b.damaged_places > 0) return Exit::incomplete;
    return comparison.identical() ? Exit::ok : Exit::no;
  }

 private:
  [[nodiscard]] std::string to_text(const Comparison& comparison, const Terminal& terminal) const {
    return fact_lines(terminal, {{"A", describe(store_.path, comparison.a)},
                                 {"B", describe(other_, comparison.b)},
                                 {"Logs", describe_logs(comparison)},
                                 {"Verdict", verdict_of(comparison)}}) +
           list_messages("A", comparison.a, terminal) + list_messages("B", comparison.b, terminal) +
           list_offsets(comparison, limit_, terminal);
  }

  StoreArguments store_;
  std::filesystem::path other_;
  std::int32_t limit_ = 10;
};

}  // namespace

CommandInfo diff_command() {
  return {"diff", "Compare two replicas, and say which to trust",
          "  mqstore diff /mnt/master/store /mnt/slave/store\n"
          "  mqstore diff a b --json --limit 1000\n",
          CommandInfo::Kind::reads, make_command<Diff>};
}

}  // namespace mqstore::cli
