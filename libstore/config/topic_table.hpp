#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/queue_entry.hpp"
#include "libstore/config/config_file.hpp"

namespace mqstore {

struct TopicConfig {
  std::int32_t read_queues = 0, write_queues = 0;
  QueueKind kind = QueueKind::simple;
  bool compacted = false;
  std::string message_type{};  ///< Empty if it has none, which a broker takes for NORMAL.
};

/// config/topics.json. Fields that we do not know are kept.
class TopicTable {
 public:
  /// With an empty name, nothing is read.
  explicit TopicTable(const Store& store, std::string_view file_name = kTopicsFile);

  [[nodiscard]] const ConfigFile& file() const { return file_; }
  /// Whether a topic's absence means anything: there is a table, and it is not stale.
  [[nodiscard]] bool is_authoritative() const { return authoritative_; }
  /// When the table was last changed, if it was taken from the .bak; else 0.
  [[nodiscard]] std::int64_t time_of_backup() const;
  [[nodiscard]] const std::map<std::string, TopicConfig, std::less<>>& topics() const {
    return topics_;
  }
  /// Null if the topic is not listed.
  [[nodiscard]] const TopicConfig* find(std::string_view topic) const;
  /// The kind of the queues that a broker would make for the topic.
  [[nodiscard]] QueueKind kind_of(std::string_view topic, bool is_inner_batch) const {
    const TopicConfig* listed = find(topic);
    return listed != nullptr ? listed->kind : is_inner_batch ? QueueKind::batch : QueueKind::simple;
  }
  /// Those that a consumer is given; none if the topic is not listed.
  [[nodiscard]] std::set<std::int32_t> queue_ids(std::string_view topic) const;

  /// Lists the topic, or raises its queue counts, so that a broker serves ids below `queues`.
  /// `kind` and `message_type` count only for a new topic.
  void ensure(std::string_view topic, std::int32_t queues, QueueKind kind,
              std::string_view message_type = {});
  /// Brings document() up to date with ensure(). Returns false if nothing has changed.
  bool update_document();
  /// Durably writes what ensure() has changed, if anything.
  void save();

 private:
  ConfigFile file_;
  bool authoritative_ = false;
  std::map<std::string, TopicConfig, std::less<>> topics_;
  std::vector<std::string> changed_;
};

}  // namespace mqstore
