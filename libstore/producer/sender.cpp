#include "libstore/producer/sender.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "formats/hashes.hpp"
#include "formats/utf8.hpp"

namespace mqstore::producer {
namespace {

/// Turns a key or a bare queue id into a broker and a queue id. Returns the error, if any.
std::string bind_to_queue(Parcel& parcel, const Route& route) {
  if (!parcel.is_bound_to_queue() && parcel.to.broker.empty()) return {};
  std::vector<const RouteQueue*> candidates;
  for (const RouteQueue& queue : route.queues) {
    if ((parcel.to.broker.empty() || queue.broker == parcel.to.broker) &&
        queue.id == parcel.queue_id.value_or(queue.id)) {
      candidates.push_back(&queue);
    }
  }
  if (candidates.empty()) {
    return fmt::format("topic '{}' has no writable queue{} on {}", parcel.topic,
                       parcel.queue_id ? fmt::format(" {}", *parcel.queue_id) : "",
                       parcel.to.broker.empty() ? "any broker" : printable(parcel.to.broker));
  }
  if (!parcel.is_bound_to_queue()) return {};
  const RouteQueue* chosen = candidates.front();
  if (parcel.to.key)
    chosen = candidates[std::abs(java_hash(*parcel.to.key) % std::ssize(candidates))];
  parcel.to = {chosen->broker};
  parcel.queue_id = chosen->id;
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
                   [this](Shipment shipment) { dispatch(std::move(shipment)); }) {}

void Sender::send(Parcel parcel, Completion done) {
  const std::string topic = parcel.topic;
  client_.routes().find(
      topic, options_.timeout,
      [this, shipment = Shipment{.parcel = std::move(parcel), .done = std::move(done)},
       asked_at = client_.network().now()](const RouteAnswer& answer) mutable {
        const std::string error =
            answer.route ? bind_to_queue(shipment.parcel, *answer.route) : answer.error;
        if (!error.empty()) return shipment.done({.error = error});
        shipment.route = answer.route;
        shipment.spent = client_.network().now() - asked_at;
        accumulator_.add(std::move(shipment));
      });
}

void Sender::dispatch(Shipment shipment) {
  if (halted_) return shipment.done(not_tried({}));
  if (!shipment.parcel.queue_id) return deliver(std::move(shipment));
  const auto [line, was_idle] = lines_.try_emplace(address_of(shipment.parcel));
  line->second.push_back(std::move(shipment));
  if (was_idle) advance_line(line->first);
}

void Sender::advance_line(const Address& address) {
  std::deque<Shipment>& line = lines_.at(address);
  Shipment first = std::move(line.front());
  line.pop_front();
  first.done = [this, address, done = std::move(first.done)](SendResult result) {
    // Those behind a failure would overtake it, so they fail too.
    const bool failed = result.status == SendStatus::failed;
    const std::string cause = result.error;
    done(std::move(result));
    if (!failed && !halted_ && !lines_.at(address).empty()) return advance_line(address);
    const auto abandoned = lines_.extract(address);
    for (const Shipment& waiting : abandoned.mapped()) waiting.done(not_tried(cause));
  };
  deliver(std::move(first));
}

void Sender::deliver(Shipment shipment) {
  std::make_shared<Delivery>(client_, *picker_, options_, std::move(shipment))->start();
}

}  // namespace mqstore::producer
