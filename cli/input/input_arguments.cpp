#include "cli/input/input_arguments.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"

namespace mqstore::cli {

void InputArguments::declare(Options& options) {
  options.list("FILE", "", "Input files (default, or -: standard input)", files);
  options.choice<InputFormat>(
      "--input",
      "lines: one body a line (default with -t); jsonl: one message object a line (default "
      "without); raw: each file is one body",
      asked_format_,
      {{"lines", InputFormat::lines}, {"jsonl", InputFormat::jsonl}, {"raw", InputFormat::raw}});
  options.flag("--null", "Bodies end in NUL instead of a line break", null_separated);
  options.text("-t,--topic", "TOPIC", "The topic of every message", overrides.topic);
  options.number<std::int32_t>("-q,--queue", "N", "The queue id of every message",
                               overrides.queue_id);
  options.text("--tags", "TAG", "The tag of every message", tags_);
  options.list("-k,--key", "KEY", "A key for every message; may be repeated", keys_);
  options.list("--property", "K=V", "A property for every message; may be repeated", properties_);
  options.flag("--skip-bad", "Report bad lines, go on, and exit 4", skip_bad);
}

void InputArguments::complete() {
  format = asked_format_.value_or(overrides.topic ? InputFormat::lines : InputFormat::jsonl);
  format_was_guessed = !asked_format_;
  if (format != InputFormat::jsonl && !overrides.topic) {
    fail(ErrorKind::bad_input, "--input lines and --input raw need a topic; give -t");
  }
  if (null_separated && format != InputFormat::lines) {
    fail(ErrorKind::bad_input, "--null goes with --input lines and -t");
  }
  if (overrides.topic) check_topic_name(*overrides.topic);

  for (const std::string& pair : properties_) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) reject_value(pair, "a property of the form NAME=VALUE");
    overrides.properties[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  if (tags_) overrides.properties[std::string(property::kTags)] = *tags_;
  if (!keys_.empty()) {
    overrides.properties[std::string(property::kKeys)] = fmt::format("{}", fmt::join(keys_, " "));
  }
  std::ignore = encode_properties(overrides.properties);

  if (files.empty()) files = {"-"};
  for (const std::string& file : files) {
    if (file == "-") continue;
    if (::access(file.c_str(), R_OK) != 0) io::fail_with_errno("read", file);
    if (io::status_of(file).value_or(io::FileStatus{}).is_directory) {
      fail(ErrorKind::bad_input, "{} is a directory; name the files in it", file);
    }
  }
}

}  // namespace mqstore::cli
