#pragma once

#include <filesystem>
#include <optional>

#include "cli/framework/command.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore::cli {

/// What every command on a store takes: STORE, -c, -j, --json, and for writers --wait.
struct StoreArguments {
  /// Call it first, so that STORE is the first positional argument.
  void declare(Options& declared, CommandInfo::Kind kind = CommandInfo::Kind::reads);

  /// With warnings and progress going to `console`.
  [[nodiscard]] StoreOptions options(Console& console) const;

  std::filesystem::path path;
  bool json = false;

 private:
  StoreOptions options_;
};

}  // namespace mqstore::cli
