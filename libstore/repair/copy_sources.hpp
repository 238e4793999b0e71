#pragma once

#include "libstore/layout/store.hpp"
#include "libstore/repair/copy_map.hpp"

namespace mqstore {

/// What a copy of a store is made of: all but its lock, its close record and the undo data of
/// finished changes. Links are followed, and a log or epochs that lie elsewhere are brought
/// inside, so the copy shares nothing with it.
class CopySources {
 public:
  /// Throws an io Error if the disk fails to list the root or a log directory.
  explicit CopySources(const Store& store);

  /// With nothing copied yet.
  [[nodiscard]] const CopyItems& items() const { return items_; }
  /// Where the item of this name lies in the original.
  [[nodiscard]] Path original_of(const std::string& name) const;
  [[nodiscard]] bool is_in_log(const std::string& name) const;
  /// The store's settings, with the log's directories where the copy has them.
  [[nodiscard]] Settings settings_for(const Path& output) const;

 private:
  [[nodiscard]] bool is_left_out(std::string_view name) const;
  void add_log(const Path& directory, const std::string& wanted_name);
  void add(const Path& path, const std::string& name, int depth);
  /// Returns false if the disk fails to list all of it.
  bool add_content(const Path& directory, const std::string& name, int depth);

  const Store& store_;
  std::string interrupted_repair_;  ///< The name of its journal; empty if there is none.
  CopyItems items_;
  std::map<Path, std::string> log_names_;
  std::map<std::string, Path> outside_files_;  ///< By their names in the copy.
};

/// Whether the disk failed to tell of `name` or of a directory above it, when `items` were listed.
[[nodiscard]] bool is_hidden(const CopyItems& items, std::string_view name);

}  // namespace mqstore
