#include "libstore/reconcile/queue_verdict.hpp"

#include <algorithm>
#include <utility>

#include "formats/dispatch_facts.hpp"
#include "formats/topic_names.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/reconcile/label_doubts.hpp"

namespace mqstore::check {
namespace {

constexpr auto kLeastRecordBytes = static_cast<std::int64_t>(record_layout::kMinBytes);
/// An entry that points further than this beyond the log is garbage, not a trace of a message.
constexpr std::int64_t kLongestLostTail = 1024 * kGiB;

/// Judges one queue: first which runs count, then the entries before, between and after them.
class Judge {
 public:
  Judge(const QueueTrace& trace, const Circumstances& circumstances)
      : trace_(trace),
        files_(trace.files),
        facts_(circumstances.facts),
        live_start_(circumstances.live_start),
        cursor_(files_),
        runs_(trace.runs) {
    verdict_.trace = &trace;
  }

  QueueVerdict judge() && {
    find_current_runs();
    if (verdict_.disorder) {
      verdict_.end = files_.max_offset();
      return verdict_;
    }
    const std::int64_t head_end_slot = judge_head();
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (i > 0) judge_gap(runs_[i - 1], runs_[i]);
      judge_run(runs_[i]);
    }
    judge_tail(runs_.empty() ? head_end_slot : files_.slot_of(verdict_.end));
    return verdict_;
  }

 private:
  [[nodiscard]] bool is_batch() const { return files_.kind() == QueueKind::batch; }
  [[nodiscard]] bool is_in_damage(LogOffset at) const {
    return at.value >= 0 && at < facts_.end && !facts_.spans_between(at, at + 1).empty();
  }
  [[nodiscard]] bool explains(LogOffset after, LogOffset before, std::int64_t count) const {
    return count >= 0 && damage_explains(facts_, trace_, after, before, count);
  }
  void add_wrong(QueueOffset offset, std::int64_t count = 1) {
    if (verdict_.wrong == 0 || offset < verdict_.first_wrong) verdict_.first_wrong = offset;
    verdict_.wrong += count;
  }

  void find_current_runs() {
    const std::span<const Run> all = runs_;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Claim& first = all[i].first;
      if (!is_possible(trace_.key) || first.offset.value < 0 ||
          all[i].end.value > kMaxQueueOffset) {
        verdict_.disorder = first;
      }
      if (i > 0) weigh_break(all[i - 1], all.subspan(i));
      verdict_.records += all[i].records;
    }
  }

  void weigh_break(const Run& before, std::span<const Run> rest) {
    const Claim& first = rest.front().first;
    const std::int64_t gap = first.offset - before.end;
    if (gap < 0 && explains(before.last.at, first.at, first.offset.value)) {
      runs_ = rest;
      verdict_.reborn_after = before.last.at;
      verdict_.superseded_records += std::exchange(verdict_.records, 0);
      verdict_.disorder.reset();
    } else if (gap < 0 ||
               gap > (first.at - before.last.at) / (is_batch() ? 1 : kLeastRecordBytes)) {
      verdict_.disorder = verdict_.disorder.value_or(first);
    }
  }

  /// A hole that damage does not account for must have been filled by repeating `neighbour`.
  void add_hole(QueueOffset first, QueueOffset end, LogOffset after, LogOffset before,
                LogOffset neighbour) {
    const bool has_just_expired = live_start_ && std::max(after, facts_.start) < *live_start_;
    if (end <= first || has_just_expired) return;
    const bool is_new = !facts_.spans_between(after, before).empty();
    if (!is_new && is_batch()) return;
    verdict_.holes.push_back({first, end - first, after, before, is_new});
    for (QueueOffset offset = first; !is_new && offset < end; offset = offset + 1) {
      const QueueEntry entry = cursor_.at(offset.value);
      if (entry.is_written() && entry.log_offset == neighbour) {
        ++verdict_.repeats;
      } else {
        add_wrong(offset);
      }
    }
  }

