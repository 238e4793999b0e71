#include "libstore/io/attributes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <tuple>

namespace mqstore::io {
namespace {

constexpr std::int64_t kNsPerSecond = 1'000'000'000;

}  // namespace

Attributes attributes_of(const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) fail_with_errno("examine", path);
  return {status.st_uid, status.st_gid, status.st_mode & ALLPERMS,
          status.st_mtim.tv_sec * kNsPerSecond + status.st_mtim.tv_nsec};
}

void set_attributes(const Path& path, const Attributes& attributes) {
  announce(Step::set_attributes, path);
  std::ignore = ::lchown(path.c_str(), static_cast<uid_t>(attributes.owner),
                         static_cast<gid_t>(attributes.group));
  std::error_code ignored;
  const mode_t allowed = std::filesystem::is_directory(path, ignored) ? ALLPERMS : ACCESSPERMS;
  ::chmod(path.c_str(), static_cast<mode_t>(attributes.mode) & allowed);
  const std::array<timespec, 2> times{
      {{0, UTIME_OMIT},
       {attributes.modified_ns / kNsPerSecond, attributes.modified_ns % kNsPerSecond}}};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

std::int64_t DiskSpace::percent_used() const {
  if (used <= 0) return 0;
  const auto taken = static_cast<double>(used);
  return std::llround(std::ceil(100 * taken / (taken + static_cast<double>(free))));
}

DiskSpace disk_space_at(const Path& path) {
  struct statvfs disk {};
  if (::statvfs(path.c_str(), &disk) != 0) fail_with_errno("examine the disk of", path);
  const auto bytes = [&](auto blocks) { return static_cast<std::int64_t>(blocks * disk.f_frsize); };
  return {bytes(disk.f_blocks - disk.f_bfree), bytes(disk.f_bavail), bytes(disk.f_bfree),
          disk.f_files == 0 || disk.f_ffree > 0, (disk.f_flag & ST_RDONLY) != 0};
}

}  // namespace mqstore::io
