#include "libstore/producer/route_table.hpp"

#include <fmt/core.h>

#include <utility>

namespace mqstore::producer {
namespace {

constexpr Millis kLeastRefreshInterval{1'000};

RouteAnswer read_route(const std::string& topic, const Reply& reply) {
  if (reply.has_code(reply_code::kNoTopic)) {
    return {.error = fmt::format("the cluster has no topic '{}'", topic), .topic_missing = true};
  }
  if (!reply.frame) {
    return {.error = fmt::format("cannot look up topic '{}': {}", topic, reply.error)};
  }
  try {
    return {std::make_shared<Route>(decode_route(reply.frame->body))};
  } catch (const Error& error) {
    return {.error = fmt::format("the name server's route for topic '{}' is unreadable: {}", topic,
                                 error.what())};
  }
}

}  // namespace

void RouteTable::find(const std::string& topic, Millis budget, RouteHandler done) {
  Entry& entry = entries_[topic];
  if (entry.waiting.empty() && entry.route && !entry.route->queues.empty()) {
    return done({entry.route});
  }
  entry.waiting.push_back(std::move(done));
  if (entry.waiting.size() > 1) return;
  fetch(topic, budget, [this, topic, deadline = network_.now() + budget](const RouteAnswer& own) {
    if (own.topic_missing && !entries_[topic].is_own) {
      return use_template_route(topic, deadline - network_.now());
    }
    answer_waiting(topic, own);
  });
}

void RouteTable::fetch(const std::string& topic, Millis budget, RouteHandler done) {
  ask(topic, budget, [this, topic, done = std::move(done)](const RouteAnswer& answer) {
    if (!answer.route) return done(answer);
    Entry& entry = entries_[topic];
    entry.route = answer.route;
    entry.is_own = true;
    if (!answer.route->queues.empty()) return done(answer);
    done({.error = fmt::format(
              "topic '{}' has no writable queue: it is read-only, or no master is up", topic)});
  });
}

void RouteTable::ask(const std::string& topic, Millis budget, RouteHandler done) {
  name_servers_.call(
      {request_code::kRoute, {{"topic", topic}}}, budget,
      [topic, done = std::move(done)](const Reply& reply) { done(read_route(topic, reply)); });
}

void RouteTable::use_template_route(const std::string& topic, Millis budget) {
  ask(std::string(kTemplateTopic), budget, [this, topic](const RouteAnswer& answer) {
    if (!answer.route && !answer.topic_missing) return answer_waiting(topic, answer);
    auto route = std::make_shared<Route>(answer.route ? *answer.route : Route{});
    std::erase_if(route->queues,
                  [](const RouteQueue& queue) { return queue.id >= kAutoCreatedQueues; });
    if (route->queues.empty()) {
      const std::string error = fmt::format(
          "the cluster has no topic '{}' and no broker that creates topics; create it first",
          topic);
      return answer_waiting(topic, {.error = error, .topic_missing = true});
    }
    entries_[topic].route = route;
    answer_waiting(topic, {route});
  });
}

void RouteTable::answer_waiting(const std::string& topic, const RouteAnswer& answer) {
  const auto waiting = std::exchange(entries_[topic].waiting, {});
  if (!known(topic)) entries_.erase(topic);
  for (const RouteHandler& done : waiting) done(answer);
}

std::shared_ptr<const Route> RouteTable::known(std::string_view topic) const {
  const auto found = entries_.find(topic);
  return found == entries_.end() ? nullptr : found->second.route;
}

void RouteTable::refresh(const std::string& topic) {
  Entry& entry = entries_[topic];
  if (network_.now() < entry.next_refresh) return;
  entry.next_refresh = network_.now() + kLeastRefreshInterval;
  fetch(topic, kBackgroundTimeout, [](const RouteAnswer&) {});
}

void RouteTable::refresh_all() {
  for (const auto& entry : entries_) {
    fetch(entry.first, kBackgroundTimeout, [](const RouteAnswer&) {});
  }
}

std::set<std::string> RouteTable::broker_addresses(Roles roles) const {
  std::set<std::string> addresses;
  for (const auto& [topic, entry] : entries_) {
    if (!entry.route) continue;
    for (const auto& [name, set] : entry.route->brokers) {
      if (roles == Roles::all) addresses.insert(set.addresses.begin(), set.addresses.end());
      if (!set.master.empty()) addresses.insert(set.master);
    }
  }
  return addresses;
}

}  // namespace mqstore::producer
