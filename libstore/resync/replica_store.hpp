#pragma once

#include "libstore/layout/store.hpp"
#include "mqstore/resync.hpp"

// Opening the two stores of a resync. Nothing here writes.
namespace mqstore {

/// Without a conf of its own it takes the replica's, if that leads to a log inside the master.
[[nodiscard]] Store open_master(const Path& root, const ResyncChoices& choices,
                                StoreOptions options);

/// It may be absent or empty. Without a conf, the file sizes that it does not show are the
/// master's.
[[nodiscard]] Store open_replica(const Path& root, const StoreOptions& options,
                                 const Store& master);

/// Throws bad_input if the two share a directory.
void check_apart(const Store& replica, const Store& master);

/// dledger-ID/ of the replica, present or not; empty for a plain log. Throws bad_input if only one
/// of the two uses DLedger, or nothing tells the replica's id.
[[nodiscard]] Path dledger_directory_for(const Store& replica, const Store& master);

}  // namespace mqstore
