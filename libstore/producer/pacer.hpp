#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "mqstore/position.hpp"

namespace mqstore::producer {

/// Says when the next message may go. A limit of 0 is none.
class Pacer {
 public:
  using Clock = std::chrono::steady_clock;

  /// `speed` keeps the messages' original distances in time, divided by it.
  explicit Pacer(double per_second, double speed = 0) : per_second_(per_second), speed_(speed) {}

  /// Takes a turn. Returns its time, unless that is too near to be worth a pause.
  [[nodiscard]] std::optional<Clock::time_point> next_turn(Timestamp original_time = 0);

  /// Sleeps, and returns false as soon as `keep_going` does.
  static bool sleep_until(Clock::time_point turn, const std::function<bool()>& keep_going);

 private:
  double per_second_, speed_;
  std::optional<Clock::time_point> start_;
  Timestamp first_original_time_ = 0;
  double next_free_seconds_ = 0;  ///< Since the start.
};

}  // namespace mqstore::producer
