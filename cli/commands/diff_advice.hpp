#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mqstore/compare.hpp"

namespace mqstore::cli {

/// A command that prints a plan, or only reads.
struct NextCommand {
  /// Where the files do not tell which replica the other should follow, the operator must.
  enum class When { always, a_is_master, b_is_master, a_is_right, b_is_right };

  std::string line;  ///< Ready for a shell.
  When when = When::always;
};

struct ComparedPaths {
  std::filesystem::path a, b, broker_conf;
};

/// In the order in which to run them. Empty if no command would help.
[[nodiscard]] std::vector<NextCommand> next_commands(const Comparison& comparison,
                                                     const ComparedPaths& paths);

/// Sentences on what the verdict leaves out, or rests on.
[[nodiscard]] std::vector<std::string> limits_of(const Comparison& comparison);

}  // namespace mqstore::cli
