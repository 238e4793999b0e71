#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "libstore/producer/queue_picker.hpp"
#include "libstore/producer/send_request.hpp"

// The way of a request, all on the network thread:
//   1. Sender looks up its route, and turns a key or a bare queue id into a broker and a queue.
//   2. Accumulator may join it with others into a batch.
//   3. If it is bound to a queue, it waits for that queue's earlier requests, because a broker may
//      store the requests of one connection in any order.
//   4. RetryingSend chooses a broker, sends, and tries again until retries or time run out.
namespace mqstore::producer {

/// A request whose route is known. If it is bound to a queue, its broker and queue id are both set.
struct RoutedRequest {
  SendRequest request;
  std::shared_ptr<const Route> route;
  Millis spent{0};  ///< Of the time budget, on looking up the route.
  Completion done;
};

/// A topic, broker and queue id. The last two may be empty and -1, for "any".
using QueueAddress = std::tuple<std::string, std::string, std::int32_t>;

[[nodiscard]] inline QueueAddress address_of(const SendRequest& request) {
  return {request.topic, request.to.broker, request.queue_id.value_or(-1)};
}

/// Joins single messages into batches. What it passes on for one address keeps its order.
/// Network thread only.
class Accumulator {
 public:
  using Sink = std::function<void(RoutedRequest)>;

  Accumulator(Network& network, const AutoBatchOptions& options, Sink sink)
      : network_(network), options_(options), sink_(std::move(sink)) {}

  void add(RoutedRequest routed);
  void flush();

 private:
  struct Batch {
    RoutedRequest routed;
    std::vector<Completion> members;
    std::unique_ptr<Timer> deadline;
  };

  [[nodiscard]] bool fits(const SendRequest& batch, const SendRequest& single) const;
  void release(const QueueAddress& address);

  Network& network_;
  AutoBatchOptions options_;
  Sink sink_;
  std::map<QueueAddress, Batch> open_;
};

/// Takes one producer's requests through the steps above.
class Sender {
 public:
  Sender(Client& client, ProducerOptions options);

  /// The sender must live until `done` has been called, which may be at once.
  void send(SendRequest request, Completion done);
  /// Passes on the batches being gathered.
  void flush() { accumulator_.flush(); }
  /// From now on, whatever is not yet in flight fails with no try. From any thread.
  void halt() { halted_ = true; }

 private:
  void dispatch(RoutedRequest routed);
  void send_next(const QueueAddress& address);
  void start_sending(RoutedRequest routed);

  Client& client_;
  ProducerOptions options_;
  std::shared_ptr<QueuePicker> picker_;
  Accumulator accumulator_;
  std::map<QueueAddress, std::deque<RoutedRequest>> waiting_;  ///< Only queues with one in flight.
  std::atomic<bool> halted_ = false;
};

}  // namespace mqstore::producer
