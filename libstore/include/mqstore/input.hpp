#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/message.hpp"

namespace mqstore {

/// Messages in files or pipes, for Writer::append_input() and send_input(). Blank lines, a byte
/// order mark and CRLF make no difference. A line, or a raw file, may have up to 32 MiB.
struct Input {
  enum class Format {
    json_lines,  ///< One message object a line, as dump_messages() writes them.
    lines,       ///< One body a line. Needs `topic`.
    raw,         ///< Each file is one body. Needs `topic`.
  };

  std::vector<std::string> files;  ///< "-" is standard input.
  Format format = Format::json_lines;
  bool null_separated = false;  ///< For Format::lines: bodies end in NUL, not in a line break.

  /// These apply to every message, and replace what a message object says itself.
  std::optional<std::string> topic;
  std::optional<std::int32_t> queue_id;
  Properties properties;

  // Each callback may be empty, and may be called on any thread.
  /// Gets the file, line and cause of each line that is skipped. If empty, the first bad line is
  /// an error of kind bad_input.
  std::function<void(std::string_view text)> on_bad_line;
  /// Gets the first line of each file of lines, and may refuse the file by throwing Error.
  std::function<void(std::string_view line)> check_first_line;
  /// The total is 0 if some of the input is a pipe.
  std::function<void(std::int64_t done_bytes, std::int64_t total_bytes)> on_progress;
};

}  // namespace mqstore
