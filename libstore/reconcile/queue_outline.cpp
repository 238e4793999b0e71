#include "libstore/reconcile/queue_outline.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "formats/batch_body.hpp"
#include "libstore/reconcile/queue_coverage.hpp"
#include "libstore/reconcile/stand_in_entry.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

/// So many records at each end of a run are pieces of their own.
constexpr std::int64_t kEdgeRecords = 6;

bool holds_fewer_messages(const RecordView* record, std::int64_t claimed) {
  if (record == nullptr || (record->sys_flag() & sys_flag::kCompressed) != 0) return false;
  if (claimed <= 1) return false;  // Its body need not be a batch.
  try {
    return std::ssize(decode_batch_body(record->body())) < claimed;
  } catch (const Error&) {
    return false;
  }
}

/// The records of the run that starts with piece `first`, as far as a few faults could not make.
std::int64_t records_in_row(std::span<const Piece> pieces, std::size_t first) {
  std::int64_t records = pieces[first].records;
  for (std::size_t i = first + 1;
       i < pieces.size() && pieces[i].offset == pieces[i - 1].end && records <= kFewRecords; ++i) {
    records += pieces[i].records;
  }
  return records;
}

/// The same for the run that ends with piece `last`.
std::int64_t records_in_row_until(std::span<const Piece> pieces, std::size_t last) {
  std::int64_t records = pieces[last].records;
  for (; last > 0 && pieces[last - 1].end == pieces[last].offset && records <= kFewRecords;
       --last) {
    records += pieces[last - 1].records;
  }
  return records;
}

bool is_in_damage(const LogFacts& facts, LogOffset at) {
  if (at < facts.end) return !facts.spans_between(at, at + 1).empty();
  return facts.torn_tail && at < facts.torn_tail->end;
}

void compare_with_entries(QueueOutline& outline, const LogFacts& facts, RecordReader& records) {
  const ComparedQueue& queue = *outline.queue;
  const QueueEntries& stored = *queue.stored;
  std::vector<Piece>& pieces = outline.pieces;
  QueueCursor cursor(stored);
  std::set<std::int64_t> shifted_slots;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    Piece& piece = pieces[i];
    const std::int64_t slot = stored.slot_of(piece.offset);
    const QueueEntry entry = cursor.at(slot);
    piece.is_confirmed = entry.is_written() && !entry.is_blank() && entry.log_offset == piece.at &&
                         entry.queue_offset == piece.offset;
    if (!piece.is_confirmed && entry.is_written() && !queue.is_batch) {
      const RecordView* other = records.at(entry.log_offset);
      if (other != nullptr && offset_in(*other, queue.key).value_or(piece.offset) != piece.offset) {
        shifted_slots.insert(slot);
      }
    }
    const Piece* previous = i > 0 ? &pieces[i - 1] : nullptr;
    // An entry with one flipped bit may lead there too, and so may that of a replaced stand-in.
    const LogOffset led_to = entry.log_offset;
    piece.is_refuted =
        piece.records == 1 && entry.is_written() && !entry.is_blank() &&
        entry.queue_offset == piece.offset && shifted_slots.empty() &&
        std::popcount(static_cast<std::uint64_t>(led_to.value ^ piece.at.value)) > 1 &&
        (previous == nullptr || led_to > previous->last_at) &&
        led_to < (i + 1 < pieces.size() ? pieces[i + 1].at : kNoLimit) &&
        is_in_damage(facts, led_to) && !is_of_stand_in(entry, queue.key.topic);
    if (previous != nullptr && previous->end == piece.offset) continue;

    if (piece.is_confirmed) {
      const QueueEntry before = stored.entry(slot - 1);
      piece.follows_settled_gap =
          previous != nullptr ? previous->is_confirmed && before.is_written() &&
                                    before.log_offset == previous->last_at
                              : slot == stored.first_slot() || has_expired(before, facts.start) ||
                                    before.log_offset == piece.at;
    }
    if (previous == nullptr || piece.offset > previous->end) continue;
    if (queue.is_batch && previous->records == 1) {
      pieces[i - 1].is_refuted |=
          holds_fewer_messages(records.at(previous->at), previous->end - previous->offset);
    }
    if (records_in_row_until(pieces, i - 1) > kFewRecords &&
        (piece.is_confirmed || records_in_row(pieces, i) > kFewRecords)) {
      const std::int64_t own_slot = stored.first_slot_from(piece.at);
      piece.follows_stored_disorder = stored.entry(own_slot).log_offset == piece.at &&
                                      stored.entry(own_slot - 1).log_offset == previous->last_at;
    }
  }
  outline.trusts_entries = std::ssize(shifted_slots) <= kFewRecords;
  for (Piece& piece : pieces) piece.is_confirmed &= outline.trusts_entries;
}

