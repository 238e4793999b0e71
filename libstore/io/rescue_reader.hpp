#pragma once

#include <array>
#include <memory>

#include "formats/bytes.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/read_errors.hpp"

namespace mqstore::io {

/// Reads a file on a disk that may fail. Only errors that are not the disk's are thrown.
class RescueReader {
 public:
  static constexpr std::int64_t kLargestRead = 256 * kKiB;

  /// Without the cache nothing is read ahead, and a bad sector does not fail the rest of its page.
  enum class Cache { use, bypass };

  /// If the file is absent, or the disk fails to open it, every read fails.
  RescueReader(const Path& path, Cache cache);

  [[nodiscard]] bool is_open() const { return file_.has_value(); }
  /// The first position at or after this one that is not in a hole; INT64_MAX if there is none.
  /// Positions must not go back from call to call.
  [[nodiscard]] std::int64_t next_data(std::int64_t position);
  /// One attempt. The bytes are valid until the next call.
  [[nodiscard]] std::optional<std::string_view> read(Extent range);

 private:
  struct alignas(4 * kKiB) Block : std::array<char, kLargestRead> {};

  ReadErrors ignored_;
  std::optional<File> file_, direct_;
  Extent data_;
  std::unique_ptr<Block> block_;
};

}  // namespace mqstore::io
