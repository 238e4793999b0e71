#pragma once

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// Reconciliation::lost(), with what the neighbouring records and the damaged bytes still tell of
/// each message. One whose keys or real topic are known gets an element of its own.
[[nodiscard]] std::vector<LostMessages> describe_lost(const Reconciliation& reconciled);

}  // namespace mqstore
