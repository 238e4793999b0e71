#pragma once

#include <cerrno>
#include <optional>

#include "libstore/io/seam.hpp"

// Comparing paths that may be spelled in different ways.
namespace mqstore::io {

/// Throws an io Error where std::filesystem would throw: in a working directory that was deleted.
[[nodiscard]] inline Path absolute(const Path& path) {
  std::error_code error;
  Path result = std::filesystem::absolute(path, error);
  if (!error) return result;
  errno = error.value();
  fail_with_errno("find the working directory for", path);
}

/// Absolute, with no ".", ".." or final slash. Links stay as they are.
[[nodiscard]] inline Path normal(const Path& path) {
  const Path result = io::absolute(path).lexically_normal();
  return result.has_filename() ? result : result.parent_path();
}

/// With its links followed, as far as it exists.
[[nodiscard]] inline Path resolved(const Path& path) {
  std::error_code error;  // Through /proc/PID/root, a path exists and its links lead nowhere.
  const Path real = std::filesystem::weakly_canonical(io::absolute(path), error);
  return normal(error ? path : real);
}

/// The way from `directory` down to `path`, by their names alone; nothing if `path` lies elsewhere.
[[nodiscard]] inline std::optional<Path> relative_within(const Path& path, const Path& directory) {
  Path relative = normal(path).lexically_relative(normal(directory));
  if (relative.empty() || *relative.begin() == "..") return std::nullopt;
  return relative;
}

}  // namespace mqstore::io
