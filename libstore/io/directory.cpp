#include "libstore/io/directory.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "libstore/io/file.hpp"
#include "libstore/io/read_errors.hpp"

namespace mqstore::io {
namespace {

std::optional<FileStatus> status_at(int directory, const char* name) {
  struct stat status {};
  if (::fstatat(directory, name, &status, 0) != 0) return std::nullopt;
  return FileStatus{S_ISDIR(status.st_mode), status.st_size,
                    status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec, status.st_dev};
}

bool means_absent(int error) {
  return error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG;
}

Path parent_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

bool is_same_device(const Path& a, const Path& b) {
  const auto first = status_at(AT_FDCWD, a.c_str()), second = status_at(AT_FDCWD, b.c_str());
  return first && second && first->device == second->device;
}

/// Best effort: only root may give a file away, and not every file system has owners and modes.
void copy_owner_and_mode(const Path& model, const Path& path) {
  struct stat status {};
  if (::lstat(model.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return;
  announce(Step::set_attributes, path);
  std::ignore = ::lchown(path.c_str(), status.st_uid, status.st_gid);
  ::chmod(path.c_str(), status.st_mode & ALLPERMS);
}

}  // namespace

std::optional<FileStatus> status_of(const Path& path, ReadErrors* errors) {
  auto status = status_at(AT_FDCWD, path.c_str());
  if (!status && !means_absent(errno)) note_or_fail(errors, "examine", path);
  return status;
}

bool is_visible(const Path& path) { return status_at(AT_FDCWD, path.c_str()).has_value(); }

bool for_each_entry(const Path& directory, const std::function<bool(DirectoryEntry)>& visit,
                    ReadErrors* errors) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(
      announce_read(directory, {}) == 0 ? ::opendir(directory.c_str()) : nullptr, ::closedir);
  if (!stream) {
    if (!means_absent(errno)) note_or_fail(errors, "list", directory);
    return true;
  }

  for (errno = 0; const dirent* entry = ::readdir(stream.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    // A live broker may delete a file between the two calls.
    if (const auto status = status_at(::dirfd(stream.get()), entry->d_name)) {
      if (!visit({*status, std::string(name)})) return false;
    } else if (!means_absent(errno)) {
      note_or_fail(errors, "examine", directory / name);
    }
  }
  if (errno != 0) note_or_fail(errors, "list", directory);
  return true;
}

bool for_each_file_below(const Path& directory, int depth,
                         const std::function<bool(const DirectoryEntry&)>& visit,
                         ReadErrors* errors) {
  const auto visit_entry = [&](const DirectoryEntry& entry) {
    if (depth > 0) return for_each_file_below(directory / entry.name, depth - 1, visit, errors);
    return entry.is_directory || entry.size == 0 || visit(entry);
  };
  return for_each_entry(directory, visit_entry, errors);
}

std::vector<DirectoryEntry> list_directory(const Path& directory, ReadErrors* errors) {
  std::vector<DirectoryEntry> entries;
  for_each_entry(
      directory,
      [&](DirectoryEntry entry) {
        entries.push_back(std::move(entry));
        return true;
      },
      errors);
  std::sort(entries.begin(), entries.end(),
            [](const auto& a, const auto& b) { return a.name < b.name; });
  return entries;
}

std::vector<Path> visible_paths_in(const Path& directory) {
  std::vector<Path> paths;
  if (announce_read(directory, {}) != 0) return paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

bool make_directory(const Path& path, Links links) {
  struct stat status {};
  if ((links == Links::follow ? ::stat : ::lstat)(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) return false;
    errno = S_ISLNK(status.st_mode) ? ELOOP : ENOTDIR;
    fail_with_errno("write in", path);
  }
  announce(Step::create_directory, path);
  if (::mkdir(path.c_str(), 0777) != 0) {
    if (errno != EEXIST) fail_with_errno("create", path);
    return false;  // Another process was quicker.
  }
  adopt_owner_of_parent(path);
  return true;
}

void make_directories(const Path& path) {
  const Path parent = parent_of(path);
  if (!is_present(parent)) make_directories(parent);
  if (make_directory(path, Links::follow)) sync_directory(parent);
}

void adopt_owner_of_parent(const Path& path) {
  struct stat parent {};
  if (::geteuid() == 0 && ::stat(parent_of(path).c_str(), &parent) == 0 && parent.st_uid != 0) {
    std::ignore = ::lchown(path.c_str(), parent.st_uid, parent.st_gid);
  }
}

void rename_path(const Path& from, const Path& to) {
  announce(Step::rename, from, to);
  if (::rename(from.c_str(), to.c_str()) != 0) fail_with_errno("replace", to);
}

bool try_rename_directory(const Path& from, const Path& to) {
  if (try_announce(Step::rename, from, to) == 0 && ::rename(from.c_str(), to.c_str()) == 0)
    return true;
  if (errno != EXDEV) fail_with_errno("replace", to);
  return false;
}

void remove_path(const Path& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 && means_absent(errno)) return;
  announce(Step::remove, path);
  std::error_code error;
  std::filesystem::remove_all(path, error);
  errno = error.value();
  if (error) fail_with_errno("remove", path);
}

void remove_if_empty(const Path& directory) {
  if (!is_present(directory) || !list_directory(directory).empty()) return;
  announce(Step::remove, directory);
  if (::rmdir(directory.c_str()) == 0 || errno == ENOTEMPTY || means_absent(errno)) return;
  fail_with_errno("remove", directory);
}

void sync_directory(const Path& directory) {
  announce(Step::sync_directory, directory);
  if (::fsync(File::open(directory).descriptor()) != 0) fail_with_errno("sync", directory);
}

void sync_ancestors(const Path& path) {
  for (Path at = path; at.has_relative_path(); at = at.parent_path()) {
    const Path parent = parent_of(at);
    if (::access(parent.c_str(), R_OK | W_OK) != 0 || !is_same_device(at, parent)) return;
    sync_directory(parent);
  }
}

void replace_file(const Path& path, std::string_view content, const Path& temporary) {
  remove_path(temporary);
  File file = File::open_for_writing(temporary);
  file.write_at(0, content);
  copy_owner_and_mode(path, temporary);
  file.sync();
  rename_path(temporary, path);
  sync_directory(parent_of(path));
}

}  // namespace mqstore::io
