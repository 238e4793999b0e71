#include "cli/commands/selector_options.hpp"

#include <fmt/core.h>

#include "cli/commands/key_list.hpp"
#include "cli/text/human.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"

namespace mqstore::cli {

void SelectorOptions::declare(Options& options) {
  Selection& s = selection_;
  options.repeated("-t,--topic", "TOPIC", "Only this topic; may be repeated", s.topic,
                   s.other_topics, parse_name);
  options.number<std::int32_t>("-q,--queue", "N", "Only this queue id", s.queue_id);
  options.number<QueueOffset>("-o,--offset", "FROM", "From this queue offset of each queue",
                              s.from_offset);
  options.time("-b,--begin", "Stored at or after TIME", s.begin);
  options.time("-e,--end", "Stored at or before TIME", s.end, &NamedTime::last);
  options.repeated("-k,--key", "KEY", "With exactly this key, or UNIQ_KEY; may be repeated", s.key,
                   s.other_keys, parse_text);
  options.parsed("--keys-from", "FILE", "With one of these keys, one per line (-: standard input)",
                 listed_keys_, read_key_list);
  options.parsed("--id", "ID", "With this msgId or offsetMsgId", s.id, parse_name);
  options.number<LogOffset>("--at", "LOG_OFFSET", "The record that starts at this CommitLog offset",
                            s.at);
  options.parsed("--tags", "EXPRESSION", "A tag subscription: 'A || B'", s.tags,
                 [this](std::string_view text) {
                   has_blank_tags_ = trim(text).empty();
                   return std::string(text);
                 });
  options.parsed("--where", "SQL92", "A filter on properties, and on body.a.b of JSON", s.where,
                 parse_text);
  options.parsed("--grep", "REGEX", "With a body that matches this regular expression", s.grep,
                 parse_text);
  options.parsed("--encoding", "NAME", "The bodies' character set, such as GBK", s.encoding,
                 parse_name);
  options.repeated("-g,--group", "GROUP", "The group for --unconsumed; may be repeated",
                   s.unconsumed_by, s.other_groups, parse_name);
  options.flag("--unconsumed", "The group's backlog, with its retries", unconsumed_);
  options.flag("--pending", "Delayed, timer and half messages that are still pending", s.pending);
  options.number("--limit", "N", "Only the first N", s.limit);
  options.number("--last", "N", "Only the last N", s.last);
  options.flag("--scan", "Read only the CommitLog; use no ConsumeQueue or IndexFile", s.scan);
}

Selection SelectorOptions::selection() const {
  if (unconsumed_ == selection_.unconsumed_by.empty()) {
    fail(ErrorKind::bad_input, "-g GROUP and --unconsumed must be used together");
  }
  Selection selection = selection_;
  for (const std::string& key : listed_keys_) {
    (selection.key.empty() ? selection.key : selection.other_keys.emplace_back()) = key;
  }
  return selection;
}

Exit report_selection(Console& console, const SelectionReport& report) {
  console.flush();
  if (report.filter_errors > 0) {
    console.warn(fmt::format(
        "skipped {} on which --where fails, as a broker would: a value cannot be converted to the "
        "type that it is compared with, or a body is not standard JSON in its --encoding",
        counted(report.filter_errors, "message")));
  }
  if (!report.note.empty()) console.note(report.note);
  if (report.damaged_places > 0 || report.undecodable_bodies > 0) return Exit::incomplete;
  return report.not_found ? Exit::no : Exit::ok;
}

}  // namespace mqstore::cli
