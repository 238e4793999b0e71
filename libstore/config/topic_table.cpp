#include "libstore/config/topic_table.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace mqstore {
namespace {

using nlohmann::json;

constexpr std::int32_t kBrokerDefaultQueues = 16, kReadAndWrite = 6;

std::int32_t queue_count(const json& topic, const char* key) {
  const auto count = topic.contains(key) ? as_integer(topic[key]) : std::nullopt;
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(count.value_or(kBrokerDefaultQueues), 0, INT32_MAX));
}

TopicConfig read_topic(const json& topic) {
  TopicConfig config{queue_count(topic, "readQueueNums"), queue_count(topic, "writeQueueNums")};
  for_each_member(topic, "attributes", [&](const std::string& name, const json& value) {
    if (name == "queue.type" && value == "BatchCQ") config.kind = QueueKind::batch;
    if (name == "cleanup.policy" && value == "COMPACTION") config.compacted = true;
    if (name == "message.type" && value.is_string()) config.message_type = value.get<std::string>();
  });
  return config;
}

}  // namespace

TopicTable::TopicTable(const Store& store, std::string_view file_name) : file_(store, file_name) {
  // Config v2 does not keep the topics that a broker has made by itself.
  const auto [form, is_guessed] = store.settings().config_store;
  authoritative_ = file_.source() == ConfigFile::Source::file && form != ConfigStore::Kind::v2 &&
                   !is_guessed && file_.document().contains("topicConfigTable");
  for_each_member(file_.document(), "topicConfigTable",
                  [this](const std::string& name, const json& topic) {
                    topics_.emplace(name, read_topic(topic));
                    // A broker writes the name twice. One flipped bit must not delete a topic.
                    if (topic.contains("topicName") && topic["topicName"] != name) {
                      authoritative_ = false;
                    }
                  });
}

std::int64_t TopicTable::time_of_backup() const {
  std::int64_t time = 0;
  if (file_.source() != ConfigFile::Source::backup) return time;
  for_each_member(file_.document(), "dataVersion", [&](const std::string& name, const json& value) {
    if (name == "timestamp") time = as_integer(value).value_or(0);
  });
  return time;
}

const TopicConfig* TopicTable::find(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? nullptr : &found->second;
}

std::set<std::int32_t> TopicTable::queue_ids(std::string_view topic) const {
  const TopicConfig* config = find(topic);
  const std::int32_t count = config == nullptr ? 0 : std::min(config->read_queues, kMaxQueues);
  std::set<std::int32_t> ids;
  for (std::int32_t id = 0; id < count; ++id) ids.insert(id);
  return ids;
}

void TopicTable::ensure(std::string_view topic, std::int32_t queues, QueueKind kind,
                        std::string_view message_type) {
  const TopicConfig fresh{.kind = kind, .message_type = std::string(message_type)};
  TopicConfig& config = topics_.try_emplace(std::string(topic), fresh).first->second;
  if (config.read_queues >= queues && config.write_queues >= queues) return;
  config.read_queues = std::max(config.read_queues, queues);
  config.write_queues = std::max(config.write_queues, queues);
  changed_.emplace_back(topic);
}

bool TopicTable::update_document() {
  if (changed_.empty()) return false;
  json& table = object_at(file_.document(), "topicConfigTable");
  for (const std::string& name : changed_) {
    const TopicConfig& config = topics_.at(name);
    json& topic = object_at(table, name);
    if (topic.empty()) {
      topic = {{"topicName", name},
               {"perm", kReadAndWrite},
               {"order", false},
               {"topicFilterType", "SINGLE_TAG"},
               {"topicSysFlag", 0}};
      if (config.kind == QueueKind::batch) topic["attributes"]["queue.type"] = "BatchCQ";
      if (!config.message_type.empty()) topic["attributes"]["message.type"] = config.message_type;
    }
    topic["readQueueNums"] = config.read_queues;
    topic["writeQueueNums"] = config.write_queues;
  }
  file_.advance_version();
  changed_.clear();
  return true;
}

void TopicTable::save() {
  if (update_document()) file_.save();
}

}  // namespace mqstore
