#pragma once

#include <span>

#include "libstore/reconcile/header_signs.hpp"

namespace mqstore {

/// The rewrites that stray entries prove, or with `may_use_neighbours` also other records. If there
/// are none, it may have marked pieces as suspected.
[[nodiscard]] Corrections find_proven_moves(const HeaderEvidence& evidence,
                                            std::span<const StrayEntry> stray_entries,
                                            std::vector<QueueOutline>& outlines,
                                            bool may_use_neighbours);

/// No queue has leapt by so much; only a wrong header does.
inline constexpr std::int64_t kAbsurdLeap = std::int64_t{1} << 24;

}  // namespace mqstore
