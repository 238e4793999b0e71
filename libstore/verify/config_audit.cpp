#include "libstore/verify/config_audit.hpp"

#include <nlohmann/json.hpp>

#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore::check {
namespace {

using nlohmann::json;

struct Table {
  std::string name;
  std::string_view loss;
  bool is_read_by_4x = true;
};

std::vector<Table> tables_of(const Store& store) {
  std::vector<Table> tables{
      {std::string(kDelayFile), "delayed messages that are still in the log are delivered again"},
      {"consumerFilter.json", "consumers register their SQL filters again"},
      {"consumerOrderInfo.json", "ordered pop consumers may get messages again", false},
      {"topicQueueMapping.json", "static topics must be mapped again with mqadmin", false}};
  if (store.has_rocksdb_config()) return tables;
  tables.insert(tables.begin(),
                {{std::string(kTopicsFile),
                  "the log cannot tell empty topics and queues, permissions, attributes, or which "
                  "topics had been deleted"},
                 {ConsumerOffsets::file_name(store),
                  "every group's progress is lost, and it starts where its consumeFromWhere says, "
                  "or at 0; set offsets with 'mqstore offsets' before starting the broker"},
                 {std::string(kGroupsFile), "each group's own settings are lost"}});
  return tables;
}

void check_table(const Table& table, const ConfigFile& file, ConfigFacts& facts) {
  using Source = ConfigFile::Source;
  if (file.source() == Source::file || file.source() == Source::absent) return;
  const auto backup = io::status_of(Path(file.path()) += ".bak");
  const bool has_backup = file.source() == Source::backup;
  facts.tables.push_back({table.name, file.problem(), !io::is_present(file.path()), has_backup,
                          !has_backup && backup && backup->size > 0, table.is_read_by_4x,
                          table.loss});
}

void check_topics(const TopicTable& topics, std::span<const QueueVerdict> queues,
                  ConfigFacts& facts) {
  std::map<std::string_view, const QueueVerdict*> highest;
  for (const QueueVerdict& queue : queues) {
    const std::string& topic = queue.key().topic;
    const bool has_messages = queue.end > (topics.is_authoritative() ? queue.first : QueueOffset{});
    // A broker that loads an empty batch queue of an unlisted topic fails all the same.
    if ((has_messages || (queue.kind() == QueueKind::batch && queue.trace->has_directory)) &&
        !needs_no_listing(topic) && is_safe_directory_name(topic) &&
        queue.key().queue_id < TopicTable::kMaxQueues) {
      highest[topic] = &queue;
    }
  }
  for (const auto& [topic, queue] : highest) {
    TopicFault fault{TopicFault::Kind::unlisted, std::string(topic), queue->key().queue_id + 1,
                     queue->kind()};
    if (const TopicConfig* listed = topics.find(topic)) {
      const bool same_type = listed->kind == queue->kind();
      if (same_type && listed->read_queues >= fault.queues) continue;
      fault.kind = same_type ? TopicFault::Kind::too_few_queues : TopicFault::Kind::wrong_type;
    }
    facts.topics.push_back(std::move(fault));
  }
}

void check_position(Overshoot position, const TopicTable& topics,
                    std::span<const QueueVerdict> queues, ConfigFacts& facts) {
  const QueueVerdict* queue = find_verdict(queues, position.queue);
  const bool exists = queue != nullptr && !queue->is_deleted;
  // 4.x keeps the offsets of a deleted topic.
  if (!exists && !position.group.empty() && topics.find(position.queue.topic) == nullptr) return;
  position.max = exists ? queue->end : QueueOffset{};
  position.is_left_over = !exists || queue->superseded_records > 0;
  if (position.offset > position.max) facts.overshoots.push_back(std::move(position));
}

std::optional<QueueOffset> read_timer_position(const Store& store) {
  const auto file = io::File::open_if_present(store.config_path(kTimerFile));
  if (!file) return std::nullopt;
  QueueOffset furthest;
  for (const std::int64_t at : kTimerOffsetsAt) {
    std::array<char, sizeof(std::int64_t)> bytes{};
    file->read_at(at, bytes);
    furthest = std::max(furthest, {load_be<std::int64_t>(bytes.data())});
  }
  return furthest;
}

}  // namespace

void for_each_position(json& document, std::string_view file,
                       const std::function<void(std::string_view, const QueueKey&, json&)>& visit) {
  for (const char* table : {"offsetTable", "lmqOffsetTable"}) {
    if (!document.contains(table) || !document[table].is_object()) continue;
    for (const auto& row : document[table].items()) {
      std::string_view group = row.key();
      const std::string topic(take_until(group, '@'));
      if (file == kDelayFile) {
        const std::int32_t level = parse_decimal<std::int32_t>(row.key()).value_or(0);
        if (level > 0) visit({}, {std::string(topic_name::kSchedule), level - 1}, row.value());
      } else if (!row.value().is_object()) {
        visit(group, {topic, 0}, row.value());
      } else {
        for (const auto& queue : row.value().items()) {
          const auto id = parse_decimal<std::int32_t>(queue.key());
          if (id) visit(group, {topic, *id}, queue.value());
        }
      }
    }
  }
}

ConfigFacts audit_config(const Store& store, const TopicTable& topics,
                         std::span<const QueueVerdict> queues) {
  ConfigFacts facts{.is_absent = !io::is_present(store.root() / "config")};
  const bool knows_queues = !store.has_rocksdb_queues();
  const std::string offsets_file = ConsumerOffsets::file_name(store);
  for (const Table& table : tables_of(store)) {
    ConfigFile file(store, table.name);
    check_table(table, file, facts);
    if (!knows_queues || (table.name != offsets_file && table.name != kDelayFile)) continue;
    for_each_position(
        file.document(), table.name,
        [&](std::string_view group, const QueueKey& queue, const json& value) {
          check_position({table.name, std::string(group), queue, {as_integer(value).value_or(0)}},
                         topics, queues, facts);
        });
  }
  if (const auto offset = knows_queues ? read_timer_position(store) : std::nullopt) {
    check_position({std::string(kTimerFile), {}, {std::string(topic_name::kTimer), 0}, *offset},
                   topics, queues, facts);
  }
  if (!store.has_rocksdb_config()) check_topics(topics, queues, facts);
  return facts;
}

}  // namespace mqstore::check
