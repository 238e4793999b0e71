#pragma once

#include "libstore/reconcile/reconciliation.hpp"

// A broker loads a log or queue directory only if every file in it has the right name and size.
namespace mqstore {

struct FileFault {
  enum class Kind {
    stray,
    wrong_size,
    surplus,  ///< An empty segment after the log's end, from which a recovery would go on.
  };
  Kind kind = Kind::stray;
  Path path;
  std::int64_t bytes = 0, right_bytes = 0;
  bool is_directory = false;
  bool sorts_last = false;
  std::optional<LogOffset> segment_start;
  const ComparedQueue* queue = nullptr;  ///< Null in the log's directories.
  /// A stray whose name begins with that of a segment which is missing or damaged.
  bool may_hold_lost_messages = false;
};

/// Unlike CommitLog::segment_bytes(), this sees when a log's only file has been cut short.
[[nodiscard]] std::int64_t right_segment_bytes(const CommitLog& log, const LogFacts& facts);

[[nodiscard]] std::vector<FileFault> check_file_sets(const Reconciliation& reconciled);

}  // namespace mqstore
