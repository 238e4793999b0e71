#pragma once

#include "formats/index_layout.hpp"
#include "libstore/session/write_session.hpp"
#include "mqstore/reput.hpp"

// What `append`, `reput` and `rebuild-index` do with a store before anything else: they finish a
// crash, and nothing more. All is decided from one survey, before the first change.
//
//   The survey finds                              A writer
//   a fault of the log that no crash leaves       refuses
//   a bad end of the log, and no `abort`          refuses
//   a bad end of the log, and `abort`             cuts it, with the entries and positions
//                                                   that point into it, through the journal
//   a queue or an index that only lags            adds to its end, in place
//   zeroed entries, empty files, a flawed index   makes them again, through the journal
//   a queue with other faults                     leaves it, and reports a problem
namespace mqstore {

struct CatchUpJob {
  /// Its `keep_following` is never called here. If it is set, a writer may be adding to the log.
  ReputOptions reput;
  /// False leaves lag to a follower or a broker, and only finishes the crash.
  bool dispatches = true;
  bool rebuilds_index = false;
  std::optional<IndexGeometry> new_geometry;  ///< For a rebuilt index; absent keeps the old one.
  /// Refuses a problem that `repair` can fix, and leaves the store open.
  bool will_append = false;
};

struct CaughtUp {
  StoreEnds ends;
  LogOffset undispatched;  ///< From here on, queues may lack entries.
  ReputResult result;
};

/// `session` is null for a dry run. Throws damaged, having changed nothing, where it refuses.
[[nodiscard]] CaughtUp catch_up(Store& store, WriteSession* session, const CatchUpJob& job);

/// Nothing if the shape leaves both numbers open. Throws bad_input if no broker could use it.
[[nodiscard]] std::optional<IndexGeometry> geometry_of(const IndexShape& shape);

}  // namespace mqstore
