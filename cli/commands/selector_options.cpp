#include "cli/commands/selector_options.hpp"

#include "cli/text/human.hpp"
#include "formats/failure.hpp"
#include "libstore/search/miss.hpp"

namespace mqstore::cli {

void SelectorOptions::declare(Options& options) {
  Selection& s = selection_;
  options.parsed("-t,--topic", "TOPIC", "Only this topic", s.topic, parse_name);
  options.number<std::int32_t>("-q,--queue", "N", "Only this queue id", s.queue_id);
  options.number<QueueOffset>("-o,--offset", "FROM", "From this offset of each queue",
                              s.from_offset);
  options.time("-b,--begin", "Stored at or after TIME", s.begin);
  options.time("-e,--end", "Stored at or before TIME", s.end);
  options.parsed("-k,--key", "KEY", "With exactly this key, or UNIQ_KEY", s.key, parse_text);
  options.parsed("--id", "ID", "With this msgId or offsetMsgId", s.id, parse_name);
  options.number<LogOffset>("--at", "LOG_OFFSET", "The record that starts here", s.at);
  options.text("--tags", "EXPRESSION", "A tag subscription: 'A || B'", s.tags);
  options.parsed("--where", "SQL92", "A subscription by properties", s.where, parse_text);
  options.parsed("--grep", "REGEX", "With a body that this matches", s.grep, parse_text);
  options.parsed("-g,--group", "GROUP", "The group for --unconsumed", s.unconsumed_by, parse_name);
  options.flag("--unconsumed", "The group's backlog, with its retries", unconsumed_);
  options.flag("--pending", "Delayed, timer and half messages that still wait", s.pending);
  options.number("--limit", "N", "Only the first N", s.limit);
  options.number("--last", "N", "Only the last N", s.last);
  options.flag("--scan", "Trust only the log: use no queue or index", s.scan);
}

Selection SelectorOptions::selection() const {
  if (unconsumed_ == selection_.unconsumed_by.empty()) {
    fail(ErrorKind::bad_input, "-g GROUP and --unconsumed go together");
  }
  return selection_;
}

Exit report_selection(Console& console, const CommitLog& log, const Selection& selection,
                      const SelectionSummary& summary) {
  console.flush();
  if (summary.filter_errors > 0) {
    console.warn(fmt::format(
        "skipped {} on which --where fails, as a broker would: a property does not read as the "
        "type that it is compared with",
        counted(summary.filter_errors, "message")));
  }
  const bool missed = summary.messages == 0 && selection.limit != 0 && selection.last != 0;
  const Miss miss =
      missed ? explain_miss(log, selection) : Miss{explain_late_start(log, selection)};
  if (!miss.why.empty()) console.note(miss.why);
  if (summary.damaged_places > 0 || summary.undecodable_bodies > 0 || miss.is_damage) {
    return Exit::incomplete;
  }
  return missed && is_look_up(selection) ? Exit::no : Exit::ok;
}

}  // namespace mqstore::cli
