#include "mqstore/trace.hpp"

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/selector_options.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::int64_t kMostTracedMessages = 10'000;

std::string event_details(const TraceEvent& event) {
  using Event = TraceEvent::Kind;
  std::vector<std::string> parts;
  if (event.reconsume_times.value_or(0) > 0 && event.kind != Event::dead_letter) {
    parts.push_back(fmt::format("retry {}", event.reconsume_times.value_or(0)));
  }
  if (event.due) {
    const bool is_pop = event.kind == Event::popped || event.kind == Event::time_changed;
    parts.push_back((is_pop ? "invisible until " : "due ") + zoned_time(*event.due));
  } else if (event.queue_offset) {
    parts.push_back(fmt::format("{}/{} offset {}", event.queue.topic, event.queue.queue_id,
                                event.queue_offset->value));
  }
  if (!event.detail.empty()) parts.push_back(event.detail);
  return fmt::format("{}", fmt::join(parts, ", "));
}

Style style_of_verdict(GroupVerdict::State state) {
  using Group = GroupVerdict::State;
  if (state == Group::consumed) return Style::good;
  if (state == Group::dead_letter) return Style::bad;
  return state == Group::retrying || state == Group::unknown ? Style::warning : Style::plain;
}

std::string traced_text(const Terminal& terminal, const TracedMessage& message) {
  std::vector<Fact> head{{"Message", message.msg_id}, {"Topic", {message.topic, Style::accent}}};
  if (!message.keys.empty()) {
    head.push_back({"Keys", fmt::format("{}", fmt::join(message.keys, " "))});
  }
  if (!message.tags.empty()) head.push_back({"Tags", message.tags});

  Table events(
      terminal,
      {{"TIME", Column::fixed}, {"EVENT", Column::fixed}, {"GROUP"}, {"DETAILS", Column::prose}});
  for (const TraceEvent& event : message.events) {
    events.add({zoned_time(event.time), name_of(event.kind),
                event.group.empty() ? "-" : event.group, event_details(event)});
  }

  std::vector<Fact> verdicts{
      {"State", fmt::format("{}: {}", name_of(message.state), message.reason)}};
  for (const GroupVerdict& verdict : message.groups) {
    verdicts.push_back({"Group " + printable(verdict.group),
                        {fmt::format("{}: {}", name_of(verdict.state), verdict.reason),
                         style_of_verdict(verdict.state)}});
  }
  return fact_lines(terminal, head) + '\n' + events.take() + '\n' + fact_lines(terminal, verdicts);
}

class TraceCommand : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.parsed("-k,--key", "KEY", "With exactly this key, or UNIQ_KEY", query_.key, parse_text);
    options.parsed("--id", "ID", "With this msgId, or the offsetMsgId of any copy", query_.id,
                   parse_name);
    options.parsed("-t,--topic", "TOPIC", "The topic that it was sent to", query_.topic,
                   parse_name);
    options.number("--last", "N", "Only this number of the newest messages (default 100)",
                   query_.last, 1, kMostTracedMessages);
  }

  Exit run(Console& console) override {
    const TraceReport report = trace_messages(store_.path, query_, store_.options(console));
    if (store_.json) {
      console.print(json_line(report));
    } else {
      print_text(console, report);
    }
    if (report.has_more && !report.messages.empty()) {
      console.flush();
      console.warn(fmt::format("traced only the newest {}; use --last, -t or --id for others",
                               counted(std::ssize(report.messages), "message")));
    }
    return report_selection(console, report.selection);
  }

 private:
  static void print_text(Console& console, const TraceReport& report) {
    const char* separator = "";
    for (const TracedMessage& message : report.messages) {
      console.print(separator + traced_text(console.terminal(), message));
      separator = "\n";
    }
    std::vector<Fact> notes;
    notes.reserve(report.notes.size());
    for (const std::string& note : report.notes) notes.push_back({"Note", {note, Style::dim}});
    if (!notes.empty()) console.print('\n' + fact_lines(console.terminal(), notes));
  }

  StoreArguments store_;
  TraceQuery query_;
};

}  // namespace

CommandInfo trace_command() {
  return {"trace", "Show what happened to a message, for each group",
          "  mqstore trace ~/store -k order-17\n"
          "  mqstore trace ~/store -k user-21 -t orders --last 3\n"
          "  mqstore trace ~/store --id 7F00000100002A9F0000000000000000 --json\n",
          CommandInfo::Kind::reads, make_command<TraceCommand>};
}

}  // namespace mqstore::cli
