#pragma once

#include <cstdlib>
#include <string_view>

namespace mqstore::cli {

/// Empty if it is not set. The program never changes its environment, so any thread may ask.
[[nodiscard]] inline std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

}  // namespace mqstore::cli
