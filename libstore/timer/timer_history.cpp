#include "libstore/timer/timer_history.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "formats/message_identity.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"

namespace mqstore {
namespace {

using TimerState = TimerRecord::State;

/// The TIMER_ENQUEUE_MS of a timer that was due before it reached the wheel.
constexpr std::string_view kFiredAtOnce = "9223372036854775807";

struct TimerEvent {
  enum class Kind { timer, rolled_timer, copy, copy_out_of_turn, loss, end_of_loss };

  Kind kind = Kind::loss;
  std::uint64_t identity = 0;
  Timestamp time = 0;
  TimerRecord timer{};
  std::string topic{};
};

/// The same for every copy of one timer.
std::uint64_t timer_identity(const RecordView& record, std::string_view real_topic) {
  std::size_t identity = identity_of(record, real_topic);
  boost::hash_combine(identity, find_property(record.properties(), property::kTimerDue));
  return identity;
}

TimerEvent event_of_timer(const RecordView& record) {
  const auto value = [&](auto name) { return find_property(record.properties(), name); };
  const auto due = parse_decimal(value(property::kTimerDue));
  const std::string_view topic = value(property::kRealTopic);
  TimerRecord timer{.at = record.log_offset(),
                    .queue_offset = record.queue_offset(),
                    .due = std::max<Timestamp>(due.value_or(0), 0),
                    .bytes = record.size()};
  // A cancellation works only on the slot of the wheel that it shares with its target.
  const auto in_slot = [&](std::string_view name) {
    std::size_t hash = std::hash<std::string_view>()(name);
    boost::hash_combine(hash, timer.due);
    return hash;
  };
  if (!due || topic.empty() || !parse_decimal<std::int32_t>(value(property::kRealQueueId))) {
    timer.state = TimerState::unusable;
  } else if (record.is_from_repair()) {
    timer.state = TimerState::stand_in;
  } else if (const std::string_view target = value(property::kTimerCancels); !target.empty()) {
    timer.state = TimerState::cancellation;
    timer.key = timer.key_with_topic = in_slot(target);
  } else if (const std::string_view key = value(property::kUniqueKey); !key.empty()) {
    timer.key = in_slot(key);
    timer.key_with_topic = in_slot(std::string(topic).append("+").append(key));
  }
  using Kind = TimerEvent::Kind;
  return {value("TIMER_ROLL_TIMES").empty() ? Kind::timer : Kind::rolled_timer,
          timer_identity(record, topic), record.store_timestamp(), timer, std::string(topic)};
}

void read_timer_events(CorrectedScanner scanner, std::vector<TimerEvent>& events) {
  using Kind = TimerEvent::Kind;
  events.clear();
  bool may_end_loss = true;
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) {
      events.push_back({Kind::loss});
      may_end_loss = true;
      continue;
    }
    const RecordView& record = scanner.record();
    const std::string_view properties = record.properties();
    const bool has_fired = properties.find("TIMER_DEQUEUE_MS\x01") != std::string_view::npos;
    if (record.marks_loss() && !has_fired) {
      events.push_back({Kind::loss});
      may_end_loss = true;
    } else if (std::exchange(may_end_loss, false)) {
      events.push_back({Kind::end_of_loss, 0, record.store_timestamp()});
    }
    if (record.topic() == topic_name::kTimer) {
      if (record.is_queued() && record.queue_id() == 0) events.push_back(event_of_timer(record));
    } else if (has_fired) {
      const bool in_turn = find_property(properties, "TIMER_ENQUEUE_MS") != kFiredAtOnce;
      events.push_back(
          {in_turn ? Kind::copy : Kind::copy_out_of_turn, timer_identity(record, record.topic())});
    }
  }
}

template <typename Records>
auto* find_timer(Records& records, LogOffset at) {
  const auto found = std::partition_point(records.begin(), records.end(),
                                          [&](const TimerRecord& one) { return one.at < at; });
  return found != records.end() && found->at == at ? &*found : nullptr;
}

class TimerFollower {
 public:
  TimerFollower(TimerHistory& history, const TimerFiles& files)
      : history_(history), files_(files) {}

  void add(const TimerEvent& event) {
    using Kind = TimerEvent::Kind;
    const bool is_in_loss = !losses_.empty() && losses_.back().latest == INT64_MAX;
    if (event.kind == Kind::loss) {
      if (!is_in_loss) losses_.push_back({history_.records.size(), fired_until_});
    } else if (event.kind == Kind::end_of_loss) {
      if (is_in_loss) losses_.back().latest = event.time;
    } else if (event.kind == Kind::copy || event.kind == Kind::copy_out_of_turn) {
      const TimerRecord* timer = close(event.identity, TimerState::delivered);
      if (timer != nullptr && event.kind == Kind::copy) {
        fired_until_ = std::max(fired_until_, timer->due);
      }
    } else {
      if (event.kind == Kind::rolled_timer) close(event.identity, TimerState::rolled);
      add_timer(event);
    }
  }

