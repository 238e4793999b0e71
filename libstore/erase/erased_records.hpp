#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "libstore/log/commit_log.hpp"
#include "mqstore/erase.hpp"

namespace mqstore {

/// What one run can keep in memory.
inline constexpr std::size_t kMostErasedRecords = 200'000;
/// Throws bad_input beyond that.
void check_erased_count(std::size_t records);

/// The records that an erase replaces. It reads the whole log twice, and trusts no queue or index.
struct ErasedRecords {
  /// With `traced_ids`, it also takes the trace records that name a selected message or one of
  /// those id hashes. Throws damaged if the log is.
  ErasedRecords(const CommitLog& log, const Selection& selection,
                const std::unordered_set<std::uint64_t>* traced_ids);

  std::vector<ErasedRecord> records;  ///< In log order.
  SelectionReport selected;
  std::set<LogOffset> stand_ins;  ///< Those that a count of messages has passed.
  /// With `traced_ids`: other records that have the id of a selected message, or one of those.
  std::vector<LogOffset> same_id;
  std::map<LogOffset, LogOffset> ends;  ///< Of the last record, by the start of its segment.
};

}  // namespace mqstore
