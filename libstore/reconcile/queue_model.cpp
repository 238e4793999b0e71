#include "libstore/reconcile/queue_model.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/failure.hpp"
#include "formats/invariant.hpp"
#include "formats/topic_names.hpp"

namespace mqstore {
namespace {

constexpr auto kLeastRecordBytes = static_cast<std::int64_t>(record_layout::kMinBytes);
/// An entry that points further than this beyond the log is garbage, not a trace of a message.
constexpr std::int64_t kLongestLostTail = 1024 * kGiB;
constexpr std::int64_t kModelCursorBytes = 64 * kMiB;
constexpr std::int64_t kMostSetAsideAtHead = 16;
constexpr std::size_t kMostBreaks = 500'000;

/// Whether `found` is a blank, or `wanted` with some or all of its bytes zeroed, as an unfinished
/// write leaves it.
bool is_unwritten_form(QueueKind kind, const QueueEntry& found, const QueueEntry& wanted) {
  if (found.is_blank()) return true;
  std::array<char, entry_bytes(QueueKind::batch)> is{}, should_be{};
  encode_queue_entry(is.data(), kind, found);
  encode_queue_entry(should_be.data(), kind, wanted);
  return std::equal(is.begin(), is.end(), should_be.begin(),
                    [](char byte, char right) { return byte == 0 || byte == right; });
}

/// Judges one queue: first which runs count, then the entries before, between and after them.
class VerdictBuilder {
 public:
  VerdictBuilder(const ComparedQueue& queue, const Evidence& evidence)
      : queue_(queue),
        stored_(*queue.stored),
        evidence_(evidence),
        log_(evidence.log),
        cursor_(stored_),
        runs_(queue.runs) {
    verdict_.queue = &queue;
  }

  QueueVerdict build() && {
    find_current_runs();
    if (!runs_.empty()) {
      verdict_.first_record = runs_.front().first.at;
      verdict_.last_record = runs_.back().last.at;
    }
    if (verdict_.disorder) {
      judge_disorder();
      return verdict_;
    }
    const std::int64_t head_end_slot = judge_head();
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (i > 0) {
        const Run& before = runs_[i - 1];
        add_hole({before.end, runs_[i].first.offset}, before.last.at, runs_[i].first.at,
                 before.last.at);
      }
      judge_run(runs_[i]);
    }
    judge_tail(runs_.empty() ? head_end_slot : stored_.slot_of(verdict_.end));
    assert_that(verdict_.first <= verdict_.end, "a queue does not end before it starts");
    return verdict_;
  }

 private:
  [[nodiscard]] bool is_live() const { return evidence_.live_start.has_value(); }

  [[nodiscard]] bool is_in_damage(LogOffset at) const {
    return at.value >= 0 && at < log_.end && !log_.spans_between(at, at + 1).empty();
  }

  [[nodiscard]] bool explains(LogOffset after, LogOffset before, std::int64_t count) const {
    return count >= 0 && damage_explains(log_, queue_, after, before, count);
  }

  /// Whether the entry leads to a record that no longer names this queue.
  [[nodiscard]] bool has_lost_its_record(const QueueEntry& entry) const {
    return is_lmq(queue_.key.topic) && evidence_.leads_to_record &&
           evidence_.leads_to_record(entry);
  }

  void add_wrong(QueueOffset offset, std::int64_t count = 1) {
    if (verdict_.wrong == 0 || offset < verdict_.first_wrong) verdict_.first_wrong = offset;
    verdict_.wrong += count;
  }

  void find_current_runs() {
    const std::span<const Run> all = runs_;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Claim& first = all[i].first;
      if (!is_possible(queue_.key) || first.offset.value < 0 ||
          all[i].end.value > kMaxQueueOffset) {
        verdict_.disorder = first;
      }
      if (i > 0) judge_break(all[i - 1], all.subspan(i));
      verdict_.records += all[i].records;
      verdict_.bytes += all[i].bytes;
    }
  }

