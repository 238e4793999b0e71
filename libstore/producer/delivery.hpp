#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libstore/producer/parcel.hpp"
#include "libstore/producer/queue_picker.hpp"

namespace mqstore::producer {

/// A parcel whose route is known. If it is bound to a queue, its broker and queue id are both set.
struct Shipment {
  Parcel parcel;
  std::shared_ptr<const Route> route;
  Millis spent{0};  ///< Of the time budget, on looking up the route.
  Completion done;
};

/// The tries of one shipment: which broker is next, when, and when to give up. Loop only.
class Delivery : public std::enable_shared_from_this<Delivery> {
 public:
  /// The references must hold until the shipment's completion is called.
  Delivery(Client& client, QueuePicker& picker, const ProducerOptions& options, Shipment shipment);

  /// The completion is called later, never from in here.
  void start() { send(); }

 private:
  void choose_queue();
  void send();
  void judge(const Reply& reply);
  [[nodiscard]] bool accept(const FrameHeader& reply);
  void retry(const Reply& reply);
  void finish();

  [[nodiscard]] Millis elapsed() const;
  [[nodiscard]] bool has_retry_left() const;
  [[nodiscard]] bool can_change_broker() const;

  Client& client_;
  QueuePicker& picker_;
  const ProducerOptions& options_;
  Shipment shipment_;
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
