#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>

#include "libstore/producer/accumulator.hpp"
#include "libstore/producer/queue_picker.hpp"

// The way of a request, all on the network thread:
//   1. Sender looks up its route, and turns a key or a bare queue id into a broker and a queue.
//   2. Accumulator may join it with others into a batch.
//   3. If it is bound to a queue, it waits for that queue's earlier requests, because a broker may
//      store the requests of one connection in any order.
//   4. RetryingSend chooses a broker, sends, and tries again until retries or time run out.
namespace mqstore::producer {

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