  /// Finds where the queue's unexpired part begins, and returns the slot there.
  std::int64_t judge_head() {
    const Claim head = runs_.empty() ? Claim{kNoLimit} : runs_.front().first;
    const std::int64_t limit = runs_.empty()
                                   ? files_.end_slot()
                                   : std::min(files_.slot_of(head.offset), files_.end_slot());
    std::int64_t slot = files_.first_slot(), expired_end = slot, expired = 0;
    std::optional<QueueOffset> first_lost;
    for (; slot < limit && !first_lost; slot = files_.next_slot_in_files(slot + 1)) {
      const QueueEntry entry = cursor_.at(slot);
      if (has_expired(entry, facts_.start)) {
        expired_end = slot + 1;
        ++expired;
      } else if (entry.is_written() && !runs_.empty() &&
                 (entry.log_offset == head.at || is_in_damage(entry.log_offset)) &&
                 explains(verdict_.reborn_after, head.at, head.offset - entry.queue_offset)) {
        first_lost = entry.queue_offset;
      }
    }
    if (runs_.empty()) {
      verdict_.first = verdict_.end = offset_after_expired(expired_end);
    } else {
      const bool nothing_expired = facts_.start.value == 0 || verdict_.superseded_records > 0;
      const bool all_lost =
          nothing_expired && explains(verdict_.reborn_after, head.at, head.offset.value);
      verdict_.first = all_lost ? QueueOffset{} : first_lost.value_or(head.offset);
      add_hole(verdict_.first, head.offset, verdict_.reborn_after, head.at, head.at);
      expired_end = std::min(files_.slot_of(verdict_.first), limit);
    }
    const std::int64_t bad = expired_end - files_.first_slot() - expired;
    if (bad > 0 && !live_start_) add_wrong(files_.offset_of(files_.first_slot()), bad);
    // A broker appends at the queue's end, whatever offset the record names.
    const bool falls_short = files_.end_slot() > 0 && files_.max_offset() < verdict_.first;
    if (falls_short && !live_start_) add_wrong(files_.max_offset());
    return expired_end;
  }

  [[nodiscard]] QueueOffset offset_after_expired(std::int64_t expired_end) {
    if (!is_batch()) return {expired_end};
    return expired_end > files_.first_slot() ? cursor_.at(expired_end - 1).next_offset()
                                             : std::max(files_.offset_of(expired_end), {});
  }

  void judge_gap(const Run& before, const Run& after) {
    add_hole(before.end, after.first.offset, before.last.at, after.first.at, before.last.at);
  }

  void judge_run(const Run& run) {
    verdict_.end = run.end;
    if (run.missing > 0 && verdict_.missing == 0) verdict_.first_missing = run.first_missing;
    verdict_.missing += run.missing;
    // A live broker may have deleted the entries of what expired, or be writing the newest.
    const bool excused =
        live_start_ && (run.last_wrong.at < *live_start_ ||
                        files_.slot_of(run.first_wrong.offset) + 1 == files_.end_slot());
    if (run.wrong > 0 && !excused) add_wrong(run.first_wrong.offset, run.wrong);
  }

  void judge_tail(std::int64_t slot) {
    const LogOffset last = runs_.empty() ? LogOffset{-1} : runs_.back().last.at;
    const QueueOffset records_end = verdict_.end;
    const std::int64_t limit = live_start_ ? files_.end_slot() : files_.content_end_slot();
    for (slot = files_.next_slot_in_files(slot); slot < limit;
         slot = files_.next_slot_in_files(slot + 1)) {
      const QueueEntry entry = cursor_.at(slot);
      const LogOffset at = entry.log_offset;
      const bool plausible = entry.is_written() && !entry.is_blank() && at >= last &&
                             entry.size >= kLeastRecordBytes && entry.batch_size > 0 &&
                             entry.queue_offset >= verdict_.end;
      if (plausible && verdict_.lost_at_tail == 0 && (at == last || is_in_damage(at)) &&
          explains(last, kNoLimit, entry.next_offset() - records_end)) {
        verdict_.end = entry.next_offset();
      } else if (plausible && at >= facts_.end && at - facts_.end < kLongestLostTail &&
                 entry.queue_offset == verdict_.end + verdict_.lost_at_tail) {
        verdict_.lost_at_tail += entry.batch_size;
      } else if (!live_start_ || entry.is_written()) {
        add_wrong(is_batch() ? verdict_.end : entry.queue_offset);
      }
    }
    add_hole(records_end, verdict_.end, last, kNoLimit, last);
  }

  const QueueTrace& trace_;
  const ConsumeQueue& files_;
  const LogFacts& facts_;
  std::optional<LogOffset> live_start_;
  QueueCursor cursor_;
  std::span<const Run> runs_;
  QueueVerdict verdict_;
};

