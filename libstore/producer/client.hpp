#pragma once

#include <set>
#include <string>

#include "libstore/producer/route_table.hpp"

namespace mqstore::producer {

/// What producers share: connections, routes, and heartbeats. Network thread only.
class Client {
 public:
  /// `id` must be safe inside a JSON string. Contacts nobody until a route is needed.
  Client(Network& network, const ClientOptions& options, std::string id);

  /// False if another producer of this client has the group.
  [[nodiscard]] bool join(const std::string& group);
  /// Tells every known broker, and calls `done` whatever they answer.
  void leave(const std::string& group, const Task& done);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Network& network() { return network_; }
  [[nodiscard]] Remoting& remoting() { return remoting_; }
  [[nodiscard]] NameServers& name_servers() { return name_servers_; }
  [[nodiscard]] RouteTable& routes() { return routes_; }

 private:
  void send_heartbeats();

  Network& network_;
  std::string id_;
  std::set<std::string> groups_;
  Remoting remoting_;
  NameServers name_servers_;
  RouteTable routes_;
  PeriodicTimer route_refresh_, heartbeat_;
};

}  // namespace mqstore::producer
