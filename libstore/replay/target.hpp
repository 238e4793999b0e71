#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libstore/producer/session.hpp"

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
  void create_topic(const std::string& topic, std::int32_t queues, const std::string& cluster);

  /// Where the messages of one source queue go: a queue with the same id if there is one, with the
  /// brokers taking turns. has_topic() must have been true.
  [[nodiscard]] RouteQueue queue_for(const std::string& topic, std::int32_t source_id) const;

  /// How to have the broker deliver at `due` or as soon after as it can. Nothing if it cannot wait
  /// that long.
  [[nodiscard]] std::optional<Delay> delay_until(Timestamp due, const std::string& topic,
                                                 const std::string& broker);

 private:
  struct DelaySupport {
    std::int64_t longest_timer_ms = 0;  ///< 0 if it has no timers.
    std::vector<std::int64_t> levels_ms;
  };

  [[nodiscard]] producer::Reply call(const std::string& address, const FrameHeader& request);
  [[nodiscard]] BrokerSets masters_of(const std::string& cluster);
  [[nodiscard]] DelaySupport ask_delay_support(const std::string& address);

  producer::Session& session_;
  std::map<std::string, std::shared_ptr<const Route>> routes_;
  std::map<std::string, DelaySupport> delay_support_;
};

}  // namespace mqstore::replay
