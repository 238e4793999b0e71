#include "libstore/reconcile/header_moves.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "formats/topic_names.hpp"
#include "libstore/reconcile/queue_history.hpp"

// A move takes a record from the place that it names to another. Its gain is how much less the two
// histories cost after it, less the cost of the fault that it assumes. A move is proven if it gains
// cost::kProof, and no rival comes within that of it. A rival is another move that explains the
// same oddity, so that nothing is left for it to gain once this one is made.
namespace mqstore {
namespace {

/// A move changes a history only this many pieces away.
constexpr std::ptrdiff_t kPiecesAround = 16, kNeighboursTried = 3;
/// Of histories weighed and places tried. What is unsettled by then is set aside.
constexpr std::int64_t kMostHistories = 200'000, kMostPlacesTried = 50'000'000;
/// A queue that a broker has shifted is off by less, or by more than one bit.
constexpr std::int64_t kUnlikelyShift = 16;
constexpr int kLeastTurns = 5;

template <typename Int>
int differing_bits(Int a, Int b) {
  return std::popcount(static_cast<std::make_unsigned_t<Int>>(a ^ b));
}

std::vector<Piece>::const_iterator piece_from(const std::vector<Piece>& pieces, LogOffset at) {
  return std::partition_point(pieces.begin(), pieces.end(),
                              [at](const Piece& piece) { return piece.last_at < at; });
}

/// Where the queue's last record before `piece` lies; before the log if there is none.
LogOffset record_before(const std::vector<Piece>& pieces,
                        std::vector<Piece>::const_iterator piece) {
  return piece == pieces.begin() ? LogOffset{-1} : std::prev(piece)->last_at;
}

/// A record whose header could be rewritten.
struct MovableRecord {
  LogOffset at;
  QueueFields fields;
  std::int64_t count = 1;  ///< The offsets that it would take in a batch queue.
  std::optional<std::int64_t> inner_base;
  QueueOutline* from = nullptr;  ///< Null if it is prepared or a rollback.
  bool is_left_out = false;      ///< By the likeliest history of the queue that it names.
  bool is_from_faulty = false;   ///< That history needs a fault.
  /// The offset of a neighbour that is left out too, and that it follows or leads.
  std::optional<QueueOffset> adjacent_offset;

  [[nodiscard]] bool is_in_doubt() const {
    return from != nullptr && from->doubt != QueueOutline::Doubt::none;
  }
};

/// A record that its queue's history leaves out, or whose queue is in doubt.
struct Unplaced {
  const QueueOutline* queue = nullptr;  ///< The one that it names, if any.
  std::size_t topic_bytes = 0;
  bool is_only_in_doubt = false;
};

struct Move {
  const MovableRecord* movable;
  QueueOutline* to;
  QueueOffset offset;
  bool has_entry = false;  ///< The entry there leads to the record.
  Cost gain = 0;

