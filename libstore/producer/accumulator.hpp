#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "libstore/producer/delivery.hpp"

namespace mqstore::producer {

/// A topic, broker and queue id. The last two may be empty and -1, for "any".
using Address = std::tuple<std::string, std::string, std::int32_t>;

[[nodiscard]] inline Address address_of(const Parcel& parcel) {
  return {parcel.topic, parcel.to.broker, parcel.queue_id.value_or(-1)};
}

/// Joins single messages into batches. What it passes on for one address keeps its order.
/// Loop only.
class Accumulator {
 public:
  using Sink = std::function<void(Shipment)>;

  Accumulator(Network& network, const AutoBatchOptions& options, Sink sink)
      : network_(network), options_(options), sink_(std::move(sink)) {}

  void add(Shipment shipment);
  void flush();

 private:
  struct Batch {
    Shipment shipment;
    std::vector<Completion> members;
    std::unique_ptr<Timer> deadline;
  };

  [[nodiscard]] bool fits(const Parcel& batch, const Parcel& single) const;
  void release(const Address& address);

  Network& network_;
  AutoBatchOptions options_;
  Sink sink_;
  std::map<Address, Batch> open_;
};

}  // namespace mqstore::producer
