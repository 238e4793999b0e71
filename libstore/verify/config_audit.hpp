#pragma once

#include <map>
#include <string>

#include "libstore/reconcile/queue_verdict.hpp"

namespace mqstore::check {

inline constexpr std::string_view kTopicsFile = "topics.json", kDelayFile = "delayOffset.json",
                                  kGroupsFile = "subscriptionGroup.json", kTimerFile = "timercheck";
/// Where that file has the timer queue's offset: the broker's own, and its master's.
inline constexpr std::array<std::int64_t, 2> kTimerOffsetsAt{16, 24};

/// A JSON table whose own file cannot be used.
struct TableFault {
  std::string name, problem;
  bool is_missing = false;
  bool has_backup = false;
  bool stops_broker = false;
  bool is_read_by_4x = true;
  std::string_view loss;  ///< What follows if there is no usable backup.
};

/// A topic whose queues topics.json does not wholly serve.
struct TopicFault {
  enum class Kind { unlisted, too_few_queues, wrong_type };
  Kind kind = Kind::unlisted;
  std::string topic;
  std::int32_t queues = 0;
  QueueKind queue_kind = QueueKind::simple;
};

/// A saved position that lies beyond the end of its queue.
struct Overshoot {
  std::string file;
  std::string group;  ///< Empty for the broker's own delay and timer positions.
  QueueKey queue;
  QueueOffset offset, max;
  /// The queue starts afresh, as when its topic has been made again.
  bool is_left_over = false;
};

struct ConfigFacts {
  bool is_absent = false;
  std::vector<TableFault> tables;
  std::vector<TopicFault> topics;
  std::vector<Overshoot> overshoots;
};

/// Positions are held against the ends that the queues will have once they are sound.
[[nodiscard]] ConfigFacts audit_config(const Store& store, const TopicTable& topics,
                                       std::span<const QueueVerdict> queues);

/// Visits each saved position of a consumer offset or delay table as (group, queue, value).
void for_each_position(
    nlohmann::json& document, std::string_view file,
    const std::function<void(std::string_view, const QueueKey&, nlohmann::json&)>& visit);

}  // namespace mqstore::check
