#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "libstore/producer/addresses.hpp"
#include "libstore/producer/network.hpp"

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

}  // namespace mqstore::producer
