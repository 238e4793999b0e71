#pragma once

#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/journal/journal_draft.hpp"

namespace mqstore {

/// Stages a store's key index anew from one log offset on. The keys before it stay.
class IndexTail {
 public:
  /// `log` is the store's log as it will be.
  IndexTail(const Store& store, const CommitLog& log, LogOffset from, JournalDraft& draft);

  void dispatch(const DispatchBatch& batch) {
    if (dispatcher_) dispatcher_->dispatch(batch);
  }
  /// Records the changes, and returns the end time of the index.
  Timestamp finish();

 private:
  Path directory_;
  JournalDraft& draft_;
  std::optional<IndexDispatcher> dispatcher_;  ///< Absent if the index is switched off.
  std::string first_file_;                     ///< Those before it stay.
};

/// Up to where the index can be relied on to have all keys.
[[nodiscard]] LogOffset end_of_index(const Store& store, LogOffset log_start);

}  // namespace mqstore
