#pragma once

#include <deque>

#include "libstore/verify/heal_source.hpp"
#include "libstore/verify/healing.hpp"

// What `repair --from` takes from the config tables of its sources.
namespace mqstore {

/// From the source whose log reaches furthest. Positions of another history would skip messages.
void borrow_lost_tables(Store& store, std::deque<SourceState>& sources,
                        std::vector<Healing::Table>& tables);

/// A topic that begins after the store's old end may be newer than its topics.json. So it counts as
/// deleted only if the table of a source lacks it too. Returns whether any was added to `topics`.
bool add_new_topics(const Survey& survey, LogOffset old_end, const std::deque<SourceState>& sources,
                    std::vector<std::string>& topics);

}  // namespace mqstore
