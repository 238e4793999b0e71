#include "libstore/reconcile/label_doubts.hpp"

#include <algorithm>
#include <set>

#include "formats/topic_names.hpp"
#include "libstore/log/record_reader.hpp"

// A record with a wrong label leaves a vacancy in its true queue, and sits badly in the one that it
// names: alone, or at the edge of a run. Such suspects are matched with the vacancies.
namespace mqstore::check {
namespace {

constexpr std::int64_t kMostEntriesToAsk = 64, kMostStrays = 4;

struct Suspect {
  enum Fit {
    fits,      ///< Only its queue entry is not there to confirm it.
    leaps,     ///< It could be right if a record or two before it had gone astray.
    repeats,   ///< It could be right if the topic had been made again.
    collides,  ///< A neighbour claims the same offset.
    misfits,   ///< It cannot be right.
  };
  Fit fit = fits;
  Label label;
  std::int32_t size = 0;
  bool is_alone = false, fanned_out = false;
  bool is_sealed = false;  ///< A property CRC vouches for its label.
  bool yields = false;     ///< Of two that collide, the one that gives way.
  /// The offset that would make it follow or lead its neighbours.
  std::optional<QueueOffset> in_line;
};

/// Offsets of a queue that no record claims, and the stretch of the log where they belong.
struct Vacancy {
  const QueueTrace* queue;
  QueueOffset first, end;
  LogOffset after, before;
  bool is_open_ended = false;  ///< At the head or tail, where there may be nothing to find.
};

int count_differences(const Label& label, const QueueKey& queue, QueueOffset offset) {
  return (label.queue.topic != queue.topic ? 1 : 0) +
         (label.queue.queue_id != queue.queue_id ? 1 : 0) + (label.offset != offset ? 1 : 0) +
         (sys_flag::is_queued(label.sys_flag) ? 0 : 1);
}

class Inquiry {
 public:
  Inquiry(const CommitLog& log, const LogFacts& facts, Corrections& corrections)
      : facts_(facts), corrections_(corrections), reader_(log) {}

  void examine(const QueueTrace& queue) {
    const Run* previous = nullptr;
    for (std::size_t i = 0; i < queue.runs.size(); ++i) {
      const Run& run = queue.runs[i];
      if (misfits(queue, previous, i)) {
        suspect_misfit(queue, previous, i);
        continue;
      }
      suspect_edges(queue, previous, run);
      previous = &run;
    }
    const QueueOffset end = previous != nullptr ? previous->end : first_live_offset(queue);
    vacancies_.push_back({&queue, end, std::max(end + 1, queue.files.max_offset()),
                          previous != nullptr ? previous->last.at : LogOffset{-1}, kNoLimit, true});
  }

  void conclude() {
    for (const LogOffset at : facts_.unqueued_with_offset) suspect({at}, Suspect::collides, true);

    for (const Vacancy& vacancy : vacancies_) ask_entries(vacancy);
    std::erase_if(suspects_, [](const auto& one) { return one.second.fit <= Suspect::leaps; });
    for (const bool open_ended : {false, true}) {
      for (const Vacancy& vacancy : vacancies_) {
        if (vacancy.is_open_ended == open_ended) ask_neighbours(vacancy);
      }
    }
    // A record that has gone home may clear others, which the next pass will show.
    if (!filled_.empty()) return;
    for (const auto& [at, homeless] : suspects_) settle(at, homeless);
  }

 private:
  [[nodiscard]] QueueOffset first_live_offset(const QueueTrace& queue) const {
    return queue.files.min_offset(facts_.start);
  }

  [[nodiscard]] bool follows(const QueueTrace& queue, const Run* previous, const Run& run,
                             std::int64_t strays = kMostStrays) const {
    if (previous == nullptr && facts_.start.value > 0) return true;
    const QueueOffset end = previous != nullptr ? previous->end : QueueOffset{};
    const LogOffset after = previous != nullptr ? previous->last.at : LogOffset{-1};
    const std::int64_t gap = run.first.offset - end;

    return gap >= 0 && damage_explains(facts_, queue, after, run.first.at,
                                       std::max<std::int64_t>(0, gap - strays));
  }

