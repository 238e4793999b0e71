#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/framework/command.hpp"
#include "mqstore/input.hpp"
#include "mqstore/queues.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/selection.hpp"

// Options that several commands have in common.
namespace mqstore::cli {

/// The options that say which messages a command works on.
class SelectorOptions {
 public:
  void declare(Options& options);

  /// Throws bad_input for options that need each other.
  [[nodiscard]] Selection selection() const;
  /// Whether --tags was given with no text, which selects everything.
  [[nodiscard]] bool has_blank_tags() const { return has_blank_tags_; }

 private:
  Selection selection_;
  std::vector<std::string> listed_keys_;
  bool unconsumed_ = false, has_blank_tags_ = false;
};

/// Says what a finished search skipped, or why it found nothing, and gives the exit code for that.
Exit report_selection(Console& console, const SelectionReport& report);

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

void declare_hot_window(Options& options, HotWindow& window);
void declare_index_shape(Options& options, IndexShape& shape);

}  // namespace mqstore::cli
