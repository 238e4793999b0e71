#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/framework/console.hpp"
#include "cli/input/block_reader.hpp"

namespace mqstore::cli {

/// A line that was not taken. Lines count from 1 within their block.
struct BadLine {
  std::int64_t line = 0;
  std::string cause;
};

struct ParsedBlock {
  std::int64_t lines = 0;
  /// Without --skip-bad, parsing stops at the first.
  std::vector<BadLine> bad_lines;
};

/// Turns blocks into messages. Blank lines, a byte order mark and CRLF make no difference. Use one
/// per thread.
class BlockParser {
 public:
  /// If it throws bad_input, the line counts as bad. The draft lasts for the call.
  using Take = std::function<void(const MessageDraft& draft, std::int64_t line)>;

  explicit BlockParser(const InputArguments& arguments);

  /// Throws bad_input for what concerns the whole file, such as UTF-16.
  [[nodiscard]] ParsedBlock parse(const InputBlock& block, const Take& take);

 private:
  [[nodiscard]] std::string_view check_start(const InputBlock& block) const;
  void take_line(std::string_view line, std::int64_t number, const Take& take);

  const InputArguments& arguments_;
  MessageJsonReader json_;
  std::string plain_properties_;
};

/// Reports bad lines by their numbers in the file. It gets every block, in order.
class BadLineReport {
 public:
  BadLineReport(const InputArguments& arguments, Console& console)
      : arguments_(arguments), console_(console) {}

  /// With --skip-bad it warns of each bad line; otherwise it throws bad_input for the first.
  void add(const InputBlock& block, ParsedBlock parsed);
  [[nodiscard]] std::int64_t skipped() const { return skipped_; }

 private:
  const InputArguments& arguments_;
  Console& console_;
  std::int64_t lines_before_ = 0, skipped_ = 0;
};

}  // namespace mqstore::cli
