#pragma once

#include <algorithm>
#include <optional>

#include "libstore/index/key_index.hpp"
#include "mqstore/reput.hpp"

namespace mqstore {

/// Nothing if the shape leaves both numbers open. Throws bad_input if no broker could use it.
[[nodiscard]] inline std::optional<IndexGeometry> geometry_of(const IndexShape& shape) {
  if (!shape.slots && !shape.entries) return std::nullopt;
  const std::int32_t slots = shape.slots.value_or(std::max(1, shape.entries.value_or(0) / 4));
  const IndexGeometry geometry{slots,
                               shape.entries.value_or(std::clamp(slots, 0, INT32_MAX / 4) * 4)};
  check_geometry(geometry);
  return geometry;
}

}  // namespace mqstore
