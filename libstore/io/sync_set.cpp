#include "libstore/io/sync_set.hpp"

#include <unistd.h>

#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore::io {
namespace {

// Past this many paths, one sync of the file system is quicker than a disk flush for each.
constexpr std::size_t kMostSingleSyncs = 256;

}  // namespace

void SyncSet::remember(std::set<std::string>& paths, const Path& path) {
  if (overflowed_) return;
  paths.insert(path.native());
  overflowed_ = files_.size() + directories_.size() > kMostSingleSyncs;
}

void SyncSet::add_tree(const Path& directory) {
  add_directory(directory);
  for (const DirectoryEntry& entry : list_directory(directory)) {
    if (overflowed_) return;
    entry.is_directory ? add_tree(directory / entry.name) : add_file(directory / entry.name);
  }
}

void SyncSet::sync() {
  if (overflowed_) {
    announce(Step::sync_file_system, root_);
    if (::syncfs(File::open(root_).descriptor()) != 0) fail_with_errno("sync", root_);
  } else {
    // Starting them all first lets one journal commit serve them all.
    for (const std::string& path : files_) {
      if (const auto file = File::open_if_present(path)) file->start_write_back({});
    }
    for (const std::string& path : files_) {
      if (const auto file = File::open_if_present(path)) file->sync();
    }
    for (const std::string& path : directories_) {
      if (is_present(path)) sync_directory(path);
    }
  }
  files_.clear();
  directories_.clear();
  overflowed_ = false;
}

}  // namespace mqstore::io
