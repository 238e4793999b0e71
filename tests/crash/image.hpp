#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

namespace mqstore::crash {

using Path = std::filesystem::path;

struct FileContent {
  std::string bytes;
  std::filesystem::file_time_type modified;  ///< Kept, since a writer's close record depends on it.
};
using Content = std::shared_ptr<const FileContent>;

/// A tree in memory, by relative path. A directory has no content.
using Image = std::map<std::string, Content>;

[[nodiscard]] Content read_content(const Path& file);
[[nodiscard]] Image read_image(const Path& root);
/// Makes `root` hold the image and nothing else.
void restore(const Image& image, const Path& root);
/// Of names and bytes.
[[nodiscard]] std::size_t digest(const Image& image);

}  // namespace mqstore::crash
