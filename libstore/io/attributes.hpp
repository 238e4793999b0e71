#pragma once

#include <cstdint>

#include "libstore/io/seam.hpp"

namespace mqstore::io {

/// What a file has besides its bytes. A broker expires segments by their time.
struct Attributes {
  std::int64_t owner = 0, group = 0;
  std::int64_t mode = 0;
  std::int64_t modified_ns = 0;
};

/// Follows symbolic links.
[[nodiscard]] Attributes attributes_of(const Path& path);

/// Best effort, since only root may give a file away. Never makes a file set-user-id or
/// set-group-id.
void set_attributes(const Path& path, const Attributes& attributes);

/// In bytes. A file system that does not count them has none in use.
struct DiskSpace {
  std::int64_t used = 0, free = 0, free_for_root = 0;
  bool has_free_inodes = true, is_read_only = false;

  /// Rounded up, as df and a broker count it.
  [[nodiscard]] std::int64_t percent_used() const;
};

[[nodiscard]] DiskSpace disk_space_at(const Path& path);

}  // namespace mqstore::io
