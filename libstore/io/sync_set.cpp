#include "libstore/io/sync_set.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore::io {
namespace {

// Past this many paths, one sync of each file system is quicker than a disk flush for each.
constexpr std::size_t kMostSingleSyncs = 256;

bool syncfs_reports_errors() {
  utsname system{};
  return ::uname(&system) == 0 && ::strverscmp(system.release, "5.8") >= 0;
}

void sync_file_systems(const std::set<std::string>& paths, std::set<std::uint64_t>& synced) {
  for (const std::string& path : paths) {
    const auto status = status_of(path);
    if (!status || synced.contains(status->device)) continue;
    const auto file = File::open_if_present(path);
    if (!file) continue;
    announce(Step::sync_file_system, path);
    if (::syncfs(file->descriptor()) != 0) fail_with_errno("sync", path);
    synced.insert(status->device);
  }
}

}  // namespace

void SyncSet::Changes::sync() const {
  if (files.size() + directories.size() > kMostSingleSyncs) {
    std::set<std::uint64_t> devices;
    sync_file_systems(files, devices);
    sync_file_systems(directories, devices);
    // Otherwise each path is synced as well. That has nothing left to write, but reports errors.
    if (syncfs_reports_errors()) return;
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
  changes_.files.insert(file.native());
  changes_.bytes += bytes_written;
}

void SyncSet::add_directory(const Path& directory) {
  const std::lock_guard lock(mutex_);
  changes_.directories.insert(directory.native());
}

void SyncSet::add_tree(const Path& directory) {
  add_directory(directory);
  for (const DirectoryEntry& entry : list_directory(directory)) {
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
  try {
    ahead_ = std::async(std::launch::async, &Changes::sync, changes_);
  } catch (const std::system_error&) {
    return;  // No thread could start, so it is all left to sync().
  }
  changes_ = {};
}

void SyncSet::sync() {
  const std::lock_guard lock(mutex_);
  changes_.sync();
  changes_ = {};
  if (ahead_.valid()) ahead_.get();
}

}  // namespace mqstore::io