  [[nodiscard]] bool touches(const QueueOutline* queue) const {
    return queue != nullptr && (queue == to || queue == movable->from);
  }
  [[nodiscard]] Piece piece() const {
    return {.at = movable->at,
            .last_at = movable->at,
            .offset = offset,
            .end = offset + (to->queue->is_batch ? movable->count : 1),
            .is_confirmed = has_entry};
  }
};

/// What the fault costs that has put the record out of its place.
Cost cost_of_fault(const Move& move) {
  const QueueFields& found = move.movable->fields;
  const QueueKey& target = move.to->queue->key;
  const std::array bits{bits_between(found.queue.topic, target.topic).value_or(8),
                        differing_bits(found.queue.queue_id, target.queue_id),
                        differing_bits(found.offset.value, move.offset.value),
                        sys_flag::is_queued(found.sys_flag) ? 0 : 1};
  const bool is_absurd = !is_possible(found.queue) || found.offset.value < 0 ||
                         bounded(found.offset) - move.offset > kAbsurdLeap;
  Cost total = 0;
  for (const int count : bits) {
    if (count > 0) total += count == 1 ? cost::kFlippedBit : cost::kWrongHeader;
  }
  // Two records that follow each other do so by no chance, unless one bit is stuck in both.
  // Then the first is moved, and the second in the next round.
  if (const auto& adjacent_offset = move.movable->adjacent_offset;
      adjacent_offset && move.offset != found.offset) {
    const std::int64_t moved_adjacent =
        adjacent_offset->value ^ found.offset.value ^ move.offset.value;
    const bool is_stuck = *adjacent_offset > found.offset &&
                          moved_adjacent - move.offset.value == *adjacent_offset - found.offset;
    if (!is_stuck) total += cost::kFlippedBit;
  }
  // At offset 0 it may instead be a prepared record, or the first of a topic that was made again.
  if (!move.has_entry && move.movable->is_from_faulty && found.offset.value == 0) {
    total += cost::kProof;
  }
  // That such a header is wrong needs no assuming.
  if (is_absurd && total > cost::kFlippedBit) total -= cost::kProof;
  return move.has_entry ? std::min(total, 2 * cost::kFlippedBit) : total;
}

/// How two queues' records at the offsets around a move lie in the log. Producers take queues in
/// turn, so one queue's record is always just before the other's.
struct Turns {
  Turns(const Move& move, LogOffset other_record) {
    const std::vector<Piece>&own = move.movable->from->pieces, &target = move.to->pieces;
    const auto near = [&](const std::vector<Piece>& pieces, QueueOffset offset) {
      const auto middle = piece_from(pieces, other_record);
      const auto first = middle - std::min(kPiecesAround, middle - pieces.begin());
      const auto last = middle + std::min(kPiecesAround, pieces.end() - middle);
      const auto found = std::find_if(first, last, [&](const Piece& piece) {
        return piece.offset == offset && piece.records == 1;
      });
      return found != last ? std::optional(found->at) : std::nullopt;
    };
    LogOffset reached{-1};
    for (std::int64_t step = -kPiecesAround; step <= kPiecesAround; ++step) {
      const auto moved = step == 0 ? move.movable->at : near(target, move.offset + step);
      const auto stays = step == 0 ? other_record : near(own, move.offset + step);
      if (!moved || !stays) continue;
      if (step != 0)
        ++((*moved < *stays) == (move.movable->at < other_record) ? agreeing : opposing);
      is_strict &= reached < std::min(*moved, *stays);
      reached = std::max(*moved, *stays);
    }
  }

  [[nodiscard]] bool prove_move() const {
    return is_strict && opposing == 0 && agreeing >= kLeastTurns;
  }

  int agreeing = 0, opposing = 0;
  bool is_strict = true;
};

class MoveFinder {
 public:
  MoveFinder(const HeaderEvidence& evidence, std::vector<QueueOutline>& outlines)
      : evidence_(evidence), outlines_(outlines), records_(evidence.log) {
    for (QueueOutline& outline : outlines) {
      if (!is_lmq(outline.queue->key.topic) && is_possible(outline.queue->key)) {
        targets_.push_back(&outline);
      }
    }
  }

  Corrections find(std::span<const StrayEntry> stray_entries, bool may_use_neighbours) && {
    const std::set<LogOffset> strays = records_of(stray_entries);
    for (const StrayEntry& stray : stray_entries) refute_occupant(stray, strays);
    find_movable_records(strays);
    for (const StrayEntry& stray : stray_entries) add_move_to_entry(stray);
    for (const auto& [at, movable] : movable_) {
      if (!may_use_neighbours) break;
      const bool is_odd =
          movable.from != nullptr ? movable.is_from_faulty : movable.fields.offset.value != 0;
      for (QueueOutline* target : is_odd ? targets_ : faulty_targets_) {
        if (++places_tried_ <= kMostPlacesTried) add_moves(movable, *target);
      }
    }
    std::stable_sort(moves_.begin(), moves_.end(), [](const Move& a, const Move& b) {
      return std::pair(a.has_entry, a.gain) > std::pair(b.has_entry, b.gain);
    });
    for (Move& move : moves_) {
      // A record is moved once. Its other fields may be wrong too, so it stays a rival.
      if (proven_.contains(move.movable->at) || evidence_.corrections.contains(move.movable->at))
        continue;
      const Cost first_gain = move.gain;
      if (!proven_.empty()) move.gain = gain_of(move);
      // A move that was just made has changed this stretch, so the next round finds new rivals.
      if (!move.has_entry && move.gain != first_gain) continue;
      if (move.gain >= cost::kProof && !may_hide_other_record(move) &&
          !is_beside_other_record(move) && !closes_claimed_gap(move) &&
          !drops_over_unplaced_records(move) && !has_rival(move))
        make(move);
    }
    return std::move(proven_);
  }

