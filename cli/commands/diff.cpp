#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/commands/diff_advice.hpp"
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
  std::string text = fmt::format("{}: log offsets {} to {}", path.native(), side.log_start.value,
                                 side.log_end.value);
  if (side.committed_end) text += fmt::format(", committed up to {}", side.committed_end->value);
  if (side.damaged_places > 0) text += ", damaged in " + counted(side.damaged_places, "place");
  return side.is_master ? text + "; the master" : text;
}

std::string describe_logs(const Comparison& comparison) {
  const Comparison::Side &a = comparison.a, &b = comparison.b;
  if (!comparison.overlap()) {
    return "nothing in common to compare: one starts after the other has ended";
  }
  std::string text = "the same";
  if (comparison.fork_offset) {
    text = fmt::format("they fork at {}", comparison.fork_offset->value);
  } else if (comparison.first_difference) {
    text = fmt::format("they first differ at {}, with no fork", comparison.first_difference->value);
  } else if (a.damaged_places + b.damaged_places > 0) {
    text = "the same where both are intact";
  }
  if (comparison.common_point) {
    text +=
        fmt::format("; by their epochs, the common point is {}", comparison.common_point->value);
  }
  if (a.log_start != b.log_start) {
    const auto [first, later] = std::minmax(a.log_start, b.log_start);
    text += fmt::format("; compared from {}, since {} has expired the {} before, or never had it",
                        later.value, a.log_start == later ? "A" : "B", human_size(later - first));
  }
  if (comparison.stored_differently > 0) {
    text += fmt::format("; both have {} in another place or form",
                        counted(comparison.stored_differently, "message"));
  }
  return text;
}

std::string describe_surplus(const Comparison::Side& side, const char* other, bool is_discarded) {
  std::string text = counted(side.only_here, "message");
  const char* separator = ": ";
  const auto add = [&](std::int64_t count, const std::string& what) {
    if (count == 0) return;
    text += fmt::format("{}{} {}", std::exchange(separator, ", "),
                        count == side.only_here ? "all" : human_count(count), what);
  };
  add(side.before_other, fmt::format("before {}'s start", other));
  add(side.only_here - side.before_other - side.after_other - side.forked,
      fmt::format("where {} has lost them", other));
  add(side.after_other, fmt::format("after {}'s end", other));
  add(side.forked,
      is_discarded ? fmt::format("past the fork, which will be discarded when it follows {}", other)
                   : "past the fork");
  text += fmt::format(". Unconsumed: {}", human_count(side.unconsumed));
  separator = "; of those, ";
  add(side.waiting, "still pending (delayed, timer or half)");
  add(side.without_group, "in topics where no group has an offset");
  return text;
}

/// Why no copy can be trusted alone.
std::string doubt_of(const Comparison& comparison) {
  if (comparison.a.misplaced + comparison.b.misplaced > 0) {
    return "messages are in the wrong place, so compare them again after a repair";
  }
  const Comparison::Side &a = comparison.a, &b = comparison.b;
  if (a.only_here > 0 && b.only_here > 0) {
    return comparison.is_pairing_incomplete ? "each may have messages that the other lacks"
                                            : "each has messages that the other lacks";
  }
  if (comparison.first_disputed) {
    return fmt::format("one of them is damaged at {}, and no CRC tells which",
                       comparison.first_disputed->value);
  }
  if (!a.is_sound() && !b.is_sound()) return "both are damaged";
  return fmt::format("{} has messages that the other lacks, but is damaged",
                     a.is_sound() ? "B" : "A");
}

