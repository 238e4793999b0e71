#pragma once

#include <span>

#include "libstore/journal/journal_draft.hpp"
#include "libstore/log/commit_log.hpp"
#include "mqstore/erase.hpp"

namespace mqstore {

/// Records the stand-ins, the tags codes of their entries, and an index without their keys. The
/// records must be intact, and have room for their stand-ins.
void stage_erase(const CommitLog& log, std::span<const ErasedRecord> records, JournalDraft& draft);

}  // namespace mqstore
