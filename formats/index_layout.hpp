#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "formats/bytes.hpp"
#include "formats/hashes.hpp"
#include "mqstore/position.hpp"

// An index file: | header (40) | slots (4 each) | entries (20 each) |. A slot holds the number of
// its newest entry, and each entry that of the one before. Entry 0 is never used and ends a chain.
namespace mqstore {

struct IndexHeader {
  static constexpr std::int64_t kBytes = 40;

  Timestamp begin_time = 0, end_time = 0;
  LogOffset begin_offset, end_offset;  ///< Starts of the first and last indexed records.
  std::int32_t slots_used = 0;
  std::int32_t next_entry = 1;  ///< RocketMQ's indexCount.

  [[nodiscard]] static IndexHeader decode(const char* at) {
    return {load_be<Timestamp>(at),           load_be<Timestamp>(at + 8),
            {load_be<std::int64_t>(at + 16)}, {load_be<std::int64_t>(at + 24)},
            load_be<std::int32_t>(at + 32),   std::max(1, load_be<std::int32_t>(at + 36))};
  }
  void encode(char* at) const {
    store_be(at, begin_time);
    store_be(at + 8, end_time);
    store_be(at + 16, begin_offset.value);
    store_be(at + 24, end_offset.value);
    store_be(at + 32, slots_used);
    store_be(at + 36, next_entry);
  }
};

struct IndexEntry {
  static constexpr std::int64_t kBytes = 20;

  std::int32_t hash = 0;
  LogOffset log_offset;
  std::int32_t seconds_after_begin = 0;
  std::int32_t previous = 0;

  [[nodiscard]] static IndexEntry decode(const char* at) {
    return {load_be<std::int32_t>(at),
            {load_be<std::int64_t>(at + 4)},
            load_be<std::int32_t>(at + 12),
            load_be<std::int32_t>(at + 16)};
  }
  void encode(char* at) const {
    store_be(at, hash);
    store_be(at + 4, log_offset.value);
    store_be(at + 12, seconds_after_begin);
    store_be(at + 16, previous);
  }
};

/// maxHashSlotNum and maxIndexNum. The file does not record them.
struct IndexGeometry {
  static constexpr std::int64_t kSlotBytes = 4;

  std::int32_t slots = 5'000'000, entries = 20'000'000;

  [[nodiscard]] std::int32_t slot_of(std::int32_t hash) const {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(hash) %
                                     static_cast<std::uint32_t>(slots));
  }
  [[nodiscard]] static std::int64_t slot_at(std::int64_t slot) {
    return IndexHeader::kBytes + kSlotBytes * slot;
  }
  [[nodiscard]] std::int64_t entry_at(std::int64_t number) const {
    return slot_at(slots) + IndexEntry::kBytes * number;
  }
  [[nodiscard]] std::int64_t file_bytes() const { return entry_at(entries); }

  friend bool operator==(IndexGeometry, IndexGeometry) = default;
};

/// The seed that index_hash() needs for keys of this topic: keys are indexed as "topic#key".
[[nodiscard]] inline std::int32_t index_seed(std::string_view topic) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(java_hash(topic)) * 31 + '#');
}

[[nodiscard]] inline std::int32_t index_hash(std::int32_t seed, std::string_view key) {
  const std::int32_t hash = java_hash(key, seed);
  return hash == INT32_MIN ? 0 : std::abs(hash);
}

}  // namespace mqstore
