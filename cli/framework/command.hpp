#pragma once

#include <memory>
#include <string_view>

#include "cli/framework/console.hpp"
#include "cli/framework/options.hpp"

namespace mqstore::cli {

enum class Exit {
  ok = 0,
  no = 1,  ///< It ran, and the answer is no.
  failed = 2,
  in_use = 3,
  incomplete = 4,  ///< Done, but damage or bad lines were skipped.
};

/// One subcommand: it declares options that fill its members, calls the library, and prints.
/// Errors are thrown, and reported by the framework.
class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Options& options) = 0;
  virtual Exit run(Console& console) = 0;
};

struct CommandInfo {
  enum class Kind {
    reads,   ///< A closed standard output ends it quietly.
    writes,  ///< A closed standard output is a failure.
  };

  std::string_view name, summary;
  std::string_view examples;  ///< Indented lines for --help.
  Kind kind = Kind::reads;
  std::unique_ptr<Command> (*make)() = nullptr;
};

template <typename Concrete>
std::unique_ptr<Command> make_command() {
  return std::make_unique<Concrete>();
}

}  // namespace mqstore::cli