 private:
  MovableRecord* add_movable(LogOffset at, QueueOutline* from, bool is_left_out) {
    const RecordView* record = records_.at(at);
    if (record == nullptr || record->has_property_crc() || record->is_from_repair()) return nullptr;
    const auto earlier = evidence_.corrections.find(at);
    const QueueFields fields =
        earlier != evidence_.corrections.end() ? earlier->second.right : QueueFields::of(*record);
    const DispatchProperties properties(record->properties());
    return &movable_
                .try_emplace(
                    at, MovableRecord{at, fields, offsets_taken(record->sys_flag(), properties),
                                      parse_decimal(properties.inner_base), from, is_left_out,
                                      faulty_.contains(from)})
                .first->second;
  }

  /// Records may have taken each other's places. Then the entries of both lead elsewhere.
  void refute_occupant(const StrayEntry& stray, const std::set<LogOffset>& strays) {
    QueueOutline& target = outlines_[stray.queue];
    const RecordView* record = records_.at(stray.entry.log_offset);
    if (!target.trusts_entries || record == nullptr ||
        QueueFields::of(*record).queue == target.queue->key)
      return;
    const auto middle = piece_from(target.pieces, stray.entry.log_offset) - target.pieces.cbegin();
    const auto first =
        target.pieces.begin() + std::max<std::ptrdiff_t>(middle - kNeighboursTried, 0);
    const auto last =
        target.pieces.begin() + std::min(middle + kNeighboursTried, std::ssize(target.pieces));
    for (Piece& piece : std::span(first, last)) {
      piece.is_refuted |= piece.offset == stray.entry.queue_offset && strays.contains(piece.at);
    }
  }

  /// Those that are left out, those at either end of a run, and those that a stray entry leads to.
  void find_movable_records(const std::set<LogOffset>& strays) {
    for (QueueOutline& outline : outlines_) {
      const std::vector<Piece>& pieces = outline.pieces;
      const QueueHistory history = likeliest_history(outline, pieces, true, evidence_.facts);
      if (history.cost >= cost::kProof) faulty_.insert(&outline);
      for (std::size_t i = 0; i < pieces.size(); ++i) {
        const Piece& piece = pieces[i];
        if (piece.records > 1 || piece.is_fan_out || piece.is_confirmed) continue;
        const bool follows = i > 0 && pieces[i - 1].end == piece.offset;
        const bool leads = i + 1 < pieces.size() && piece.end == pieces[i + 1].offset;
        if (!history.is_kept[i] || outline.doubt != QueueOutline::Doubt::none) {
          unplaced_[piece.at] = {&outline, outline.queue->key.topic.size(), history.is_kept[i]};
        }
        if (follows && leads && history.is_kept[i] && !strays.contains(piece.at)) continue;
        MovableRecord* movable = add_movable(piece.at, &outline, !history.is_kept[i]);
        if (movable == nullptr || history.is_kept[i] || !is_possible(outline.queue->key, piece))
          continue;
        if (follows && !history.is_kept[i - 1]) movable->adjacent_offset = pieces[i - 1].offset;
        if (leads && !history.is_kept[i + 1]) movable->adjacent_offset = pieces[i + 1].offset;
      }
    }
    std::copy_if(targets_.begin(), targets_.end(), std::back_inserter(faulty_targets_),
                 [this](QueueOutline* target) { return faulty_.contains(target); });
    for (const LogOffset at : evidence_.facts.unqueued_with_offset) {
      if (const MovableRecord* movable = add_movable(at, nullptr, true))
        unplaced_[at] = {nullptr, movable->fields.queue.topic.size()};
    }
    for (const LogOffset at : evidence_.facts.unqueued_at_zero) add_movable(at, nullptr, false);
  }

