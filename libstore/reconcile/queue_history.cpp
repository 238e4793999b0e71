#include "libstore/reconcile/queue_history.hpp"

#include <algorithm>

namespace mqstore {
namespace {

/// Offsets that damage accounts for. At the head of a queue, that must have hit all its records.
constexpr Cost kLostInDamage = 1, kHeadLostInDamage = 2;
/// It takes three records to outweigh a restart that has no witness, and six to outweigh disorder.
constexpr Cost kRestart = 25, kConfirmedRestart = 4, kDisorder = 55;
/// The least for a leap over more records than the log has room for. It takes two.
constexpr Cost kLeapWithoutRoom = 15;
/// A queue that may be only a flipped name or id. Even so, keeping its record is the cheaper.
constexpr Cost kDoubtfulAtZero = 5, kDoubtfulId = 7, kDoubtfulName = 9;
constexpr std::int64_t kOffsetsOfLargeBatch = 256;
constexpr std::size_t kMostLeftOutInRow = 16;

class Costs {
 public:
  Costs(const QueueOutline& outline, const LogFacts& facts, Cost absent_record)
      : outline_(outline), queue_(*outline.queue), facts_(facts), absent_record_(absent_record) {}

  [[nodiscard]] static Cost of_leaving_out(const Piece& piece) {
    if (piece.records > 1) return piece.records * cost::kWrongHeader;
    // A prepared record has offset 0, and is one bit away from being in a queue.
    const bool may_be_prepared = piece.offset.value == 0 && !piece.is_fan_out;
    return cost::kWrongHeader - (may_be_prepared ? 1 : 0) +
           (piece.is_confirmed ? cost::kWrongEntry : 0) - (piece.is_suspected ? 1 : 0);
  }

  [[nodiscard]] Cost of_starting_with(const Piece& piece, bool is_first) const {
    using Doubt = QueueOutline::Doubt;
    const Cost doubt = outline_.doubt == Doubt::none       ? 0
                       : piece.offset.value == 0           ? kDoubtfulAtZero
                       : outline_.doubt != Doubt::queue_id ? kDoubtfulName
                                                           : kDoubtfulId;
    if (piece.offset.value == 0 || facts_.start.value > 0 ||
        (is_first && piece.follows_settled_gap)) {
      return doubt;
    }
    const Cost absent = of_absent(LogOffset{-1}, piece.at, piece.offset.value);
    return doubt + (absent == 0 ? kHeadLostInDamage : std::min(absent, kRestart));
  }

  [[nodiscard]] Cost of_step(const Piece& from, const Piece& to, bool are_adjacent) const {
    const std::int64_t gap = to.offset - from.end;
    if (gap == 0) return 0;
    if (gap > 0) {
      if (are_adjacent && to.follows_settled_gap) return 0;
      const bool has_room = has_room_for(facts_, queue_, from.last_at, to.at, gap);
      return std::max(of_absent(from.last_at, to.at, gap),
                      has_room ? kLostInDamage : kLeapWithoutRoom);
    }
    if (are_adjacent && to.follows_stored_disorder) return 0;
    if (!damage_explains(facts_, queue_, from.last_at, to.at, to.offset.value)) return kDisorder;
    return (to.is_restart_confirmed ? kConfirmedRestart : kRestart) +
           (to.offset.value > 0 ? cost::kWrongHeader : 0);
  }

 private:
  /// Of those among `count` absent offsets that damage does not account for.
  [[nodiscard]] Cost of_absent(LogOffset after, LogOffset before, std::int64_t count) const {
    const std::int64_t rest = count - most_offsets_lost(facts_, queue_, after, before);
    if (rest <= 0) return 0;
    const std::int64_t records = queue_.is_batch ? 1 + rest / kOffsetsOfLargeBatch : rest;
    return std::min(records * absent_record_, kDisorder);
  }

  const QueueOutline& outline_;
  const ComparedQueue& queue_;
  const LogFacts& facts_;
  Cost absent_record_;
};

}  // namespace

bool is_possible(const QueueKey& queue, const Piece& piece) {
  return is_possible(queue) && piece.offset.value >= 0 && piece.end.value <= kMaxQueueOffset;
}

QueueHistory likeliest_history(const QueueOutline& outline, std::span<const Piece> pieces,
                               bool is_head, const LogFacts& facts, Cost absent_record) {
  /// The cheapest history that ends with a piece.
  struct Ending {
    std::size_t piece;
    Cost cost;
    Cost left_out_with;  ///< Of leaving out this piece and all before it.
    std::optional<std::size_t> previous;
  };
  const Costs costs(outline, facts, absent_record);
  std::vector<Ending> endings;
  Cost left_out = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    const Cost before = left_out;
    left_out += Costs::of_leaving_out(piece);
    if (piece.is_refuted || !is_possible(outline.queue->key, piece)) continue;
    Ending best{i, INT64_MAX, left_out};
    // Ties go to the earlier record, as they do when a broker dispatches.
    for (std::size_t n = endings.size() - std::min(endings.size(), kMostLeftOutInRow);
         n < endings.size(); ++n) {
      const Ending& from = endings[n];
      const Cost total = from.cost + before - from.left_out_with +
                         costs.of_step(pieces[from.piece], piece, from.piece + 1 == i);
      if (total >= best.cost) continue;
      best.cost = total;
      best.previous = n;
    }
    const Cost as_first = before + (is_head ? costs.of_starting_with(piece, i == 0) : 0);
    if (as_first < best.cost) {
      best.cost = as_first;
      best.previous.reset();
    }
    endings.push_back(best);
  }

  QueueHistory history{left_out, std::vector<bool>(pieces.size())};
  std::optional<std::size_t> last;
  for (std::size_t n = 0; n < endings.size(); ++n) {
    const Cost total = endings[n].cost + left_out - endings[n].left_out_with;
    if (total >= history.cost) continue;
    history.cost = total;
    last = n;
  }
  for (; last; last = endings[*last].previous) history.is_kept[endings[*last].piece] = true;
  return history;
}

}  // namespace mqstore
