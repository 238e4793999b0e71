#pragma once

#include <functional>
#include <optional>
#include <string_view>

namespace mqstore {

namespace topic_name {
inline constexpr std::string_view kSchedule = "SCHEDULE_TOPIC_XXXX", kTimer = "rmq_sys_wheel_timer",
                                  kHalf = "RMQ_SYS_TRANS_HALF_TOPIC",
                                  kHalfOp = "RMQ_SYS_TRANS_OP_HALF_TOPIC",
                                  kCheckedTooOften = "TRANS_CHECK_MAX_TIME_TOPIC";
/// In place of kHalf and kHalfOp, on a broker that keeps its transactions in RocksDB.
inline constexpr std::string_view kRocksDbHalf = "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC",
                                  kRocksDbHalfOp = "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC";
inline constexpr std::string_view kRetryPrefix = "%RETRY%", kDeadLetterPrefix = "%DLQ%",
                                  kLmqPrefix = "%LMQ%", kSystemPrefix = "rmq_sys_",
                                  kRevivePrefix = "rmq_sys_REVIVE_LOG_";
}  // namespace topic_name

/// The longest topic of a V1 record. Only retry and dead-letter topics may be longer.
inline constexpr std::size_t kMaxTopicBytes = 127, kMaxLongTopicBytes = 255;

/// What a client may use in the name of a topic or a group.
[[nodiscard]] bool is_client_character(char c);

/// Throws bad_input, giving the rule, unless a broker could have stored this topic.
void check_topic_name(std::string_view topic);

/// Whether a name from a record can serve as one directory name. Ask before building any path.
[[nodiscard]] bool is_safe_directory_name(std::string_view name);

/// The broker's own topics: parked messages and bookkeeping. Retry and dead-letter topics are not.
[[nodiscard]] bool is_system_topic(std::string_view topic);

/// A queue that only repeats records of other topics, which name it in INNER_MULTI_DISPATCH.
[[nodiscard]] inline bool is_lmq(std::string_view topic) {
  return topic.starts_with(topic_name::kLmqPrefix);
}

/// Where a consumer group's failed messages go: its retry and dead-letter topics.
[[nodiscard]] inline bool is_retry_topic(std::string_view topic) {
  return topic.starts_with(topic_name::kRetryPrefix) ||
         topic.starts_with(topic_name::kDeadLetterPrefix);
}

/// What follows the prefix of a retry or dead-letter topic. That is a group, unless the topic is a
/// pop consumer's.
[[nodiscard]] inline std::string_view without_retry_prefix(std::string_view name) {
  return name.substr(name.find('%', 1) + 1);
}

/// The parts of a pop consumer's retry topic: %RETRY%group+topic or %RETRY%group_topic.
struct PopRetryName {
  std::string_view group, topic;
};

/// A '+' always separates the parts. A '_' may also be inside either, so of the ways to split
/// there, it takes the one with the longest group that `is_known` accepts. The result borrows from
/// `name`.
[[nodiscard]] std::optional<PopRetryName> split_pop_retry_name(
    std::string_view name, const std::function<bool(const PopRetryName&)>& is_known);

/// The group, if `name` can be that of a pop consumer's retry topic for `topic`; else empty.
[[nodiscard]] std::string_view group_of_pop_retry(std::string_view name, std::string_view topic);

[[nodiscard]] inline bool is_rocksdb_transaction_topic(std::string_view topic) {
  return topic == topic_name::kRocksDbHalf || topic == topic_name::kRocksDbHalfOp;
}

/// Whether the topic's records are delayed, timer or half messages of other topics.
[[nodiscard]] bool holds_parked_messages(std::string_view topic);

/// The topic that a record is for: the real topic of a parked message, else its own.
[[nodiscard]] std::string_view destination_of(std::string_view topic, std::string_view properties);

/// Where the checkpoints and acks of pop consumers go.
[[nodiscard]] inline bool is_revive_topic(std::string_view topic) {
  return topic.starts_with(topic_name::kRevivePrefix);
}

/// Whether a broker serves the topic though topics.json does not list it.
[[nodiscard]] inline bool needs_no_listing(std::string_view topic) {
  return is_lmq(topic) || is_system_topic(topic);
}

}  // namespace mqstore