  [[nodiscard]] bool misfits(const QueueTrace& queue, const Run* previous, std::size_t i) const {
    const Run& run = queue.runs[i];
    if (run.records > 1 || run.any_confirmed) return false;
    const QueueOffset offset = run.first.offset;
    if (!is_possible(queue.key) || offset.value < 0 || offset.value >= kMaxQueueOffset) return true;
    if (offset == (previous != nullptr ? previous->end : QueueOffset{})) return false;

    // The next run may itself be the misfit, so the one after it is asked too.
    bool leads_on = i + 1 == queue.runs.size();
    for (std::size_t next = i + 1; next < std::min(i + 3, queue.runs.size()); ++next) {
      leads_on |= follows(queue, &run, queue.runs[next]) ||
                  (next == i + 1 && queue.runs[next].first.offset.value == 0);
      if (queue.runs[next].records > 1 || queue.runs[next].any_confirmed) break;
    }
    const bool restarts = offset.value == 0 && !previous->any_confirmed;
    return !leads_on || !(restarts || follows(queue, previous, run));
  }

  Suspect* suspect(const Claim& claim, Suspect::Fit fit, bool is_alone) {
    const RecordView* record = claim.confirmed ? nullptr : reader_.at(claim.at);
    if (record == nullptr || corrections_.contains(claim.at)) return nullptr;
    if (claim.fanned_out && fit != Suspect::misfits) return nullptr;
    Suspect& one = suspects_[claim.at];
    if (fit >= one.fit) {
      one = {fit,       Label::of(*record), record->size(),
             is_alone,  claim.fanned_out,   record->has_property_crc(),
             one.yields};
    }
    return &one;
  }

  void suspect_misfit(const QueueTrace& queue, const Run* previous, std::size_t i) {
    const Run& run = queue.runs[i];
    const Run* next = i + 1 < queue.runs.size() ? &queue.runs[i + 1] : nullptr;
    const bool sole = previous == nullptr && next == nullptr && is_possible(queue.key) &&
                      run.first.offset.value >= 0 && run.first.offset.value < kMaxQueueOffset;
    const bool doubles = previous != nullptr && run.first.offset == previous->last.offset;
    if (doubles) suspect(previous->last, Suspect::collides, false);
    Suspect* one = suspect(run.first, sole ? Suspect::collides : Suspect::misfits, true);
    if (one == nullptr || !is_possible(queue.key)) return;
    const std::int64_t taken = run.end - run.first.offset;
    if (previous != nullptr && (next == nullptr || next->first.offset >= previous->end + taken)) {
      one->in_line = previous->end;
    } else if (previous == nullptr && next != nullptr && next->first.offset.value >= taken) {
      one->in_line = next->first.offset - taken;
    }
  }

  void suspect_edges(const QueueTrace& queue, const Run* previous, const Run& run) {
    const bool leaps = run.records == 1 && !follows(queue, previous, run, 0);
    suspect(run.first, leaps ? Suspect::leaps : Suspect::fits, run.records == 1);
    suspect(run.last, Suspect::fits, run.records == 1);
    const QueueOffset first = run.first.offset;
    // A record that leaps may itself belong in the gap before it.
    const LogOffset before = run.first.at + (leaps ? 1 : 0);
    if (previous == nullptr || first.value == 0) {
      vacancies_.push_back({&queue, std::max(first - kMostEntriesToAsk, QueueOffset{}), first,
                            LogOffset{-1}, before, facts_.start.value > 0});
    } else if (first > previous->end) {
      vacancies_.push_back({&queue, previous->end, first, previous->last.at, before});
    }
    if (previous == nullptr || first < previous->last.offset || first >= previous->end) return;

    const Suspect::Fit fit = first.value == 0 ? Suspect::repeats : Suspect::collides;
    Suspect* earlier = suspect(previous->last, fit, previous->records == 1);
    Suspect* later = suspect(run.first, fit, run.records == 1);
    if (Suspect* weaker = later != nullptr ? later : earlier) weaker->yields = first.value != 0;
    // A batch that reaches into the next one has a wrong count.
    if (first > previous->last.offset) {
      corrections_.try_emplace(previous->last.at, Correction{Correction::Kind::condemn});
    }
  }

  void rehome(LogOffset at, const QueueKey& queue, QueueOffset offset) {
    const Suspect& one = suspects_.at(at);
    if (one.fanned_out || one.label.queue.topic.size() != queue.topic.size() ||
        !is_possible(queue) || one.is_sealed) {
      return;
    }
    corrections_[at] = {Correction::Kind::relabel,
                        one.label,
                        {queue, offset, one.label.sys_flag & ~sys_flag::kPrepared}};
    suspects_.erase(at);
    filled_.emplace(queue, offset);
  }

