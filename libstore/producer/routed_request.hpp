#pragma once

#include <memory>
#include <string>
#include <tuple>

#include "libstore/producer/queue_picker.hpp"
#include "libstore/producer/send_request.hpp"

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

}  // namespace mqstore::producer
