#pragma once

#include "libstore/reconcile/log_facts.hpp"

namespace mqstore {

/// The whole records of one file that all lie at the same distance from their place.
struct RecordGroup {
  Path file;
  const Segment* member = nullptr;  ///< Null if the file is not in the log.
  std::int64_t shift = 0;           ///< A record's own offset, less its position in the file.
  bool is_dledger = false;
  std::vector<io::Extent> runs;  ///< In the file, with the headers of DLedger's entries.
  std::int64_t records = 0, bytes = 0;
  /// Its first record lies where one would start, so its offset may be all that is wrong.
  bool is_in_line = false;
  /// The file as a whole is the segment that starts at `shift`.
  bool is_copy = false;
  /// The log offset of the file's first byte: by its name in the log, or else by its other records.
  std::optional<LogOffset> file_start;

  /// What comes before each record.
  [[nodiscard]] std::int64_t header_bytes() const { return is_dledger ? dledger::kHeaderBytes : 0; }
};

/// Searches the damaged parts of the log, and the files in its directories that are no segment.
[[nodiscard]] std::vector<RecordGroup> find_record_groups(const CommitLog& log,
                                                          const LogFacts& facts,
                                                          std::int64_t segment_bytes);

/// Whether the scan took no record from this stretch of the log.
[[nodiscard]] bool is_vacant(const LogFacts& facts, LogSpan segment);

}  // namespace mqstore
