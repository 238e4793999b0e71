#pragma once

#include <cstdint>
#include <string>

#include "cli/input/input_arguments.hpp"
#include "formats/buffer.hpp"

namespace mqstore::cli {

/// The longest input line, or raw file.
inline constexpr std::size_t kMaxLineBytes = 32 * kMiB;

/// Whole lines of one input file, followed by MessageJsonReader's padding.
struct InputBlock {
  Buffer bytes;
  std::string source;          ///< The file's name, for messages.
  bool starts_source = false;  ///< Line numbers start again here.
  bool is_too_long = false;    ///< It stands for one line beyond kMaxLineBytes, and has no bytes.
};

/// Cuts the input into blocks of about a MiB, or of whatever a slow pipe has brought so far.
class BlockReader {
 public:
  explicit BlockReader(const InputArguments& arguments);
  BlockReader(const BlockReader&) = delete;
  BlockReader& operator=(const BlockReader&) = delete;
  ~BlockReader() { close_source(); }

  /// Waits for at least one whole line. False at the end of the input, on an interrupt, or after
  /// wake_waiters().
  bool next(InputBlock& block);

  /// Of all input; 0 if some of it is a pipe.
  [[nodiscard]] std::int64_t total_bytes() const { return total_bytes_; }
  /// Whether it stopped before the end of the input.
  [[nodiscard]] bool was_cut_off() const { return cut_off_; }

 private:
  bool open_source();
  void close_source();
  bool fill(InputBlock& block);
  /// Adds what one read brings. False at the end of the source.
  bool read_more(Buffer& bytes);
  [[nodiscard]] bool has_more_now() const;

  const InputArguments& arguments_;
  char separator_;
  std::size_t next_file_ = 0;
  int descriptor_ = -1;
  std::string source_;
  std::string carried_;  ///< The start of a line whose end has not come yet.
  bool at_start_ = false, discarding_ = false, cut_off_ = false;
  std::int64_t total_bytes_ = 0;
};

}  // namespace mqstore::cli
