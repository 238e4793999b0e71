#pragma once

#include <map>

#include "libstore/resync/log_pair.hpp"

namespace mqstore {

/// The bytes and files that make the replica's log equal to the master's. It knows no records, and
/// borrows from the pair.
struct LogChanges {
  struct Edit {
    const Segment* segment = nullptr;  ///< The master's.
    std::vector<io::Extent> extents;   ///< Those after the master's end become zeros.
  };

  [[nodiscard]] bool empty() const {
    return added.empty() && edits.empty() && removed.empty() && strays.empty();
  }

  std::vector<const Segment*> added;    ///< The master's, which the replica lacks.
  std::map<LogOffset, Edit> edits;      ///< By the segment's start.
  std::vector<const Segment*> removed;  ///< The replica's.
  std::vector<Path> strays;
  std::vector<LogSpan> not_compared;
};

/// Compares the end of the shared range, all that the replica has not dispatched, samples of each
/// segment, and whatever lies near a difference. The replica's segments from before the master's
/// start stay if `keeps_older`.
[[nodiscard]] LogChanges find_log_changes(const LogPair& pair, bool compares_all, bool keeps_older);

/// How much of the master's segment lies before the end of its log.
[[nodiscard]] std::int64_t used_bytes(const LogPair& pair, const Segment& segment);

}  // namespace mqstore
