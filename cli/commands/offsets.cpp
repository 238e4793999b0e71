#include "mqstore/offsets.hpp"

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/source_date.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"

namespace mqstore::cli {
namespace {

using Kind = OffsetEdit::Kind;
using std::to_string;

std::string to_text(const std::vector<GroupOffset>& rows, const Terminal& terminal) {
  if (rows.empty()) return "No consumer offsets.\n";
  Table table(terminal, {{"GROUP"},
                         {"TOPIC"},
                         {"Q", Column::number},
                         {"OFFSET", Column::number},
                         {"MAX", Column::number},
                         {"LAG", Column::number},
                         {"OLDEST", Column::number}});
  const Timestamp now = current_time();
  std::int64_t outside = 0;
  for (const GroupOffset& row : rows) {
    const bool is_outside = row.expired > 0 || row.offset > row.range.max;
    outside += is_outside ? 1 : 0;
    const std::string offset = row.committed ? to_string(row.offset.value) : "none";
    table.add({row.group, row.queue.topic, to_string(row.queue.queue_id),
               is_outside ? Cell("!" + offset, Style::bad) : Cell(offset),
               to_string(row.range.max.value),
               Cell(human_count(row.lag), row.lag > 0 ? Style::warning : Style::dim),
               row.oldest_unconsumed ? human_age(*row.oldest_unconsumed, now) : "-"});
  }
  if (outside == 0) return table.take();
  return table.take() + fmt::format("\n! Expired, or past the queue's end: {}. See --clamp.\n",
                                    counted(outside, "offset"));
}

Cell effect_of(const OffsetChange& change) {
  if (!change.before) return "new";
  if (change.before == change.after) return {"same", Style::dim};
  const QueueOffset from = std::min(std::max(*change.before, change.range.min), change.range.max);
  if (from == change.after) return "into range";
  if (from < change.after) return {"skips " + human_count(change.after - from), Style::warning};
  return "repeats " + human_count(from - change.after);
}

std::string to_text(const std::vector<OffsetChange>& rows, bool executed,
                    const Terminal& terminal) {
  Table table(terminal, {{"GROUP"},
                         {"TOPIC"},
                         {"Q", Column::number},
                         {"OLD", Column::number},
                         {"NEW", Column::number},
                         {"EFFECT", Column::fixed}});
  std::int64_t changed = 0;
  for (const OffsetChange& row : rows) {
    changed += row.before != row.after ? 1 : 0;
    table.add({row.group, row.queue.topic, to_string(row.queue.queue_id),
               row.before ? to_string(row.before->value) : "-", to_string(row.after.value),
               effect_of(row)});
  }
  const std::string text = rows.empty() ? "" : table.take() + "\n";
  if (changed == 0) return text + "Nothing to change.\n";
  if (executed) return text + fmt::format("Changed {}.\n", counted(changed, "offset"));
  return text + fmt::format("Nothing was written. Add --execute to change {}.\n",
                            counted(changed, "offset"));
}

class Offsets : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.note_every_time();
    options.parsed("-g,--group", "GROUP", "Only this group", edit_.filter.group, parse_name);
    options.parsed("-t,--topic", "TOPIC", "Only this topic", edit_.filter.topic, parse_name);
    options.number<std::int32_t>("-q,--queue", "N", "Only this queue id", edit_.filter.queue_id);
    options.add({"--set", "N|min|max", "Move the group to this offset", Option::Arity::one,
                 [this](const std::string& text) { take_target(text); }});
    options.add({"--to-time", "TIME", "Move it to the first message stored at or after TIME",
                 Option::Arity::one, [this, &options](const std::string& text) {
                   edit_.time = options.take_time(text, &NamedTime::first);
                   choose(Kind::to_time);
                 }});
    options.add({"--clamp", "", "Move out-of-range consumer offsets into their queue's range",
                 Option::Arity::flag,
                 [this](const std::string& /*text*/) { choose(Kind::clamp); }});
    options.add({"--merge-max", "OTHER",
                 "Raise consumer offsets to those of a replica, or of its offsets file",
                 Option::Arity::one, [this](const std::string& text) {
                   edit_.other_store = text;
                   choose(Kind::merge_max);
                 }});
    options.flag("--execute", "Write the change; without it, only show it", edit_.execute);
  }

  Exit run(Console& console) override {
    if (edits_) {
      const StoreOptions options = with_source_date(store_.options(console));
      print_changes(edit_offsets(store_.path, edit_, options), console);
    } else if (edit_.execute) {
      fail(ErrorKind::bad_input, "--execute needs --set, --to-time, --clamp or --merge-max");
    } else {
      const auto rows = read_offsets(store_.path, edit_.filter, store_.options(console));
      console.print(store_.json ? json_line(rows) : to_text(rows, console.terminal()));
    }
    return Exit::ok;
  }

 private:
  void print_changes(const std::vector<OffsetChange>& changes, Console& console) const try {
    console.print(store_.json ? json_line(changes, edit_.execute)
                              : to_text(changes, edit_.execute, console.terminal()));
    console.flush();
  } catch (const ClosedOutput& closed) {
    if (!edit_.execute) throw;
    fail(ErrorKind::io, "{}; the offsets have been written", closed.what());
  }

  void take_target(const std::string& text) {
    if (text == "min" || text == "earliest") return choose(Kind::to_min);
    if (text == "max" || text == "latest") return choose(Kind::to_max);
    const auto number = parse_decimal(text);
    if (!number) reject_value(text, "an offset, min or max");
    edit_.offset = {*number};
    choose(Kind::set);
  }

  void choose(Kind kind) {
    if (edits_)
      fail(ErrorKind::bad_input, "give only one of --set, --to-time, --clamp and --merge-max");
    edits_ = true;
    edit_.kind = kind;
  }

  StoreArguments store_;
  OffsetEdit edit_;
  bool edits_ = false;
};

}  // namespace

CommandInfo offsets_command() {
  return {"offsets", "Show consumer groups' lag, or move their offsets",
          "  mqstore offsets ~/store -g billing\n"
          "  mqstore offsets ~/store -g billing -t orders --to-time 2h\n"
          "  mqstore offsets ~/store -g billing -t orders -q 0 --set 120 --execute\n",
          CommandInfo::Kind::reads, make_command<Offsets>};
}

}  // namespace mqstore::cli
