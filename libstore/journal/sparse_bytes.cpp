#include "libstore/journal/sparse_bytes.hpp"

#include <algorithm>

#include "formats/bytes.hpp"
#include "formats/hashes.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kBlockBytes = 128 * kKiB;

/// Reads forward through one file, and asks where its data lies only on leaving an extent.
class Source {
 public:
  explicit Source(const io::File* file) : file_(file) {}

  std::int64_t next_data(std::int64_t position) {
    if (file_ != nullptr && position >= data_.end) {
      data_ = file_->next_data(position).value_or(io::Extent{INT64_MAX, INT64_MAX});
    }
    return file_ == nullptr ? INT64_MAX : std::max(position, data_.begin);
  }

  std::string_view read(std::int64_t position, std::int64_t end) {
    block_.resize(end - position);
    if (file_ != nullptr) file_->read_at(position, block_);
    return block_;
  }

 private:
  const io::File* file_;
  io::Extent data_;
  std::string block_;
};

}  // namespace

void for_each_difference(
    const io::File* a, const io::File* b, io::Extent range,
    const std::function<void(std::int64_t, std::string_view, std::string_view)>& visit) {
  Source first(a), second(b);
  for (std::int64_t at = range.begin; at < range.end;) {
    const std::int64_t data = std::min(first.next_data(at), second.next_data(at));
    if (data >= range.end) return;
    at = std::max(at, data - data % kBlockBytes);
    const std::int64_t end = std::min(at - at % kBlockBytes + kBlockBytes, range.end);
    const std::string_view one = first.read(at, end), other = second.read(at, end);
    if (one != other) {
      const std::size_t head =
          std::mismatch(one.begin(), one.end(), other.begin()).first - one.begin();
      const std::size_t tail =
          std::mismatch(one.rbegin(), one.rend(), other.rbegin()).first - one.rbegin();
      const std::size_t size = one.size() - head - tail;
      visit(at + static_cast<std::int64_t>(head), one.substr(head, size), other.substr(head, size));
    }
    at = end;
  }
}

void copy_range(const io::File* from, io::File& to, io::Extent range) {
  for_each_difference(
      from, &to, range,
      [&](std::int64_t at, std::string_view wanted, std::string_view) { to.write_at(at, wanted); });
}

std::int64_t checksum(const io::File* file, std::span<const io::Extent> ranges) {
  std::uint64_t sum = 0;
  for (const io::Extent range : ranges) {
    for_each_difference(file, nullptr, range,
                        [&](std::int64_t at, std::string_view bytes, std::string_view) {
                          sum = (sum * 1'000'003 + at) * 1'000'003 + masked_crc32(bytes);
                        });
  }
  return static_cast<std::int64_t>(sum >> 1);
}

}  // namespace mqstore
