#pragma once

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// The tag and body of a stand-in, where there is room for them.
inline constexpr std::string_view kLostTag = "MQSTORE_LOST";

/// Reconciliation::lost(), with what the neighbouring records and the damaged bytes still tell of
/// each message. One whose keys or real topic are known gets an element of its own.
[[nodiscard]] std::vector<LostMessages> describe_lost(const Reconciliation& store);

}  // namespace mqstore
