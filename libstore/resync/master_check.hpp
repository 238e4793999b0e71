#pragma once

#include "libstore/resync/log_pair.hpp"

// Whether a store can be the master of a replica.
namespace mqstore {

/// Throws bad_input if the master is no master of this replica, or is of an older epoch or term.
/// Throws damaged if the epochs show that it has lost what the replica has.
void check_master_of_replica(const LogPair& pair);

/// Whether the replica's segments from before the master's start are whole, and lead up to it.
[[nodiscard]] bool can_keep_older_segments(const LogPair& pair);

/// Throws damaged. `what` follows "the master".
[[noreturn]] void refuse_damaged_master(const LogPair& pair, std::string_view what);

}  // namespace mqstore
