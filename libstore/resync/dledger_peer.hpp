#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/reconcile/reconciliation.hpp"

// DLedger's own files, for a node that gets the log of a peer. `currterm` is never touched: with
// another one the node could vote twice in one term.
namespace mqstore {

/// Of the last entry before `end`, which is the log's end; -1 if there is none.
[[nodiscard]] std::int64_t last_term(const CommitLog& log, LogOffset end);

/// Stages the index for the part of the log that `peer` has read, and a checkpoint that commits no
/// more than the peer has.
void stage_dledger_files(const Store& replica, const Reconciliation& peer, JournalDraft& draft);

}  // namespace mqstore