  void judge_break(const Run& before, std::span<const Run> rest) {
    const Claim& first = rest.front().first;
    const std::int64_t gap = first.offset - before.end;
    // A stand-in may lie later than its message did, so it does not limit the room after it.
    const bool follows_stand_in = log_.bytes_lost_between(before.last.at, before.last.at + 1) > 0;
    const LogOffset earliest_place = follows_stand_in ? log_.start : before.last.at;
    if (gap < 0 && explains(before.last.at, first.at, first.offset.value)) {
      runs_ = rest;
      verdict_.remade_after = before.last.at;
      verdict_.superseded_records += std::exchange(verdict_.records, 0);
      verdict_.bytes = 0;
      verdict_.disorder.reset();
    } else if ((gap < 0 || !has_room_for(log_, queue_, earliest_place, first.at, gap)) &&
               !verdict_.disorder) {
      verdict_.disorder = first;
      verdict_.due_at_disorder = before.end;
    }
  }

  /// The stored entries stay as they are. Only the first run may still be added to them.
  void judge_disorder() {
    const QueueEntry last = stored_.entry(stored_.end_slot() - 1);
    verdict_.is_blocked = !last.is_written() || last.log_offset < verdict_.last_record;
    verdict_.first = stored_.min_offset(log_.start);
    verdict_.end = stored_.max_offset();
    if (!verdict_.is_blocked) return;
    verdict_.last_record = last.is_written() ? last.log_offset : LogOffset{-1};
    const Run& run = runs_.front();
    const bool is_empty = stored_.content_end_slot() == 0;
    if (!is_possible(queue_.key) || run.first.at >= verdict_.disorder->at || run.missing == 0 ||
        run.wrong > 0 || run.first.offset.value < 0 || run.end.value > kMaxQueueOffset ||
        !(is_empty || run.first_missing.offset == verdict_.end)) {
      return;
    }
    verdict_.first = run.first.offset;
    verdict_.last_record = run.last.at;
    judge_run(run);
  }

  /// A hole that damage does not account for must have been filled by repeating `neighbour`.
  void add_hole(QueueRange offsets, LogOffset after, LogOffset before, LogOffset neighbour) {
    const bool has_just_expired = is_live() && std::max(after, log_.start) < evidence_.live_start;
    if (offsets.max <= offsets.min || has_just_expired) return;
    const bool is_new = !log_.spans_between(after, before).empty();
    const bool is_explained = is_new || explains(after, before, 1);
    if (!is_new && queue_.is_batch) {
      // A batch queue needs no entry there. It allows for the hole if it has one for each side.
      const std::int64_t slot = stored_.slot_of(offsets.max);
      const bool is_settled = stored_.entry(slot).log_offset == before &&
                              (neighbour == before ? slot == stored_.first_slot()
                                                   : stored_.entry(slot - 1).log_offset == after);
      if (is_explained || is_settled) return;
    }
    Hole& hole = verdict_.holes.emplace_back(
        Hole{offsets.min, offsets.max - offsets.min, after, before, is_new});
    if (!is_new && queue_.is_batch) {
      hole.is_unexplained = true;
      return add_wrong(offsets.min);
    }
    for (QueueOffset offset = offsets.min; !is_new && offset < offsets.max; offset = offset + 1) {
      const QueueEntry entry = cursor_.at(offset.value);
      if (entry.is_written() && entry.log_offset == neighbour) {
        ++verdict_.repeats;
        continue;
      }
      add_wrong(offset);
      // Only a repair may first fill a hole; a filler shows that one has done so.
      if (entry.is_written() || !is_explained) ++verdict_.conflicting;
      hole.is_unexplained |= !is_explained || has_lost_its_record(entry);
    }
  }

  [[nodiscard]] bool starts_hole_at_head(const QueueEntry& entry, const Claim& head) const {
    const LogOffset at = entry.log_offset;
    const std::int64_t count = head.offset - entry.queue_offset;
    const bool is_trace = (at == head.at && head.confirmed) || is_in_damage(at) ||
                          (at < head.at && has_lost_its_record(entry));
    return is_trace && count > 0 &&
           explains(verdict_.remade_after, head.at, std::max<std::int64_t>(0, count - kFewRecords));
  }

