#include "libstore/verify/timer_audit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr Timestamp kTimerSaveLagMs = 5000;

bool has_lost_end(const Reconciliation& reconciled, const TimerFiles& files) {
  const auto& queues = reconciled.queues;
  const auto last =
      files.unit_at(std::max<std::int64_t>(files.checkpoint().flushed, 0) - TimerUnit::kBytes);
  return reconciled.facts.torn_tail ||
         (last && last->is_valid() && last->record >= reconciled.facts.end) ||
         std::any_of(queues.begin(), queues.end(),
                     [](const QueueVerdict& one) { return one.lost_at_tail > 0; });
}

/// A pop checkpoint has done its work only when the broker has read it from the revive queue. If
/// it was lost there before that, it must fire again, or the unacked messages are never retried.
bool reopen_lost_pop_records(const Reconciliation& reconciled, TimerHistory& history) {
  const auto has_loss = [](const QueueVerdict& queue) {
    return is_revive_topic(queue.key().topic) && queue.has_losses();
  };
  if (std::none_of(reconciled.queues.begin(), reconciled.queues.end(), has_loss)) return false;
  std::map<QueueKey, QueueOffset> last_read;
  for_each_saved_position(reconciled.store, [&](const SavedPosition& position) {
    if (position.group == kReviveGroup) last_read[position.queue] = position.offset;
  });
  const auto has_unread_loss = [&](const QueueVerdict& queue) {
    if (!has_loss(queue)) return false;
    const QueueOffset read = last_read.try_emplace(queue.key(), QueueOffset{-1}).first->second;
    return (queue.lost_at_tail > 0 && queue.end + (queue.lost_at_tail - 1) > read) ||
           std::any_of(queue.holes.begin(), queue.holes.end(), [&](const Hole& hole) {
             return hole.is_new && hole.first + (hole.count - 1) > read;
           });
  };
  if (std::none_of(reconciled.queues.begin(), reconciled.queues.end(), has_unread_loss))
    return false;
  for (TimerRecord& timer : history.records) {
    if (timer.state == TimerRecord::State::doubtful && !timer.is_marked &&
        is_revive_topic(history.topics[timer.topic])) {
      timer.state = TimerRecord::State::missed;
    }
  }
  return true;
}

}  // namespace

TimerAudit::TimerAudit(const Reconciliation& reconciled) {
  const QueueKey key{std::string(topic_name::kTimer), 0};
  const QueueVerdict* queue = find_verdict(std::span(reconciled.queues), key);
  const bool has_records = queue != nullptr && !queue->queue->runs.empty();
  if (!TimerFiles::exist(reconciled.store) &&
      (!has_records || !reconciled.store.settings().conf.flag("timerWheelEnable").value_or(true))) {
    return;
  }
  const TimerFiles& stored = files.emplace(reconciled.store);
  now = assumed_start_time();
  obstacle = stored.find_obstacle();
  if (reconciled.is_live) {
    if (!reconciled.store.options().broker_conf.empty()) return;
    obstacle.reset();  // The broker has loaded them, with a size that we were not told.
    return;
  }

  const auto relabels_timer = [](const auto& one) {
    return one.second.kind == Correction::Kind::rewrite &&
           (one.second.found.queue.topic == topic_name::kTimer ||
            one.second.right.queue.topic == topic_name::kTimer);
  };
  is_touched_by_repair =
      (queue != nullptr && queue->has_losses()) ||
      std::any_of(reconciled.corrections.begin(), reconciled.corrections.end(), relabels_timer);
  if (stored.settings().may_use_rocksdb) return;

  const LogFacts& facts = reconciled.facts;
  const LogRange known{std::max(facts.start, reconciled.read_from), facts.end};
  if (has_records || (!reconciled.catalog && !stored.log().members().empty())) {
    const bool is_end_lost = has_lost_end(reconciled, stored);
    const LogOffset first = has_records ? queue->queue->runs.front().first.at : facts.start;
    history = {reconciled.log,
               {std::max(first, known.from), facts.end},
               stored,
               reconciled.corrections,
               is_end_lost};
    is_touched_by_repair |= reopen_lost_pop_records(reconciled, history);
    is_touched_by_repair |=
        is_end_lost && std::any_of(history.records.begin(), history.records.end(), [](auto& one) {
          return one.state == TimerRecord::State::doubtful && !one.is_marked;
        });
  }
  if (queue != nullptr) {
    queue_end = queue->next_offset();
  } else if (!history.records.empty()) {
    queue_end = history.records.back().queue_offset + 1;
  }
  outcome = predict_timers(stored, history, reconciled.log, known, now);
  const TimerCheckpoint& saved = stored.checkpoint();
  ends_early = saved.flushed > outcome.log_end + TimerUnit::kBytes + TimerUnit::kBlankBytes;
  // A broker saves the lesser of its own position and its master's as the first of these.
  const bool are_positions_possible =
      saved.queue_offset.value >= 0 && saved.queue_offset <= saved.master_queue_offset;
  are_files_current = are_positions_possible && !ends_early && !outcome.has_bad_chain &&
                      saved.read_time > 0 && saved.changed >= facts.latest_time - kTimerSaveLagMs;
}

std::string TimerAudit::harm() const {
  std::vector<std::string> parts;
  const auto add = [&](std::int64_t count, const char* format) {
    if (count > 0) parts.push_back(fmt::format(fmt::runtime(format), quantity(count, "timer")));
  };
  add(outcome.lost.count + outcome.too_old.count, "never deliver {}");
  add(are_files_current ? 0 : outcome.repeated.count + outcome.scheduled_again,
      "deliver {} again, or after cancellation");
  add(outcome.mistimed.count, "deliver {} at the wrong time");
  if (files && files->is_read_time_ahead()) parts.emplace_back("skip new timers");
  if (outcome.may_stall || outcome.has_bad_chain || outcome.unusable.count > 0) {
    parts.emplace_back("risk stopping all timers");
  }
  return fmt::format("{}", fmt::join(parts, ", and "));
}

}  // namespace mqstore
