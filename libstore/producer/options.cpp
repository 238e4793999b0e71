#include "libstore/producer/options.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "formats/failure.hpp"
#include "formats/frame.hpp"
#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/producer/addresses.hpp"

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

using namespace std::string_view_literals;

constexpr std::size_t kMaxNameBytes = 255;

void check_characters(std::string_view what, std::string_view name, std::string_view punctuation) {
  const auto allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  };
  if (name.size() > kMaxNameBytes) {
    fail(ErrorKind::bad_input, "the {} has {} bytes; the limit is {}", what, name.size(),
         kMaxNameBytes);
  }
  if (!std::all_of(name.begin(), name.end(), allowed)) {
    fail(ErrorKind::bad_input, "{} '{}' is not allowed; use only letters, digits and {}", what,
         printable(name), punctuation);
  }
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

void check_sendable_topic(std::string_view topic) {
  check_topic_name(topic);
  check_characters("topic", topic, "%|_-");
  constexpr std::array kRefused{topic_name::kSchedule, topic_name::kHalf,
                                topic_name::kHalfOp,   topic_name::kCheckedTooOften,
                                "SELF_TEST_TOPIC"sv,   "OFFSET_MOVED_EVENT"sv};
  if (std::find(kRefused.begin(), kRefused.end(), topic) != kRefused.end()) {
    fail(ErrorKind::bad_input, "topic '{}' belongs to the broker, which takes no messages for it",
         topic);
  }
}

void check_group(std::string_view group) {
  if (group.empty()) fail(ErrorKind::bad_input, "the producer group is empty");
  check_characters("producer group", group, "%|_-");
  if (group == "DEFAULT_PRODUCER") {
    fail(ErrorKind::bad_input, "producer group DEFAULT_PRODUCER is reserved; choose another");
  }
}

void check_label(std::string_view what, std::string_view name) {
  check_characters(what, name, "|_-.#@:");
}

std::string with_namespace(std::string_view name_space, std::string_view name) {
  if (name_space.empty() || name.empty() || is_system_topic(name) ||
      name.starts_with("CID_RMQ_SYS_")) {
    return std::string(name);
  }
  std::string_view kind;
  for (const std::string_view prefix : {topic_name::kRetryPrefix, topic_name::kDeadLetterPrefix}) {
    if (name.starts_with(prefix)) kind = prefix;
  }
  const std::string_view bare = name.substr(kind.size());
  if (bare.starts_with(std::string(name_space) + '%')) return std::string(name);
  return fmt::format("{}{}%{}", kind, name_space, bare);
}

std::string implied_namespace(std::string_view name_servers) {
  if (name_servers.starts_with("http://")) name_servers.remove_prefix("http://"sv.size());
  const std::string_view label = take_until(name_servers, '.');
  return label.starts_with("MQ_INST_") && !name_servers.empty() ? std::string(label) : "";
}

}  // namespace mqstore::producer
