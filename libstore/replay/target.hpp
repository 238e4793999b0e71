#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "libstore/producer/session.hpp"
#include "libstore/search/replay_source.hpp"

namespace mqstore::replay {

/// The property that makes a broker hold a message back.
struct Delay {
  std::string name, value;
};

/// The cluster that a replay sends to. Topics are named with their namespace.
class Target {
 public:
  explicit Target(producer::Session& session) : session_(session) {}

  /// Looks the topic up, and returns false if the cluster lacks it.
  [[nodiscard]] bool has_topic(const std::string& topic);

  /// Creates it on every master of `cluster`, which may be empty if there is only one cluster.
  void create_topic(const std::string& topic, const SourceTopic& like, const std::string& cluster);

  /// has_topic() must have been true, here and below.
  [[nodiscard]] const Route& route(const std::string& topic) const { return *routes_.at(topic); }

  /// Where the messages of one source queue go: a queue with the same id if there is one, with the
  /// brokers taking turns.
  [[nodiscard]] RouteQueue queue_for(const std::string& topic, std::int32_t source_id) const;

  /// How to have the broker deliver at `due` or as soon after as it can. Nothing if it cannot wait
  /// that long.
  [[nodiscard]] std::optional<Delay> delay_until(Timestamp due, const std::string& topic,
                                                 const std::string& broker);

  /// Whether a proxy stands before this broker of the topic.
  [[nodiscard]] bool is_proxy(const std::string& topic, const std::string& broker);

  /// Whether the topic has queue.type=BatchCQ there. Nothing if the server does not say.
  [[nodiscard]] std::optional<bool> has_batch_queues(const std::string& topic,
                                                     const std::string& broker);

  /// A request that may be repeated, to one broker of the topic.
  [[nodiscard]] producer::Reply ask(const std::string& topic, const std::string& broker,
                                    FrameHeader request, std::string_view body = {});

 private:
  struct BrokerFacts {
    std::string error;  ///< Why it could not be asked.
    bool is_proxy = false, is_version_4 = false;
    std::int64_t longest_timer_ms = 0;  ///< 0 if it has no timers.
    std::vector<std::int64_t> levels_ms;
  };

  [[nodiscard]] producer::Reply call(const std::string& address, const FrameHeader& request,
                                     std::string_view body = {});
  [[nodiscard]] BrokerSets masters_of(const std::string& cluster, const std::string& topic);
  [[nodiscard]] const BrokerFacts& facts_of(const std::string& topic, const std::string& broker);

  producer::Session& session_;
  std::map<std::string, std::shared_ptr<const Route>> routes_;
  std::map<std::string, BrokerFacts> brokers_;
  std::map<std::pair<std::string, std::string>, std::optional<bool>> has_batch_queues_;
};

/// The JSON object in a broker's reply. Throws send_failed if there is none.
[[nodiscard]] nlohmann::json read_object(const producer::Reply& reply, const std::string& broker);

}  // namespace mqstore::replay
