#pragma once

#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/reconcile/queue_model.hpp"

namespace mqstore {

/// Finds the records whose topic, queue id, queue offset or transaction type must be wrong. Adds to
/// `corrections`, under which the model's pass was made, and returns whether it did.
bool check_headers(const CommitLog& log, const LogFacts& facts, const QueueModel& model,
                   Corrections& corrections);

}  // namespace mqstore
