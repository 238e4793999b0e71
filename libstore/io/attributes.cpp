#include "libstore/io/attributes.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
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
  const mode_t allowed = std::filesystem::is_directory(path) ? ALLPERMS : ACCESSPERMS;
  ::chmod(path.c_str(), static_cast<mode_t>(attributes.mode) & allowed);
  const std::array<timespec, 2> times{
      {{0, UTIME_OMIT},
       {attributes.modified_ns / kNsPerSecond, attributes.modified_ns % kNsPerSecond}}};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace mqstore::io