  void add_move_to_entry(const StrayEntry& stray) {
    QueueOutline& target = outlines_[stray.queue];
    const auto found = movable_.find(stray.entry.log_offset);
    if (found == movable_.end() || !target.trusts_entries) return;
    const MovableRecord& movable = found->second;
    const QueueOffset offset = stray.entry.queue_offset;
    if (movable.fields.queue.topic.size() != target.queue->key.topic.size() || offset.value < 0)
      return;
    const Move move{&movable, &target, offset, true};
    if (!movable.is_left_out && !movable.is_in_doubt() && movable.from != nullptr) {
      // Files that were copied from another queue lead to all of its records. Files that were
      // moved here from there would also have them at their own offsets.
      const bool is_from_no_queue = !movable.from->queue->exists &&
                                    movable.fields.queue.topic == target.queue->key.topic &&
                                    movable.fields.offset != offset;
      // A shift never reaches a queue's first slot: a broker puts blanks before a later record.
      const bool is_own_first_slot = movable.from == &target && offset.value == 0;
      const bool is_own_file = std::any_of(target.pieces.begin(), target.pieces.end(),
                                           [](const Piece& piece) { return piece.is_confirmed; }) ||
                               cost_of_fault(move) == cost::kFlippedBit || is_from_no_queue ||
                               is_own_first_slot ||
                               (evidence_.topics.is_authoritative() &&
                                evidence_.topics.find(movable.fields.queue.topic) == nullptr);
      const bool is_whole_queue = target.pieces.empty() &&
                                  std::ssize(movable.from->pieces) > kFewRecords &&
                                  !movable.from->queue->exists;
      if (!is_own_file || is_whole_queue) return;
      // A broker that rebuilds a queue across lost records puts the next one in their place.
      const std::int64_t shift = bounded(movable.fields.offset) - offset;
      const QueueEntries& stored = *target.queue->stored;
      const QueueEntry own = stored.entry(stored.slot_of(bounded(movable.fields.offset)));
      const bool may_be_shift =
          shift > 0 && damage_explains(evidence_.facts, *target.queue, {-1}, movable.at, shift) &&
          (shift < kUnlikelyShift || cost_of_fault(move) > cost::kFlippedBit) &&
          (!own.is_written() || own.log_offset == movable.at ||
           records_.at(own.log_offset) != nullptr);
      // And a repair repeats a record in the hole beside it.
      const bool may_be_repeat = shift < 0 && !own.is_written();
      // Neither happens in a batch queue, whose entries name their own offsets.
      if (movable.from == &target && !target.queue->is_batch && (may_be_shift || may_be_repeat) &&
          saving_of({&movable, &target, offset}) < cost::kFlippedBit) {
        return;
      }
    }
    add(move);
  }

