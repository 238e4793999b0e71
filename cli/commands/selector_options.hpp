#pragma once

#include "cli/framework/command.hpp"
#include "libstore/log/commit_log.hpp"
#include "mqstore/selection.hpp"

namespace mqstore::cli {

/// The options that say which messages a command works on.
class SelectorOptions {
 public:
  void declare(Options& options);

  /// Throws bad_input for options that need each other.
  [[nodiscard]] Selection selection() const;

 private:
  Selection selection_;
  bool unconsumed_ = false;
};

/// Says what a finished search skipped, or why it found nothing, and gives the exit code for that.
Exit report_selection(Console& console, const CommitLog& log, const Selection& selection,
                      const SelectionSummary& summary);

}  // namespace mqstore::cli
