#pragma once

#include <string>
#include <vector>

#include "cli/framework/command.hpp"
#include "mqstore/selection.hpp"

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

}  // namespace mqstore::cli
