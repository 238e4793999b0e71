#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/framework/options.hpp"
#include "formats/message_json_reader.hpp"

namespace mqstore::cli {

enum class InputFormat { lines, jsonl, raw };

/// Where messages come from and how to read them, for `append` and `send`.
struct InputArguments {
  /// Declares the FILE arguments too.
  void declare(Options& options);
  /// Call it after parsing, before anything is written. Throws bad_input.
  void complete();

  std::vector<std::string> files;  ///< "-" is standard input.
  InputFormat format = InputFormat::jsonl;
  bool format_was_guessed = false;
  bool null_separated = false;
  bool skip_bad = false;
  MessageOverrides overrides;

 private:
  std::optional<InputFormat> asked_format_;
  std::optional<std::string> tags_;
  std::vector<std::string> keys_, properties_;
};

}  // namespace mqstore::cli
