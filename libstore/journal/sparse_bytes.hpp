#pragma once

#include <functional>
#include <optional>
#include <span>

#include "libstore/io/file.hpp"

// Comparing and copying ranges of files at the cost of their data, not of their holes. An absent
// file, and whatever lies past a file's end, reads as zeros.
namespace mqstore {

using MaybeFile = std::optional<io::File>;

/// Visits (position, bytes of `a`, bytes of `b`) for each block where the two differ.
void for_each_difference(
    const io::File* a, const io::File* b, io::Extent range,
    const std::function<void(std::int64_t, std::string_view, std::string_view)>& visit);

/// Makes the range of `to` read as that of `from`. Writes only where they differ.
void copy_range(const io::File* from, io::File& to, io::Extent range);

/// Of the bytes in these ranges, whether zeros are stored or are holes.
[[nodiscard]] std::int64_t checksum(const io::File* file, std::span<const io::Extent> ranges);

[[nodiscard]] inline const io::File* pointer_to(const MaybeFile& file) {
  return file ? &*file : nullptr;
}

}  // namespace mqstore
