#pragma once

#include "cli/framework/options.hpp"
#include "mqstore/reput.hpp"

namespace mqstore::cli {

inline void declare_index_shape(Options& options, IndexShape& shape) {
  options.number<std::int32_t>("--index-slots", "N", "Slots in an index file (maxHashSlotNum)",
                               shape.slots, 1);
  options.number<std::int32_t>("--index-entries", "N", "Entries in an index file (maxIndexNum)",
                               shape.entries, 2);
}

}  // namespace mqstore::cli
