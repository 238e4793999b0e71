#pragma once

#include <doctest/doctest.h>

#include <deque>
#include <optional>
#include <ostream>

#include "libstore/producer/sender.hpp"
#include "tests/producer/fake_cluster.hpp"

namespace mqstore::testing {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline FakeCluster::Behaviour answer_with(std::int32_t code, const std::string& remark = "") {
  return [=](const Frame& request) { return reply_to(request, code, remark); };
}

inline Reaction stay_silent(const Frame&) { return {}; }

/// A sender on a fake clock, with brokers "a" and "b". The options count from the first send.
struct Rig {
  /// Starts a send. The result is filled in while the network runs.
  const std::optional<SendResult>& submit(Message message = {"orders", "x"},
                                          const Destination& to = {}) {
    if (!sender) {
      client.emplace(network, options.client, "host@test");
      REQUIRE(client->join(options.group));
      sender.emplace(*client, options);
    }
    auto& slot = results.emplace_back();
    sender->send(producer::make_request(message, to, options),
                 [&slot](SendResult result) { slot = std::move(result); });
    return slot;
  }

  SendResult wait(const std::optional<SendResult>& result) {
    network.run_until([&] { return result.has_value(); });
    return *result;
  }

  SendResult send(Message message = {"orders", "x"}, const Destination& to = {}) {
    return wait(submit(std::move(message), to));
  }

  /// Sends until the next turn is broker a's first queue, and forgets those requests.
  void turn_to_a() {
    for (BrokerQueue last; last.broker != "b" || last.queue_id != 1;) last = send().queue;
    cluster.requests.clear();
  }

  /// The brokers that store the next `count` messages.
  std::string brokers_of_next(int count) {
    std::string brokers;
    while (count-- > 0) brokers += send().queue.broker;
    return brokers;
  }

  FakeCluster cluster;
  FakeNetwork network{cluster};
  ProducerOptions options{.client = {.name_servers = "ns:1"}, .group = "shop"};
  std::deque<std::optional<SendResult>> results;
  std::optional<producer::Client> client;
  std::optional<producer::Sender> sender;
};

}  // namespace mqstore::testing
