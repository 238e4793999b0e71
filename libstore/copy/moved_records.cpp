#include "libstore/copy/moved_records.hpp"

#include <array>

#include "formats/bytes.hpp"

namespace mqstore {
namespace {

/// | old offset (8) | new offset (8) |
constexpr std::int64_t kMoveBytes = 16, kNewOffsetAt = 8;
constexpr std::int64_t kSpilledBytes = kMiB;

}  // namespace

void MovedRecords::add(LogOffset from, LogOffset to) {
  append_be(newest_, from.value);
  append_be(newest_, to.value);
  if (std::ssize(newest_) < 2 * kSpilledBytes) return;
  if (!file_) file_ = io::File::open_for_writing(scratch_);
  file_->write_at(bytes_in_file_, std::string_view(newest_).substr(0, kSpilledBytes));
  bytes_in_file_ += kSpilledBytes;
  newest_.erase(0, kSpilledBytes);
}

std::optional<LogOffset> MovedRecords::find(LogOffset from) const {
  const bool is_in_file = file_ && from.value < load_be<std::int64_t>(newest_.data());
  std::array<char, kMoveBytes> move{};
  std::int64_t low = 0, high = (is_in_file ? bytes_in_file_ : std::ssize(newest_)) / kMoveBytes;
  while (low < high) {
    const std::int64_t middle = low + (high - low) / 2;
    if (is_in_file) {
      file_.value().read_at(middle * kMoveBytes, move);
    } else {
      newest_.copy(move.data(), move.size(), middle * kMoveBytes);
    }
    const LogOffset found{load_be<std::int64_t>(move.data())};
    if (found == from) return LogOffset{load_be<std::int64_t>(&move[kNewOffsetAt])};
    if (found < from) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

}  // namespace mqstore
