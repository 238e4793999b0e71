#pragma once

#include <cstdint>

// DLedger wraps each record in an entry:
// | magic (4) | size (4, inclusive) | index (8) | term (8) | own log offset (8) | unchecked (12) |
// | length (4), record |
// Its blank is the reverse of the plain one: | kBlankMagic (4) | bytes left (4) |.
namespace mqstore::dledger {

inline constexpr std::int32_t kMagic = 1, kBlankMagic = -1;
inline constexpr std::int64_t kSizeAt = 4, kIndexAt = 8, kTermAt = 16, kPositionAt = 24,
                              kLengthAt = 44, kHeaderBytes = 48;

// Entry n has a unit at 32 n in index/: | magic (4) | log offset (8) | size (4) | index, term |
inline constexpr std::int64_t kUnitPositionAt = 4, kUnitSizeAt = 12, kUnitBytes = 32;

}  // namespace mqstore::dledger
