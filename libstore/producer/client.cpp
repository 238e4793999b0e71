#include "libstore/producer/client.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mqstore::producer {
namespace {

constexpr Millis kFirstHeartbeat{1'000};

}  // namespace

Client::Client(Network& network, const ClientOptions& options, std::string id)
    : network_(network),
      id_(std::move(id)),
      remoting_(network, options.credentials),
      name_servers_(network, remoting_, options),
      routes_(network, name_servers_),
      route_refresh_(network, options.route_refresh_interval, options.route_refresh_interval,
                     [this] { routes_.refresh_all(); }),
      heartbeat_(network, std::min(kFirstHeartbeat, options.heartbeat_interval),
                 options.heartbeat_interval, [this] { send_heartbeats(); }) {}

bool Client::join(const std::string& group) { return groups_.insert(group).second; }

void Client::leave(const std::string& group, const Task& done) {
  groups_.erase(group);
  const auto addresses = routes_.broker_addresses(RouteTable::Roles::all);
  if (addresses.empty()) return done();
  // The reply also shows that the broker has read the oneway messages written before it.
  const auto unanswered = std::make_shared<std::size_t>(addresses.size());
  for (const std::string& address : addresses) {
    remoting_.call(address,
                   {request_code::kUnregister, {{"clientID", id_}, {"producerGroup", group}}}, {},
                   kBackgroundTimeout, [unanswered, done](const Reply&) {
                     if (--*unanswered == 0) done();
                   });
  }
}

void Client::send_heartbeats() {
  if (groups_.empty()) return;
  std::string producers;
  for (const std::string& group : groups_) {
    producers += fmt::format(R"({}{{"groupName":"{}"}})", producers.empty() ? "" : ",", group);
  }
  const std::string body = fmt::format(
      R"({{"clientID":"{}","consumerDataSet":[],"producerDataSet":[{}]}})", id_, producers);
  for (const std::string& address : routes_.broker_addresses(RouteTable::Roles::masters)) {
    remoting_.call(address, {request_code::kHeartbeat}, body, kBackgroundTimeout,
                   [](const Reply&) {});
  }
}

}  // namespace mqstore::producer
