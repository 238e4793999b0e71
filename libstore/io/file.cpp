#include "libstore/io/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"

namespace mqstore::io {
namespace {

constexpr std::int64_t kBlockBytes = 256 * kKiB;
// Without O_NONBLOCK, a FIFO in a file's place would hang the open.
constexpr int kOpenFlags = O_CLOEXEC | O_NONBLOCK;

}  // namespace

File::File(Path path, int descriptor, ReadErrors* errors)
    : path_(std::move(path)), descriptor_(descriptor), errors_(errors) {}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      errors_(other.errors_) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(errors_, other.errors_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::optional<File> File::open_if_present(const Path& path, ReadErrors* errors) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | kOpenFlags);
  if (descriptor >= 0) return File(path, descriptor, errors);
  if (errno != ENOENT && errno != ENOTDIR) note_or_fail(errors, "open", path);
  return std::nullopt;
}

std::optional<File> File::open_direct(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECT | kOpenFlags);
  return descriptor < 0 ? std::nullopt : std::optional(File(path, descriptor));
}

File File::open(const Path& path, ReadErrors* errors) {
  auto file = open_if_present(path);
  if (!file) fail_with_errno("open", path);
  file->errors_ = errors;
  return std::move(*file);
}

File File::open_for_writing(const Path& path) {
  constexpr int kFlags = O_RDWR | O_NOFOLLOW | kOpenFlags;
  int descriptor = ::open(path.c_str(), kFlags);
  if (descriptor < 0 && errno == ENOENT) {
    announce(Step::create_file, path);
    descriptor = ::open(path.c_str(), kFlags | O_CREAT, 0666);
    if (descriptor >= 0) adopt_owner_of_parent(path);
  }
  if (descriptor < 0) fail_with_errno("write", path);
  return {path, descriptor};
}

std::int64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_with_errno("examine", path_);
  return status.st_size;
}

bool File::is_at_its_path() const {
  struct stat ours {};
  struct stat named {};
  return ::fstat(descriptor_, &ours) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

std::size_t File::read_at(std::int64_t position, std::span<char> out) const {
  if (const std::int64_t got = try_read_at(position, out); got >= 0) return got;
  // Page by page, to learn where it fails.
  std::fill(out.begin(), out.end(), 0);
  const std::int64_t file_end = size(), end = std::min(position + std::ssize(out), file_end);
  for (std::int64_t at = position; at < end;) {
    const std::int64_t page = at - at % kPageBytes,
                       page_end = std::min(page + kPageBytes, file_end);
    const auto piece = out.subspan(at - position, std::min(page_end, end) - at);
    if (try_read_at(at, piece) < 0) {
      note_or_fail(errors_, "read", path_, {page, page_end});
      std::fill(piece.begin(), piece.end(), 0);
    }
    at = page_end;
  }
  return std::max<std::int64_t>(end - position, 0);
}

std::int64_t File::try_read_at(std::int64_t position, std::span<char> out) const {
  if (announce_read(path_, {position, position + std::ssize(out)}) != 0) return -1;
  std::size_t done = 0;
  while (done < out.size()) {
    const ssize_t got = ::pread(descriptor_, out.data() + done, out.size() - done,
                                position + static_cast<std::int64_t>(done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return -1;
    done += std::max<ssize_t>(got, 0);
  }
  std::fill_n(out.data() + done, out.size() - done, 0);
  return static_cast<std::int64_t>(done);
}

std::optional<Extent> File::next_data(std::int64_t position) const {
  const std::int64_t begin = ::lseek(descriptor_, position, SEEK_DATA);
  const std::int64_t end = begin < 0 ? begin : ::lseek(descriptor_, begin, SEEK_HOLE);
  if (end >= 0) return Extent{begin, end};
  if (errno == ENXIO) return std::nullopt;
  if (errno != EINVAL && !is_disk_failure(errno)) fail_with_errno("read", path_);
  // The file system cannot tell where the holes are.
  return position < size() ? std::optional(Extent{position, size()}) : std::nullopt;
}

std::int64_t File::end_of_content(Unreadable unreadable) const {
  std::vector<Extent> extents;
  for (auto data = next_data(0); data; data = next_data(data->end)) extents.push_back(*data);

  std::string block;
  for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
    std::int64_t step = kPageBytes;
    for (std::int64_t end = extent->end; end > extent->begin;) {
      const std::int64_t begin = std::max(extent->begin, end - step);
      block.resize(end - begin);
      if (unreadable == Unreadable::is_error) {
        read_at(begin, block);
      } else if (try_read_at(begin, block) < 0) {
        return end;
      }
      if (!all_zero(block))
        return begin + static_cast<std::int64_t>(block.find_last_not_of('\0')) + 1;
      end = begin;
      step = std::min(step * 2, kBlockBytes);
    }
  }
  return 0;
}

void File::write_at(std::int64_t position, std::string_view bytes) {
  announce(Step::write, path_);
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), position);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno("write", path_);
    bytes.remove_prefix(written);
    position += written;
  }
}

void File::erase(Extent range) {
  std::string block;
  for (auto data = next_data(range.begin); data && data->begin < range.end;
       data = next_data(data->end)) {
    const std::int64_t end = std::min(data->end, range.end);
    for (std::int64_t at = data->begin; at < end; at += kBlockBytes) {
      block.resize(std::min(kBlockBytes, end - at));
      read_at(at, block);
      if (!all_zero(block)) write_at(at, std::string(block.size(), '\0'));
    }
  }
}

void File::resize(std::int64_t bytes) {
  announce(Step::resize, path_);
  if (::ftruncate(descriptor_, bytes) != 0) fail_with_errno("resize", path_);
}

void File::start_write_back() const {
  // Only a hint: a write that fails is reported by sync().
  ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void File::sync() const {
  announce(Step::sync_file, path_);
  if (::fdatasync(descriptor_) != 0) fail_with_errno("sync", path_);
}

std::optional<std::string> read_file(const Path& path, std::int64_t limit_bytes,
                                     ReadErrors* errors) {
  const auto file = File::open_if_present(path, errors);
  if (!file) return std::nullopt;
  const std::int64_t size = file->size();
  if (size > limit_bytes) {
    fail(ErrorKind::bad_input, "{} has {} bytes; the limit for such a file is {}", path.native(),
         size, limit_bytes);
  }
  std::string text(size, '\0');
  text.resize(file->read_at(0, text));
  if (errors != nullptr && errors->has(path)) return std::nullopt;
  return text;
}

SmallFile try_read_file(const Path& path, std::int64_t limit_bytes, ReadErrors* errors) {
  const auto status = status_of(path, errors);
  if (!status) return {};
  if (status->is_directory) return {.problem = "it is a directory"};
  if (status->size <= limit_bytes) return {.text = read_file(path, limit_bytes, errors)};
  return {.problem = fmt::format("it has {} bytes, and the limit for such a file is {}",
                                 status->size, limit_bytes),
          .is_too_large = true};
}

}  // namespace mqstore::io