  void finish() {
    const Timestamp read_time =
        std::max(files_.is_read_time_ahead() ? 0 : files_.checkpoint().read_time, fired_until_);
    bool has_overdue = false;
    for (const auto& [identity, number] : open_) {
      TimerRecord& timer = history_.records[number];
      if (cancelled_.contains(timer.key) || cancelled_.contains(timer.key_with_topic)) {
        timer.state = TimerState::cancelled;
      } else if (timer.due < read_time) {
        timer.state = may_have_lost_copy(number) ? TimerState::doubtful : TimerState::missed;
      }
      has_overdue |= timer.state != TimerState::cancelled &&
                     (timer.state != TimerState::waiting || timer.due < assumed_now_);
    }
    if (has_overdue) consult_timer_log(read_time);
  }

 private:
  /// Lost bytes can hold the copies of the timers before them that were due between two times.
  struct Loss {
    std::size_t records_before = 0;
    Timestamp earliest = 0, latest = INT64_MAX;
  };

  void add_timer(const TimerEvent& event) {
    TimerRecord& timer = history_.records.emplace_back(event.timer);
    const auto [topic, is_new] = topic_numbers_.try_emplace(event.topic, history_.topics.size());
    if (is_new) history_.topics.push_back(event.topic);
    timer.topic = static_cast<std::uint32_t>(topic->second);
    const TimerSettings& settings = files_.settings();
    timer.is_distant = timer.due - settings.roll_window_slots * settings.precision_ms >= event.time;
    if (timer.state == TimerState::cancellation) cancelled_.insert(timer.key);
    if (timer.state == TimerState::waiting) {
      open_.emplace(event.identity, history_.records.size() - 1);
    }
  }

  const TimerRecord* close(std::uint64_t identity, TimerState state) {
    const auto found = open_.find(identity);
    if (found == open_.end()) return nullptr;
    TimerRecord& timer = history_.records[found->second];
    timer.state = state;
    open_.erase(found);
    return &timer;
  }

  [[nodiscard]] bool may_have_lost_copy(std::size_t number) const {
    const Timestamp due = history_.records[number].due;
    return std::any_of(losses_.begin(), losses_.end(), [&](const Loss& loss) {
      return number < loss.records_before && loss.earliest <= due && due <= loss.latest;
    });
  }

  void consult_timer_log(Timestamp read_time) {
    std::unordered_set<Timestamp> slots_with_lost_cancellation;
    const auto consult = [&](std::int64_t /*position*/, const TimerUnit& unit) {
      TimerRecord* timer = find_timer(history_.records, unit.record);
      if (timer == nullptr || timer->state == TimerState::stand_in) {
        if (unit.cancels()) slots_with_lost_cancellation.insert(unit.slot_time());
      } else if (!timer->is_to_be_delivered() && timer->state != TimerState::doubtful) {
        return;
      } else if (unit.reserved == kTakenAsDelivered) {
        timer->state = TimerState::doubtful;
        timer->is_marked = true;
      } else if (unit.slot_time() >= read_time) {
        timer->state = TimerState::waiting;  // A repair has given it a later slot.
      }
    };
    for (const auto& file : files_.log().members()) files_.for_each_unit(file, consult);
    for (const auto& [identity, number] : open_) {
      TimerRecord& timer = history_.records[number];
      if (timer.state == TimerState::missed && slots_with_lost_cancellation.contains(timer.due)) {
        timer.state = TimerState::doubtful;
      }
    }
  }

  TimerHistory& history_;
  const TimerFiles& files_;
  const Timestamp assumed_now_ = assumed_start_time();
  std::unordered_multimap<std::uint64_t, std::size_t> open_;  ///< By identity.
  std::unordered_set<std::uint64_t> cancelled_;
  std::unordered_map<std::string, std::size_t> topic_numbers_;
  std::vector<Loss> losses_;
  Timestamp fired_until_ = 0;  ///< The latest due time among those that the wheel has delivered.
};

}  // namespace

TimerHistory::TimerHistory(const CommitLog& log, LogRange range, const TimerFiles& files,
                           const Corrections& corrections, bool is_end_lost) {
  TimerFollower follower(*this, files);
  range.from = frame_start(log, range.from);
  parallel_scan<std::vector<TimerEvent>>(
      log, range,
      [&](Scanner& scanner, auto& events) {
        read_timer_events({scanner, corrections}, events);
      },
      [&](const auto& events) {
        for (const TimerEvent& event : events) follower.add(event);
        return true;
      },
      Progress::quiet);
  if (is_end_lost) follower.add({TimerEvent::Kind::loss});
  follower.finish();
}

const TimerRecord* TimerHistory::find(LogOffset at) const { return find_timer(records, at); }

}  // namespace mqstore
