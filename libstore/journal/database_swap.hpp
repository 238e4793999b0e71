#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/rocks/database.hpp"

// Replacing a RocksDB database through the journal. The new files get other names than the old, so
// the change of CURRENT alone swaps them, and a broker finds a whole database at every step.
namespace mqstore {

/// An empty database in the draft, which is to take the place of the one in `directory`, if any.
[[nodiscard]] std::unique_ptr<rocks::Writer> begin_database(
    const JournalDraft& draft, const Path& directory, const std::vector<std::string>& families);
/// Records the swap, once that writer has finished. What is no file of a database stays.
void stage_database(JournalDraft& draft, const Path& directory);

}  // namespace mqstore
