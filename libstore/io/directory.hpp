#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/io/seam.hpp"

// Names in the file system. A change is durable only after sync_directory() of its parent.
namespace mqstore::io {

struct FileStatus {
  bool is_directory = false;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t device = 0;
};

struct DirectoryEntry : FileStatus {
  std::string name;
};

/// Follows symbolic links. Nothing if the path leads nowhere.
[[nodiscard]] std::optional<FileStatus> status_of(const Path& path, ReadErrors* errors = nullptr);
[[nodiscard]] inline bool is_present(const Path& path) { return status_of(path).has_value(); }
/// Like is_present(), but false instead of an error where we may not look.
[[nodiscard]] bool is_visible(const Path& path);

/// Visits entries in no order, until `visit` returns false. Returns whether it got to the end, as
/// it does at once if there is no such directory.
bool for_each_entry(const Path& directory, const std::function<bool(DirectoryEntry)>& visit,
                    ReadErrors* errors = nullptr);
/// The same for the files that are not empty, and lie `depth` folders below `directory`.
bool for_each_file_below(const Path& directory, int depth,
                         const std::function<bool(const DirectoryEntry&)>& visit,
                         ReadErrors* errors);
/// Sorted by name; empty if there is no such directory.
[[nodiscard]] std::vector<DirectoryEntry> list_directory(const Path& directory,
                                                         ReadErrors* errors = nullptr);

/// In no order. It has broken links too, and stops silently where we may not look.
[[nodiscard]] std::vector<Path> visible_paths_in(const Path& directory);

enum class Links { follow, refuse };

/// Creates the directory unless it exists, and returns whether it did. Operators link the broker's
/// top folders to other disks; anywhere else a link could only send a write to the wrong place.
bool make_directory(const Path& path, Links links = Links::refuse);

/// Creates the directory and its missing parents, durably.
void make_directories(const Path& path);

/// So that a broker can still write a store after root has worked on it.
void adopt_owner_of_parent(const Path& path);

/// Replaces `to` if that is a file or an empty directory.
void rename_path(const Path& from, const Path& to);

/// The same, but returns false where the file system cannot rename this directory, as overlayfs
/// cannot one of a lower layer.
[[nodiscard]] bool try_rename_directory(const Path& from, const Path& to);

/// Removes a file or a whole tree, if present. Links are removed, not followed.
void remove_path(const Path& path);

/// Leaves the directory if it holds anything, even what another process has just put there.
void remove_if_empty(const Path& directory);

void sync_directory(const Path& directory);

/// Makes durable the name of `path`, and of each folder above it that we could have created: a
/// killed run may have made them and never synced.
void sync_ancestors(const Path& path);

/// Durably replaces the file in one step, keeping its owner and mode. `temporary` is a free name on
/// the same file system.
void replace_file(const Path& path, std::string_view content, const Path& temporary);

}  // namespace mqstore::io
