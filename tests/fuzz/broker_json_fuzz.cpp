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

  nlohmann::json visited = nlohmann::json::object();
  std::ignore = parse_without_offset_rows(
      input, [&](const std::string& table, const std::string& name, const nlohmann::json& row) {
        visited[table][name] = row;
      });
  if (const auto table = document.find("offsetTable");
      table != document.end() && table->is_object()) {
    for (const auto& row : table->items()) {
      require(visited["offsetTable"][row.key()] == row.value(),
              "rows read one by one are the same");
    }
  }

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
