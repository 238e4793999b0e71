#include "libstore/replay/target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "formats/broker_json.hpp"
#include "formats/delay_levels.hpp"
#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/java_properties.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::replay {
namespace {

using namespace producer;

constexpr std::int32_t kVersion5 = 413;  // The first with timers and batch queues.
constexpr std::int32_t kDefaultLongestTimerSeconds = 3 * 24 * 3600;
constexpr Millis kRoutePollInterval{100};
constexpr int kTriesOfQuestion = 3;

/// As mqadmin gives them. A 4.x broker has none, and ignores the field.
std::string attribute_changes(const std::string& topic, const SourceTopic& like) {
  std::string changes;
  for (const auto& [name, value] : like.attributes) {
    if (value.empty() || !std::all_of(value.begin(), value.end(), is_client_character)) {
      fail(ErrorKind::bad_input, "cannot create topic '{}': the store gives it the {} '{}'", topic,
           name, printable(value));
    }
    changes += fmt::format("{}+{}={}", changes.empty() ? "" : ",", name, value);
  }
  return changes;
}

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

void Target::create_topic(const std::string& topic, const SourceTopic& like,
                          const std::string& cluster) {
  const FrameHeader request{request_code::kCreateTopic,
                            {{"topic", topic},
                             {"defaultTopic", std::string(kTemplateTopic)},
                             {"readQueueNums", std::to_string(like.queues)},
                             {"writeQueueNums", std::to_string(like.queues)},
                             {"perm", "6"},  // read and write
                             {"topicFilterType", "SINGLE_TAG"},
                             {"topicSysFlag", "0"},
                             {"order", like.is_ordered ? "true" : "false"},
                             {"attributes", attribute_changes(topic, like)}}};
  const BrokerSets masters = masters_of(cluster, topic);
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

BrokerSets Target::masters_of(const std::string& cluster, const std::string& topic) {
  const auto reply = session_.await<Reply>([&](Client& client, const auto& done) {
    client.name_servers().call({request_code::kClusterInfo}, session_.options().timeout, done);
  });
  if (!reply.has_code(reply_code::kSuccess)) {
    fail(ErrorKind::send_failed,
         "cannot list the brokers to create topic '{}' on: {}. Through a proxy, no topic can be "
         "created; create it with mqadmin first",
         topic, reply.describe());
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
  if (!facts_of(topic, broker).error.empty()) brokers_.erase(broker);  // It may be back by now.
  const BrokerFacts& support = facts_of(topic, broker);
  if (!support.error.empty()) {
    fail(ErrorKind::send_failed, "cannot ask {} how it delays messages: {}", printable(broker),
         support.error);
  }
  const std::int64_t remaining_ms = due - runtime::now();
  if (support.longest_timer_ms > 0 && remaining_ms <= support.longest_timer_ms) {
    // A time exactly on one of the timer wheel's slots would be moved to the slot before.
    return Delay{std::string(property::kTimerDeliverAt), std::to_string(due + 1)};
  }
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < support.levels_ms.size(); ++i) {
    const std::int64_t level_ms = support.levels_ms[i];
    if (level_ms >= remaining_ms && (!best || level_ms < support.levels_ms[*best])) best = i;
  }
  if (!best) return std::nullopt;
  return Delay{std::string(property::kDelay), std::to_string(*best + 1)};
}

bool Target::is_proxy(const std::string& topic, const std::string& broker) {
  return facts_of(topic, broker).is_proxy;
}

const Target::BrokerFacts& Target::facts_of(const std::string& topic, const std::string& broker) {
  const auto [known, is_new] = brokers_.try_emplace(broker);
  BrokerFacts& facts = known->second;
  if (!is_new) return facts;
  const Reply reply = ask(topic, broker, {request_code::kBrokerConfig});
  if (!reply.frame) {
    facts.error = reply.error;
    return facts;
  }
  facts.is_proxy = reply.has_code(reply_code::kNotSupported);
  facts.is_version_4 = !facts.is_proxy && reply.frame->header.version < kVersion5;
  // A proxy refuses, as does a broker if the key may only publish. The release's defaults are then
  // all that we know.
  JavaProperties config = parse_java_properties(reply.frame->body);
  facts.levels_ms =
      parse_delay_levels(config["messageDelayLevel"]).value_or(std::vector<std::int64_t>());
  if (facts.levels_ms.empty()) facts.levels_ms = parse_delay_levels(kDefaultDelayLevels).value();
  if (!facts.is_version_4 && config["timerWheelEnable"] != "false") {
    facts.longest_timer_ms =
        std::int64_t{1000} * parse_decimal<std::int32_t>(config["timerMaxDelaySec"])
                                 .value_or(kDefaultLongestTimerSeconds);
  }
  return facts;
}

std::optional<bool> Target::has_batch_queues(const std::string& topic, const std::string& broker) {
  // Some 4.x brokers would not answer a request that they do not know.
  const BrokerFacts& facts = facts_of(topic, broker);
  if (facts.is_version_4) return false;
  if (facts.is_proxy || !facts.error.empty()) return std::nullopt;
  const auto [known, is_new] = has_batch_queues_.try_emplace({topic, broker});
  std::optional<bool>& answer = known->second;
  if (!is_new) return answer;
  const Reply reply = ask(topic, broker, {request_code::kTopicConfig, {{"topic", topic}}});
  if (reply.has_code(reply_code::kSuccess)) {
    const nlohmann::json config = read_object(reply, broker);
    const auto attributes = config.find("attributes");
    answer = attributes != config.end() && attributes->contains("queue.type") &&
             attributes->at("queue.type") == "BatchCQ";
  }
  return answer;
}

Reply Target::ask(const std::string& topic, const std::string& broker, FrameHeader request,
                  std::string_view body) {
  request.fields.emplace_back("bname", broker);  // A proxy passes the request on by this.
  const std::string address(route(topic).master_of(broker));
  for (int tries = 1;; ++tries) {
    Reply reply = call(address, request, body);
    // A proxy reports a slow broker as a system error.
    if (tries == kTriesOfQuestion ||
        !(reply.has_code(reply_code::kSystemError) || reply.has_code(reply_code::kBusy))) {
      return reply;
    }
  }
}

Reply Target::call(const std::string& address, const FrameHeader& request, std::string_view body) {
  return session_.await<Reply>([&](Client& client, const auto& done) {
    client.remoting().call(address, request, body, session_.options().timeout, done);
  });
}

nlohmann::json read_object(const Reply& reply, const std::string& broker) {
  try {
    return parse_broker_json(reply.frame ? reply.frame->body : "");
  } catch (const Error& error) {
    fail(ErrorKind::send_failed, "an answer of {} is unreadable: {}", printable(broker),
         error.what());
  }
}

}  // namespace mqstore::replay
