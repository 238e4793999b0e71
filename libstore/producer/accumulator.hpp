#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "libstore/producer/routed_request.hpp"

namespace mqstore::producer {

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

}  // namespace mqstore::producer
