#pragma once

#include <functional>

#include "formats/pop_checkpoint.hpp"
#include "libstore/layout/store.hpp"

// The RocksDB databases that mqstore reads and never writes. rocksdbstore/ may have a key index,
// timers and open transactions, all by log offset. kvStore/ has the state of pop consumers.
namespace mqstore {

/// Whether rocksdbstore/ has ever stored a row. From 5.4, a broker always makes it, and mostly
/// leaves it empty.
[[nodiscard]] bool uses_rocksdbstore(const Store& store);

/// Throws unsupported if rocksdbstore/ has a timer or an open transaction at a log offset for which
/// `is_changed` holds, or has read a record at or beyond `log_end`.
void refuse_to_invalidate_rocksdbstore(const Store& store,
                                       const std::function<bool(LogOffset)>& is_changed,
                                       LogOffset log_end);

/// Visits each message in kvStore/ that was handed to a consumer and is not acknowledged.
void for_each_pop_in_flight(const Store& store,
                            const std::function<void(const PopCheckpoint&)>& visit);

}  // namespace mqstore
