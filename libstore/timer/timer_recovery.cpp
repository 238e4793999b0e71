#include "libstore/timer/timer_recovery.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

class TimerRecovery {
 public:
  TimerRecovery(const TimerFiles& files, const TimerHistory& history, const CommitLog& log,
                LogRange known, Timestamp now)
      : files_(files),
        history_(history),
        saved_(files.checkpoint()),
        reader_(log),
        known_from_(known.from),
        log_end_(known.until),
        now_(now),
        precision_(files.settings().precision_ms),
        saved_tick_(saved_.read_time / precision_),
        first_tick_(std::max(saved_tick_,
                             now / precision_ - TimerSlot::kSlotsBack + TimerSlot::kBlankSlots)) {}

  TimerOutcome run() && {
    bool has_wheel = false;
    files_.for_each_slot([&](const TimerSlot& slot) {
      has_wheel = true;
      if (slot.tick >= saved_tick_) last_units_[slot.tick] = slot.last;
      return true;
    });
    outcome_.may_lose_unknown = !has_wheel && files_.log().members().size() > 1;
    recover_log();
    for (const auto& [tick, last] : last_units_) follow_chain(tick, last);
    const QueueOffset next = queue_position();
    for (const TimerRecord& timer : history_.records) {
      if (timer.queue_offset < next) continue;
      // A starting broker fills its wheel before it delivers, so this one gets its old slot.
      if (timer.due > 0 && timer.due / precision_ < first_tick_) {
        firings_[&timer].is_too_old = true;
      } else {
        schedule(timer, timer.due < now_, is_cancellation(timer));
      }
    }
    for (const TimerRecord& timer : history_.records) judge(timer);
    return outcome_;
  }

 private:
  using State = TimerRecord::State;

  struct Firings {
    int in_wheel = 0, at_once = 0;
    bool is_too_old = false, is_mistimed = false;
  };

  static bool is_cancellation(const TimerRecord& timer) {
    return timer.state == State::cancellation;
  }

  void recover_log() {
    const auto& members = files_.log().members();
    const std::int64_t bytes = files_.log().file_bytes();
    for (std::size_t i = 0; i < members.size(); ++i) {
      const bool has_next = i + 1 < members.size() && members[i + 1].size > 0;
      if (members[i].size == 0 || (has_next && members[i + 1].start + bytes <= saved_.flushed)) {
        continue;
      }
      outcome_.log_end = files_.for_each_unit(members[i], [&](std::int64_t at, const auto& unit) {
        const std::int64_t tick = unit.slot_time() / precision_;
        if (tick >= saved_tick_) last_units_[tick] = at;
        if (unit.record >= log_end_) add_stray(at, unit);
      });
      if (!files_.unit_at(outcome_.log_end).value_or(TimerUnit{}).is_blank()) return;
    }
  }

  void follow_chain(std::int64_t tick, std::int64_t at) {
    const bool is_too_old = tick < first_tick_;
    // A slot that points past the end leads to whatever unit is written there next.
    for (std::int64_t limit = outcome_.log_end; at != TimerUnit::kNone;) {
      if (at >= limit || ++steps_ > outcome_.log_end / TimerUnit::kBytes * 2) {
        outcome_.has_bad_chain |= !is_too_old;
        return;
      }
      const auto unit = files_.unit_at(at);
      if (!unit) return;
      fire(at, *unit, tick, is_too_old);
      limit = std::exchange(at, unit->previous);
    }
  }

  void fire(std::int64_t at, const TimerUnit& unit, std::int64_t tick, bool is_too_old) {
    const TimerRecord* timer = history_.find(unit.record);
    if (timer == nullptr ||
        (timer->bytes != unit.record_bytes && timer->state != State::stand_in)) {
      if (!is_too_old) add_stray(at, unit);
      outcome_.may_lose_unknown |= is_too_old && unit.record >= reader_.log().start();
      return;
    }
    if (is_too_old) {
      firings_[timer].is_too_old = true;
      return;
    }
    if (unit.cancels() && !unit.rolls() && !is_cancellation(*timer)) return;
    // A unit that rolls only has its record written again, to be put on the wheel later.
    schedule(*timer, unit.rolls() && timer->due < now_, unit.cancels() || unit.rolls());
    const std::int64_t due_tick = timer->due / precision_;
    firings_[timer].is_mistimed |= (tick < due_tick && !unit.rolls()) ||
                                   tick > std::max({timer->due, now_, saved_.changed}) / precision_;
  }

