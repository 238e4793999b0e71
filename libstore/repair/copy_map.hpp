#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/io/attributes.hpp"

namespace mqstore {

/// A file or directory of the original, and how far its copy has got.
struct CopyItem {
  enum class Kind {
    file,
    directory,
    unlisted_directory,  ///< The disk fails to list it, or a part of it.
    unexamined,          ///< The disk fails to tell even its size.
  };

  Kind kind = Kind::file;
  std::int64_t size = 0;
  io::Attributes attributes;
  /// The next read belongs to this pass, and starts at or after this position.
  std::int64_t pass = 0, position = 0;
  std::vector<io::Extent> missing;  ///< Sorted. Not tried yet, or failed.
};

/// By name in the copy, so that a directory comes before what it holds.
using CopyItems = std::map<std::string, CopyItem>;

/// What lets `repair --output` go on where it was stopped. It claims only what is durable.
struct CopyMap {
  enum class Stage { reading, marking_damage, repairing };

  Stage stage = Stage::reading;
  CopyItems items;
};

[[nodiscard]] std::string print_copy_map(const CopyMap& map);
/// Throws bad_input if the text is damaged, and unsupported if it is of another version.
[[nodiscard]] CopyMap parse_copy_map(std::string_view text);

}  // namespace mqstore
