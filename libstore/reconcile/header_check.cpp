#include "libstore/reconcile/header_check.hpp"

#include <algorithm>
#include <set>

#include "formats/topic_names.hpp"
#include "libstore/log/record_reader.hpp"

// No CRC covers a record's topic, queue id, queue offset or transaction type, and `repair` rewrites
// them on the word of this file. A record with a wrong header leaves a gap in its true queue. In
// the queue that it names it is alone, or first or last in a run. Such a record is a candidate,
// unless an entry confirms it. The first row that applies decides:
//
//   The candidate                                                       Correction
//   is an inner batch whose count reaches into the next record          treat as damage
//   is where the entry of a gap points, has that entry's size, and      rewrite to that gap
//     names another queue, or is alone and does not follow on
//   does not fit, and differs from a place in a gap in just one field   rewrite to that gap
//   repeats the offset of a neighbour                                   duplicate; not rewritten
//   could be right                                                      none
//   cannot be right, and is a fan-out that a property names             treat as damage
//   cannot be right, and one offset would join it to its neighbours     rewrite to that offset
//   cannot be right                                                     rewrite as prepared, which
//                                                                         puts it in no queue
//
// A record is never rewritten if it has a property CRC, or to a topic of another length. The rows
// below the third wait for a pass in which no gap was filled, since filling one can clear others.
namespace mqstore {
namespace {

constexpr std::int64_t kMostEntriesTried = 64, kMostWrongHeadersInRow = 4;

struct Candidate {
  enum Fit {
    fits,      ///< Only its queue entry is not there to confirm it.
    leaps,     ///< It could be right if a record or two before it had wrong headers.
    repeats,   ///< It could be right if the topic had been made again.
    collides,  ///< A neighbour claims the same offset.
    misfits,   ///< It cannot be right.
  };
  Fit fit = fits;
  QueueFields fields;
  std::int32_t size = 0;
  bool is_alone = false, fanned_out = false;
  bool has_property_crc = false;  ///< A property CRC covers its header.
  bool is_duplicate = false;      ///< Of two that collide, the one that is the duplicate.
  /// The offset that would make it follow or lead its neighbours.
  std::optional<QueueOffset> joining_offset;
};

/// Offsets of a queue that no record claims, and the stretch of the log where they belong.
struct Gap {
  const ComparedQueue* queue;
  QueueOffset first, end;
  LogOffset after, before;
  bool is_open_ended = false;  ///< At the head or tail, where there may be nothing to find.
};

int count_differences(const QueueFields& fields, const QueueKey& queue, QueueOffset offset) {
  return (fields.queue.topic != queue.topic ? 1 : 0) +
         (fields.queue.queue_id != queue.queue_id ? 1 : 0) + (fields.offset != offset ? 1 : 0) +
         (sys_flag::is_queued(fields.sys_flag) ? 0 : 1);
}

class HeaderChecker {
 public:
  HeaderChecker(const CommitLog& log, const LogFacts& facts, Corrections& corrections)
      : facts_(facts), corrections_(corrections), reader_(log) {}

  void examine(const ComparedQueue& queue) {
    const Run* previous = nullptr;
    for (std::size_t i = 0; i < queue.runs.size(); ++i) {
      const Run& run = queue.runs[i];
      if (misfits(queue, previous, i)) {
        add_misfit(queue, previous, i);
        continue;
      }
      add_ends_of_run(queue, previous, run);
      previous = &run;
    }
    const QueueOffset end = previous != nullptr ? previous->end : first_live_offset(queue);
    gaps_.push_back({&queue, end, std::max(end + 1, queue.stored->max_offset()),
                     previous != nullptr ? previous->last.at : LogOffset{-1}, kNoLimit, true});
  }

  void decide() {
    for (const LogOffset at : facts_.unqueued_with_offset)
      add_candidate({at}, Candidate::collides, true);

    for (const Gap& gap : gaps_) fill_from_entries(gap);
    std::erase_if(candidates_, [](const auto& one) { return one.second.fit <= Candidate::leaps; });
    for (const bool open_ended : {false, true}) {
      for (const Gap& gap : gaps_) {
        if (gap.is_open_ended == open_ended) fill_from_headers(gap);
      }
    }
    if (!filled_.empty()) return;
    for (const auto& [at, unplaced] : candidates_) decide_unplaced(at, unplaced);
  }

 private:
  [[nodiscard]] QueueOffset first_live_offset(const ComparedQueue& queue) const {
    return queue.stored->min_offset(facts_.start);
  }

