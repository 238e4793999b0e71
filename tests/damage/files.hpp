#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

namespace mqstore::damage {

using Path = std::filesystem::path;
using Bytes = std::shared_ptr<const std::string>;

/// A store in memory, by relative name. A directory has no bytes. Our own files and the lock are
/// left out, since they are no part of what a broker reads.
using Files = std::map<std::string, Bytes>;

/// A file over this size is sparse. Its bytes here are only a list of the pages that are not zeros,
/// so it can be compared, but not damaged.
inline constexpr std::size_t kLargeFileBytes = 2 << 20;

[[nodiscard]] Files read_files(const Path& root);
/// Changes `root` from `present` to `wanted`.
void write_files(const Path& root, const Files& present, const Files& wanted);
/// The name of one that differs, or nothing.
[[nodiscard]] std::string first_difference(const Files& one, const Files& other);
[[nodiscard]] bool is_large(const Bytes& bytes);

}  // namespace mqstore::damage
