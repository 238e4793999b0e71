#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/queue_entry.hpp"

// Consume queues as rows of RocksDB. P is | topic's length (4) | 01 | topic | 01 |.
//
//   Family    Key                                      Value
//   default   P, queue id (4), 01, queue offset (8)    a simple queue's entry, store time (8)
//   offset    P, "max" or "min", 01, queue id (4)      log offset (8), queue offset (8)
//   offset    the "max" key of CHECKPOINT_TOPIC/0      where the dispatched records end (8)
namespace mqstore::queue_rows {

inline constexpr std::string_view kEntries = "default", kBounds = "offset";
inline constexpr std::string_view kMax = "max", kMin = "min", kCheckpointTopic = "CHECKPOINT_TOPIC";
inline constexpr std::size_t kEntryBytes = 28, kBoundBytes = 16;

[[nodiscard]] inline std::string topic_prefix(std::string_view topic) {
  std::string key;
  append_be(key, static_cast<std::int32_t>(topic.size()));
  return key.append(1, '\1').append(topic).append(1, '\1');
}

/// What the keys of a queue's entries start with.
[[nodiscard]] inline std::string queue_prefix(std::string_view topic, std::int32_t queue_id) {
  std::string key = topic_prefix(topic);
  append_be(key, queue_id);
  return key + '\1';
}

[[nodiscard]] inline std::string entry_key(std::string prefix, std::int64_t queue_offset) {
  append_be(prefix, queue_offset);
  return prefix;
}

[[nodiscard]] inline std::string bound_key(std::string_view topic, std::int32_t queue_id,
                                           std::string_view bound) {
  std::string key = topic_prefix(topic).append(bound).append(1, '\1');
  append_be(key, queue_id);
  return key;
}

[[nodiscard]] inline std::string bound_value(LogOffset at, QueueOffset offset) {
  std::string value;
  append_be(value, at.value);
  append_be(value, offset.value);
  return value;
}

struct BoundKey {
  QueueKey queue;
  bool is_max = false;
};

/// Nothing if it is no such key.
[[nodiscard]] inline std::optional<BoundKey> parse_bound_key(std::string_view key) {
  constexpr std::size_t kTopicAt = 5, kAfterTopic = 9;
  if (key.size() < kTopicAt + kAfterTopic) return std::nullopt;
  const std::string_view topic = key.substr(kTopicAt, key.size() - kTopicAt - kAfterTopic);
  const auto id = load_be<std::int32_t>(&key[key.size() - sizeof(std::int32_t)]);
  const bool is_max = key == bound_key(topic, id, kMax);
  if (!is_max && key != bound_key(topic, id, kMin)) return std::nullopt;
  return BoundKey{{std::string(topic), id}, is_max};
}

}  // namespace mqstore::queue_rows