  /// Finds where the queue's unexpired part begins, and returns the slot there.
  std::int64_t judge_head() {
    const Claim head = runs_.empty() ? Claim{kNoLimit} : runs_.front().first;
    const std::int64_t limit = runs_.empty()
                                   ? stored_.end_slot()
                                   : std::min(stored_.slot_of(head.offset), stored_.end_slot());
    std::int64_t slot = stored_.first_slot();
    if (evidence_.skips_expired && limit > slot && has_expired(cursor_.at(limit - 1), log_.start)) {
      slot = limit;
    }
    std::int64_t expired_end = slot, expired = slot - stored_.first_slot(), garbled = 0;
    std::optional<QueueOffset> first_lost;
    for (; slot < limit && !first_lost; slot = stored_.next_stored_slot(slot + 1)) {
      const QueueEntry entry = cursor_.at(slot);
      if (has_expired(entry, log_.start)) {
        expired_end = slot + 1;
        ++expired;
      } else if (entry.is_written() && !runs_.empty() && starts_hole_at_head(entry, head)) {
        first_lost = entry.queue_offset;
      } else if (entry.is_written()) {
        ++garbled;
      }
    }
    if (runs_.empty()) {
      verdict_.first = verdict_.end = offset_after_expired(expired_end);
    } else {
      const bool nothing_expired = log_.start.value == 0 || verdict_.superseded_records > 0;
      // The first records may have been set aside, unless blanks show that the queue starts later.
      const std::int64_t most = queue_.is_batch ? INT16_MAX : kMostSetAsideAtHead;
      const std::int64_t set_aside = expired == 0 ? std::min(head.offset.value, most) : 0;
      const bool all_lost = nothing_expired &&
                            explains(verdict_.remade_after, head.at, head.offset.value - set_aside);
      verdict_.first = all_lost ? QueueOffset{} : first_lost.value_or(head.offset);
      add_hole({verdict_.first, head.offset}, verdict_.remade_after, head.at, head.at);
      expired_end = std::min(stored_.slot_of(verdict_.first), limit);
    }
    if (is_live()) return expired_end;
    if (const std::int64_t bad = expired_end - stored_.first_slot() - expired; bad > 0) {
      add_wrong(stored_.offset_of(stored_.first_slot()), bad);
      verdict_.conflicting += std::min(bad, garbled);
    }
    // A broker appends at the queue's end, whatever offset the record names.
    const bool falls_short = stored_.end_slot() > 0 && stored_.max_offset() < verdict_.first;
    if (falls_short) add_wrong(stored_.max_offset());
    return expired_end;
  }

  [[nodiscard]] QueueOffset offset_after_expired(std::int64_t expired_end) {
    if (!queue_.is_batch) return {expired_end};
    return expired_end > stored_.first_slot() ? cursor_.at(expired_end - 1).next_offset()
                                              : std::max(stored_.offset_of(expired_end), {});
  }

  void judge_run(const Run& run) {
    verdict_.end = run.end;
    if (run.missing > 0 && verdict_.missing == 0) verdict_.first_missing = run.first_missing;
    verdict_.missing += run.missing;
    verdict_.undispatched += run.missing;
    verdict_.counted_before += run.counted_before;
    // A live broker may have deleted the entries of what expired, or be writing the newest.
    const bool may_be_live_change =
        is_live() && (run.last_wrong.at < evidence_.live_start ||
                      stored_.slot_of(run.first_wrong.offset) + 1 == stored_.end_slot());
    if (run.wrong == 0 || may_be_live_change) return;
    add_wrong(run.first_wrong.offset, run.wrong);
    verdict_.conflicting += run.conflicting;
    verdict_.undispatched += run.wrong;
  }

  void judge_tail(std::int64_t slot) {
    const LogOffset last = verdict_.last_record;
    const QueueOffset records_end = verdict_.end;
    const std::int64_t limit = is_live() ? stored_.end_slot() : stored_.content_end_slot();
    std::int64_t next_slot = slot;  // After the last entry that made sense.
    for (slot = stored_.next_stored_slot(slot); slot < limit;
         slot = stored_.next_stored_slot(slot + 1)) {
      const QueueEntry entry = cursor_.at(slot);
      const LogOffset at = entry.log_offset;
      const bool is_plausible = entry.is_written() && !entry.is_blank() && at >= last &&
                                entry.size >= kLeastRecordBytes && entry.batch_size > 0 &&
                                entry.queue_offset >= verdict_.end;
      const bool is_past_log = is_plausible && at >= log_.end && at - log_.end < kLongestLostTail;
      // Offsets whose own entries are damaged too.
      const std::int64_t skipped =
          is_plausible ? entry.queue_offset - verdict_.end - verdict_.lost_at_tail : 0;
      const bool is_repeat = at == last && stored_.entry(slot - 1).log_offset == last;
      const bool is_trace = is_plausible &&
                            verdict_.lost_at_tail <= kFewRecords * entry.batch_size &&
                            (at == last || is_in_damage(at) || has_lost_its_record(entry));
      const std::int64_t set_aside =
          is_repeat || (at != last && !is_in_damage(at)) ? kFewRecords : 0;
      if (is_trace &&
          explains(last, kNoLimit,
                   std::max<std::int64_t>(0, entry.next_offset() - records_end - set_aside))) {
        verdict_.end = entry.next_offset();
        verdict_.lost_at_tail = 0;
        verdict_.last_lost = {-1};
      } else if (is_past_log && (skipped == 0 || (skipped > 0 && slot > next_slot &&
                                                  has_room_for(log_, queue_, last, at, skipped)))) {
        verdict_.lost_at_tail += skipped + entry.batch_size;
        verdict_.last_lost = std::max(verdict_.last_lost, at);
      } else {
        if (is_live() && !entry.is_written()) continue;
        add_wrong(queue_.is_batch ? verdict_.end : entry.queue_offset);
        ++verdict_.stale;
        continue;
      }
      next_slot = slot + 1;
    }
    add_hole({records_end, verdict_.end}, last, kNoLimit, last);
  }

