#pragma once

#include "libstore/timer/timer_history.hpp"

// A model of what a 5.x broker does with its timer files:
// 1. It reads the last files of the timer log, ends that at the first invalid unit, and makes each
//    unit the last of its slot.
// 2. It fires the slots from the read time on, but none that is older than seven days.
// 3. It puts on the wheel the records after that of the last unit, or after the saved position if
//    that is lower. One that is already due fires at once, whether it was cancelled or not.
namespace mqstore {

/// Some of the timers.
struct TimerCount {
  void add(const TimerRecord& timer) {
    if (count++ == 0) first = &timer;
  }

  std::int64_t count = 0;
  const TimerRecord* first = nullptr;
};

/// It borrows from the history.
struct TimerOutcome {
  TimerCount lost;      ///< Would never fire.
  TimerCount too_old;   ///< Would be skipped, because the broker starts too late.
  TimerCount repeated;  ///< Would be delivered once more than they should.
  TimerCount mistimed;  ///< Would fire in a slot that is not theirs.
  TimerCount unusable;  ///< Would be tried again for ever.
  /// Still on the wheel, and cancelled as "topic+key", which 5.5 does not match by default.
  TimerCount cancelled_with_topic;
  /// Units that are still in use, and lead to no timer. A broker takes any record there for one.
  std::int64_t stray_units = 0;
  LogOffset first_stray;
  bool may_stall = false;       ///< One of those leads to another record, or will.
  bool leads_past_log = false;  ///< One of those leads to whatever is written next.
  /// The last unit gives a size that no record can have. Recovery reads that unit's record.
  bool ends_in_bad_size = false;
  /// Records before the known part that would be put on the wheel a second time.
  std::int64_t scheduled_again = 0;
  /// Timers before the known part may be too old, or have gone with the wheel.
  bool may_lose_unknown = false;
  bool has_bad_chain = false;  ///< A slot leads past the timer log's end, or round in a circle.
  std::int64_t log_end = 0;    ///< Of the timer log.
};

/// `known` is the part of the log that the history covers. Units that lead before it are trusted.
[[nodiscard]] TimerOutcome predict_timers(const TimerFiles& files, const TimerHistory& history,
                                          const CommitLog& log, LogRange known, Timestamp now);

}  // namespace mqstore
