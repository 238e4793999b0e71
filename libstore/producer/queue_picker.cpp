#include "libstore/producer/queue_picker.hpp"

#include <algorithm>
#include <array>
#include <random>

namespace mqstore::producer {
namespace {

using namespace std::chrono_literals;

struct Penalty {
  Millis from_latency, avoid_for;
};

constexpr std::array<Penalty, 5> kPenalties{
    {{550ms, 2s}, {1800ms, 5s}, {3s, 6s}, {5s, 10s}, {15s, 30s}}};
constexpr Millis kFailureLatency = 10s, kProbeInterval = 3s, kProbeTimeout = 200ms;

// Lower is better.
constexpr int kHealthy = 0, kAvoided = 1, kUnreachable = 2, kJustTried = 3, kExcluded = 4;

}  // namespace

QueuePicker::QueuePicker(Client& client, const ProducerOptions& options)
    : client_(client), avoids_(options.avoid_slow_brokers) {
  if (avoids_ && options.probe_failed_brokers) {
    prober_.emplace(client.network(), kProbeInterval, kProbeInterval,
                    [this] { probe_unreachable(); });
  }
}

const RouteQueue& QueuePicker::pick(const std::string& topic, const Route& route,
                                    std::string_view only_broker, std::string_view last_broker) {
  const auto [turn, is_new] = next_turn_.try_emplace(topic);
  // Short-lived producers would otherwise all fill the first queue.
  if (is_new) turn->second = std::random_device()();

  const Millis now = client_.network().now();
  const std::size_t count = route.queues.size();
  std::size_t best = 0;
  int best_rank = kExcluded;
  for (std::size_t step = 0; step < count && best_rank != kHealthy; ++step) {
    const std::size_t at = (turn->second + step) % count;
    if (!only_broker.empty() && route.queues[at].broker != only_broker) continue;
    if (const int candidate = rank(route.queues[at], last_broker, now); candidate < best_rank) {
      best = at;
      best_rank = candidate;
    }
  }
  turn->second = best + 1;
  return route.queues[best];
}

int QueuePicker::rank(const RouteQueue& queue, std::string_view last_broker, Millis now) const {
  if (queue.broker == last_broker) return kJustTried;
  const auto found = health_.find(queue.broker);
  if (found == health_.end()) return kHealthy;
  const Health& health = found->second;
  const bool avoided = now < health.avoided_until;
  // Without probes, only a message can find out that the broker is back.
  if (!health.reachable && (avoided || prober_)) return kUnreachable;
  return avoided ? kAvoided : kHealthy;
}

void QueuePicker::record_answer(const std::string& broker, Millis latency) {
  if (!avoids_) return;
  Health& health = health_[broker];
  health.reachable = true;
  avoid(health, latency);
}

void QueuePicker::record_failure(const std::string& broker, const std::string& topic) {
  if (!avoids_) return;
  Health& health = health_[broker];
  health.reachable = false;
  health.topic = topic;
  avoid(health, kFailureLatency);
}

void QueuePicker::avoid(Health& health, Millis latency) {
  for (const Penalty& penalty : kPenalties) {
    if (latency < penalty.from_latency) break;
    health.avoided_until =
        std::max(health.avoided_until, client_.network().now() + penalty.avoid_for);
  }
}

void QueuePicker::probe_unreachable() {
  for (const auto& [broker, health] : health_) {
    if (health.reachable) continue;
    const std::string address(client_.routes().known(health.topic)->master_of(broker));
    if (address.empty()) continue;
    // Any reply will do: keys that may only publish get a refusal here.
    client_.remoting().call(
        address,
        {request_code::kMaxOffset, {{"topic", health.topic}, {"queueId", "0"}, {"bname", broker}}},
        {}, kProbeTimeout, [weak = weak_from_this(), name = broker](const Reply& reply) {
          const auto self = weak.lock();
          if (self && reply.frame) self->health_[name].reachable = true;
        });
  }
}

}  // namespace mqstore::producer
