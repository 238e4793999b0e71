#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "formats/route.hpp"
#include "libstore/producer/name_servers.hpp"

namespace mqstore::producer {

/// A broker that may create topics publishes this one, and copies it for a topic it does not know.
inline constexpr std::string_view kTemplateTopic = "TBW102";
inline constexpr std::int32_t kAutoCreatedQueues = 4;

struct RouteAnswer {
  std::shared_ptr<const Route> route;  ///< Has at least one queue. Null on an error.
  std::string error;
  bool topic_missing = false;  ///< The error is that the name server does not know the topic.
};

using RouteHandler = std::function<void(const RouteAnswer&)>;

/// The routes of the topics in use. A route is only ever replaced by a newer one, never dropped.
class RouteTable {
 public:
  RouteTable(Network& network, NameServers& name_servers)
      : network_(network), name_servers_(name_servers) {}

  /// The route to send by: the known one, else the name server's, else the template topic's.
  /// Handlers for one topic are called in the order given; at once if the route is known.
  void find(const std::string& topic, Millis budget, RouteHandler done);

  /// Asks the name server for the topic's own route, and remembers it.
  void fetch(const std::string& topic, Millis budget, RouteHandler done);

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<const Route> known(std::string_view topic) const;

  /// Fetches in the background, unless that was done a moment ago.
  void refresh(const std::string& topic);
  void refresh_all();

  enum class Roles { masters, all };
  [[nodiscard]] std::set<std::string> broker_addresses(Roles roles) const;

 private:
  struct Entry {
    std::shared_ptr<const Route> route;
    bool is_own = false;  ///< The topic has had a route of its own.
    Millis next_refresh = Millis::min();
    std::vector<RouteHandler> waiting;
  };

  void ask(const std::string& topic, Millis budget, RouteHandler done);
  void use_template_route(const std::string& topic, Millis budget);
  void answer_waiting(const std::string& topic, const RouteAnswer& answer);

  Network& network_;
  NameServers& name_servers_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace mqstore::producer
