#pragma once

#include <functional>
#include <set>

#include "libstore/session/write_session.hpp"

namespace mqstore {

/// Knows what was there before a store was created, and can go back to that.
class StoreCreation {
 public:
  /// Construct it before anything is made. `store` must outlive this.
  explicit StoreCreation(const Store& store);

  /// For a store that `session` has created and closed. Does nothing if the log has a file, or if
  /// another writer waits. Files that a writer does not make are left.
  void undo(WriteSession& session) const;

 private:
  void remove_new_directories() const;

  const Store& store_;
  std::set<Path, std::greater<>> new_directories_;  ///< Each comes before its parent.
  bool had_settings_;
};

}  // namespace mqstore
