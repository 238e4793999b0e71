#pragma once

#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/reconcile/log_facts.hpp"
#include "libstore/reconcile/queue_trace.hpp"

namespace mqstore::check {

/// Whether damage between two log offsets can account for `count` missing offsets of the queue.
[[nodiscard]] bool damage_explains(const LogFacts& facts, const QueueTrace& queue, LogOffset after,
                                   LogOffset before, std::int64_t count);

/// Whether a queue of this name could exist.
[[nodiscard]] bool is_possible(const QueueKey& queue);

/// Finds the records whose topic, queue id, queue offset or transaction type must be wrong, from
/// the queue entries that lead to them or else from the gaps that they leave. Adds to
/// `corrections`, under which the pass was made, and returns whether it did.
bool doubt_labels(const CommitLog& log, const LogFacts& facts, const QueueTracer& queues,
                  Corrections& corrections);

}  // namespace mqstore::check
