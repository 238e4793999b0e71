#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/producer/network.hpp"

namespace mqstore::producer {

/// "host:port". An IPv6 host may stand in brackets or, as brokers register it, without.
[[nodiscard]] std::optional<Endpoint> parse_endpoint(std::string_view address);

/// The addresses of "host:port;host:port". Throws bad_input for a bad one, or if there is none.
[[nodiscard]] std::vector<std::string> parse_name_servers(std::string_view list);

struct HttpUrl {
  Endpoint endpoint;
  std::string authority;  ///< The host and port as they were written.
  std::string path;
};

/// Throws bad_input unless `url` is http://HOST[:PORT][/PATH].
[[nodiscard]] HttpUrl parse_http_url(std::string_view url);

}  // namespace mqstore::producer
