#include "cli/input/block_parser.hpp"

#include <algorithm>

#include "formats/byte_order_mark.hpp"
#include "formats/text.hpp"

namespace mqstore::cli {
namespace {

bool is_dump_output(std::string_view line) {
  const auto has = [line](std::string_view field) {
    return line.find(field) != std::string_view::npos;
  };
  return line.starts_with('{') && has("\"topic\"") && has("\"queueOffset\"") &&
         has("\"commitLogOffset\"");
}

}  // namespace

BlockParser::BlockParser(const InputArguments& arguments)
    : arguments_(arguments), json_(arguments.overrides) {
  PropertyList properties;
  for (const auto& [name, value] : arguments.overrides.properties) properties.set(name, value);
  plain_properties_ = properties.encode();
}

std::string_view BlockParser::check_start(const InputBlock& block) const try {
  std::string_view text = block.bytes.view();
  if (!block.starts_source || arguments_.null_separated || arguments_.format == InputFormat::raw) {
    return text;
  }
  text = without_byte_order_mark(text);
  std::string_view lines = trim(text);
  if (arguments_.format == InputFormat::lines && arguments_.format_was_guessed &&
      is_dump_output(take_until(lines, '\n'))) {
    fail(ErrorKind::bad_input,
         "this looks like the output of dump. Give --input jsonl to take the messages that it "
         "describes, or --input lines to take each line as a body");
  }
  return text;
} catch (const Error& error) {
  fail(error.kind(), "{}: {}", block.source, error.what());
}

void BlockParser::take_line(std::string_view line, std::int64_t number, const Take& take) {
  if (arguments_.format == InputFormat::jsonl) {
    // Files that were joined with cat have a mark on later lines too.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (line.find_first_not_of(" \t\r") != std::string_view::npos) take(json_.read(line), number);
    return;
  }
  if (arguments_.format == InputFormat::lines) {
    if (!arguments_.null_separated && line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) return;
  }
  const MessageOverrides& all = arguments_.overrides;
  take({all.topic.value(), line, plain_properties_, all.queue_id}, number);
}

ParsedBlock BlockParser::parse(const InputBlock& block, const Take& take) {
  if (block.is_too_long) {
    return {1, {{1, fmt::format("it is too large: the limit is {} MiB", kMaxLineBytes / kMiB)}}};
  }
  ParsedBlock parsed;
  std::string_view rest = check_start(block);
  do {
    const std::string_view line = arguments_.format == InputFormat::raw
                                      ? std::exchange(rest, {})
                                      : take_until(rest, arguments_.null_separated ? '\0' : '\n');
    try {
      take_line(line, ++parsed.lines, take);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      parsed.bad_lines.push_back({parsed.lines, error.what()});
      if (!arguments_.skip_bad) break;
    }
  } while (!rest.empty());
  return parsed;
}

void BadLineReport::add(const InputBlock& block, ParsedBlock parsed) {
  if (block.starts_source) lines_before_ = 0;
  std::sort(parsed.bad_lines.begin(), parsed.bad_lines.end(),
            [](const BadLine& a, const BadLine& b) { return a.line < b.line; });
  for (const BadLine& bad : parsed.bad_lines) {
    const std::string text =
        arguments_.format == InputFormat::raw
            ? fmt::format("{}: {}", block.source, bad.cause)
            : fmt::format("{}, line {}: {}", block.source, lines_before_ + bad.line, bad.cause);
    if (!arguments_.skip_bad) throw Error(ErrorKind::bad_input, text);
    console_.warn(text);
    ++skipped_;
  }
  lines_before_ += parsed.lines;
}

}  // namespace mqstore::cli