  [[nodiscard]] bool follows(const ComparedQueue& queue, const Run* previous, const Run& run,
                             std::int64_t wrong_headers = kMostWrongHeadersInRow) const {
    if (previous == nullptr && facts_.start.value > 0) return true;
    const QueueOffset end = previous != nullptr ? previous->end : QueueOffset{};
    const LogOffset after = previous != nullptr ? previous->last.at : LogOffset{-1};
    const std::int64_t gap = run.first.offset - end;

    return gap >= 0 && damage_explains(facts_, queue, after, run.first.at,
                                       std::max<std::int64_t>(0, gap - wrong_headers));
  }

  [[nodiscard]] bool misfits(const ComparedQueue& queue, const Run* previous, std::size_t i) const {
    const Run& run = queue.runs[i];
    if (run.records > 1 || run.any_confirmed()) return false;
    const QueueOffset offset = run.first.offset;
    if (!is_possible(queue.key) || offset.value < 0 || offset.value >= kMaxQueueOffset) return true;
    if (offset == (previous != nullptr ? previous->end : QueueOffset{})) return false;

    // The next run may itself be the misfit, so the one after it is asked too.
    bool leads_on = i + 1 == queue.runs.size();
    for (std::size_t next = i + 1; next < std::min(i + 3, queue.runs.size()); ++next) {
      leads_on |= follows(queue, &run, queue.runs[next]) ||
                  (next == i + 1 && queue.runs[next].first.offset.value == 0);
      if (queue.runs[next].records > 1 || queue.runs[next].any_confirmed()) break;
    }
    const bool restarts = offset.value == 0 && !previous->any_confirmed();
    return !leads_on || !(restarts || follows(queue, previous, run));
  }

  Candidate* add_candidate(const Claim& claim, Candidate::Fit fit, bool is_alone) {
    const RecordView* record = claim.confirmed ? nullptr : reader_.at(claim.at);
    if (record == nullptr || corrections_.contains(claim.at)) return nullptr;
    if (claim.fanned_out && fit != Candidate::misfits) return nullptr;
    Candidate& one = candidates_[claim.at];
    if (fit >= one.fit) {
      one = {fit,
             QueueFields::of(*record),
             record->size(),
             is_alone,
             claim.fanned_out,
             record->has_property_crc(),
             one.is_duplicate};
    }
    return &one;
  }

  void add_misfit(const ComparedQueue& queue, const Run* previous, std::size_t i) {
    const Run& run = queue.runs[i];
    const Run* next = i + 1 < queue.runs.size() ? &queue.runs[i + 1] : nullptr;
    const bool sole = previous == nullptr && next == nullptr && is_possible(queue.key) &&
                      run.first.offset.value >= 0 && run.first.offset.value < kMaxQueueOffset;
    const bool doubles = previous != nullptr && run.first.offset == previous->last.offset;
    if (doubles) add_candidate(previous->last, Candidate::collides, false);
    Candidate* one =
        add_candidate(run.first, sole ? Candidate::collides : Candidate::misfits, true);
    if (one == nullptr || !is_possible(queue.key)) return;
    const std::int64_t taken = run.end - run.first.offset;
    if (previous != nullptr && (next == nullptr || next->first.offset >= previous->end + taken)) {
      one->joining_offset = previous->end;
    } else if (previous == nullptr && next != nullptr && next->first.offset.value >= taken) {
      one->joining_offset = next->first.offset - taken;
    }
  }

  void add_ends_of_run(const ComparedQueue& queue, const Run* previous, const Run& run) {
    const bool leaps = run.records == 1 && !follows(queue, previous, run, 0);
    add_candidate(run.first, leaps ? Candidate::leaps : Candidate::fits, run.records == 1);
    add_candidate(run.last, Candidate::fits, run.records == 1);
    const QueueOffset first = run.first.offset;
    // A record that leaps may itself belong in the gap before it.
    const LogOffset before = run.first.at + (leaps ? 1 : 0);
    if (previous == nullptr || first.value == 0) {
      gaps_.push_back({&queue, std::max(first - kMostEntriesTried, QueueOffset{}), first,
                       LogOffset{-1}, before, facts_.start.value > 0});
    } else if (first > previous->end) {
      gaps_.push_back({&queue, previous->end, first, previous->last.at, before});
    }
    if (previous == nullptr || first < previous->last.offset || first >= previous->end) return;

    const Candidate::Fit fit = first.value == 0 ? Candidate::repeats : Candidate::collides;
    Candidate* earlier = add_candidate(previous->last, fit, previous->records == 1);
    Candidate* later = add_candidate(run.first, fit, run.records == 1);
    if (Candidate* weaker = later != nullptr ? later : earlier)
      weaker->is_duplicate = first.value != 0;
    // A batch that reaches into the next one has a wrong count.
    if (first > previous->last.offset) {
      corrections_.try_emplace(previous->last.at, Correction{Correction::Kind::treat_as_damage});
    }
  }

