#pragma once

#include "libstore/trace/copy_search.hpp"

// The broker's records about a message have neither its id nor its keys. They are sought in their
// own queues, from the first copy that they could be about.
namespace mqstore {

/// Sets `op` for the half messages that have no commit.
void find_op_records(const CommitLog& log, FoundMessages& found, DamageReport& damage);

/// Sets `cancellation`, and `pops` as far as the log has them.
void find_cancellations_and_pops(const CommitLog& log, FoundMessages& found, DamageReport& damage);

/// Adds to `pops`. Throws Error if kvStore/ cannot be read.
void find_pops_in_database(const Store& store, FoundMessages& found);

}  // namespace mqstore