  /// Without an entry, the record must be right in all but one field.
  void add_moves(const MovableRecord& movable, QueueOutline& target) {
    const QueueFields& found = movable.fields;
    const QueueKey& key = target.queue->key;
    const bool is_same_topic = found.queue.topic == key.topic;
    const int wrong_fields = (is_same_topic ? 0 : 1) +
                             (found.queue.queue_id == key.queue_id ? 0 : 1) +
                             (movable.from != nullptr ? 0 : 1);
    // A name or id that may itself be a flipped one attracts no record.
    if ((!is_same_topic && target.doubt == QueueOutline::Doubt::name) ||
        target.doubt == QueueOutline::Doubt::far_queue_id) {
      return;
    }
    if (wrong_fields > 1 || found.queue.topic.size() != key.topic.size() ||
        (!is_same_topic && !movable.is_left_out && !movable.is_in_doubt() &&
         !bits_between(found.queue.topic, key.topic))) {
      return;
    }
    // Nor does a record leave a listed topic for one that is not listed.
    if (!is_same_topic && evidence_.topics.find(found.queue.topic) != nullptr &&
        evidence_.topics.find(key.topic) == nullptr && !needs_no_listing(key.topic)) {
      return;
    }
    std::set<QueueOffset> offsets{bounded(found.offset)};
    const auto next = piece_from(target.pieces, movable.at);
    const auto first = next - std::min(kNeighboursTried, next - target.pieces.begin());
    const auto last = next + std::min(kNeighboursTried, target.pieces.end() - next);
    const std::int64_t count = target.queue->is_batch ? movable.count : 1;
    if (wrong_fields == 0) {
      for (auto piece = first; piece != last; ++piece) {
        if (piece->at == movable.at) continue;
        offsets.insert(piece < next ? piece->end : piece->offset - count);
      }
      if (first == target.pieces.begin()) offsets.insert({});
      // Beside damage, the right offset need not be next to another record's.
      for (int bit = 0; bit < 64 && movable.is_left_out; ++bit) {
        offsets.insert(bounded({found.offset.value ^ (std::int64_t{1} << bit)}));
      }
      offsets.erase(found.offset);
    }
    for (const QueueOffset offset : offsets) {
      const Move move{&movable, &target, offset};
      const bool contradicts_base =
          offset != found.offset && movable.inner_base && movable.inner_base != offset.value;
      const auto is_before = [&](const Piece& piece) { return piece.end <= offset; };
      const auto is_after = [&](const Piece& piece) { return piece.offset >= offset + count; };
      const bool has_room =
          (first == target.pieces.begin() || std::any_of(first, next, is_before)) &&
          (last == target.pieces.end() || std::any_of(next, last, is_after));
      if (offset.value >= 0 && offset.value < kMaxQueueOffset && has_room && !contradicts_base) {
        add(move);
      }
    }
  }

  void add(Move move) {
    move.gain = gain_of(move);
    if (move.gain > 0) moves_.push_back(move);
  }

  /// How much less a queue's history costs without the record at `at`, and with `added`. Nothing
  /// if that history would leave `added` out.
  std::optional<Cost> saving_in(const QueueOutline& queue, LogOffset at,
                                const std::optional<Piece>& added) {
    if (++histories_ > kMostHistories) return std::nullopt;
    const auto middle = piece_from(queue.pieces, at);
    const auto first = middle - std::min(kPiecesAround, middle - queue.pieces.begin());
    std::vector<Piece> pieces(first, middle + std::min(kPiecesAround, queue.pieces.end() - middle));
    const bool is_head = first == queue.pieces.begin();
    const Cost before = likeliest_history(queue, pieces, is_head, evidence_.facts).cost;
    const std::size_t place = static_cast<std::size_t>(middle - first);
    if (place < pieces.size() && pieces[place].records > 1 && pieces[place].at <= at) {
      return std::nullopt;
    }
    replace(pieces, at, added);
    const QueueHistory after = likeliest_history(queue, pieces, is_head, evidence_.facts);
    if (added && !after.is_kept[place]) return std::nullopt;
    return before - after.cost;
  }

  static void replace(std::vector<Piece>& pieces, LogOffset at, const std::optional<Piece>& added) {
    auto place = piece_from(pieces, at);
    if (place != pieces.end() && place->at == at) place = pieces.erase(place);
    if (added) pieces.insert(place, *added);
  }

  Cost saving_of(const Move& move) {
    const MovableRecord& movable = *move.movable;
    const auto at_target = saving_in(*move.to, movable.at, move.piece());
    if (!at_target || movable.from == move.to) return at_target.value_or(0);
    if (movable.from != nullptr) {
      const auto at_source = saving_in(*movable.from, movable.at, std::nullopt);
      return at_source ? *at_target + *at_source : 0;
    }
    // A prepared record has offset 0.
    const int bits = differing_bits(movable.fields.offset.value, std::int64_t{0});
    return *at_target + (bits == 0 ? 0 : bits == 1 ? cost::kFlippedBit : cost::kWrongHeader);
  }

  /// A queue whose head has expired may start anywhere, so of its only two records either may be
  /// the wrong one. That one of them would fit at the end of another queue does not tell which.
  bool is_one_of_two(const Move& move) {
    const MovableRecord& movable = *move.movable;
    return evidence_.facts.start.value > 0 && movable.from != nullptr && !movable.is_in_doubt() &&
           movable.from != move.to && movable.from->pieces.size() == 2 &&
           saving_in(*move.to, movable.at, move.piece()).value_or(0) <= 0;
  }

