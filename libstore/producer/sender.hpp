#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>

#include "libstore/producer/accumulator.hpp"

namespace mqstore::producer {

/// One producer's way from a parcel to its result: route, queue, batch, order, tries. Loop only.
///
/// A broker may store the requests of one connection in any order. So parcels that are bound to a
/// queue wait in line for it, and only the first of each line is in flight.
class Sender {
 public:
  Sender(Client& client, ProducerOptions options);

  /// The sender must live until `done` has been called, which may be at once.
  void send(Parcel parcel, Completion done);
  /// Passes on the batches being gathered.
  void flush() { accumulator_.flush(); }
  /// From now on, whatever is not yet in flight fails with no try. From any thread.
  void halt() { halted_ = true; }

 private:
  void dispatch(Shipment shipment);
  void advance_line(const Address& address);
  void deliver(Shipment shipment);

  Client& client_;
  ProducerOptions options_;
  std::shared_ptr<QueuePicker> picker_;
  Accumulator accumulator_;
  std::map<Address, std::deque<Shipment>> lines_;  ///< Present while one of its own is in flight.
  std::atomic<bool> halted_ = false;
};

}  // namespace mqstore::producer
