#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/bytes.hpp"
#include "mqstore/position.hpp"

// DLedger wraps each record in an entry:
// | magic (4) | size (4, inclusive) | index (8) | term (8) | own log offset (8) | unchecked (12) |
// | length (4), record |
// Its blank is the reverse of the plain one: | kBlankMagic (4) | bytes left (4) |.
namespace mqstore::dledger {

inline constexpr std::int32_t kMagic = 1, kBlankMagic = -1;
inline constexpr std::int64_t kSizeAt = 4, kIndexAt = 8, kTermAt = 16, kPositionAt = 24,
                              kLengthAt = 44, kHeaderBytes = 48;

// Entry n has a unit at 32 n in index/: | magic (4) | log offset (8) | size (4) | index, term |
inline constexpr std::int64_t kUnitPositionAt = 4, kUnitSizeAt = 12, kUnitIndexAt = 16,
                              kUnitTermAt = 24, kUnitBytes = 32;

/// The size of the entry at the start of `rest`, if its header is sound and names `position`.
[[nodiscard]] inline std::optional<std::int64_t> entry_size(std::string_view rest,
                                                            LogOffset position) {
  if (std::ssize(rest) < kHeaderBytes) return std::nullopt;
  const std::int64_t size = load_be<std::int32_t>(&rest[kSizeAt]);
  const bool is_sound = load_be<std::int32_t>(rest.data()) == kMagic && size >= kHeaderBytes &&
                        size <= std::ssize(rest) &&
                        load_be<std::int64_t>(&rest[kPositionAt]) == position.value &&
                        load_be<std::int32_t>(&rest[kLengthAt]) == size - kHeaderBytes;
  return is_sound ? std::optional(size) : std::nullopt;
}

}  // namespace mqstore::dledger
