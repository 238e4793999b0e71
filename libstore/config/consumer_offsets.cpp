#include "libstore/config/consumer_offsets.hpp"

#include <nlohmann/json.hpp>

#include "formats/text.hpp"
#include "libstore/config/config_file.hpp"
#include "libstore/io/directory.hpp"

namespace mqstore {

using nlohmann::json;

std::string ConsumerOffsets::file_name(const Store& store) {
  const std::string plain = "consumerOffset.json", light = "lmqConsumerOffset.json";
  // Both exist once enableLmq has been switched; the broker keeps rewriting the one that it uses.
  const auto last_saved = [&store](const std::string& name) {
    const auto status = io::status_of(store.config_path(name));
    const auto backup = io::status_of(store.config_path(name + ".bak"));
    return std::max(status ? status->modified_ns : -1, backup ? backup->modified_ns : -1);
  };
  return store.settings().lmq_enabled || last_saved(light) > last_saved(plain) ? light : plain;
}

ConsumerOffsets::ConsumerOffsets(const Store& store) {
  store.require_file_config();
  const ConfigFile file(store, file_name(store));
  file.require_readable();

  const auto add = [this](std::string_view name, std::string_view queue_id, const json& value) {
    const std::string_view topic = take_until(name, '@');
    const auto id = parse_decimal<std::int32_t>(queue_id);
    const auto offset = as_integer(value);
    if (id && offset) by_group_[std::string(name)][{std::string(topic), *id}] = {*offset};
  };
  for_each_member(file.document(), "offsetTable", [&](const std::string& name, const json& queues) {
    for (const auto& queue : queues.items()) add(name, queue.key(), queue.value());
  });
  for_each_member(file.document(), "lmqOffsetTable",
                  [&](const std::string& name, const json& offset) { add(name, "0", offset); });
}

std::optional<QueueOffset> ConsumerOffsets::find(std::string_view group,
                                                 const QueueKey& queue) const {
  const auto offsets = by_group_.find(group);
  if (offsets == by_group_.end()) return std::nullopt;
  const auto offset = offsets->second.find(queue);
  if (offset == offsets->second.end()) return std::nullopt;
  return offset->second;
}

std::vector<std::string> subscription_groups(const Store& store) {
  std::vector<std::string> groups;
  for_each_member(ConfigFile(store, "subscriptionGroup.json").document(), "subscriptionGroupTable",
                  [&](const std::string& name, const json& /*group*/) { groups.push_back(name); });
  return groups;
}

}  // namespace mqstore
