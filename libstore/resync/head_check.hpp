#pragma once

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// How many entries the stored queue has for the records of `span`.
[[nodiscard]] inline std::int64_t entries_in(const QueueEntries& queue, LogSpan span) {
  return queue.first_slot_from(span.end) - queue.first_slot_from(span.begin);
}

/// Reads a part of the log whose entries `model` has taken as right. Returns the number of its
/// keys; nothing if it is damaged, or the stored entries are not just those of its records.
[[nodiscard]] std::optional<std::int64_t> check_head(const Reconciliation& reconciled,
                                                     LogSpan head);

}  // namespace mqstore
