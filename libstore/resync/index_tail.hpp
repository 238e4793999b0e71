#pragma once

#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/journal/journal_draft.hpp"

namespace mqstore {

/// Stages a new key index for a store, from one log offset on. The keys before it stay.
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

/// Whether the index either has the keys of `head`, or begins after it and before `kept_until`.
[[nodiscard]] bool can_add_index_head(const Store& store, LogSpan head, LogOffset kept_until);

/// Stages the keys of such a head, in files before the store's own. An IndexTail records them.
class IndexHead {
 public:
  IndexHead(const Store& store, LogSpan head, JournalDraft& draft);

  void dispatch(const DispatchBatch& batch) {
    if (dispatcher_) dispatcher_->dispatch(batch);
  }
  void finish();

 private:
  Path staged_, scratch_;
  std::optional<IndexDispatcher> dispatcher_;  ///< Absent if no keys are needed.
  std::int64_t first_name_ = 0;                ///< Of the store's own files.
};

/// Up to where the index can be relied on to have all keys.
[[nodiscard]] LogOffset end_of_index(const Store& store, LogOffset log_start);

}  // namespace mqstore