  void move_to_gap(LogOffset at, const QueueKey& queue, QueueOffset offset) {
    const Candidate& one = candidates_.at(at);
    if (one.fanned_out || one.fields.queue.topic.size() != queue.topic.size() ||
        !is_possible(queue) || one.has_property_crc) {
      return;
    }
    corrections_[at] = {Correction::Kind::rewrite,
                        one.fields,
                        {queue, offset, one.fields.sys_flag & ~sys_flag::kPrepared}};
    candidates_.erase(at);
    filled_.emplace(queue, offset);
  }

  void fill_from_entries(const Gap& gap) {
    const QueueEntries& stored = *gap.queue->stored;
    const std::int64_t first = stored.slot_of(gap.first);
    const std::int64_t end = std::min(stored.slot_of(gap.end), stored.end_slot());
    QueueCursor cursor(stored);
    for (std::int64_t slot = first; slot < end; slot = stored.next_stored_slot(slot + 1)) {
      const QueueEntry entry = cursor.at(slot);
      // Only its entry shows that a prepared record with offset 0 was the first of a queue.
      if (entry.queue_offset.value == 0 && entry.is_written()) {
        const RecordView* record = reader_.at(entry.log_offset);
        if (record != nullptr && !record->is_queued() && !record->is_from_repair() &&
            QueueFields::of(*record).queue == gap.queue->key) {
          add_candidate({entry.log_offset}, Candidate::leaps, true);
        }
      }
      const auto found = candidates_.find(entry.log_offset);
      if (found == candidates_.end() || entry.log_offset <= gap.after ||
          entry.log_offset >= gap.before || found->second.size != entry.size) {
        continue;
      }
      // In a queue that has shifted, entries lead to the neighbours of their own records.
      const Candidate& one = found->second;
      const bool same_queue = one.fields.queue == gap.queue->key;
      const bool is_in_lmq = is_lmq(gap.queue->key.topic);
      if (!is_in_lmq && (!same_queue || (one.is_alone && one.fit != Candidate::fits))) {
        move_to_gap(found->first, gap.queue->key, entry.queue_offset);
      }
    }
  }

  /// With no entry to tell, the record must agree with the gap in all but one field.
  void fill_from_headers(const Gap& gap) {
    const QueueKey& queue = gap.queue->key;
    const bool may_be_lost =
        gap.is_open_ended || facts_.bytes_lost_between(gap.after, gap.before) > 0;
    for (auto next = candidates_.upper_bound(gap.after);
         next != candidates_.end() && next->first < gap.before;) {
      const auto& [at, one] = *next++;
      if (one.fit == Candidate::repeats && may_be_lost) continue;
      const QueueOffset offset = one.fields.offset;
      const bool inside = offset >= gap.first && offset < gap.end;
      if (inside && count_differences(one.fields, queue, offset) == 1 &&
          !filled_.contains({queue, offset})) {
        move_to_gap(at, queue, offset);
      }
    }
  }

  void decide_unplaced(LogOffset at, const Candidate& one) {
    QueueFields unqueued = one.fields;
    unqueued.offset = {};
    unqueued.sys_flag = (unqueued.sys_flag & ~sys_flag::kTransactionMask) | sys_flag::kPrepared;
    Correction correction{Correction::Kind::rewrite, one.fields, unqueued};
    if (one.fit != Candidate::misfits || one.has_property_crc) {
      if (!one.is_duplicate) return;
      correction.kind = Correction::Kind::duplicate;
    } else if (one.fanned_out) {
      correction.kind = Correction::Kind::treat_as_damage;
    } else if (one.joining_offset) {
      correction.right = {one.fields.queue, *one.joining_offset, one.fields.sys_flag};
    }
    corrections_.try_emplace(at, correction);
  }

  const LogFacts& facts_;
  Corrections& corrections_;
  RecordReader reader_;
  std::map<LogOffset, Candidate> candidates_;
  std::vector<Gap> gaps_;
  std::set<std::pair<QueueKey, QueueOffset>> filled_;
};

}  // namespace

bool check_headers(const CommitLog& log, const LogFacts& facts, const QueueModel& model,
                   Corrections& corrections) {
  const std::size_t known = corrections.size();
  HeaderChecker checker(log, facts, corrections);
  for (const ComparedQueue& queue : model.queues()) checker.examine(queue);
  checker.decide();
  return corrections.size() > known;
}

}  // namespace mqstore