  Cost gain_of(const Move& move) {
    if (!move.has_entry) return is_one_of_two(move) ? 0 : saving_of(move) - cost_of_fault(move);
    const bool fits = saving_in(*move.to, move.movable->at, move.piece()).has_value();
    return fits ? saving_of(move) + cost::kWrongEntry - cost_of_fault(move) : 0;
  }

  /// A record that fits where it is may fill a gap only if no unplaced record lies in that gap.
  /// The same holds for one that would drop back over the gap before it.
  [[nodiscard]] bool may_hide_other_record(const Move& move) const {
    const MovableRecord& own = *move.movable;
    const std::int64_t drop = own.from == move.to ? bounded(own.fields.offset) - move.offset : 0;
    if (move.has_entry || (own.is_left_out && (drop <= 0 || drop > kFewRecords))) return false;
    const LogOffset at = own.at;
    const std::vector<Piece>& pieces = move.to->pieces;
    const auto next = piece_from(pieces, at + 1);
    const LogOffset after = record_before(pieces, piece_from(pieces, at));
    const LogOffset before = own.is_left_out ? at : next == pieces.end() ? kNoLimit : next->at;
    return has_unplaced_record(own, after, before);
  }

  /// Nor is a gap beside it a reason to move it, if an unplaced record lies in that gap.
  [[nodiscard]] bool is_beside_other_record(const Move& move) const {
    const MovableRecord& own = *move.movable;
    if (move.has_entry || own.is_left_out || own.from == nullptr) return false;
    const std::vector<Piece>& pieces = own.from->pieces;
    const auto piece = piece_from(pieces, own.at), next = std::next(piece);
    const QueueOffset due = piece == pieces.begin() ? QueueOffset{} : std::prev(piece)->end;
    return (due < piece->offset &&
            has_unplaced_record(own, record_before(pieces, piece), own.at)) ||
           (next != pieces.end() && piece->end < next->offset &&
            has_unplaced_record(own, own.at, next->at));
  }

  /// Whether an unplaced record of another queue lies between these offsets, and has a topic of the
  /// same length.
  [[nodiscard]] bool has_unplaced_record(const MovableRecord& own, LogOffset after,
                                         LogOffset before) const {
    return std::any_of(unplaced_.upper_bound(after), unplaced_.lower_bound(before),
                       [&](const auto& other) {
                         const auto& [queue, topic_bytes, is_only_in_doubt] = other.second;
                         return (queue == nullptr || queue != own.from) &&
                                !(is_only_in_doubt && own.is_in_doubt()) &&
                                topic_bytes == own.fields.queue.topic.size();
                       });
  }

  /// Whether the record would drop back over offsets, each of which a record just before it may
  /// have had, if its topic or queue id is wrong.
  [[nodiscard]] bool closes_claimed_gap(const Move& move) const {
    const MovableRecord& own = *move.movable;
    const QueueOffset end = bounded(own.fields.offset);
    if (move.has_entry || own.from != move.to || end <= move.offset) return false;
    const LogOffset after = record_before(move.to->pieces, piece_from(move.to->pieces, own.at));
    QueueOffset claimed = move.offset;
    for (auto other = movable_.upper_bound(after); other->first < own.at; ++other) {
      const auto& [queue, offset, flags] = other->second.fields;
      const bool is_near = queue.topic == own.fields.queue.topic ||
                           (queue.queue_id == own.fields.queue.queue_id &&
                            queue.topic.size() == own.fields.queue.topic.size() &&
                            bits_between(queue.topic, own.fields.queue.topic));
      if (offset == claimed && is_near && !proven_.contains(other->first))
        claimed = claimed + other->second.count;
    }
    // A single record there is weighed as a rival.
    return claimed == end && end - move.offset > 1;
  }

