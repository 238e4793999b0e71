#include <nlohmann/json.hpp>

#include "formats/broker_json.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/config/topic_table.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as each of the tables in config/.
void test_one(std::string_view input) {
  nlohmann::json document;
  if (!accepts([&] { document = parse_broker_json(input); })) return;
  require(parse_broker_json(print_broker_json(document)) == document, "a table survives printing");

  for (const std::string name : {"topics", "consumerOffset", "subscriptionGroup"}) {
    put_file("config/" + name + ".json", input);
  }
  const Store store(store_root(), {});
  // Valid JSON can still have values of the wrong type.
  (void)accepts([&] { (void)ConsumerOffsets(store); });
  (void)accepts([&] { (void)subscription_groups(store); });
  TopicTable topics(store);
  topics.ensure("orders", 8, QueueKind::simple);
  topics.update_document();
  put_file("config/topics.json", print_broker_json(topics.file().document()));
  const TopicTable saved(store);
  const TopicConfig* orders = saved.find("orders");
  require(orders != nullptr && orders->read_queues >= 8, "a topic can be added to any table");
}

}  // namespace mqstore::fuzz
