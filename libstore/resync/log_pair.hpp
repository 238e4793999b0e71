#pragma once

#include "libstore/config/epochs.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

/// A running master has deleted a segment that was still to be read.
struct SegmentExpired : std::exception {};

/// The logs of a replica and its master at one moment. Never writes. Both stores must outlive it.
struct LogPair {
  /// `dledger` is where the replica has its DLedger log, or will; empty if the master has none.
  /// Throws bad_input if the master has no record, or the segments are of different sizes.
  LogPair(const Store& replica_store, const Store& master_store, Path dledger);

  /// What both have. It is empty, or even reversed, if they have nothing.
  [[nodiscard]] LogSpan shared() const {
    return {std::max(replica_span.begin, master_span.begin),
            std::min(replica_span.end, master_span.end)};
  }
  [[nodiscard]] bool is_replica_empty() const { return replica_span.begin == replica_span.end; }
  /// The replica's segment of that name; null if it has none.
  [[nodiscard]] const Segment* own_segment(LogOffset start) const;
  /// The replica's file for a segment of the master, present or not.
  [[nodiscard]] Path target_of(const Segment& segment) const;
  /// Where a record of the master starts, at `offset` or shortly before it.
  [[nodiscard]] LogOffset boundary_before(LogOffset offset) const;
  /// "mqstore repair MASTER --from REPLICA".
  [[nodiscard]] std::string healing_command() const;

  const Store &replica, &master;
  Path replica_dledger;
  LogSpan master_span, replica_span;  ///< Each ends with its last whole record.
  bool has_torn_master = false;
  /// It shows zeros after `master_span`, whatever a running master adds.
  std::unique_ptr<const CommitLog> master_log;
  std::unique_ptr<const CommitLog> replica_log;
  Epochs master_epochs, replica_epochs;
  std::optional<LogOffset> common;  ///< By the epochs.
  /// Where the replica's queues end in its log. A fork stops a slave's dispatch.
  LogOffset dispatched;
};

/// Throws SegmentExpired if it is gone.
[[nodiscard]] io::File open_master_segment(const Segment& segment);

}  // namespace mqstore
