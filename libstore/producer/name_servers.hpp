#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libstore/producer/address_server.hpp"
#include "libstore/producer/remoting.hpp"

namespace mqstore::producer {

/// How long background requests wait for one server.
inline constexpr Millis kHousekeepingTimeout{3'000};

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
  void adopt(std::vector<std::string> addresses);
  void begin(const std::shared_ptr<Call>& call);
  void ask_next(const std::shared_ptr<Call>& call);

  Network& network_;
  Remoting& remoting_;
  std::vector<std::string> addresses_;
  std::string preferred_;
  std::optional<AddressServer> address_server_;
  std::optional<Ticker> list_refresh_;
};

}  // namespace mqstore::producer
