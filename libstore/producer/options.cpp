#include "libstore/producer/options.hpp"

#include <cstdlib>

#include "formats/failure.hpp"
#include "formats/frame.hpp"
#include "formats/text.hpp"
#include "libstore/producer/addresses.hpp"
#include "libstore/producer/names.hpp"

namespace mqstore::producer {
namespace {

constexpr Millis kLongestInterval = std::chrono::hours(24);
constexpr std::size_t kLargestBodyBytes = kMaxFrameBytes - 64 * kKiB;

void require(bool holds, std::string_view rule) {
  if (!holds) fail(ErrorKind::bad_input, "{}", rule);
}

bool is_interval(Millis value) { return value > Millis(0) && value <= kLongestInterval; }

void complete(ClientOptions& client) {
  if (client.name_servers.empty() && client.address_server.empty()) {
    const char* from_environment = std::getenv("NAMESRV_ADDR");
    client.name_servers = trim(from_environment == nullptr ? "" : from_environment);
    require(!client.name_servers.empty(),
            "no name server is given; name one as HOST:PORT, or set NAMESRV_ADDR");
  }
  if (!client.name_servers.empty()) (void)parse_name_servers(client.name_servers);
  check_label("instance name", client.instance_name);
  require(client.credentials.access_key.empty() == client.credentials.secret_key.empty(),
          "an access key and a secret key must be given together");
  require(client.tls.key_file.empty() || !client.tls.certificate_file.empty(),
          "a TLS key needs its certificate");
  require(is_interval(client.route_refresh_interval) && is_interval(client.heartbeat_interval),
          "the route refresh and heartbeat intervals must be from 1 ms to 24 hours");
}

}  // namespace

ProducerOptions completed(ProducerOptions options) {
  complete(options.client);
  if (options.name_space.empty()) {
    options.name_space = implied_namespace(options.client.name_servers);
  }
  check_label("namespace", options.name_space);
  options.group = with_namespace(options.name_space, options.group);
  check_group(options.group);
  require(is_interval(options.timeout), "the timeout must be from 1 ms to 24 hours");
  require(options.retries >= 0, "the number of retries must not be negative");
  require(options.max_body_bytes <= kLargestBodyBytes,
          "the largest body must leave 64 KiB of a 16 MiB frame for the header");
  require(!options.auto_batch.enabled || (is_interval(options.auto_batch.max_delay) &&
                                          options.auto_batch.max_bytes <= options.max_body_bytes),
          "a batch must wait from 1 ms to 24 hours, and be no larger than the largest body");
  return options;
}

}  // namespace mqstore::producer
