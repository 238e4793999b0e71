#include "cli/commands/input_options.hpp"

#include <fmt/format.h>
#include <unistd.h>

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

}  // namespace mqstore::cli