Cell verdict_of(const Comparison& comparison, bool has_limits) {
  const Trust trust = comparison.trust();
  const std::string_view limits = has_limits ? ", within the limits below" : "";
  if (comparison.identical()) {
    return {fmt::format("identical{}", limits), has_limits ? Style::warning : Style::good};
  }
  if (trust == Trust::neither) {
    return {fmt::format("trust neither alone: {}. Keep both.", doubt_of(comparison)), Style::bad};
  }
  if (trust == Trust::either && comparison.a.erased + comparison.b.erased > 0) {
    return {fmt::format("the same messages, except for those erased{}", limits), Style::warning};
  }
  if (trust == Trust::either) {
    const bool is_same_log =
        !comparison.first_difference && comparison.a.log_start == comparison.b.log_start;
    return {fmt::format("the same messages, but {}{}",
                        is_same_log ? "different consumer offsets" : "not the same log", limits),
            Style::warning};
  }
  const bool is_a = trust == Trust::a;
  const std::int64_t more = (is_a ? comparison.a : comparison.b).only_here;
  const char* other = is_a ? "B" : "A";
  return {fmt::format(
              "trust {}{}: it has all that {} has, and {}", is_a ? "A" : "B", limits, other,
              more > 0 ? counted(more, "message") + " more" : fmt::format("{} is damaged", other)),
          Style::warning};
}

/// Commands are never wrapped, so that they can be pasted.
std::string list_commands(const Comparison& comparison, const std::vector<NextCommand>& commands,
                          const Terminal& terminal) {
  constexpr std::array kTitles{"Next", "Next, if A is the master", "Next, if B is the master",
                               "Then, if A has the right bytes", "Then, if B has the right bytes"};
  if (commands.empty() && comparison.identical()) return {};
  if (commands.empty() && comparison.a.erased + comparison.b.erased > 0) {
    return "\nTo make them equal, run the same 'mqstore erase' on both.\n";
  }
  if (commands.empty()) return "\nNothing to run: no command can fix this difference.\n";
  std::string text;
  std::optional<NextCommand::When> when;
  for (const NextCommand& command : commands) {
    if (std::exchange(when, command.when) != command.when) {
      const std::string title = kTitles.at(static_cast<std::size_t>(command.when));
      text += fmt::format("\n{}\n", terminal.paint(Style::bold, title + ":"));
    }
    text += fmt::format("  {}\n", command.line);
  }
  return "\nEach command below only prints a plan or a report. Finish each before the next,\n"
         "and then compare the two again.\n" +
         text;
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
  Table table(terminal, {{time_title("STORED"), Column::fixed},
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
  return heading(terminal, "Consumer offsets that differ", std::ssize(comparison.offsets), shown) +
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
    const StoreOptions options = store_.options(console);
    const Comparison comparison = compare_stores(store_.path, other_, limit_, options);
    const auto commands = next_commands(comparison, {store_.path, other_, options.broker_conf});
    console.print(store_.json ? json_line(comparison, commands)
                              : to_text(comparison, console.terminal()) +
                                    list_commands(comparison, commands, console.terminal()));
    // Epochs and terms prove one history, so there a difference is certainly damage.
    const bool has_proven_damage =
        comparison.disputed_places > 0 && comparison.replication != Comparison::Replication::plain;
    if (!comparison.a.is_sound() || !comparison.b.is_sound() || has_proven_damage) {
      return Exit::incomplete;
    }
    return comparison.identical() ? Exit::ok : Exit::no;
  }

 private:
  [[nodiscard]] std::string to_text(const Comparison& comparison, const Terminal& terminal) const {
    const Comparison::Side &a = comparison.a, &b = comparison.b;
    const std::vector<std::string> limits = limits_of(comparison);
    std::vector<Fact> facts{{"A", describe(store_.path, a)},
                            {"B", describe(other_, b)},
                            {"Logs", describe_logs(comparison)}};
    const bool brokers_cut = comparison.replication != Comparison::Replication::plain;
    if (a.only_here > 0) {
      facts.push_back({"Only in A", describe_surplus(a, "B", brokers_cut && b.is_master)});
    }
    if (b.only_here > 0) {
      facts.push_back({"Only in B", describe_surplus(b, "A", brokers_cut && a.is_master)});
    }
    if (a.erased > 0)
      facts.push_back({"Erased in A", counted(a.erased, "record") + " that B still has"});
    if (b.erased > 0)
      facts.push_back({"Erased in B", counted(b.erased, "record") + " that A still has"});
    facts.push_back({"Verdict", verdict_of(comparison, !limits.empty())});
    for (const std::string& limit : limits) facts.push_back({"Limit", {limit, Style::warning}});
    return fact_lines(terminal, facts) + list_messages("A", a, terminal) +
           list_messages("B", b, terminal) + list_offsets(comparison, limit_, terminal);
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