  const ComparedQueue& queue_;
  const QueueEntries& stored_;
  const Evidence& evidence_;
  const LogFacts& log_;
  QueueCursor cursor_;
  std::span<const Run> runs_;
  QueueVerdict verdict_;
};

/// Where no entry and no later record shows a loss at a queue's end, the damaged bytes may.
void add_loss_at_end(QueueVerdict& verdict, const DamagedRecord& record) {
  if (verdict.is_deleted || verdict.disorder || record.at < verdict.last_record ||
      record.offsets.min != verdict.end + verdict.lost_at_tail) {
    return;
  }
  // If the entry before leads to it, then its header is what is damaged.
  const QueueEntries& stored = verdict.stored();
  const QueueEntry before = stored.entry(stored.slot_of(record.offsets.min - 1));
  if (before.is_written() && !before.is_blank() && before.log_offset == record.at) return;
  const std::int64_t count = record.offsets.max - record.offsets.min;
  if (record.is_in_torn_tail) {
    verdict.lost_at_tail += count;
  } else if (verdict.lost_at_tail == 0) {
    verdict.holes.push_back({verdict.end, count, verdict.last_record, kNoLimit, true});
    verdict.end = record.offsets.max;
  }
}

/// Deleting a topic removes its queues. A crash recovery then dispatches the last segments again,
/// so the topic gets entries for its newest records and for no older ones.
bool has_lost_its_queues(std::span<const QueueVerdict> of_topic, const LogFacts& log) {
  LogOffset first_record = kNoLimit, first_entry = kNoLimit;
  bool any_exists = false;
  for (const QueueVerdict& verdict : of_topic) {
    const ComparedQueue& queue = *verdict.queue;
    any_exists |= queue.exists;
    if (!queue.runs.empty()) first_record = std::min(first_record, queue.runs.front().first.at);
    if (!queue.exists) continue;
    // A broker cannot load a batch queue of an unlisted topic, so that must be looked at.
    if (queue.is_batch) return false;
    const QueueEntry oldest = queue.stored->entry(queue.stored->first_slot_from({}));
    if (oldest.is_written()) first_entry = std::min(first_entry, oldest.log_offset);
  }
  return !any_exists || (first_record < first_entry && first_entry < log.end &&
                         log.segment_end_of(first_record) <= first_entry);
}

void mark_deleted(std::span<QueueVerdict> of_topic, const Evidence& evidence) {
  const std::string& topic = of_topic.front().key().topic;
  if (needs_no_listing(topic)) return;
  const bool is_gone = evidence.is_unlisted(topic) && has_lost_its_queues(of_topic, evidence.log);
  LogOffset old_until{-1};  // Whatever is older belongs to the deleted topic.
  for (const QueueVerdict& verdict : of_topic) {
    if (verdict.superseded_records == 0) continue;
    const auto& runs = verdict.queue->runs;
    const Run& remade = *std::find_if(runs.begin(), runs.end(), [&](const Run& run) {
      return run.first.at > verdict.remade_after;
    });
    old_until =
        std::max(old_until, remade.any_confirmed() ? remade.first.at : verdict.remade_after);
  }
  for (QueueVerdict& verdict : of_topic) {
    const auto& runs = verdict.queue->runs;
    const bool is_only_old =
        verdict.queue->end_slot == 0 && !runs.empty() && runs.back().last.at < old_until;
    if (!is_gone && !is_only_old) continue;
    verdict = {.queue = verdict.queue,
               .is_deleted = true,
               .superseded_records = verdict.records + verdict.superseded_records};
  }
}

}  // namespace