  /// Whether as many unplaced records lie just before it as the offsets that it would drop back by.
  [[nodiscard]] bool drops_over_unplaced_records(const Move& move) const {
    const MovableRecord& own = *move.movable;
    const std::int64_t drop = bounded(own.fields.offset) - move.offset;
    if (move.has_entry || own.from != move.to || drop <= 0 || drop > kPiecesAround) return false;
    const std::vector<Piece>& pieces = move.to->pieces;
    const auto own_piece = piece_from(pieces, own.at);
    const auto first = own_piece - std::min(kPiecesAround, own_piece - pieces.begin());
    auto piece = own_piece;
    while (piece != first && unplaced_.contains(std::prev(piece)->at)) --piece;
    const LogOffset after = record_before(pieces, piece);
    return drop <= std::count_if(unplaced_.upper_bound(after), unplaced_.lower_bound(own.at),
                                 [&](const auto& other) {
                                   return other.second.topic_bytes == own.fields.queue.topic.size();
                                 });
  }

  /// Whether both moves change one stretch of this queue.
  static bool are_close(const Move& move, const Move& other, const QueueOutline* queue) {
    return other.touches(queue) &&
           std::abs(piece_from(queue->pieces, move.movable->at) -
                    piece_from(queue->pieces, other.movable->at)) <= kPiecesAround;
  }

  bool has_rival(const Move& move) {
    QueueOutline* const from = move.movable->from;
    for (const Move& other : moves_) {
      const bool is_same_record = other.movable == move.movable;
      const bool is_same_place = other.to == move.to && other.offset == move.offset;
      if ((is_same_record && is_same_place) || proven_.contains(other.movable->at) ||
          (move.has_entry && (!other.has_entry || !(is_same_record || is_same_place))) ||
          !(is_same_record || are_close(move, other, move.to) || are_close(move, other, from))) {
        continue;
      }
      const Cost gain = proven_.empty() ? other.gain : gain_of(other);
      if (gain <= 0 || gain + cost::kProof <= move.gain) continue;
      if (is_same_record) return true;
      if (is_same_place && from != nullptr && other.movable->from == from && from != move.to) {
        const Turns turns(move, other.movable->at);
        if (turns.prove_move()) continue;
        const auto place = piece_from(from->pieces, move.movable->at) - from->pieces.cbegin();
        from->pieces[static_cast<std::size_t>(place)].is_suspected =
            turns.agreeing > turns.opposing;
        return true;
      }
      if (is_same_place || gain_after(move, other) + cost::kProof <= gain) return true;
    }
    return histories_ > kMostHistories;
  }

  Cost gain_after(const Move& first, const Move& second) {
    QueueOutline* const from = first.movable->from != nullptr ? first.movable->from : first.to;
    const std::vector<Piece> source = from->pieces, target = first.to->pieces;
    change_outlines(first);
    const Cost gain = gain_of(second);
    from->pieces = source;
    first.to->pieces = target;
    return gain;
  }

  static void change_outlines(const Move& move) {
    if (QueueOutline* from = move.movable->from) replace(from->pieces, move.movable->at, {});
    replace(move.to->pieces, move.movable->at, move.piece());
  }

  void make(const Move& move) {
    const MovableRecord& movable = *move.movable;
    change_outlines(move);
    unplaced_.erase(movable.at);
    proven_[movable.at] = {
        Correction::Kind::rewrite,
        movable.fields,
        {move.to->queue->key, move.offset, movable.fields.sys_flag & ~sys_flag::kPrepared}};
  }

  const HeaderEvidence& evidence_;
  std::vector<QueueOutline>& outlines_;
  RecordReader records_;
  std::vector<QueueOutline*> targets_, faulty_targets_;  ///< Queues that a header can name.
  std::set<const QueueOutline*> faulty_;
  std::map<LogOffset, MovableRecord> movable_;
  std::map<LogOffset, Unplaced> unplaced_;
  std::vector<Move> moves_;
  std::int64_t histories_ = 0, places_tried_ = 0;
  Corrections proven_;
};

}  // namespace

Corrections find_proven_moves(const HeaderEvidence& evidence,
                              std::span<const StrayEntry> stray_entries,
                              std::vector<QueueOutline>& outlines, bool may_use_neighbours) {
  return MoveFinder(evidence, outlines).find(stray_entries, may_use_neighbours);
}

}  // namespace mqstore
