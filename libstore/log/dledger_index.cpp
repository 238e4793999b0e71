#include "libstore/log/dledger_index.hpp"

#include "formats/queue_entry.hpp"

namespace mqstore {

bool DledgerIndex::agrees_with(std::string_view entry) {
  using namespace dledger;
  const auto number = load_be<std::int64_t>(&entry[kIndexAt]);
  if (number < 0 || number > kMaxQueueOffset) return false;
  const std::int64_t at = number * kUnitBytes;
  if (at < block_start_ || at >= block_start_ + std::ssize(block_)) {
    block_.resize(64 * kKiB);
    block_start_ = at;
    files_.read(at, block_);
  }
  std::string unit(entry.substr(0, kSizeAt));
  unit += entry.substr(kPositionAt, sizeof(std::int64_t));
  unit += entry.substr(kSizeAt, kPositionAt - kSizeAt);
  return std::string_view(block_).substr(at - block_start_).starts_with(unit);
}

}  // namespace mqstore
