#pragma once

#include <set>
#include <string>
#include <vector>

#include "libstore/config/topic_table.hpp"
#include "libstore/session/close_record.hpp"
#include "libstore/write/prepared_records.hpp"
#include "mqstore/writer.hpp"

namespace mqstore {

/// Gives each message its queue, keeps the queues' next offsets, and sees that topics.json lists
/// every queue in use, unless the operator has shrunk or drained the topic. For one thread at a
/// time.
class QueueAssigner {
 public:
  struct Choice {
    std::int32_t queue_id = 0;
    std::int32_t real_queue_id = 0;  ///< Of a parked message.
    QueueEnd* end = nullptr;         ///< Stays valid. The caller advances it.
  };

  /// `ends` is borrowed, and kept up to date. Throws damaged if topics.json is unusable.
  QueueAssigner(const Store& store, QueueMap<QueueEnd>& ends, const WriterOptions& options);

  /// Throws bad_input if the topic cannot take this kind of message.
  [[nodiscard]] Choice choose(const PreparedRecords& records, const PreparedRecords::Item& item);
  /// Throws bad_input if the topic is listed with another type than the options name.
  void check_type(std::string_view topic) const;
  /// Lists the topic as its first message would, unless it is listed.
  void create_topic(std::string_view name);
  [[nodiscard]] QueueEnd& end_of(QueueRef queue, QueueKind kind = QueueKind::simple);

  /// Call before writing the records that were chosen for: a topic that has records but no listing
  /// would be taken for a deleted one.
  void save_topics() { topics_.save(); }

 private:
  struct Topic {
    QueueKind kind = QueueKind::simple;
    std::int32_t queues = 1;  ///< How many take messages in turn.
    std::uint64_t turn = 0;
    std::vector<QueueEnd*> ends;  ///< By queue id; null until that queue is used.
  };

  Choice choose_in(std::string_view name, const PreparedRecords::Item& item);
  [[nodiscard]] std::string_view type_for(std::string_view topic) const;
  Topic& topic_for(std::string_view name, bool is_inner_batch);
  void list(std::string_view topic, std::int32_t queues, QueueKind kind,
            std::string_view type = {});

  const Store& store_;
  QueueMap<QueueEnd>& ends_;
  TopicTable topics_;
  /// Those that have queues beyond their counts, or two different counts.
  std::set<std::string, std::less<>> shrunk_;
  std::int32_t new_topic_queues_;
  std::string_view message_type_;  ///< Empty if the options name none.
  ByTopic<Topic> in_use_;
};

}  // namespace mqstore
