#include "cli/commands/shared_options.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands/key_list.hpp"
#include "cli/text/human.hpp"
#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"

namespace mqstore::cli {
namespace {

void refuse_dump_output(std::string_view line) {
  const auto has = [line](std::string_view field) {
    return line.find(field) != std::string_view::npos;
  };
  if (line.starts_with('{') && has("\"topic\"") && has("\"queueOffset\"") &&
      has("\"commitLogOffset\"")) {
    fail(ErrorKind::bad_input,
         "this looks like the output of dump. Give --input jsonl to take the messages that it "
         "describes, or --input lines to take each line as a body");
  }
}

}  // namespace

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

void InputOptions::declare(Options& options) {
  options.list("FILE", "", "Input files (default, or -: standard input)", input_.files);
  options.choice<Input::Format>("--input",
                                "lines: one body per line (default with -t); jsonl: one message "
                                "object per line (default without); raw: each file is one body",
                                format_,
                                {{"lines", Input::Format::lines},
                                 {"jsonl", Input::Format::json_lines},
                                 {"raw", Input::Format::raw}});
  options.flag("--null", "Bodies end in NUL instead of a line break", input_.null_separated);
  options.text("-t,--topic", "TOPIC", "The topic of every message", input_.topic);
  options.number<std::int32_t>("-q,--queue", "N", "The queue id of every message", input_.queue_id);
  options.text_or_empty("--tags", "TAG", "The tag of every message", tags_);
  options.list("-k,--key", "KEY", "A key for every message; may be repeated", keys_);
  options.list("--property", "K=V", "A property for every message; may be repeated", properties_);
  options.flag("--skip-bad", "Report bad lines, continue, and exit 4", skip_bad_);
}

const Input& InputOptions::input(Console& console) {
  input_.format = format_.value_or(input_.topic ? Input::Format::lines : Input::Format::json_lines);
  if (input_.format != Input::Format::json_lines && !input_.topic) {
    fail(ErrorKind::bad_input, "--input lines and --input raw need a topic; give -t");
  }
  if (input_.null_separated && input_.format != Input::Format::lines) {
    fail(ErrorKind::bad_input, "--null needs --input lines and -t");
  }
  if (input_.topic) check_topic_name(*input_.topic);

  for (const std::string& pair : properties_) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) reject_value(pair, "a property of the form NAME=VALUE");
    input_.properties[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  if (tags_) input_.properties[std::string(property::kTags)] = *tags_;
  if (!keys_.empty()) {
    input_.properties[std::string(property::kKeys)] = fmt::format("{}", fmt::join(keys_, " "));
  }
  std::ignore = encode_properties(input_.properties);

  if (input_.files.empty()) input_.files = {"-"};
  for (const std::string& file : input_.files) {
    if (file == "-") continue;
    if (::access(file.c_str(), R_OK) != 0) fail_with_errno("read", file);
    if (std::filesystem::is_directory(file)) {
      fail(ErrorKind::bad_input, "{} is a directory; name the files in it", file);
    }
  }

  if (!format_ && input_.topic) input_.check_first_line = refuse_dump_output;
  if (skip_bad_) {
    input_.on_bad_line = [this, &console](std::string_view text) {
      console.warn(text);
      ++skipped_;
    };
  }
  input_.on_progress = [&console](auto done, auto total) { console.progress(done, total); };
  return input_;
}

void declare_hot_window(Options& options, HotWindow& window) {
  options.size("--memory", "The broker host's memory (default: this host's)", window.memory_bytes);
  options.number<int>("--ratio", "PERCENT", "accessMessageInMemoryMaxRatio (default 40)",
                      window.ratio_percent, 0, 100);
}

void declare_index_shape(Options& options, IndexShape& shape) {
  options.number<std::int32_t>("--index-slots", "N", "Slots in an IndexFile (maxHashSlotNum)",
                               shape.slots, 1);
  options.number<std::int32_t>("--index-entries", "N", "Entries in an IndexFile (maxIndexNum)",
                               shape.entries, 2);
}

}  // namespace mqstore::cli