/// A topic is deleted with all its queues, so each that is used again goes back to 0 at that time.
void find_witnesses_of_restarts(std::vector<QueueOutline>& outlines) {
  struct Restart {
    Piece* first;
    LogOffset after;
    std::int64_t records;
  };
  std::map<std::string_view, std::vector<Restart>> by_topic;
  for (QueueOutline& outline : outlines) {
    std::vector<Piece>& pieces = outline.pieces;
    bool follows_confirmed = false;
    for (std::size_t i = 1; i < pieces.size(); ++i) {
      follows_confirmed |= pieces[i - 1].is_confirmed;
      if (follows_confirmed || pieces[i].offset >= pieces[i - 1].end) continue;
      pieces[i].is_restart_confirmed = pieces[i].is_confirmed;
      if (pieces[i].offset.value != 0) continue;
      // The shorter side is what faults would have had to falsify.
      const std::int64_t records =
          std::min(records_in_row(pieces, i), records_in_row_until(pieces, i - 1));
      by_topic[outline.queue->key.topic].push_back({&pieces[i], pieces[i - 1].last_at, records});
    }
  }
  for (const auto& [topic, restarts] : by_topic) {
    for (const Restart& one : restarts) {
      std::int64_t records = 0;
      for (auto other = restarts.begin(); other != restarts.end() && records <= kFewRecords;
           ++other) {
        if (other->after < one.first->at && one.after < other->first->at) records += other->records;
      }
      one.first->is_restart_confirmed |= records > kFewRecords;
    }
  }
}

}  // namespace

Outliner::Outliner(const QueueModel& model, const LogFacts& facts, LogOffset commit_point,
                   std::set<LogOffset> singled_out)
    : facts_(facts), commit_point_(commit_point), singled_out_(std::move(singled_out)) {
  for (const ComparedQueue& queue : model.queues()) {
    by_key_.emplace(queue.key, &queues_.emplace_back(Growing{{&queue}}));
  }
}

void Outliner::Growing::add(const Piece& record, bool starts_edge) {
  std::vector<Piece>& pieces = outline.pieces;
  const bool goes_on = !pieces.empty() && pieces.back().end == record.offset;
  run_records = goes_on && !starts_edge ? run_records + 1 : 1;
  if (run_records > 2 * kEdgeRecords + 1) {
    const auto oldest_of_edge = pieces.end() - kEdgeRecords;
    Piece& middle = *std::prev(oldest_of_edge);
    middle.last_at = oldest_of_edge->at;
    middle.end = oldest_of_edge->end;
    ++middle.records;
    pieces.erase(oldest_of_edge);
  }
  pieces.push_back(record);
}

void Outliner::add(const DispatchBatch& batch) {
  router_.route(
      batch,
      [this](QueueRef key, bool /*is_inner_batch*/) {
        const auto found = by_key_.find(key);
        return found != by_key_.end() ? found->second : nullptr;
      },
      [&](Growing& queue, const DispatchBatch::QueueRequest& request) {
        const QueueEntry& entry = request.entry;
        if (entry.log_offset >= commit_point_) return;
        const QueueOffset offset = bounded(entry.queue_offset);
        // Even in a queue that is taken for a simple one: that is no fault of the headers.
        const std::int64_t count = entry.batch_size;
        queue.add(
            {entry.log_offset, entry.log_offset, offset, offset + count, 1, request.is_fan_out},
            singled_out_.contains(entry.log_offset));
      });
}

std::vector<QueueOutline> Outliner::finish(RecordReader& records) && {
  std::vector<QueueOutline> outlines;
  for (Growing& queue : queues_) {
    compare_with_entries(outlines.emplace_back(std::move(queue.outline)), facts_, records);
  }
  find_witnesses_of_restarts(outlines);
  return outlines;
}

}  // namespace mqstore