ComparedQueue::ComparedQueue(QueueKey queue, std::unique_ptr<const QueueEntries> entries,
                             bool is_stored)
    : key(std::move(queue)),
      stored(std::move(entries)),
      cursor(*stored),
      end_slot(stored->end_slot()),
      exists(is_stored),
      is_batch(stored->kind() == QueueKind::batch),
      has_due_times(key.topic == topic_name::kSchedule) {}

bool QueueVerdict::has_new_holes() const {
  return std::any_of(holes.begin(), holes.end(), [](const Hole& hole) { return hole.is_new; });
}

QueueModel::QueueModel(Stored&& stored, Rules rules)
    : rules_(std::move(rules)), stored_count_(stored.size()) {
  for (auto& [key, entries] : std::exchange(stored, {})) {
    ComparedQueue& queue = queues_.emplace_back(key, std::move(entries), true);
    queue.cursor.limit_block(block_bytes());
    by_key_.emplace(std::move(key), &queue);
  }
}

std::int64_t QueueModel::block_bytes() const {
  return std::min(64 * kKiB, kModelCursorBytes / static_cast<std::int64_t>(stored_count_ + 1));
}

[[gnu::noinline]] ComparedQueue& QueueModel::find_or_add(QueueRef key, bool is_inner_batch) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) return *found->second;
  ComparedQueue& queue =
      queues_.emplace_back(key.key(), rules_.make_empty(key.topic, is_inner_batch), false);
  by_key_.emplace(queue.key, &queue);
  return queue;
}

void QueueModel::rewind() {
  for (; queues_.size() > stored_count_; queues_.pop_back()) by_key_.erase(queues_.back().key);
  for (ComparedQueue& queue : queues_) {
    queue.runs.clear();
    queue.unconfirmed.clear();
    queue.first_not_kept.reset();
    queue.withheld = 0;
  }
  router_ = {};
  runs_ = 0;
  entries_kept_ = 0;
  last_undispatched_ = {-1};
}

[[gnu::noinline]] Run& QueueModel::start_run(ComparedQueue& queue, const Claim& claim) {
  if (++runs_ > queues_.size() + kMostBreaks) {
    fail(ErrorKind::unsupported,
         "the queue offsets in the CommitLog are not consecutive in more than {} places, which is "
         "too many to check; 'mqstore dump' still reads it",
         kMostBreaks);
  }
  queue.next_slot = queue.stored->slot_of(claim.offset);
  return queue.runs.emplace_back(Run{.first = claim});
}

void QueueModel::accept(std::size_t stored_queue, const AcceptedEntries& entries) {
  assert_that(stored_queue < stored_count_ && entries.count > 0, "accepted entries are stored");
  ComparedQueue& queue = queues_[stored_queue];
  const Claim first{entries.first.log_offset, entries.first.queue_offset, true};
  const bool goes_on = !queue.runs.empty() && queue.runs.back().end == first.offset;
  Run& run = goes_on ? queue.runs.back() : start_run(queue, first);
  run.last = {entries.last.log_offset, entries.last.queue_offset, true};
  run.end = entries.last.next_offset();
  run.records += entries.count;
  run.bytes += entries.bytes;
  run.first_confirmed = std::min(run.first_confirmed, first.at);
  queue.next_slot = entries.end_slot;
}

[[gnu::flatten]] void QueueModel::add(const DispatchBatch& batch) {
  router_.route(
      batch,
      [this](QueueRef key, bool is_inner_batch) { return &find_or_add(key, is_inner_batch); },
      [&](ComparedQueue& queue, const DispatchBatch::QueueRequest& request) {
        if (request.entry.log_offset < rules_.commit_point) compare(queue, request.entry);
        if (request.entry.log_offset >= rules_.withholds_from) ++queue.withheld;
      });
}

