#pragma once

#include <optional>
#include <string>

#include "libstore/io/store_lock.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

/// A directory that a store is being copied into. It keeps other copiers out, and from write_mark()
/// until finish() it has Store::unfinished_copy_mark().
class UnfinishedCopy {
 public:
  /// Throws bad_input if `root` lies inside `source`, or holds anything but an unfinished copy.
  static void check_place(const Store& source, const Path& root);

  /// Checks the place, and durably makes the directory. `source` must outlive it.
  UnfinishedCopy(const Store& source, Path root);

  /// What an earlier run has left in the mark.
  [[nodiscard]] std::optional<std::string> read_mark() const;
  /// Durably, in one step.
  void write_mark(std::string_view text) const;
  /// Removes the mark, in one step.
  void finish();

 private:
  const Store& source_;
  Path root_;
  std::optional<io::StoreLock> lock_;
};

}  // namespace mqstore
