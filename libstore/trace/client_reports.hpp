#pragma once

#include <deque>

#include "libstore/trace/copy_search.hpp"

// What producers and consumers have written about a message in trace records.
namespace mqstore {

/// Visits the entries of a trace record that have `key` as their id or as one of their keys.
/// Returns how many entries could not be read.
std::int64_t for_each_report_on(std::string_view key, const Match& trace_record,
                                const std::function<void(ClientReport)>& visit);

/// Gives each report to the messages that it is about.
void add_client_reports(const std::deque<ClientReport>& reports, FoundMessages& found);

/// Adds the Recall reports of the messages that have a `cancellation`. They have no keys, so a
/// look-up by key has missed them.
void find_recalls(const CommitLog& log, FoundMessages& found, DamageReport& damage);

}  // namespace mqstore
