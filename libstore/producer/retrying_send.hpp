#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libstore/producer/routed_request.hpp"

namespace mqstore::producer {

/// The tries of one request: which broker is next, when, and when to give up. Network thread only.
class RetryingSend : public std::enable_shared_from_this<RetryingSend> {
 public:
  /// The references must hold until the request's completion is called.
  RetryingSend(Client& client, QueuePicker& picker, const ProducerOptions& options,
               RoutedRequest routed);

  /// The completion is called later, never from in here.
  void start() { send(); }

 private:
  void choose_queue();
  void send();
  void on_reply(const Reply& reply);
  [[nodiscard]] bool accept(const FrameHeader& reply);
  void retry(const Reply& reply);
  void finish();

  [[nodiscard]] Millis elapsed() const;
  [[nodiscard]] bool has_retry_left() const;
  [[nodiscard]] bool can_change_broker() const;

  Client& client_;
  QueuePicker& picker_;
  const ProducerOptions& options_;
  RoutedRequest routed_;
  Millis started_, sent_at_{0};
  RouteQueue queue_;
  std::string address_;
  SendResult result_;
  int retries_used_ = 0;
  std::vector<std::string> brokers_tried_;
  std::string last_error_;
  std::unique_ptr<Timer> pause_;
};

}  // namespace mqstore::producer
