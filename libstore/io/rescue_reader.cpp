#include "libstore/io/rescue_reader.hpp"

#include <algorithm>
#include <cerrno>

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/invariant.hpp"

namespace mqstore::io {

RescueReader::RescueReader(const Path& path, Cache cache)
    : block_(std::make_unique_for_overwrite<Block>()) {
  file_ = File::open_if_present(path, &ignored_);
  if (file_ && cache == Cache::bypass) direct_ = File::open_direct(path);
}

std::int64_t RescueReader::next_data(std::int64_t position) {
  if (!file_) return position;
  // Finding the end of an extent can cost as much as the extent is long.
  if (position >= data_.end)
    data_ = file_->next_data(position).value_or(Extent{INT64_MAX, INT64_MAX});
  return std::max(position, data_.begin);
}

std::optional<std::string_view> RescueReader::read(Extent range) {
  const std::int64_t size = range.end - range.begin;
  assert_that(size > 0 && size <= kLargestRead, "a read fits in the buffer");
  if (!file_) return std::nullopt;
  const std::span<char> whole_sectors(block_->data(),
                                      (size + kSectorBytes - 1) / kSectorBytes * kSectorBytes);
  std::int64_t got = direct_ ? direct_->try_read_at(range.begin, whole_sectors) : -1;
  // A disk with larger sectors refuses a direct read of this size.
  if (got < 0 && (!direct_ || errno == EINVAL)) {
    got = file_->try_read_at(range.begin, whole_sectors.first(size));
  }
  if (got >= size) return std::string_view(block_->data(), size);
  if (got >= 0) fail(ErrorKind::io, "{} shrank while it was being copied", file_->path().native());
  if (!is_disk_failure(errno)) note_or_fail(nullptr, "read", file_->path(), range);
  return std::nullopt;
}

}  // namespace mqstore::io
