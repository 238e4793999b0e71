#include "libstore/verify/config_audit.hpp"

#include <map>

#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/rocks/database.hpp"

namespace mqstore {
namespace {

struct Table {
  std::string name;
  std::string_view loss;
  bool is_read_by_4x = true;
  bool is_needed = true;  ///< Else a broker that cannot read it starts without it.
};

std::vector<Table> tables_of(const Store& store) {
  std::vector<Table> tables{
      {std::string(kDelayFile), "the log tells which delayed messages were delivered"},
      {"consumerFilter.json", "consumers register their SQL filters again"},
      {"consumerOrderInfo.json", "ordered pop consumers may get messages again", false},
      {"timermetrics", "the broker's counts of waiting timers start again from 0", false},
      {"messageRequestMode.json", "groups that were set to pop mode pull again", true, false},
      {"transactionMetrics", "the counts of open transactions start again from 0", false, false},
      {"topicQueueMapping.json", "static topics must be mapped again with mqadmin", false}};
  tables.insert(tables.begin(),
                {{std::string(kTopicsFile),
                  "the log cannot tell empty topics and queues, permissions, attributes, or which "
                  "topics had been deleted"},
                 {ConsumerOffsets::file_name(store),
                  "all consumer offsets are lost, and each group starts where its consumeFromWhere "
                  "says, or at 0; set offsets with 'mqstore offsets' before starting the broker"},
                 {std::string(kGroupsFile), "each group's own settings are lost"}});
  return tables;
}

void check_database(const Store& store, const Table& table, const ConfigFile& file,
                    ConfigFacts& facts) {
  using Source = ConfigFile::Source;
  if (file.is_unsupported()) {
    facts.unsupported = file.problem();
  } else if (file.source() == Source::backup || file.source() == Source::unreadable) {
    const bool is_missing = !rocks::holds_database(table_path(store, table.name));
    facts.tables.push_back({.name = table.name,
                            .problem = file.problem(),
                            .is_missing = is_missing,
                            .has_backup = file.source() == Source::backup,
                            .stops_broker = !is_missing,
                            .loss = table.loss,
                            .is_in_database = true});
  }
  if (store.settings().config_store.kind == ConfigStore::Kind::v2) return;
  const ConfigFile leftover = ConfigFile::beside_database(store, table.name);
  if (leftover.source() != Source::file &&
      io::status_of(leftover.path(), store.read_errors()).value_or(io::FileStatus{}).size > 0) {
    facts.leftovers.push_back({table.name, leftover.problem()});
  }
}

void check_table(const Table& table, const ConfigFile& file, ConfigFacts& facts,
                 io::ReadErrors* errors) {
  using Source = ConfigFile::Source;
  const JsonRefusals& refusals = file.refusals();
  if (file.source() == Source::file &&
      !(refusals.by_fastjson1.empty() && refusals.by_fastjson2.empty())) {
    facts.hand_edited.push_back(
        {table.name, refusals, file.has_unusable_backup(), table.is_read_by_4x});
  }
  if (file.source() == Source::file || file.source() == Source::absent) return;
  const auto backup = io::status_of(Path(file.path()) += ".bak", errors);
  const bool has_backup = file.source() == Source::backup;
  facts.tables.push_back(
      {.name = table.name,
       .problem = file.problem(),
       .is_missing = !io::status_of(file.path(), errors),
       .has_backup = has_backup,
       .stops_broker = table.is_needed && !has_backup && backup && backup->size > 0,
       .is_read_by_4x = table.is_read_by_4x,
       .loss = table.loss});
}

void check_topics(const Store& store, const TopicTable& topics,
                  std::span<const QueueVerdict> queues, ConfigFacts& facts) {
  std::map<std::string_view, const QueueVerdict*> highest;
  for (const QueueVerdict& queue : queues) {
    const std::string& topic = queue.key().topic;
    const bool has_messages = queue.end > (topics.is_authoritative() ? queue.first : QueueOffset{});
    // A broker that loads an empty batch queue of an unlisted topic fails all the same.
    if ((has_messages || (queue.kind() == QueueKind::batch && queue.queue->exists)) &&
        !queue.is_deleted && !needs_no_listing(topic) && is_possible(queue.key())) {
      highest[topic] = &queue;
    }
  }
  const bool omits_own_topics = store.settings().config_store.kind == ConfigStore::Kind::v2 &&
                                topics.file().source() == ConfigFile::Source::file;
  for (const auto& [topic, queue] : highest) {
    TopicFault fault{TopicFault::Kind::unlisted, std::string(topic), queue->key().queue_id + 1,
                     queue->kind()};
    if (const TopicConfig* listed = topics.find(topic)) {
      const bool same_type = listed->kind == queue->kind() || store.has_rocksdb_queues();
      if (same_type && listed->read_queues >= fault.queues) continue;
      fault.kind = same_type ? TopicFault::Kind::too_few_queues : TopicFault::Kind::wrong_type;
    } else if (omits_own_topics) {
      if (topic.starts_with(topic_name::kRetryPrefix))
        continue;  // A consumer's heartbeat lists it.
      fault.kind = queue->kind() == QueueKind::simple ? TopicFault::Kind::forgotten : fault.kind;
    }
    facts.topics.push_back(std::move(fault));
  }
}

void check_position(PositionAhead position, const TopicTable& topics,
                    std::span<const QueueVerdict> queues, ConfigFacts& facts) {
  const QueueVerdict* queue = find_verdict(queues, position.queue);
  const bool exists = queue != nullptr && !queue->is_deleted;
  // 4.x keeps the offsets of a deleted topic.
  if (!exists && !position.group.empty() && topics.find(position.queue.topic) == nullptr) return;
  position.max = queue != nullptr ? queue->next_offset() : QueueOffset{};
  if (position.group == kReviveGroup) position.max = position.max + -1;
  position.is_left_over = !exists || queue->superseded_records > 0;
  if (position.offset > position.max) facts.positions_ahead.push_back(std::move(position));
}

}  // namespace

ConfigFacts audit_config(const Store& store, const TopicTable& topics,
                         std::span<const QueueVerdict> queues) {
  ConfigFacts facts{.is_absent = !io::is_present(store.root() / "config") &&
                                 store.borrowed_table(kTopicsFile) == nullptr};
  for (const Table& table : tables_of(store)) {
    if (store.borrowed_table(table.name) != nullptr) continue;
    const ConfigFile file(store, table.name);
    file.is_in_database() ? check_database(store, table, file, facts)
                          : check_table(table, file, facts, store.read_errors());
  }
  if (!QueueCatalog::if_readable(store)) return facts;
  for_each_saved_position(store, [&](SavedPosition position) {
    check_position({std::move(position)}, topics, queues, facts);
  });
  if (!topics.file().is_unsupported()) check_topics(store, topics, queues, facts);
  return facts;
}

}  // namespace mqstore
