#include "libstore/producer/pacer.hpp"

#include <algorithm>
#include <thread>

namespace mqstore::producer {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kShortestPauseSeconds = 0.002;
/// Time lost to a stall is made up only this far, so that no burst follows.
constexpr double kCatchUpSeconds = 0.05;
/// Keeps a wild timestamp from overflowing the clock.
constexpr double kLatestTurnSeconds = 1e9;
constexpr std::chrono::milliseconds kLongestNap{50};

}  // namespace

std::optional<Pacer::Clock::time_point> Pacer::next_turn(Timestamp original_time) {
  if (per_second_ == 0 && speed_ == 0) return std::nullopt;
  if (!start_) {
    start_ = Clock::now();
    first_original_time_ = original_time;
  }
  const double now = Seconds(Clock::now() - *start_).count();
  double turn = std::max(next_free_seconds_, now - kCatchUpSeconds);
  if (speed_ > 0) {
    const double distance_ms =
        static_cast<double>(original_time) - static_cast<double>(first_original_time_);
    turn = std::max(turn, std::min(distance_ms / 1000 / speed_, kLatestTurnSeconds));
  }
  if (per_second_ > 0) next_free_seconds_ = turn + 1 / per_second_;
  if (turn - now < kShortestPauseSeconds) return std::nullopt;
  return *start_ + std::chrono::duration_cast<Clock::duration>(Seconds(turn));
}

bool Pacer::sleep_until(Clock::time_point turn, const std::function<bool()>& keep_going) {
  while (keep_going()) {
    if (Clock::now() >= turn) return true;
    std::this_thread::sleep_until(std::min(turn, Clock::now() + kLongestNap));
  }
  return false;
}

}  // namespace mqstore::producer
