#include "libstore/replay/target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "formats/delay_levels.hpp"
#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/java_properties.hpp"
#include "formats/properties.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::replay {
namespace {

using namespace producer;

constexpr std::int32_t kFirstVersionWithTimers = 413;  // 5.0.0
constexpr std::int32_t kDefaultLongestTimerSeconds = 3 * 24 * 3600;
constexpr Millis kRoutePollInterval{100};

}  // namespace

bool Target::has_topic(const std::string& topic) {
  const auto answer = session_.await<RouteAnswer>([&](Client& client, const auto& done) {
    client.routes().fetch(topic, session_.options().timeout, done);
  });
  if (answer.topic_missing) return false;
  if (!answer.route) fail(ErrorKind::send_failed, "{}", answer.error);
  routes_[topic] = answer.route;
  return true;
}

void Target::create_topic(const std::string& topic, std::int32_t queues,
                          const std::string& cluster) {
  const FrameHeader request{request_code::kCreateTopic,
                            {{"topic", topic},
                             {"defaultTopic", std::string(kTemplateTopic)},
                             {"readQueueNums", std::to_string(queues)},
                             {"writeQueueNums", std::to_string(queues)},
                             {"perm", "6"},  // read and write
                             {"topicFilterType", "SINGLE_TAG"},
                             {"topicSysFlag", "0"},
                             {"order", "false"}}};
  const BrokerSets masters = masters_of(cluster);
  for (const auto& [name, set] : masters) {
    const Reply reply = call(set.master, request);
    if (reply.has_code(reply_code::kSuccess)) continue;
    fail(ErrorKind::send_failed, "cannot create topic '{}' on {} ({}): {}", topic, name, set.master,
         reply.describe());
  }
  // Brokers tell the name servers in their own time.
  const auto deadline = std::chrono::steady_clock::now() + session_.options().timeout;
  while (!has_topic(topic) || routes_.at(topic)->brokers.size() < masters.size()) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail(ErrorKind::send_failed,
           "topic '{}' was created, but the name server does not show it yet; run this again",
           topic);
    }
    std::this_thread::sleep_for(kRoutePollInterval);
  }
}

BrokerSets Target::masters_of(const std::string& cluster) {
  const auto reply = session_.await<Reply>([&](Client& client, const auto& done) {
    client.name_servers().call({request_code::kClusterInfo}, session_.options().timeout, done);
  });
  if (!reply.has_code(reply_code::kSuccess)) {
    fail(ErrorKind::send_failed, "cannot list the brokers: {}", reply.describe());
  }
  BrokerSets brokers = decode_cluster_info(reply.frame->body);
  std::set<std::string> clusters;
  for (const auto& entry : brokers) clusters.insert(entry.second.cluster);
  if (cluster.empty() ? clusters.size() > 1 : !clusters.contains(cluster)) {
    fail(ErrorKind::bad_input, "say with --cluster where to create topics; the clusters are: {}",
         fmt::join(clusters, ", "));
  }
  std::erase_if(brokers, [&](const auto& entry) {
    return entry.second.master.empty() || (!cluster.empty() && entry.second.cluster != cluster);
  });
  if (brokers.empty()) fail(ErrorKind::send_failed, "no master broker is up to create topics on");
  return brokers;
}

RouteQueue Target::queue_for(const std::string& topic, std::int32_t source_id) const {
  const std::vector<RouteQueue>& queues = routes_.at(topic)->queues;
  std::vector<RouteQueue> same_id;
  std::copy_if(queues.begin(), queues.end(), std::back_inserter(same_id),
               [&](const RouteQueue& queue) { return queue.id == source_id; });
  const std::vector<RouteQueue>& candidates = same_id.empty() ? queues : same_id;
  // The topic's hash keeps topics with one queue from all meeting on the first broker.
  const std::size_t turn = static_cast<std::uint32_t>(java_hash(topic)) + std::size_t(source_id);
  return candidates[turn % candidates.size()];
}

std::optional<Delay> Target::delay_until(Timestamp due, const std::string& topic,
                                         const std::string& broker) {
  if (!delay_support_.contains(broker)) {
    delay_support_[broker] = ask_delay_support(std::string(routes_.at(topic)->master_of(broker)));
  }
  const DelaySupport& support = delay_support_.at(broker);
  const std::int64_t remaining_ms = due - runtime::now();
  if (support.longest_timer_ms > 0 && remaining_ms <= support.longest_timer_ms) {
    // A time exactly on one of the timer wheel's slots would be moved to the slot before.
    return Delay{"TIMER_DELIVER_MS", std::to_string(due + 1)};
  }
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < support.levels_ms.size(); ++i) {
    const std::int64_t level_ms = support.levels_ms[i];
    if (level_ms >= remaining_ms && (!best || level_ms < support.levels_ms[*best])) best = i;
  }
  if (!best) return std::nullopt;
  return Delay{std::string(property::kDelay), std::to_string(*best + 1)};
}

Target::DelaySupport Target::ask_delay_support(const std::string& address) {
  const Reply reply = call(address, {request_code::kBrokerConfig});
  if (!reply.frame) {
    fail(ErrorKind::send_failed, "cannot ask {} how it delays messages: {}", address, reply.error);
  }
  // Keys that may only publish are refused. The release's defaults are then all that we know.
  JavaProperties config = parse_java_properties(reply.frame->body);
  DelaySupport support{
      .levels_ms =
          parse_delay_levels(config["messageDelayLevel"]).value_or(std::vector<std::int64_t>())};
  if (support.levels_ms.empty())
    support.levels_ms = parse_delay_levels(kDefaultDelayLevels).value();
  if (reply.frame->header.version >= kFirstVersionWithTimers &&
      config["timerWheelEnable"] != "false") {
    support.longest_timer_ms =
        std::int64_t{1000} * parse_decimal<std::int32_t>(config["timerMaxDelaySec"])
                                 .value_or(kDefaultLongestTimerSeconds);
  }
  return support;
}

Reply Target::call(const std::string& address, const FrameHeader& request) {
  return session_.await<Reply>([&](Client& client, const auto& done) {
    client.remoting().call(address, request, {}, session_.options().timeout, done);
  });
}

}  // namespace mqstore::replay
