#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/timer/timer_rebuild.hpp"

namespace mqstore {

/// Replaces the store's timer log and wheel, and removes the snapshots of the old wheel.
void stage_timer_files(const Store& store, const TimerRebuild& rebuild, JournalDraft& draft);

}  // namespace mqstore
