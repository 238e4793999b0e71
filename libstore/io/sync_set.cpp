#include "libstore/io/sync_set.hpp"

#include <unistd.h>

#include <utility>

#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore::io {
namespace {

// Past this many paths, one sync of the file system is quicker than a disk flush for each.
constexpr std::size_t kMostSingleSyncs = 256;

}  // namespace

void SyncSet::Changes::remember(std::set<std::string>& paths, const Path& path) {
  if (overflowed) return;
  paths.insert(path.native());
  overflowed = files.size() + directories.size() > kMostSingleSyncs;
}

void SyncSet::Changes::sync(const Path& root) const {
  if (overflowed) {
    announce(Step::sync_file_system, root);
    if (::syncfs(File::open(root).descriptor()) != 0) fail_with_errno("sync", root);
    return;
  }
  // Starting them all first lets one journal commit serve them all.
  for (const std::string& path : files) {
    if (const auto file = File::open_if_present(path)) file->start_write_back();
  }
  for (const std::string& path : files) {
    if (const auto file = File::open_if_present(path)) file->sync();
  }
  for (const std::string& path : directories) {
    if (is_present(path)) sync_directory(path);
  }
}

void SyncSet::add_file(const Path& file, std::int64_t bytes_written) {
  const std::lock_guard lock(mutex_);
  changes_.remember(changes_.files, file);
  changes_.bytes += bytes_written;
}

void SyncSet::add_directory(const Path& directory) {
  const std::lock_guard lock(mutex_);
  changes_.remember(changes_.directories, directory);
}

void SyncSet::add_tree(const Path& directory) {
  add_directory(directory);
  for (const DirectoryEntry& entry : list_directory(directory)) {
    if (changes_.overflowed) return;
    entry.is_directory ? add_tree(directory / entry.name) : add_file(directory / entry.name);
  }
}

void SyncSet::sync_ahead() {
  const std::lock_guard lock(mutex_);
  if (changes_.bytes < kBytesWorthSyncingAhead) return;
  if (ahead_.valid()) {
    if (ahead_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    ahead_.get();
  }
  ahead_ = std::async(std::launch::async, &Changes::sync, std::exchange(changes_, {}), root_);
}

void SyncSet::sync() {
  const std::lock_guard lock(mutex_);
  changes_.sync(root_);
  changes_ = {};
  if (ahead_.valid()) ahead_.get();
}

}  // namespace mqstore::io
