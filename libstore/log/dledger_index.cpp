#include "libstore/log/dledger_index.hpp"

#include "formats/queue_entry.hpp"
#include "libstore/log/scanner.hpp"

namespace mqstore {

std::optional<DledgerUnit> DledgerUnit::of_entry(std::string_view rest, LogOffset position) {
  const auto bytes = dledger::entry_size(rest, position);
  if (!bytes) return std::nullopt;
  return DledgerUnit{position, static_cast<std::int32_t>(*bytes),
                     load_be<std::int64_t>(&rest[dledger::kIndexAt]),
                     load_be<std::int64_t>(&rest[dledger::kTermAt])};
}

std::string DledgerUnit::encode() const {
  std::string bytes;
  append_be(bytes, dledger::kMagic);
  append_be(bytes, at.value);
  append_be(bytes, size);
  append_be(bytes, number);
  append_be(bytes, term);
  return bytes;
}

std::optional<DledgerUnit> DledgerIndex::unit(std::int64_t number) {
  using namespace dledger;
  if (number < 0 || number > kMaxQueueOffset) return std::nullopt;
  const std::int64_t at = number * kUnitBytes;
  if (at < block_start_ || at >= block_start_ + std::ssize(block_)) {
    block_.resize(64 * kKiB);
    block_start_ = at;
    files_.read(at, block_);
  }
  const char* bytes = &block_[at - block_start_];
  const DledgerUnit found{{load_be<std::int64_t>(bytes + kUnitPositionAt)},
                          load_be<std::int32_t>(bytes + kUnitSizeAt),
                          load_be<std::int64_t>(bytes + kUnitIndexAt),
                          load_be<std::int64_t>(bytes + kUnitTermAt)};
  const bool is_plausible = load_be<std::int32_t>(bytes) == kMagic && found.number == number &&
                            found.size > 0 && found.at.value >= 0 &&
                            found.at < kNoLimit - found.size;
  return is_plausible ? std::optional(found) : std::nullopt;
}

}  // namespace mqstore