inline void QueueModel::compare(ComparedQueue& queue, const QueueEntry& wanted) {
  const QueueOffset offset = bounded(wanted.queue_offset);
  Claim claim{wanted.log_offset, offset};
  const bool goes_on = !queue.runs.empty() && queue.runs.back().end == offset;
  Run& run = goes_on ? queue.runs.back() : start_run(queue, claim);

  bool is_right = false;
  if (queue.next_slot < queue.end_slot) {
    const QueueEntry found = queue.cursor.at(queue.next_slot);
    claim.confirmed = found.log_offset == wanted.log_offset && found.size == wanted.size &&
                      found.queue_offset == offset;
    is_right = claim.confirmed &&
               (found.tags_code == wanted.tags_code || trusts_tags_code(queue, found)) &&
               (!queue.is_batch || found.batch_size == wanted.batch_size);
    if (claim.confirmed && !run.any_confirmed()) run.first_confirmed = claim.at;
  }
  if (!is_right) note_difference(queue, claim, wanted);
  ++queue.next_slot;
  if (run.records++ == 0) run.first = claim;
  run.bytes += wanted.size;
  run.last = claim;
  run.end = offset + (queue.is_batch ? wanted.batch_size : 1);
}

inline void QueueModel::note_difference(ComparedQueue& queue, const Claim& claim,
                                        const QueueEntry& wanted) {
  Run& run = queue.runs.back();
  if (std::exchange(last_undispatched_, claim.at) == claim.at) ++run.counted_before;
  if (entries_kept_ < rules_.most_entries_kept) {
    ++entries_kept_;
    queue.unconfirmed.push_back(wanted);
    if (!queue.is_batch) queue.unconfirmed.back().batch_size = 1;
  } else if (!queue.first_not_kept) {
    queue.first_not_kept = claim;
  }
  const std::int64_t slot = queue.next_slot;
  const bool conflicts = slot <= queue.end_slot && slot < queue.stored->content_end_slot() &&
                         !is_unwritten_form(queue.stored->kind(), queue.cursor.at(slot), wanted);
  if (slot >= queue.end_slot && !conflicts) {
    if (run.missing++ == 0) run.first_missing = claim;
    return;
  }
  if (run.wrong++ == 0) run.first_wrong = claim;
  run.last_wrong = claim;
  run.conflicting += conflicts ? 1 : 0;
}

std::vector<QueueVerdict> QueueModel::judge(const Evidence& evidence) {
  // A queue whose only record is damaged has left no other trace.
  for (const DamagedRecord& record : evidence.damaged_records) {
    if (record.offsets.min.value == 0) find_or_add(record.queue, false);
  }
  std::vector<QueueVerdict> verdicts;
  verdicts.reserve(queues_.size());
  for (const ComparedQueue& queue : queues_) {
    verdicts.push_back(VerdictBuilder(queue, evidence).build());
  }
  std::sort(verdicts.begin(), verdicts.end(),
            [](const QueueVerdict& a, const QueueVerdict& b) { return a.key() < b.key(); });
  for (auto first = verdicts.begin(); first != verdicts.end();) {
    const auto last = std::find_if(first, verdicts.end(), [&](const QueueVerdict& other) {
      return other.key().topic != first->key().topic;
    });
    mark_deleted({first, last}, evidence);
    first = last;
  }
  for (const DamagedRecord& record : evidence.damaged_records) {
    if (QueueVerdict* verdict = find_verdict(std::span(verdicts), record.queue)) {
      add_loss_at_end(*verdict, record);
    }
  }
  return verdicts;
}

std::int64_t most_offsets_lost(const LogFacts& facts, const ComparedQueue& queue, LogOffset after,
                               LogOffset before) {
  return facts.bytes_lost_between(after, before) / (queue.is_batch ? 1 : kLeastRecordBytes);
}

bool damage_explains(const LogFacts& facts, const ComparedQueue& queue, LogOffset after,
                     LogOffset before, std::int64_t count) {
  return count == 0 || count <= most_offsets_lost(facts, queue, after, before);
}

bool has_room_for(const LogFacts& facts, const ComparedQueue& queue, LogOffset after,
                  LogOffset before, std::int64_t count) {
  return count <= (before - after) / (queue.is_batch ? 1 : kLeastRecordBytes) ||
         damage_explains(facts, queue, after, before, count);
}

bool is_possible(const QueueKey& queue) {
  return is_safe_directory_name(queue.topic) && queue.queue_id >= 0 && queue.queue_id < kMaxQueues;
}

}  // namespace mqstore
