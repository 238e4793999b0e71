#pragma once

#include <optional>

#include "libstore/config/consumer_offsets.hpp"
#include "mqstore/error.hpp"

namespace mqstore {

/// For answers that can do without the committed offsets: says why they are missing, and goes on.
[[nodiscard]] inline std::optional<ConsumerOffsets> offsets_if_readable(const Store& store) {
  try {
    return ConsumerOffsets(store);
  } catch (const Error& error) {
    store.warn(error.what());
    return std::nullopt;
  }
}

}  // namespace mqstore
