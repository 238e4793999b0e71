#include "libstore/producer/sender.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "formats/hashes.hpp"
#include "formats/utf8.hpp"
#include "libstore/producer/retrying_send.hpp"

namespace mqstore::producer {
namespace {

/// Turns a key or a bare queue id into a broker and a queue id. Returns the error, if any.
std::string bind_to_queue(SendRequest& request, const Route& route) {
  if (!request.is_bound_to_queue() && request.to.broker.empty()) return {};
  std::vector<const RouteQueue*> candidates;
  for (const RouteQueue& queue : route.queues) {
    if ((request.to.broker.empty() || queue.broker == request.to.broker) &&
        queue.id == request.queue_id.value_or(queue.id)) {
      candidates.push_back(&queue);
    }
  }
  if (candidates.empty()) {
    return fmt::format("topic '{}' has no writable queue{} on {}", request.topic,
                       request.queue_id ? fmt::format(" {}", *request.queue_id) : "",
                       request.to.broker.empty() ? "any broker" : printable(request.to.broker));
  }
  if (!request.is_bound_to_queue()) return {};
  const RouteQueue* chosen = candidates.front();
  if (request.to.key)
    chosen = candidates[std::abs(java_hash(*request.to.key) % std::ssize(candidates))];
  request.to = {chosen->broker};
  request.queue_id = chosen->id;
  return {};
}

SendResult not_tried(std::string_view cause) {
  return {.error = fmt::format("not sent, because an earlier message failed{}{}",
                               cause.empty() ? "" : ": ", cause)};
}

}  // namespace

Sender::Sender(Client& client, ProducerOptions options)
    : client_(client),
      options_(std::move(options)),
      picker_(std::make_shared<QueuePicker>(client, options_)),
      accumulator_(client.network(), options_.auto_batch,
                   [this](RoutedRequest routed) { dispatch(std::move(routed)); }) {}

void Sender::send(SendRequest request, Completion done) {
  const std::string topic = request.topic;
  client_.routes().find(
      topic, options_.timeout,
      [this, routed = RoutedRequest{.request = std::move(request), .done = std::move(done)},
       asked_at = client_.network().now()](const RouteAnswer& answer) mutable {
        const std::string error =
            answer.route ? bind_to_queue(routed.request, *answer.route) : answer.error;
        if (!error.empty()) return routed.done({.error = error});
        routed.route = answer.route;
        routed.spent = client_.network().now() - asked_at;
        accumulator_.add(std::move(routed));
      });
}

void Sender::dispatch(RoutedRequest routed) {
  if (halted_) return routed.done(not_tried({}));
  if (!routed.request.queue_id) return start_sending(std::move(routed));
  const auto [queue, was_idle] = waiting_.try_emplace(address_of(routed.request));
  queue->second.push_back(std::move(routed));
  if (was_idle) send_next(queue->first);
}

void Sender::send_next(const QueueAddress& address) {
  std::deque<RoutedRequest>& queue = waiting_.at(address);
  RoutedRequest first = std::move(queue.front());
  queue.pop_front();
  first.done = [this, address, done = std::move(first.done)](SendResult result) {
    // Those behind a failure would overtake it, so they fail too.
    const bool failed = result.status == SendStatus::failed;
    const std::string cause = result.error;
    done(std::move(result));
    if (!failed && !halted_ && !waiting_.at(address).empty()) return send_next(address);
    const auto abandoned = waiting_.extract(address);
    for (const RoutedRequest& waiting : abandoned.mapped()) waiting.done(not_tried(cause));
  };
  start_sending(std::move(first));
}

void Sender::start_sending(RoutedRequest routed) {
  std::make_shared<RetryingSend>(client_, *picker_, options_, std::move(routed))->start();
}

}  // namespace mqstore::producer
