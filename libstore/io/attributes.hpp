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

}  // namespace mqstore::io
