#pragma once

#include <set>
#include <string>

#include "libstore/io/seam.hpp"

namespace mqstore::io {

/// Remembers what has changed without holding it open, and makes all of it durable at once.
class SyncSet {
 public:
  /// Everything added lies on the file system of `root`, if it comes to syncing that as a whole.
  explicit SyncSet(Path root) : root_(std::move(root)) {}

  void add_file(const Path& file) { remember(files_, file); }
  void add_directory(const Path& directory) { remember(directories_, directory); }
  /// A directory with all that is below it, whoever wrote that.
  void add_tree(const Path& directory);
  /// Whatever has been removed since it was added is passed over.
  void sync();

 private:
  void remember(std::set<std::string>& paths, const Path& path);

  Path root_;
  std::set<std::string> files_, directories_;
  bool overflowed_ = false;
};

}  // namespace mqstore::io
