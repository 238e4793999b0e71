#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "libstore/producer/session.hpp"
#include "mqstore/sending.hpp"

namespace mqstore::producer {

/// Says when the next message may go. A limit of 0 is none.
class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;

  /// `speed` keeps the messages' original distances in time, divided by it.
  explicit RateLimiter(double per_second, double speed = 0)
      : per_second_(per_second), speed_(speed) {}

  /// Takes a turn. Returns its time, unless that is too near to be worth a pause.
  [[nodiscard]] std::optional<Clock::time_point> next_turn(Timestamp original_time = 0);
  static void sleep_until(Clock::time_point turn, const std::function<bool()>& must_stop);

 private:
  double per_second_, speed_;
  std::optional<Clock::time_point> start_;
  Timestamp first_original_time_ = 0;
  double next_free_seconds_ = 0;  ///< Since the start.
};

/// A session that counts its results, and stops at the first request that fails: a later message
/// would overtake the failed one and hide the gap. Both send_input() and replay use it.
class BulkSender {
 public:
  explicit BulkSender(SendOptions options) : options_(std::move(options)) {}

  [[nodiscard]] Session& session() { return session_; }

  /// Drops the request after a stop. An error starts with `origin`. `on_stored` runs on the network
  /// thread, before the next request for the same queue can start.
  void submit(SendRequest request, std::string origin, Completion on_stored);
  /// False after a failure, or once a stop has been asked for. From any thread.
  bool may_go_on();
  /// Waits for all replies. The session stays open.
  [[nodiscard]] SendTotals flush();
  /// Waits for all replies.
  [[nodiscard]] SendTotals close();
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  void count(const SendResult& result, std::int64_t messages);

  SendOptions options_;
  SendTotals totals_;  ///< The network thread's, while requests are pending.
  std::atomic<bool> stopped_ = false;
  Session session_{options_.producer};  ///< Last: its destructor waits for the completions.
};

}  // namespace mqstore::producer
