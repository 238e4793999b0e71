#include "formats/route.hpp"

#include <nlohmann/json.hpp>

#include "formats/broker_json.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

using nlohmann::json;

constexpr std::int64_t kWritePermission = 2;
constexpr std::size_t kMaxBrokerNameBytes = 255;

std::int64_t integer(const json& value) {
  if (!value.is_number_integer()) fail(ErrorKind::bad_input, "a count is not an integer");
  return value.get<std::int64_t>();
}

void add_broker(BrokerSets& brokers, const json& data) {
  BrokerSet& set = brokers[data.at("brokerName").get<std::string>()];
  set.cluster = data.value("cluster", "");
  for (const auto& entry : data.at("brokerAddrs").items()) {
    set.addresses.push_back(entry.value().get<std::string>());
    if (entry.key() == "0") set.master = set.addresses.back();
  }
}

void add_queue(Route& route, std::string_view broker, std::int32_t id) {
  if (route.queues.size() == kMaxRouteQueues) {
    fail(ErrorKind::bad_input, "it lists more than {} queues", kMaxRouteQueues);
  }
  if (broker.size() > kMaxBrokerNameBytes) {
    fail(ErrorKind::bad_input, "a broker's name has more than {} bytes", kMaxBrokerNameBytes);
  }
  route.queues.push_back({std::string(broker), id});
}

void add_queues(Route& route, std::string_view broker, std::int64_t count) {
  for (std::int32_t id = 0; id < count; ++id) add_queue(route, broker, id);
}

// "broker-a:4;broker-b:4". The list holds even while a broker is away, or keys would move.
void add_ordered_queues(Route& route, std::string_view list) {
  for_each_piece(list, ';', [&](std::string_view item) {
    const std::string_view broker = take_until(item, ':');
    const auto count = parse_decimal(item);
    if (!count) fail(ErrorKind::bad_input, "orderTopicConf is not a list of BROKER:COUNT");
    add_queues(route, broker, *count);
  });
}

// Each logical queue of a static topic belongs to the broker that claims it in the latest epoch.
void add_static_queues(Route& route, const json& mappings) {
  std::map<std::int32_t, std::pair<std::int64_t, std::string_view>> owners;
  for (auto mapping = mappings.begin(); mapping != mappings.end(); ++mapping) {
    const std::int64_t epoch = integer(mapping->at("epoch"));
    for (const auto& queue : mapping->at("currIdMap").items()) {
      const auto id = parse_decimal<std::int32_t>(queue.key());
      if (!id || *id < 0) fail(ErrorKind::bad_input, "a logical queue has no valid id");
      auto& owner = owners[*id];
      if (owner.second.empty() || epoch > owner.first) owner = {epoch, mapping.key()};
    }
  }
  for (const auto& [id, owner] : owners) add_queue(route, owner.second, id);
}

void add_plain_queues(Route& route, const json& queue_datas) {
  std::map<std::string, std::int64_t> counts;
  for (const json& data : queue_datas) {
    const auto broker = data.at("brokerName").get<std::string>();
    if ((integer(data.at("perm")) & kWritePermission) != 0 && !route.master_of(broker).empty()) {
      counts[broker] = integer(data.at("writeQueueNums"));
    }
  }
  for (const auto& [broker, count] : counts) add_queues(route, broker, count);
}

template <typename Decode>
auto decode_body(std::string_view body, const Decode& decode) {
  try {
    return decode(parse_broker_json(body));
  } catch (const json::exception& error) {
    fail(ErrorKind::bad_input, "a member is missing or of the wrong type: {}",
         printable(error.what()));
  }
}

}  // namespace

std::string_view Route::master_of(std::string_view broker) const {
  const auto found = brokers.find(broker);
  return found == brokers.end() ? std::string_view() : found->second.master;
}

Route decode_route(std::string_view body) {
  return decode_body(body, [](json document) {
    Route route;
    for (const json& data : document.at("brokerDatas")) add_broker(route.brokers, data);
    const json& order = document["orderTopicConf"];
    const json& mappings = document["topicQueueMappingByBroker"];
    if (order.is_string() && !order.get<std::string>().empty()) {
      add_ordered_queues(route, order.get<std::string>());
    } else if (mappings.is_object() && !mappings.empty()) {
      add_static_queues(route, mappings);
    } else {
      add_plain_queues(route, document.at("queueDatas"));
    }
    return route;
  });
}

BrokerSets decode_cluster_info(std::string_view body) {
  return decode_body(body, [](const json& document) {
    BrokerSets brokers;
    for (const json& data : document.at("brokerAddrTable")) add_broker(brokers, data);
    return brokers;
  });
}

}  // namespace mqstore
