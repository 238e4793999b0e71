#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/buffer.hpp"
#include "formats/message_json_reader.hpp"
#include "mqstore/input.hpp"

// Turns an Input into messages. Blocks are read in turn, may be parsed on many threads, and are
// then finished in the order of reading.
namespace mqstore {

/// Whole lines of one input file, followed by MessageJsonReader's padding.
struct InputBlock {
  /// A line that was not taken. Lines count from 1 within their block.
  struct BadLine {
    std::int64_t line = 0;
    std::string cause;
  };

  Buffer bytes;
  std::string source;          ///< The file's name, for messages.
  bool starts_source = false;  ///< Line numbers start again here.
  bool is_too_long = false;    ///< It stands for one line that is too long, and has no bytes.
  std::int64_t lines = 0;      ///< Set by the parser, as are the bad lines.
  std::vector<BadLine> bad_lines;
};

/// Cuts the input into blocks of about a MiB, or of whatever a slow pipe has brought so far.
/// read_block() and finish_block() may run at the same time.
class InputReader {
 public:
  /// `stop_asked` is called before each read, and many times a second during a wait.
  InputReader(const Input& input, std::function<bool()> stop_asked);
  InputReader(const InputReader&) = delete;
  InputReader& operator=(const InputReader&) = delete;
  ~InputReader() { close_source(); }

  /// Waits for at least one whole line. False at the end of the input, or if asked to stop.
  bool read_block(InputBlock& block);
  /// Reports progress and the block's bad lines. Throws bad_input unless those are to be skipped.
  void finish_block(InputBlock& block);

  /// The file and its line number, for a line of the next block to be finished.
  [[nodiscard]] std::string locate(const InputBlock& block, std::int64_t line) const;
  /// Whether a stop left a file half read. For a pipe, a stop is a normal end.
  [[nodiscard]] bool stopped_early() const { return stopped_ && bytes_done_ < total_bytes_; }

 private:
  bool open_source();
  void close_source();
  bool fill(InputBlock& block);
  /// Adds what one read brings. False at the end of the source.
  bool read_more(Buffer& bytes);
  /// False if none comes in time, or if asked to stop.
  bool wait_for_bytes(int timeout_ms);

  const Input& input_;
  std::function<bool()> stop_asked_;
  char separator_;
  std::size_t next_file_ = 0;
  int descriptor_ = -1;
  std::string source_;
  std::string carried_;  ///< The start of a line whose end has not come yet.
  bool at_start_ = false, discarding_ = false, stopped_ = false;
  std::int64_t total_bytes_ = 0, bytes_done_ = 0, lines_done_ = 0;
};

/// Turns blocks into messages. Use one per thread.
class InputParser {
 public:
  /// If it throws bad_input, the line counts as bad. The draft is valid during the call.
  using Take = std::function<void(const MessageDraft& draft, std::int64_t line)>;

  explicit InputParser(const Input& input);

  /// Stops at the first bad line, unless those are to be skipped. Throws bad_input for what
  /// concerns the whole file, such as UTF-16.
  void parse(InputBlock& block, const Take& take);

 private:
  [[nodiscard]] std::string_view check_start(const InputBlock& block) const;
  void take_line(std::string_view line, std::int64_t number, const Take& take);

  const Input& input_;
  MessageJsonReader json_;
  std::string plain_properties_;
};

}  // namespace mqstore
