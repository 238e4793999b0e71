#pragma once

#include <vector>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/search/search.hpp"
#include "libstore/trace/message_history.hpp"
#include "mqstore/trace.hpp"

namespace mqstore {

/// The messages of a query, each with its copies and with what clients have reported of it. Copies
/// and trace records all have the message's id and keys, so one look-up finds them.
struct FoundMessages {
  /// `offsets` may be null. It tells group from topic in the name of a pop consumer's retry topic.
  FoundMessages(const CommitLog& log, const TraceQuery& query, const ConsumerOffsets* offsets,
                DamageReport& damage);

  std::vector<MessageHistory> messages;  ///< In the log order of their first copies.
  /// Where the log ended. What a running broker wrote later must be left out of every answer.
  LogOffset until = kNoLimit;
  bool has_more = false;
  bool has_dropped_records = false;  ///< Too many matched, and the oldest were left out.
  bool is_only_mentioned = false;    ///< No copy matched, but a trace record or cancellation did.
  std::int64_t undecodable_bodies = 0, unread_trace_entries = 0;
};

/// Like Search::for_each(), but `is_wanted` first filters the records, on all threads.
SelectionSummary for_each_wanted(Search& search, std::function<bool(const RecordView&)> is_wanted,
                                 std::function<bool(const Match&)> visit);

}  // namespace mqstore
