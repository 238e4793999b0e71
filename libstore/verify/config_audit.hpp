#pragma once

#include <string>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/reconcile/queue_model.hpp"

namespace mqstore {

/// A JSON table whose own file cannot be used.
struct TableFault {
  std::string name, problem;
  bool is_missing = false;
  bool has_backup = false;
  bool stops_broker = false;
  bool is_read_by_4x = true;
  std::string_view loss;  ///< What follows if there is no usable backup.
  bool is_in_database = false;
};

/// A JSON table that only some releases can read.
struct HandEditedTable {
  std::string name;
  JsonRefusals refusals;
  bool stops_broker = false;  ///< One that cannot read it.
  bool is_read_by_4x = true;
};

/// A topic whose queues topics.json does not wholly serve.
struct TopicFault {
  /// Config v2 forgets the topics that a broker has made by itself, and that is no damage.
  enum class Kind { unlisted, forgotten, too_few_queues, wrong_type };
  Kind kind = Kind::unlisted;
  std::string topic;
  std::int32_t queues = 0;
  QueueKind queue_kind = QueueKind::simple;
};

/// A saved position that lies beyond the end of its queue.
struct PositionAhead : SavedPosition {
  QueueOffset max;
  /// The queue starts afresh, as when its topic has been made again.
  bool is_left_over = false;
};

struct ConfigFacts {
  bool is_absent = false;
  std::vector<TableFault> tables;
  /// JSON files beside a database. A broker reads their version, and stops if it cannot.
  std::vector<TableFault> leftovers;
  std::string unsupported;  ///< Why this build cannot read a database of tables, if so.
  std::vector<HandEditedTable> hand_edited;
  std::vector<TopicFault> topics;
  std::vector<PositionAhead> positions_ahead;
};

/// Positions are held against the ends that the queues will have once they are sound.
[[nodiscard]] ConfigFacts audit_config(const Store& store, const TopicTable& topics,
                                       std::span<const QueueVerdict> queues);

}  // namespace mqstore
