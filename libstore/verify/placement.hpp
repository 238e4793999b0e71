#pragma once

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// Whole records in the log's directories that do not lie where they belong, and the log as it will
/// be once they do.
struct Placement {
  /// Records of one file that all lie at the same distance from their place.
  struct Move {
    enum class Kind {
      misnamed,     ///< The file is in the log, under the name of another segment.
      copy,         ///< The file is a segment, but is not in the log.
      misdirected,  ///< The records lie among other bytes.
    };
    Kind kind = Kind::copy;
    Path file;
    LogOffset to;  ///< The start of the segment; for misdirected records, the first one's place.
    std::int64_t messages = 0;  ///< That the log lacks without them.
    /// Where they are in the log as it was found; nothing if the file is not in it.
    std::optional<LogOffset> found_at;
  };
  /// A copy of a segment that does not fit the log, where it is in doubt which of them is right.
  struct Conflict {
    Path file;
    LogOffset at;  ///< The first place at which that shows.
  };

  /// A spare copy of a segment with whole records that the log does not take.
  struct Unused {
    Path file;
    bool has_expired = false;  ///< Else they are of another history.
  };

  /// Whether records are taken from the file or folder, or it is in conflict with the log.
  [[nodiscard]] bool explains(const Path& file) const;
  /// A sentence on why whole records of the file or folder are left out; empty if none are.
  [[nodiscard]] std::string_view why_unused(const Path& file) const;

  std::vector<Move> moves;  ///< Empty if there is a conflict.
  std::vector<Conflict> conflicts;
  std::vector<Unused> unused;
  std::vector<Segment> segments;  ///< After the moves.
  std::vector<Path> emptied;      ///< Misnamed files whose names lie outside that log.
};

/// Reads only the damaged parts of the log, and the files that are no segment. Finds nothing in a
/// log that the disk fails to read.
[[nodiscard]] Placement find_placement(const Reconciliation& found, std::int64_t segment_bytes);

}  // namespace mqstore
