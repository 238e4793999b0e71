#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/index_layout.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

struct IndexFile {
  Path path;
  std::int64_t size = 0;
  IndexHeader header;  ///< As found: its fields may be nonsense.
};

/// The key index as it was when listed. Never writes, and holds nothing open.
class KeyIndex {
 public:
  explicit KeyIndex(const Store& store);

  /// Oldest first. A broker ignores files whose names are not numbers, and so does this.
  [[nodiscard]] const std::vector<IndexFile>& files() const { return files_; }

  /// That of the files, or with no files the one for new files. Nothing if neither their size nor
  /// the settings tell.
  [[nodiscard]] const std::optional<IndexGeometry>& geometry() const { return geometry_; }
  /// Throws unsupported, asking for the broker's conf, where geometry() has nothing.
  [[nodiscard]] IndexGeometry require_geometry() const;

  /// Adds the log offset of each entry of one file with this hash, newest first. They include hash
  /// collisions and repeats. Returns false if the file is gone or malformed and may hide entries.
  bool look_up(const IndexFile& file, std::int32_t hash, std::vector<LogOffset>& offsets) const;

  /// The latest end time of any file; 0 without files.
  [[nodiscard]] Timestamp end_time() const;

 private:
  std::vector<IndexFile> files_;
  std::optional<IndexGeometry> geometry_;
};

/// Throws bad_input unless a broker could use an index of this shape.
void check_geometry(IndexGeometry geometry);

}  // namespace mqstore
