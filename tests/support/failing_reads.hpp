#pragma once

#include <cerrno>

#include "libstore/io/seam.hpp"

namespace mqstore::testing {

/// Has the seam ask `observer` about each read, for as long as this lives.
struct ObservingReads {
  explicit ObservingReads(io::ReadObserver observer) { io::set_read_observer(std::move(observer)); }
  ObservingReads(const ObservingReads&) = delete;
  ObservingReads& operator=(const ObservingReads&) = delete;
  ~ObservingReads() { io::set_read_observer({}); }
};

/// Fails every read that touches these bytes of the file.
inline io::ReadObserver failing(const io::Path& file, io::Extent bad) {
  return [=](const io::Path& path, io::Extent range) {
    return path == file && range.begin < bad.end && range.end > bad.begin ? EIO : 0;
  };
}

}  // namespace mqstore::testing
