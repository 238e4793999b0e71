#include "libstore/timer/timer_rebuild.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "formats/broker_json.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"

// A timer that is not due keeps its slot. Those that are overdue move to the slots just before now,
// in their order: a broker skips old slots, and pop needs a checkpoint to fire before its acks.
namespace mqstore {
namespace {

/// The read time lies this far before the first slot, since the broker's clock may be behind ours.
constexpr std::int64_t kSlotsOfMargin = 3600;
constexpr std::int64_t kMostOverdueSlots = TimerSlot::kSlotsBack / 7 - 2 * kSlotsOfMargin;

}  // namespace

TimerRebuild::TimerRebuild(const TimerFiles& old, const TimerHistory& history, Timestamp now)
    : history_(history),
      settings_(old.settings()),
      old_(old.is_read_time_ahead() ? TimerCheckpoint{} : old.checkpoint()),
      now_tick_(now / settings_.precision_ms) {
  for (const TimerRecord& timer : history.records) {
    const std::int64_t tick = timer.due / settings_.precision_ms;
    if (timer.is_to_be_delivered() && tick < now_tick_) overdue_ticks_.push_back(tick);
  }
  std::sort(overdue_ticks_.begin(), overdue_ticks_.end());
  overdue_ticks_.erase(std::unique(overdue_ticks_.begin(), overdue_ticks_.end()),
                       overdue_ticks_.end());
  const std::int64_t slots = std::min<std::int64_t>(std::ssize(overdue_ticks_), kMostOverdueSlots);
  read_tick_ = std::max<std::int64_t>(now_tick_ - slots - kSlotsOfMargin, 1);
}

TimerUnit TimerRebuild::unit_of(const TimerRecord& timer) const {
  TimerUnit unit{.record = timer.at,
                 .record_bytes = timer.bytes,
                 .topic_hash = java_hash(history_.topics[timer.topic])};
  std::int64_t tick = timer.due / settings_.precision_ms;
  if (!timer.is_to_be_delivered()) {
    tick = read_tick_ - 1;
    if (timer.state == TimerRecord::State::doubtful) unit.reserved = kTakenAsDelivered;
  } else if (tick < now_tick_) {
    const auto own = std::lower_bound(overdue_ticks_.begin(), overdue_ticks_.end(), tick);
    tick = now_tick_ - std::min<std::int64_t>(overdue_ticks_.end() - own, kMostOverdueSlots);
  } else if (timer.is_distant || tick - now_tick_ >= settings_.roll_window_slots) {
    // At once, since after an outage its record may be about to expire.
    unit.flags |= TimerUnit::kRoll;
    tick = now_tick_;
  }
  const Timestamp time = tick * settings_.precision_ms;
  unit.written = std::clamp(now_tick_ * settings_.precision_ms, time - INT32_MAX, time);
  unit.delay_ms = static_cast<std::int32_t>(time - unit.written);
  return unit;
}

// If any record gets a unit, so does the last, since a broker puts all that follows the last unit
// on the wheel. If that record is done with, its slot lies before the read time and never fires.
void TimerRebuild::for_each_unit(const std::function<void(TimerUnit)>& visit) const {
  bool has_units = false;
  for (const TimerRecord& timer : history_.records) {
    if (timer.is_to_be_delivered() || timer.state == TimerRecord::State::doubtful ||
        (has_units && &timer == &history_.records.back())) {
      visit(unit_of(timer));
      has_units = true;
    }
  }
}

void TimerRebuild::add_config(ConfigTexts& texts, QueueOffset queue_end) const {
  const Timestamp now = now_tick_ * settings_.precision_ms;
  // With a flush position of 0, a broker can make the wheel again from the whole timer log.
  const TimerCheckpoint checkpoint{.read_time = read_tick_ * settings_.precision_ms,
                                   .queue_offset = queue_end,
                                   .master_queue_offset = queue_end,
                                   .state_version = old_.state_version,
                                   .changed = now,
                                   .counter = std::min(old_.counter, INT64_MAX - 1) + 1};
  texts[std::string(kTimerFile)] = checkpoint.encode();

  std::map<std::uint32_t, std::int64_t> counts;
  for (const TimerRecord& timer : history_.records) {
    if (timer.is_to_be_delivered()) ++counts[timer.topic];
  }
  nlohmann::json table = nlohmann::json::object();
  for (const auto& [topic, count] : counts) {
    const std::string& name = history_.topics[topic];
    if (is_utf8(name)) table[name] = {{"count", count}, {"timeStamp", now}};
  }
  const std::string metrics(kTimerMetricsFile);
  texts[metrics] = texts[metrics + ".bak"] = print_broker_json({{"timingCount", table}});
}

void TimerRebuild::write(const Path& log_directory, const Path& wheel) const {
  std::map<std::int64_t, TimerSlot> slots;
  std::optional<io::File> file;
  std::int64_t file_start = 0, written = 0;
  std::string bytes;
  const auto flush = [&] {
    if (!file) {
      io::make_directory(log_directory);
      file = io::File::open_for_writing(log_directory / io::FileChain::name_for(file_start));
      file->resize(settings_.file_bytes);
    }
    file->write_at(written, bytes);
    written += std::ssize(bytes);
    bytes.clear();
  };
  for_each_unit([&](TimerUnit unit) {
    const std::int64_t left = settings_.file_bytes - written - std::ssize(bytes);
    if (left < TimerUnit::kBytes + TimerUnit::kBlankBytes) {
      TimerUnit::append_blank(bytes, static_cast<std::int32_t>(left));
      flush();
      file.reset();
      file_start += settings_.file_bytes;
      written = 0;
    }
    const std::int64_t tick = unit.slot_time() / settings_.precision_ms;
    const std::int64_t at = file_start + written + std::ssize(bytes);
    TimerSlot& slot = slots.try_emplace(tick, TimerSlot{.tick = tick, .first = at}).first->second;
    unit.previous = std::exchange(slot.last, at);
    ++slot.count;
    unit.append_to(bytes);
    if (std::ssize(bytes) >= kMiB) flush();
  });
  if (!bytes.empty()) flush();

  io::File wheel_file = io::File::open_for_writing(wheel);
  wheel_file.resize(TimerSlot::kWheelBytes);
  for (const auto& [tick, slot] : slots) wheel_file.write_at(slot.position(), slot.encode());
}

}  // namespace mqstore
