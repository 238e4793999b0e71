#pragma once

#include "libstore/config/config_file.hpp"
#include "libstore/timer/timer_history.hpp"

namespace mqstore {

/// New timer files, in which each timer that is still to be delivered fires once. They hold for a
/// broker that starts within six days of `now`. `history` must outlive it.
class TimerRebuild {
 public:
  TimerRebuild(const TimerFiles& old, const TimerHistory& history, Timestamp now);

  /// Adds timercheck and timermetrics. `queue_end` is that of the timer topic after the repair.
  void add_config(ConfigTexts& texts, QueueOffset queue_end) const;
  /// Writes both where nothing is yet, without syncing.
  void write(const Path& log_directory, const Path& wheel) const;

 private:
  /// In log order, so that a file expires no sooner than its records. Each has no `previous` yet.
  void for_each_unit(const std::function<void(TimerUnit)>& visit) const;
  [[nodiscard]] TimerUnit unit_of(const TimerRecord& timer) const;

  const TimerHistory& history_;
  TimerSettings settings_;
  TimerCheckpoint old_;
  std::int64_t now_tick_, read_tick_ = 0;
  std::vector<std::int64_t> overdue_ticks_;  ///< Sorted, each once.
};

}  // namespace mqstore
