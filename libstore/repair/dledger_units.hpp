#pragma once

#include <map>

#include "libstore/journal/journal_draft.hpp"
#include "libstore/log/dledger_index.hpp"

namespace mqstore {

/// Writes units of DLedger's index into a draft. The caller records the changes.
class StagedUnits {
 public:
  /// The extents that were written, for each file by its start.
  using Edits = std::map<std::int64_t, std::vector<io::Extent>>;

  StagedUnits(Path index_directory, JournalDraft& draft)
      : directory_(std::move(index_directory)), draft_(draft) {}

  /// Call in the order of their numbers.
  void add(const DledgerUnit& unit);
  [[nodiscard]] Edits finish() &&;

 private:
  void flush();

  Path directory_;
  JournalDraft& draft_;
  Edits edits_;
  std::string pending_;
  std::int64_t end_ = 0;  ///< Of the pending units, in the whole index.
};

}  // namespace mqstore
