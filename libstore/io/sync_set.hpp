#pragma once

#include <future>
#include <mutex>
#include <set>
#include <string>

#include "formats/bytes.hpp"
#include "libstore/io/seam.hpp"

namespace mqstore::io {

/// Syncing this much while the work goes on keeps the disk busy, and the last sync short.
inline constexpr std::int64_t kBytesWorthSyncingAhead = 16 * kMiB;

/// Remembers what has changed without holding it open, and makes all of it durable at once.
/// The paths may lie on any file systems. Several threads may add files and directories at once.
class SyncSet {
 public:
  /// Call it after the change.
  void add_file(const Path& file, std::int64_t bytes_written = 0);
  void add_directory(const Path& directory);
  /// A directory with all that is below it, whoever wrote that.
  void add_tree(const Path& directory);

  /// If much has been written, starts to sync it on another thread. A failure of that is thrown by
  /// a later call, or by sync().
  void sync_ahead();
  /// Whatever has been removed since it was added is passed over.
  void sync();

 private:
  struct Changes {
    void sync() const;

    std::set<std::string> files, directories;
    std::int64_t bytes = 0;
  };

  std::mutex mutex_;
  Changes changes_;
  std::future<void> ahead_;
};

}  // namespace mqstore::io
