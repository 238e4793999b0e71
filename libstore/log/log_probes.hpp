#pragma once

#include <optional>
#include <vector>

#include "libstore/log/parallel_scan.hpp"

// What a few reads can tell about a log of any size.
namespace mqstore {

/// Reading all of this takes a few milliseconds, which is not worth a guess.
inline constexpr std::int64_t kSmallLogBytes = 8 * kMiB;

struct Probe {
  LogOffset position;  ///< A record boundary.
  Timestamp time = 0;  ///< The store time of the record there.
};

/// The first intact record at or after any byte of the log.
[[nodiscard]] std::optional<Probe> probe(const CommitLog& log, LogOffset from);

/// The log's last intact record.
[[nodiscard]] std::optional<Probe> probe_last(const CommitLog& log);

/// Up to `count` probes at equal distances, the first at the start of the log.
[[nodiscard]] std::vector<Probe> probe_evenly(const CommitLog& log, int count);

/// In a plain log: where the intact record or the blank starts that holds `at`. Within damage, and
/// outside the log, that is `at` itself. Unless a record starts there, it reads the segment.
[[nodiscard]] LogOffset boundary_at_or_before(const CommitLog& log, LogOffset at);

}  // namespace mqstore