  void schedule(const TimerRecord& timer, bool at_once, bool may_cancel) {
    Firings& firings = firings_[&timer];
    ++(at_once ? firings.at_once : firings.in_wheel);
    if (is_cancellation(timer) && may_cancel && !at_once) cancelled_.insert(timer.key);
  }

  /// Whether the record would not fit the buffer into which a broker reads it.
  [[nodiscard]] bool has_bad_size(const TimerUnit& unit) const {
    constexpr std::int64_t kSpareBytes = 100;
    return unit.record_bytes < 0 ||
           unit.record_bytes > reader_.log().store().settings().max_message_bytes + kSpareBytes;
  }

  void add_stray(std::int64_t at, const TimerUnit& unit) {
    const bool is_unknown = unit.is_valid() && unit.record.value >= 0 &&
                            unit.record < known_from_ && !has_bad_size(unit);
    if (is_unknown || !strays_.insert(at).second) return;
    outcome_.leads_past_log |= unit.record >= log_end_;
    if (outcome_.stray_units++ == 0) outcome_.first_stray = unit.record;
    outcome_.may_stall |= unit.record >= log_end_ || has_bad_size(unit) ||
                          (unit.record_bytes > 0 && record_at(unit.record) != nullptr);
  }

  const RecordView* record_at(LogOffset at) {
    return at >= reader_.log().start() && at < log_end_ ? reader_.at(at) : nullptr;
  }

  QueueOffset queue_position() {
    QueueOffset next = saved_.queue_offset;
    const std::int64_t at = outcome_.log_end - TimerUnit::kBytes;
    if (const auto last = files_.unit_at(at); last && last->is_valid()) {
      const TimerRecord* timer = history_.find(last->record);
      outcome_.ends_in_bad_size =
          has_bad_size(*last) && (timer == nullptr || timer->bytes != last->record_bytes);
      if (timer == nullptr || outcome_.ends_in_bad_size) add_stray(at, *last);
      if (const RecordView* record = record_at(last->record)) {
        next = std::min(record->queue_offset(), QueueOffset{INT64_MAX - 1}) + 1;
      }
    }
    const QueueOffset position =
        std::max(std::min(next, saved_.master_queue_offset), QueueOffset{});
    if (known_from_ > reader_.log().start()) {
      const QueueOffset known = history_.records.empty() ? next : history_.records[0].queue_offset;
      if (position < next && position < known) {
        outcome_.scheduled_again = std::min(known, next) - position;
      }
    }
    return position;
  }

  void judge(const TimerRecord& timer) {
    const auto found = firings_.find(&timer);
    const Firings firings = found != firings_.end() ? found->second : Firings{};
    const bool is_stopped =
        cancelled_.contains(timer.key) || cancelled_.contains(timer.key_with_topic);
    const int times = firings.at_once + (is_stopped ? 0 : firings.in_wheel);
    if (timer.state == State::stand_in || is_cancellation(timer)) return;
    if (firings.in_wheel > 0 && is_stopped && !cancelled_.contains(timer.key)) {
      outcome_.cancelled_with_topic.add(timer);
    }
    if (timer.state == State::unusable) {
      if (times > 0) outcome_.unusable.add(timer);
    } else if (times > (timer.is_to_be_delivered() ? 1 : 0)) {
      outcome_.repeated.add(timer);
    } else if (timer.is_to_be_delivered() && times == 0) {
      (firings.is_too_old ? outcome_.too_old : outcome_.lost).add(timer);
    } else if (times > 0 && firings.is_mistimed) {
      outcome_.mistimed.add(timer);
    }
  }

  const TimerFiles& files_;
  const TimerHistory& history_;
  const TimerCheckpoint& saved_;
  RecordReader reader_;
  LogOffset known_from_, log_end_;
  Timestamp now_;
  std::int64_t precision_, saved_tick_, first_tick_, steps_ = 0;
  std::map<std::int64_t, std::int64_t> last_units_;  ///< By the tick of their slot.
  std::unordered_map<const TimerRecord*, Firings> firings_;
  std::unordered_set<std::uint64_t> cancelled_;
  std::unordered_set<std::int64_t> strays_;
  TimerOutcome outcome_;
};

}  // namespace

TimerOutcome predict_timers(const TimerFiles& files, const TimerHistory& history,
                            const CommitLog& log, LogRange known, Timestamp now) {
  return TimerRecovery(files, history, log, known, now).run();
}

}  // namespace mqstore
