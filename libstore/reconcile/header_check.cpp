#include "libstore/reconcile/header_check.hpp"

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/reconcile/header_moves.hpp"
#include "libstore/reconcile/queue_history.hpp"

// No CRC covers a record's topic, queue id, queue offset or transaction type, and `repair` rewrites
// them on the word of these files:
//
//   header_signs    Is there any sign of a wrong header? Mostly there is none, and that is all.
//   queue_outline   The records on both sides of each break in a queue, from a further pass.
//   queue_history   Which of them make up the history that needs the fewest faults.
//   header_moves    For which of the others there is proof of where they belong.
//
// This file decides about the rest, which the likeliest history leaves out:
//
//   The record                                                Correction
//   names no possible place, or leaps by kAbsurdLeap          rewrite as prepared, in no queue
//   any other                                                 set aside: unchanged, with no entry
//
// A record is never rewritten if it has a property CRC, or to a topic of another length.
namespace mqstore {
namespace {

bool is_one_run(std::span<const Piece> pieces) {
  return std::adjacent_find(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
           return a.end != b.offset;
         }) == pieces.end();
}

bool is_of_known_topic(const ComparedQueue& queue, const HeaderEvidence& evidence) {
  const auto& all = evidence.model.queues();
  return queue.exists || evidence.topics.find(queue.key.topic) != nullptr ||
         std::any_of(all.begin(), all.end(), [&](const ComparedQueue& other) {
           return &other != &queue && other.key.topic == queue.key.topic;
         });
}

std::vector<bool> pieces_to_keep(const QueueOutline& outline, const HeaderEvidence& evidence) {
  const std::vector<Piece>& pieces = outline.pieces;
  const QueueKey& key = outline.queue->key;
  // So few records cannot show that their topic existed and was deleted.
  if (outline.doubt == QueueOutline::Doubt::name && evidence.topics.is_authoritative() &&
      !needs_no_listing(key.topic)) {
    return std::vector<bool>(pieces.size());
  }
  // Nor can they show that it has so many queues.
  if (outline.doubt == QueueOutline::Doubt::far_queue_id) return std::vector<bool>(pieces.size());
  // Those that are left out get a second chance, but not at the cost of the others.
  std::vector<bool> is_kept = likeliest_history(outline, pieces, true, evidence.facts).is_kept;
  std::vector<Piece> weighted = pieces;
  for (std::size_t i = 0; i < pieces.size(); ++i) weighted[i].is_confirmed |= is_kept[i];
  is_kept =
      likeliest_history(outline, weighted, true, evidence.facts, cost::kHarmlessAbsence).is_kept;
  // Nothing speaks against a queue's only run but that it does not start at 0.
  if (!pieces.empty() && outline.doubt == QueueOutline::Doubt::none && is_one_run(pieces) &&
      is_possible(key, pieces.front()) && pieces.back().end.value < kAbsurdLeap &&
      !pieces.front().is_fan_out && !pieces.front().is_refuted && !pieces.back().is_refuted &&
      std::count(is_kept.begin(), is_kept.end(), false) > 0 &&
      is_of_known_topic(*outline.queue, evidence)) {
    std::fill(is_kept.begin(), is_kept.end(), true);
  }
  return is_kept;
}

/// Whether the stored queue holds just the records that are kept, as a repair leaves it.
bool is_settled(const QueueOutline& outline, const HeaderEvidence& evidence) {
  const std::string& topic = outline.queue->key.topic;
  const bool is_deleted = !outline.queue->exists && evidence.topics.is_authoritative() &&
                          !needs_no_listing(topic) && evidence.topics.find(topic) == nullptr;
  if (is_deleted) return true;
  const std::vector<bool> is_kept = pieces_to_keep(outline, evidence);
  const Piece* next = nullptr;
  for (std::size_t i = is_kept.size(); i-- > 0;) {
    const Piece& piece = outline.pieces[i];
    if (!is_kept[i]) continue;
    if (next != nullptr && next->offset < piece.end) return true;  // The topic was made again.
    if (!piece.is_confirmed) return false;
    const QueueEntries& stored = *outline.queue->stored;
    if (next != nullptr && next->offset > piece.end &&
        stored.entry(stored.slot_of(next->offset) - 1).log_offset != piece.last_at) {
      return false;
    }
    next = &piece;
  }
  return true;
}

void set_aside_the_rest(const QueueOutline& outline, const HeaderEvidence& evidence,
                        Corrections& corrections) {
  const std::vector<Piece>& pieces = outline.pieces;
  const QueueKey& key = outline.queue->key;
  const std::vector<bool> is_kept = pieces_to_keep(outline, evidence);
  QueueOffset end;
  std::int64_t records_kept = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    // No few faults make a long run, so the model reports this queue as it is.
    if (!is_kept[i] && pieces[i].records > 1) return;
    if (!is_kept[i]) continue;
    end = std::max(end, pieces[i].end);
    records_kept += pieces[i].records;
  }
  const bool is_end_known = evidence.facts.start.value == 0 || records_kept > kFewRecords;

  RecordReader records(evidence.log);
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    const RecordView* record = is_kept[i] ? nullptr : records.at(piece.at);
    if (record == nullptr) continue;
    const QueueFields found = QueueFields::of(*record);
    const auto earlier = evidence.corrections.find(piece.at);
    const bool is_corrected = earlier != evidence.corrections.end();
    Correction& correction =
        corrections
            .try_emplace(piece.at, is_corrected
                                       ? earlier->second
                                       : Correction{Correction::Kind::set_aside, found, found})
            .first->second;
    const bool is_wrong =
        !is_possible(key, piece) || (is_end_known && piece.offset - end > kAbsurdLeap);
    // As a prepared record it would also leave the queues that it fans out to.
    if (is_wrong && !is_corrected && !record->has_property_crc() &&
        DispatchProperties(record->properties()).multi_offsets.empty()) {
      correction.kind = Correction::Kind::rewrite;
      correction.right.offset = {};
      correction.right.sys_flag |= sys_flag::kPrepared;
      correction.right.sys_flag &= ~sys_flag::kCommit;
    } else {
      correction.left_out_of.push_back({key, piece.offset});
    }
  }
}

}  // namespace

HeaderVerdict check_headers(const HeaderEvidence& evidence, bool may_move) {
  RecordReader records(evidence.log);
  const HeaderSigns signs(evidence, records);
  if (!signs.any()) return {};

  Outliner outliner(evidence.model, evidence.facts, evidence.commit_point,
                    records_of(signs.stray_entries));
  evidence.read_again([&](const DispatchBatch& batch) { outliner.add(batch); });
  std::vector<QueueOutline> outlines = std::move(outliner).finish(records);
  for (const auto& [number, doubt] : signs.doubts) outlines[number].doubt = doubt;

  HeaderVerdict verdict;
  // What a repair has set aside must not look proven just because that repair settled its rivals.
  const bool is_unsettled = evidence.may_lag || !std::all_of(outlines.begin(), outlines.end(),
                                                             [&](const QueueOutline& outline) {
                                                               return is_settled(outline, evidence);
                                                             });
  if (may_move) {
    verdict.corrections = find_proven_moves(evidence, signs.stray_entries, outlines, is_unsettled);
  }
  verdict.is_final = verdict.corrections.empty();
  if (!verdict.is_final) return verdict;
  verdict.unproven = signs.stray_entries;
  for (const QueueOutline& outline : outlines) {
    set_aside_the_rest(outline, evidence, verdict.corrections);
  }
  return verdict;
}

}  // namespace mqstore
