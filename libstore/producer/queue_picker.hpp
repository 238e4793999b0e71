#pragma once

#include <map>
#include <optional>
#include <string>

#include "libstore/producer/client.hpp"

namespace mqstore::producer {

/// Chooses queues in turn and, if the options ask for it, keeps away from slow and failed brokers
/// by the rules of RocketMQ 5.1.4. Network thread only.
class QueuePicker : public std::enable_shared_from_this<QueuePicker> {
 public:
  QueuePicker(Client& client, const ProducerOptions& options);

  /// Prefers a broker other than `last_broker`. With `only_broker`, the route must have that one.
  [[nodiscard]] const RouteQueue& pick(const std::string& topic, const Route& route,
                                       std::string_view only_broker, std::string_view last_broker);

  void record_answer(const std::string& broker, Millis latency);
  void record_failure(const std::string& broker, const std::string& topic);

 private:
  struct Health {
    Millis avoided_until = Millis::min();
    bool reachable = true;
    std::string topic;  ///< One that the broker serves, for the probe to ask about.
  };

  void avoid(Health& health, Millis latency);
  [[nodiscard]] int rank(const RouteQueue& queue, std::string_view last_broker, Millis now) const;
  void probe_unreachable();

  Client& client_;
  bool avoids_;
  std::map<std::string, Health, std::less<>> health_;
  std::map<std::string, std::size_t, std::less<>> next_turn_;
  std::optional<PeriodicTimer> prober_;
};

}  // namespace mqstore::producer
