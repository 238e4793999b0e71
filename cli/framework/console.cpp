#include "cli/framework/console.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "cli/text/human.hpp"
#include "cli/text/width.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kBufferBytes = 64 * kKiB, kBarCells = 30;
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool write_all(int descriptor, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = ::write(descriptor, data.data(), data.size());
    if (written >= 0) {
      data.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Whoever shares the pipe may have made it non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace

void fail_with_errno(std::string_view action, std::string_view name) {
  const int error = errno;
  const bool is_full = error == ENOSPC || error == EDQUOT;
  fail(ErrorKind::io, "cannot {} {}: {}{}", action, printable(name),
       std::generic_category().message(error),
       is_full ? "; free some space and run the command again" : "");
}

void Console::write_output(std::string_view data) {
  if (output_.is_screen()) erase_progress();
  if (write_all(STDOUT_FILENO, data)) return;
  if (errno == EPIPE) throw ClosedOutput();
  fail_with_errno("write", "standard output");
}

void Console::print(std::string_view data) {
  const std::lock_guard lock(mutex_);
  if (pending_.size() + data.size() < kBufferBytes) {
    pending_ += data;
    return;
  }
  write_output(std::exchange(pending_, {}));
  write_output(data);
}

void Console::flush() {
  const std::lock_guard lock(mutex_);
  erase_progress();
  write_output(std::exchange(pending_, {}));
}

void Console::remark(std::string_view label, Style style, std::string_view text) {
  std::string lines = "mqstore: " + errors_.paint(style, label);
  do {
    lines += printable(take_until(text, '\n')) + '\n';
  } while (!text.empty());
  const std::lock_guard lock(mutex_);
  erase_progress();
  write_all(STDERR_FILENO, lines);
}

void Console::read_error(std::string_view file, std::int64_t offset) {
  constexpr int kMostShown = 20;
  if (++read_errors_ > kMostShown) return;
  warn(fmt::format("the disk fails to read {} at byte {}; see 'mqstore verify'", printable(file),
                   offset));
}

void Console::erase_progress() {
  if (std::exchange(progress_shown_, false)) write_all(STDERR_FILENO, kEraseLine);
}

void Console::progress(std::int64_t done_bytes, std::int64_t total_bytes) {
  if (!errors_.is_screen()) return;
  const std::lock_guard lock(mutex_);
  if (Clock::now() < next_progress_) return;
  next_progress_ = Clock::now() + std::chrono::milliseconds(100);

  std::string line = human_size(done_bytes);
  if (total_bytes > 0) {
    const double share =
        std::min(1.0, static_cast<double>(done_bytes) / static_cast<double>(total_bytes));
    const std::string cells = draw_bar(share, kBarCells);
    line = fmt::format("[{}{}] {:3.0f}%  {} of {}", cells,
                       std::string(kBarCells - display_width(cells), ' '), share * 100, line,
                       human_size(total_bytes));
  }
  write_all(STDERR_FILENO, std::string(kEraseLine) + cut_end(line, errors_.columns - 1));
  progress_shown_ = true;
}

}  // namespace mqstore::cli