/// Visits the damaged records whose headers can still be read, with the span that they lie in.
template <typename Visit>
void for_each_damaged_header(const Circumstances& circumstances, Visit visit) {
  RecordReader reader(circumstances.log);
  const auto walk = [&](const DamagedSpan& span) {
    RecordView record;
    for (LogOffset at = span.begin; at < span.end; at = at + record.size()) {
      if (record.parse(reader.bytes_from(at)) != Defect::none || record.log_offset() != at) return;
      if (record.is_queued() && is_possible({std::string(record.topic()), record.queue_id()})) {
        visit(record, span);
      }
    }
  };
  for (const DamagedSpan& span : circumstances.facts.spans) walk(span);
  if (circumstances.facts.torn_tail) walk(*circumstances.facts.torn_tail);
}

/// Where no entry and no later record shows a loss at a queue's end, the damaged bytes may.
void add_loss_at_end(QueueVerdict& verdict, const RecordView& record, const DamagedSpan& span) {
  const auto& runs = verdict.trace->runs;
  const LogOffset last = runs.empty() ? LogOffset{-1} : runs.back().last.at;
  if (verdict.is_deleted || verdict.disorder || record.log_offset() < last ||
      record.queue_offset() != verdict.end + verdict.lost_at_tail) {
    return;
  }
  const std::int32_t taken =
      offsets_taken(record.sys_flag(), DispatchProperties(record.properties()));
  if (span.is_torn_tail) {
    verdict.lost_at_tail += taken;
  } else if (verdict.lost_at_tail == 0) {
    verdict.holes.push_back({verdict.end, taken, last, kNoLimit, true});
    verdict.end = verdict.end + taken;
  }
}

/// `queues` are those of one topic.
void mark_deleted(std::span<QueueVerdict> queues, const Circumstances& circumstances) {
  const std::string& topic = queues.front().key().topic;
  const auto& restored = circumstances.restore_topics;
  if (needs_no_listing(topic) || std::count(restored.begin(), restored.end(), topic) != 0) {
    return;
  }
  bool is_gone = circumstances.topics.is_authoritative() && !circumstances.topics.find(topic);
  LogOffset old_until{-1};  // Whatever is older belongs to the deleted topic.
  for (const QueueVerdict& queue : queues) {
    is_gone &= !queue.trace->has_directory;
    if (queue.superseded_records == 0) continue;
    const auto& runs = queue.trace->runs;
    const Run& reborn = *std::find_if(runs.begin(), runs.end(), [&](const Run& run) {
      return run.first.at > queue.reborn_after;
    });
    old_until = std::max(old_until, reborn.any_confirmed ? reborn.first.at : queue.reborn_after);
  }
  for (QueueVerdict& queue : queues) {
    const auto& runs = queue.trace->runs;
    const bool left_behind =
        queue.trace->files.end_slot() == 0 && !runs.empty() && runs.back().last.at < old_until;
    if (!is_gone && !left_behind) continue;
    queue = {.trace = queue.trace,
             .is_deleted = true,
             .superseded_records = queue.records + queue.superseded_records};
  }
}

}  // namespace

bool QueueVerdict::has_losses() const {
  return lost_at_tail > 0 ||
         std::any_of(holes.begin(), holes.end(), [](const Hole& hole) { return hole.is_new; });
}

std::vector<QueueVerdict> judge_queues(QueueTracer& queues, const Circumstances& circumstances) {
  for_each_damaged_header(circumstances, [&](const RecordView& record, const DamagedSpan&) {
    if (record.queue_offset().value == 0 && circumstances.topics.find(record.topic())) {
      queues.trace_of({record.topic(), record.queue_id()}, false);
    }
  });
  std::vector<QueueVerdict> verdicts;
  for (const QueueTrace& trace : queues.traces()) {
    verdicts.push_back(Judge(trace, circumstances).judge());
  }
  std::sort(verdicts.begin(), verdicts.end(),
            [](const QueueVerdict& a, const QueueVerdict& b) { return a.key() < b.key(); });
  for (auto first = verdicts.begin(); first != verdicts.end();) {
    const auto last = std::find_if(first, verdicts.end(), [&](const QueueVerdict& other) {
      return other.key().topic != first->key().topic;
    });
    mark_deleted({first, last}, circumstances);
    first = last;
  }
  for_each_damaged_header(circumstances, [&](const RecordView& record, const DamagedSpan& span) {
    if (QueueVerdict* verdict = find_verdict(std::span(verdicts), Label::of(record).queue)) {
      add_loss_at_end(*verdict, record, span);
    }
  });
  return verdicts;
}

}  // namespace mqstore::check