  void ask_entries(const Vacancy& vacancy) {
    const ConsumeQueue& files = vacancy.queue->files;
    const std::int64_t first = files.slot_of(vacancy.first);
    const std::int64_t end = std::min(files.slot_of(vacancy.end), files.end_slot());
    QueueCursor cursor(files);
    for (std::int64_t slot = first; slot < end; slot = files.next_slot_in_files(slot + 1)) {
      const QueueEntry entry = cursor.at(slot);
      // Only its entry shows that a prepared record with offset 0 was the first of a queue.
      if (entry.queue_offset.value == 0 && entry.is_written()) {
        const RecordView* record = reader_.at(entry.log_offset);
        if (record != nullptr && !record->is_queued() && !record->is_from_repair() &&
            Label::of(*record).queue == vacancy.queue->key) {
          suspect({entry.log_offset}, Suspect::leaps, true);
        }
      }
      const auto found = suspects_.find(entry.log_offset);
      if (found == suspects_.end() || entry.log_offset <= vacancy.after ||
          entry.log_offset >= vacancy.before || found->second.size != entry.size) {
        continue;
      }
      // In a queue that has shifted, entries lead to the neighbours of their own records.
      const Suspect& one = found->second;
      const bool same_queue = one.label.queue == vacancy.queue->key;
      const bool light = is_lmq(vacancy.queue->key.topic);
      if (!light && (!same_queue || (one.is_alone && one.fit != Suspect::fits))) {
        rehome(found->first, vacancy.queue->key, entry.queue_offset);
      }
    }
  }

  /// With no entry to tell, the record must agree with the vacancy in all but one field.
  void ask_neighbours(const Vacancy& vacancy) {
    const QueueKey& queue = vacancy.queue->key;
    const bool may_be_lost =
        vacancy.is_open_ended || facts_.bytes_lost_between(vacancy.after, vacancy.before) > 0;
    for (auto next = suspects_.upper_bound(vacancy.after);
         next != suspects_.end() && next->first < vacancy.before;) {
      const auto& [at, one] = *next++;
      if (one.fit == Suspect::repeats && may_be_lost) continue;
      const QueueOffset offset = one.label.offset;
      const bool inside = offset >= vacancy.first && offset < vacancy.end;
      if (inside && count_differences(one.label, queue, offset) == 1 &&
          !filled_.contains({queue, offset})) {
        rehome(at, queue, offset);
      }
    }
  }

  void settle(LogOffset at, const Suspect& one) {
    Label unqueued = one.label;
    unqueued.offset = {};
    unqueued.sys_flag = (unqueued.sys_flag & ~sys_flag::kTransactionMask) | sys_flag::kPrepared;
    Correction correction{Correction::Kind::relabel, one.label, unqueued};
    if (one.fit != Suspect::misfits || one.is_sealed) {
      if (!one.yields) return;
      correction.kind = Correction::Kind::shadow;
    } else if (one.fanned_out) {
      correction.kind = Correction::Kind::condemn;
    } else if (one.in_line) {
      correction.right = {one.label.queue, *one.in_line, one.label.sys_flag};
    }
    corrections_.try_emplace(at, correction);
  }

  const LogFacts& facts_;
  Corrections& corrections_;
  RecordReader reader_;
  std::map<LogOffset, Suspect> suspects_;
  std::vector<Vacancy> vacancies_;
  std::set<std::pair<QueueKey, QueueOffset>> filled_;
};

}  // namespace

bool damage_explains(const LogFacts& facts, const QueueTrace& queue, LogOffset after,
                     LogOffset before, std::int64_t count) {
  if (count == 0) return true;
  const auto least_bytes = static_cast<std::int64_t>(
      queue.files.kind() == QueueKind::batch ? 1 : record_layout::kMinBytes);
  return count <= facts.bytes_lost_between(after, before) / least_bytes;
}

bool is_possible(const QueueKey& queue) {
  return is_safe_directory_name(queue.topic) && queue.queue_id >= 0 &&
         queue.queue_id < TopicTable::kMaxQueues;
}

bool doubt_labels(const CommitLog& log, const LogFacts& facts, const QueueTracer& queues,
                  Corrections& corrections) {
  const std::size_t known = corrections.size();
  Inquiry inquiry(log, facts, corrections);
  for (const QueueTrace& queue : queues.traces()) inquiry.examine(queue);
  inquiry.conclude();
  return corrections.size() > known;
}

}  // namespace mqstore::check
