#pragma once

#include <deque>
#include <string>
#include <vector>

#include "libstore/log/parallel_scan.hpp"
#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/timer/timer_files.hpp"

// What has become of each record of the timer topic. The log decides; the timer files only settle
// what damage to the log has left open.
//
//   The log has                                               The timer is
//   a later copy in its real topic, with TIMER_DEQUEUE_MS     delivered
//   a later copy in the timer topic, with TIMER_ROLL_TIMES    rolled: that copy stands for it
//   a record that names it in TIMER_DEL_UNIQKEY               cancelled
//   none of those, and its time has not been passed           waiting
//   none of those, though its time has been passed            missed
//   the same, and lost bytes where its copy would lie         doubtful: taken as delivered
namespace mqstore {

struct TimerRecord {
  enum class State : std::uint8_t {
    waiting,
    missed,
    doubtful,
    delivered,
    rolled,
    cancelled,
    cancellation,
    stand_in,
    unusable,  ///< It lacks a time or a destination. A broker would try it again for ever.
  };

  [[nodiscard]] bool is_to_be_delivered() const {
    return state == State::waiting || state == State::missed;
  }

  LogOffset at;
  QueueOffset queue_offset;
  Timestamp due = 0;
  /// Hashes of the two names by which it can be cancelled. A cancellation has its target's in both.
  std::uint64_t key = 0, key_with_topic = 0;
  std::int32_t bytes = 0;
  std::uint32_t topic = 0;  ///< The real one, in TimerHistory::topics.
  State state = State::waiting;
  bool is_distant = false;  ///< Its record may expire before it is due, unless it is rolled.
  bool is_marked = false;   ///< An earlier repair has found it doubtful.
};

/// In TimerUnit::reserved: a repair has taken the timer as delivered. After a cut, nothing in the
/// log shows that its copy may have been lost.
inline constexpr std::int64_t kTakenAsDelivered = kRepairFlag;

struct TimerHistory {
  TimerHistory() = default;
  /// Knows only the timers in `range`, which must reach to the log's end. `is_end_lost` says that
  /// records are known to have followed that.
  TimerHistory(const CommitLog& log, LogRange range, const TimerFiles& files,
               const Corrections& corrections = {}, bool is_end_lost = false);

  /// Null if no record of the timer topic starts there.
  [[nodiscard]] const TimerRecord* find(LogOffset at) const;

  std::deque<TimerRecord> records;  ///< In log order.
  std::vector<std::string> topics;
};

}  // namespace mqstore
