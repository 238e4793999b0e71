#pragma once

#include <cstdint>

// The bits of a record's sysFlag.
namespace mqstore::sys_flag {

inline constexpr std::int32_t kCompressed = 0x1;
inline constexpr std::int32_t kTransactionMask = 0xC, kPrepared = 0x4, kCommit = 0x8,
                              kRollback = 0xC;
inline constexpr std::int32_t kBornHostV6 = 0x10, kStoreHostV6 = 0x20;
inline constexpr std::int32_t kNeedsUnwrap = 0x40, kInnerBatch = 0x80;
inline constexpr std::int32_t kCodecMask = 0x700, kLz4 = 0x100, kZstd = 0x200, kZlib = 0x300;

[[nodiscard]] constexpr bool is_rollback(std::int32_t flags) {
  return (flags & kTransactionMask) == kRollback;
}

/// Prepared and rollback records take no queue offset and get no queue entry.
[[nodiscard]] constexpr bool is_queued(std::int32_t flags) { return (flags & kPrepared) == 0; }

}  // namespace mqstore::sys_flag
