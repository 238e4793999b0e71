#pragma once

#include "tests/crash/sweep.hpp"

// The states in which a job may find a store.
namespace mqstore::crash {

/// A few segments, closed cleanly. The queue rare/0 has records only in the first.
void make_closed_store(Site& site);
/// Queues and index lag, a torn record ends the log, and `abort` is there.
void make_crashed_store(Site& site);
/// The first segment is gone, and with it all of rare/0.
void make_expired_store(Site& site);
/// A closed store in which orders has batch queues.
void make_batch_store(Site& site);
/// Moves every second segment to a directory beside the store, and has new ones made in both.
void spread_log(Site& site);
/// One queue in one file, whose next entries lie across a sector boundary.
void make_long_queue(Site& site, int entries);

}  // namespace mqstore::crash
