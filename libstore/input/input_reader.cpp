#include "libstore/input/input_reader.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "formats/byte_order_mark.hpp"
#include "formats/text.hpp"
#include "libstore/io/seam.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kBlockBytes = kMiB, kMaxLineBytes = 32 * kMiB;
constexpr int kStopCheckMs = 50;
constexpr std::size_t kNone = std::string_view::npos;

}  // namespace

InputReader::InputReader(const Input& input, std::function<bool()> stop_asked)
    : input_(input),
      stop_asked_(std::move(stop_asked)),
      separator_(input.null_separated ? '\0' : '\n') {
  for (const std::string& file : input.files) {
    struct stat status {};
    const int result = file == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(file.c_str(), &status);
    if (result != 0 || !S_ISREG(status.st_mode)) {
      total_bytes_ = 0;
      break;
    }
    total_bytes_ += status.st_size;
  }
}

bool InputReader::open_source() {
  if (next_file_ == input_.files.size()) return false;
  const std::string& file = input_.files[next_file_++];
  source_ = file == "-" ? "standard input" : file;
  descriptor_ = file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) io::fail_with_errno("read", source_);
  ::fcntl(descriptor_, F_SETPIPE_SZ, kBlockBytes);  // A larger pipe means fewer, larger commits.
  at_start_ = true;
  discarding_ = false;
  return true;
}

void InputReader::close_source() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

bool InputReader::wait_for_bytes(int timeout_ms) {
  stopped_ = stopped_ || stop_asked_();
  pollfd readable{descriptor_, POLLIN, 0};
  return !stopped_ && ::poll(&readable, 1, timeout_ms) > 0;
}

bool InputReader::read_more(Buffer& bytes) {
  char* at = bytes.room(kBlockBytes);
  const ssize_t got = ::read(descriptor_, at, kBlockBytes);
  if (got < 0 && errno != EINTR && errno != EAGAIN) io::fail_with_errno("read", source_);
  if (got > 0) bytes.keep(at + got);
  return got != 0;
}

/// False if nothing came of the current source, which is then closed, or a stop was asked for.
bool InputReader::fill(InputBlock& block) {
  const bool whole_file = input_.format == Input::Format::raw;
  Buffer& bytes = block.bytes;
  bytes.append(std::exchange(carried_, {}));
  std::size_t lines_end = kNone;
  for (std::size_t searched = 0;
       lines_end == kNone || (bytes.size() < kBlockBytes / 2 && wait_for_bytes(0));) {
    while (lines_end == kNone && !wait_for_bytes(kStopCheckMs)) {
      if (stopped_) return false;
    }
    if (!read_more(bytes)) {
      close_source();
      return whole_file || !bytes.empty();
    }
    if (discarding_) {
      const std::size_t end = bytes.view().find(separator_);
      discarding_ = end == kNone;
      const std::string rest(discarding_ ? "" : bytes.view().substr(end + 1));
      bytes.clear();
      bytes.append(rest);
    }
    const std::size_t last = whole_file ? kNone : bytes.view().substr(searched).rfind(separator_);
    if (last != kNone) lines_end = searched + last + 1;
    searched = bytes.size();
    if (lines_end == kNone && bytes.size() > kMaxLineBytes) {
      bytes.clear();
      block.is_too_long = discarding_ = true;
      if (whole_file) close_source();
      return true;
    }
  }
  carried_ = bytes.view().substr(lines_end);
  bytes.truncate(lines_end);
  return true;
}

bool InputReader::read_block(InputBlock& block) {
  block.bytes.clear();
  block.is_too_long = false;
  while (!stopped_ && (descriptor_ >= 0 || open_source())) {
    if (!fill(block)) continue;
    block.source = source_;
    block.starts_source = std::exchange(at_start_, false);
    std::fill_n(block.bytes.room(MessageJsonReader::kPaddingBytes),
                MessageJsonReader::kPaddingBytes, ' ');
    return true;
  }
  return false;
}

void InputReader::finish_block(InputBlock& block) {
  std::sort(block.bad_lines.begin(), block.bad_lines.end(),
            [](const auto& a, const auto& b) { return a.line < b.line; });
  for (const InputBlock::BadLine& bad : block.bad_lines) {
    const std::string text = locate(block, bad.line) + ": " + bad.cause;
    if (!input_.on_bad_line) throw Error(ErrorKind::bad_input, text);
    input_.on_bad_line(text);
  }
  lines_done_ = (block.starts_source ? 0 : lines_done_) + block.lines;
  bytes_done_ += std::ssize(block.bytes.view());
  if (input_.on_progress) input_.on_progress(bytes_done_, total_bytes_);
}

std::string InputReader::locate(const InputBlock& block, std::int64_t line) const {
  if (input_.format == Input::Format::raw) return block.source;
  return fmt::format("{}, line {}", block.source, (block.starts_source ? 0 : lines_done_) + line);
}

InputParser::InputParser(const Input& input)
    : input_(input), json_({input.topic, input.queue_id, input.properties}) {
  if (input.format != Input::Format::json_lines && !input.topic) {
    fail(ErrorKind::bad_input, "an input of bodies needs a topic");
  }
  PropertyList properties;
  for (const auto& [name, value] : input.properties) properties.set(name, value);
  plain_properties_ = properties.encode();
}

std::string_view InputParser::check_start(const InputBlock& block) const try {
  std::string_view text = block.bytes.view();
  if (!block.starts_source || input_.null_separated || input_.format == Input::Format::raw) {
    return text;
  }
  text = without_byte_order_mark(text);
  std::string_view lines = trim(text);
  if (input_.check_first_line) input_.check_first_line(take_until(lines, '\n'));
  return text;
} catch (const Error& error) {
  fail(error.kind(), "{}: {}", block.source, error.what());
}

void InputParser::take_line(std::string_view line, std::int64_t number, const Take& take) {
  if (input_.format == Input::Format::json_lines) {
    // Files that were joined with cat have a mark on later lines too.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (line.find_first_not_of(" \t\r") != std::string_view::npos) take(json_.read(line), number);
    return;
  }
  if (input_.format == Input::Format::lines) {
    if (!input_.null_separated && line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) return;
  }
  take({input_.topic.value(), line, plain_properties_, input_.queue_id}, number);
}

void InputParser::parse(InputBlock& block, const Take& take) {
  block.lines = 0;
  block.bad_lines.clear();
  if (block.is_too_long) {
    block.bad_lines.push_back(
        {++block.lines, fmt::format("it is too large: the limit is {} MiB", kMaxLineBytes / kMiB)});
    return;
  }
  std::string_view rest = check_start(block);
  do {
    const std::string_view line = input_.format == Input::Format::raw
                                      ? std::exchange(rest, {})
                                      : take_until(rest, input_.null_separated ? '\0' : '\n');
    try {
      take_line(line, ++block.lines, take);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      block.bad_lines.push_back({block.lines, error.what()});
      if (!input_.on_bad_line) break;
    }
  } while (!rest.empty());
}

}  // namespace mqstore
