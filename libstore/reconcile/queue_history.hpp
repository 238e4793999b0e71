#pragma once

#include <span>
#include <vector>

#include "libstore/reconcile/queue_outline.hpp"

// Of all the ways to read a queue's records as one history, the one that needs the fewest faults.
// A cost counts faults in tenths, so that a likelier kind of fault can cost less than another.
namespace mqstore {

using Cost = std::int64_t;

namespace cost {
inline constexpr Cost kWrongHeader = 10;     ///< One that is wrong in an unknown way.
inline constexpr Cost kFlippedBit = 6;       ///< One that is wrong in a known bit.
inline constexpr Cost kWrongEntry = 15;      ///< One that leads to a record by chance.
inline constexpr Cost kAbsentRecord = 9;     ///< An offset that neither a record nor damage has.
inline constexpr Cost kHarmlessAbsence = 2;  ///< The same, once no more records can be placed.
/// An explanation counts as proven only if it is better than every other by this much.
inline constexpr Cost kProof = 3;
}  // namespace cost

struct QueueHistory {
  Cost cost = 0;
  std::vector<bool> is_kept;  ///< For each piece. The others do not belong in this queue.
};

/// `pieces` are consecutive ones of the outline, possibly changed; `is_head` if none come before.
[[nodiscard]] QueueHistory likeliest_history(const QueueOutline& outline,
                                             std::span<const Piece> pieces, bool is_head,
                                             const LogFacts& facts,
                                             Cost absent_record = cost::kAbsentRecord);

/// Whether any queue could hold the piece.
[[nodiscard]] bool is_possible(const QueueKey& queue, const Piece& piece);

}  // namespace mqstore
