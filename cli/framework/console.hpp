#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "cli/text/terminal.hpp"
#include "mqstore/error.hpp"

namespace mqstore::cli {

/// Throws an io Error: "cannot ACTION NAME: " and the text of errno.
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view name);

/// Whoever read our standard output has gone.
class ClosedOutput : public Error {
 public:
  ClosedOutput() : Error(ErrorKind::io, "standard output was closed") {}
};

/// Data goes to standard output, and all else to standard error. Safe from several threads.
class Console {
 public:
  /// Standard output's.
  [[nodiscard]] const Terminal& terminal() const { return output_; }

  /// Buffered. This and flush() throw ClosedOutput, or an io Error for any other failure.
  void print(std::string_view data);
  void flush();

  /// Each writes one line. Control characters other than line breaks are escaped.
  void note(std::string_view text) { remark("", Style::plain, text); }
  void warn(std::string_view text) { remark("warning: ", Style::warning, text); }
  void error(std::string_view text) { remark("error: ", Style::bad, text); }

  /// Warns of the first few. After any, a command that would have succeeded is incomplete.
  void read_error(std::string_view file, std::int64_t offset);
  [[nodiscard]] bool has_read_errors() const { return read_errors_ > 0; }

  /// Draws a bar, on a terminal and once the work has taken a moment. A total of 0 is unknown.
  void progress(std::int64_t done_bytes, std::int64_t total_bytes);

 private:
  using Clock = std::chrono::steady_clock;

  void remark(std::string_view label, Style style, std::string_view text);
  void write_output(std::string_view data);
  void erase_progress();

  Terminal output_ = Terminal::of(stdout), errors_ = Terminal::of(stderr);
  std::mutex mutex_;
  std::string pending_;
  Clock::time_point next_progress_ = Clock::now() + std::chrono::milliseconds(300);
  std::atomic<int> read_errors_ = 0;
  bool progress_shown_ = false;
};

}  // namespace mqstore::cli
