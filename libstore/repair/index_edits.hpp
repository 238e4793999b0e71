#pragma once

#include <functional>

#include "libstore/index/key_index.hpp"
#include "libstore/journal/journal_draft.hpp"

namespace mqstore {

/// Records the index file without the keys of the records that are gone, which all lie `within`.
/// Only the entries and slots that change take room in the journal.
void stage_without_keys(const IndexFile& file, IndexGeometry geometry, LogSpan within,
                        const std::function<bool(LogOffset)>& is_gone, JournalDraft& draft);

/// The latest end time of the IndexFiles in a staged directory; 0 if there are none.
[[nodiscard]] Timestamp end_time_of_staged_index(const Path& staged);

}  // namespace mqstore
