#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libstore/producer/addresses.hpp"
#include "libstore/producer/network.hpp"
#include "libstore/producer/remoting.hpp"

namespace mqstore::producer {

/// A web page whose first line lists the name servers. Redirects are not followed, as they lead to
/// a host that the user did not name.
class AddressServer {
 public:
  /// Either the list or the error is empty.
  using Handler = std::function<void(const std::vector<std::string>&, const std::string& error)>;

  AddressServer(Network& network, HttpUrl url) : network_(network), url_(std::move(url)) {}

  /// Joins the request under way, if there is one.
  void fetch(Millis timeout, Handler done);

 private:
  void receive(std::string_view bytes);
  void finish(std::string error);

  Network& network_;
  HttpUrl url_;
  std::vector<Handler> waiting_;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Timer> timeout_;
  std::string response_;
};

/// How long background requests wait for one server.
inline constexpr Millis kBackgroundTimeout{3'000};

/// The name servers as one: a request goes to the one that last answered, then to the others.
class NameServers {
 public:
  /// Throws bad_input unless the options hold a valid list or address server.
  NameServers(Network& network, Remoting& remoting, const ClientOptions& options);

  /// The servers share `budget`, so a silent one leaves time for the next. An error names them all.
  void call(FrameHeader request, Millis budget, ReplyHandler done);

 private:
  struct Call;

  void fetch_list(Millis timeout, std::function<void(const std::string& error)> done);
  void set_addresses(std::vector<std::string> addresses);
  void begin(const std::shared_ptr<Call>& call);
  void ask_next(const std::shared_ptr<Call>& call);

  Network& network_;
  Remoting& remoting_;
  std::vector<std::string> addresses_;
  std::string preferred_;
  std::optional<AddressServer> address_server_;
  std::optional<PeriodicTimer> list_refresh_;
};

}  // namespace mqstore::producer
