#include "libstore/producer/bulk_sender.hpp"

#include <algorithm>
#include <thread>

namespace mqstore::producer {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kShortestPauseSeconds = 0.002;
/// Time lost to a stall is made up only this far, so that no burst follows.
constexpr double kCatchUpSeconds = 0.05;
/// Keeps a corrupt timestamp from overflowing the clock.
constexpr double kLatestTurnSeconds = 1e9;
constexpr std::chrono::milliseconds kStopCheckInterval{50};

}  // namespace

std::optional<RateLimiter::Clock::time_point> RateLimiter::next_turn(Timestamp original_time) {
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

void RateLimiter::sleep_until(Clock::time_point turn, const std::function<bool()>& must_stop) {
  while (!must_stop() && Clock::now() < turn) {
    std::this_thread::sleep_until(std::min(turn, Clock::now() + kStopCheckInterval));
  }
}

void BulkSender::submit(SendRequest request, std::string origin, Completion on_stored) {
  if (options_.before_request) options_.before_request();
  if (!may_go_on()) return;
  const auto messages = static_cast<std::int64_t>(request.messages());
  session_.submit(std::move(request), [this, messages, origin = std::move(origin),
                                       on_stored = std::move(on_stored)](SendResult result) {
    if (result.status != SendStatus::failed) {
      count(result, messages);
      on_stored(std::move(result));
      may_go_on();
      return;
    }
    // A request that a stop has dropped counts no more than one that was never made.
    if (stopped_.exchange(true) && result.tries == 0) return;
    session_.halt();
    count(result, messages);
    if (totals_.error.empty()) totals_.error = origin + ": " + result.error;
  });
}

void BulkSender::count(const SendResult& result, std::int64_t messages) {
  const bool stored = result.status != SendStatus::failed;
  (stored ? totals_.sent : totals_.failed) += messages;
  if (result.tries > 1) totals_.retried += messages;
  if (result.unanswered_tries > 0) totals_.unknown += messages;
  if (stored && result.status != SendStatus::ok) totals_.not_durable += messages;
}

bool BulkSender::may_go_on() {
  if (!stopped_ && options_.stop_asked && options_.stop_asked()) {
    stopped_ = true;
    session_.halt();
  }
  return !stopped_;
}

SendTotals BulkSender::flush() {
  session_.flush();
  return totals_;
}

SendTotals BulkSender::close() {
  session_.close();
  return totals_;
}

}  // namespace mqstore::producer
