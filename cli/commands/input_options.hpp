#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/framework/command.hpp"
#include "mqstore/input.hpp"

namespace mqstore::cli {

/// Where messages come from and how to read them, for `append` and `send`.
class InputOptions {
 public:
  /// Declares the FILE arguments too.
  void declare(Options& options);
  /// Call it once, before anything is written. Throws bad_input.
  [[nodiscard]] const Input& input(Console& console);
  /// How many bad lines have been skipped.
  [[nodiscard]] std::int64_t skipped() const { return skipped_; }

 private:
  Input input_;
  std::optional<Input::Format> format_;
  std::optional<std::string> tags_;
  std::vector<std::string> keys_, properties_;
  bool skip_bad_ = false;
  std::int64_t skipped_ = 0;
};

}  // namespace mqstore::cli
