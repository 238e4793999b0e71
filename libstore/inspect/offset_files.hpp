#pragma once

#include <vector>

#include "libstore/layout/store.hpp"
#include "mqstore/offsets.hpp"

namespace mqstore {

/// Durably writes the changes to the broker's files, keeping all else in them. A group that gets
/// its first offset is also listed in subscriptionGroup.json. The caller holds the store's lock.
void save_offsets(const Store& store, const std::vector<OffsetChange>& changes);

}  // namespace mqstore
