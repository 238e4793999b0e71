#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// What a name server says about brokers and about where a topic can be written.
namespace mqstore {

/// No real topic comes near this; it keeps a wild count from filling memory.
inline constexpr std::size_t kMaxRouteQueues = 100'000;

/// A master and its replicas, which share one broker name.
struct BrokerSet {
  std::string cluster;
  std::string master;                  ///< "host:port"; empty while the set has no master.
  std::vector<std::string> addresses;  ///< The master's and the replicas'.
};

using BrokerSets = std::map<std::string, BrokerSet, std::less<>>;

struct RouteQueue {
  std::string broker;
  std::int32_t id = 0;

  friend bool operator==(const RouteQueue&, const RouteQueue&) = default;
};

struct Route {
  BrokerSets brokers;
  /// The writable queues in the Java client's order, so that a key picks the same one.
  std::vector<RouteQueue> queues;

  /// Empty if that broker is not in the route or has no master.
  [[nodiscard]] std::string_view master_of(std::string_view broker) const;
};

/// The body of a route reply. Throws bad_input if it is not one.
[[nodiscard]] Route decode_route(std::string_view body);

/// The body of a cluster information reply. Throws bad_input if it is not one.
[[nodiscard]] BrokerSets decode_cluster_info(std::string_view body);

}  // namespace mqstore
