#pragma once

#include <memory>
#include <string_view>

#include "libstore/io/bus_guard.hpp"
#include "libstore/io/file.hpp"

namespace boost::interprocess {
class mapped_region;
}

namespace mqstore::io {

/// A whole file, mapped for reading. Touching its bytes never raises SIGBUS: what cannot be read
/// shows as zeros. Call throw_if_shrunk() before trusting what was read.
class MappedFile {
 public:
  explicit MappedFile(File file);
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] const File& file() const { return file_; }

  /// Costs one load unless a page has failed.
  void throw_if_shrunk() const {
    if (guard_.has_faulted()) check_size();
  }
  /// Throws if the file has become shorter. A cut inside a page zeroes bytes without any fault.
  void check_size() const;

  /// Maps a range that is about to be read in one call instead of many faults, and reads ahead.
  void prefetch(Extent range) const;
  /// Whether all pages of the range are in the page cache. Does not bring them there.
  [[nodiscard]] bool is_resident(Extent range) const;

 private:
  File file_;
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  std::string_view bytes_;
  BusGuard guard_;
};

}  // namespace mqstore::io
