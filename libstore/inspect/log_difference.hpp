#pragma once

#include <functional>
#include <optional>

#include "libstore/log/parallel_scan.hpp"

namespace mqstore {

/// A stretch in which two logs, "here" and "there", do not both have the same intact bytes.
struct LogDifference {
  enum class Content {
    absent,     ///< It lies before the log's start, or past its end.
    damage,     ///< Also a missing segment, a read error and a torn tail.
    stand_ins,  ///< And fillers.
    erased,     ///< Stand-ins of messages that the other log has in the same place.
    intact,     ///< Messages, end-of-file blanks and DLedger's empty entries.
  };
  /// The first that applies.
  enum class Kind {
    damaged_in_both,
    damaged_here,  ///< Whatever is there, which may be nothing.
    damaged_there,
    only_here,  ///< A head or a tail.
    only_there,
    stand_ins_in_both,  ///< But not the same ones.
    stand_ins_here,
    stand_ins_there,
    erased_here,  ///< The other log has the message.
    erased_there,
    altered,  ///< The same message, with other bytes where no CRC tells which are right.
    fork,     ///< Both are intact, and of different histories. Equal bytes may follow.
  };
  struct Side {
    Content content = Content::absent;
    std::int64_t messages = 0;     ///< Those that begin in the stretch. Stand-ins do not count.
    std::int64_t erased = 0;       ///< Those that only this log has erased.
    std::optional<Damage> damage;  ///< All of it, which may reach beyond the stretch.
  };

  Kind kind = Kind::fork;
  /// In or beside a fork, these may lie inside a record of one log. A DLedger record begins with
  /// its entry's header.
  LogOffset begin, end;
  Side here, there;
};

struct DifferenceOptions {
  /// `from` is a record boundary in both logs, or lies before them. Stretches are cut at `until`.
  LogRange range;
  /// Also checks the CRCs where the bytes are equal. Else the same damage in both may be missed.
  bool checks_equal_bytes = false;
  Progress progress = Progress::quiet;
  /// Sees each message of a stretch, before the stretch is visited.
  std::function<void(const RecordView& record, bool is_here)> on_message;
  /// Record boundaries at which each log is taken to end, whatever follows in its files.
  LogOffset end_here = kNoLimit, end_there = kNoLimit;
};

/// Visits the differences in log order, until `visit` returns false. What follows an end-of-file
/// blank is not compared. Equal bytes cost one memcmp, and the rest one scan. Never writes, keeps
/// no more than one stretch in memory, and throws as a Scanner does.
void for_each_difference(const CommitLog& here, const CommitLog& there,
                         const DifferenceOptions& options,
                         const std::function<bool(const LogDifference&)>& visit);

/// Whether two records for one place are the same. No CRC covers the times, so one may be damaged.
/// One may also be erased.
[[nodiscard]] bool is_same_message(const RecordView& a, const RecordView& b);

}  // namespace mqstore
