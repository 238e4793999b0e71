#pragma once

#include <string_view>
#include <unordered_map>

#include "mqstore/position.hpp"

namespace mqstore {

/// A QueueKey that borrows its topic, for looking up a record's queue without allocating.
struct QueueRef {
  std::string_view topic;
  std::int32_t queue_id = 0;

  QueueRef(std::string_view name, std::int32_t id) : topic(name), queue_id(id) {}
  QueueRef(const QueueKey& key) : topic(key.topic), queue_id(key.queue_id) {}
  [[nodiscard]] QueueKey key() const { return {std::string(topic), queue_id}; }

  struct Hash {
    using is_transparent = void;
    std::size_t operator()(QueueRef queue) const {
      return std::hash<std::string_view>()(queue.topic) + static_cast<std::size_t>(queue.queue_id);
    }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(QueueRef a, QueueRef b) const {
      return a.queue_id == b.queue_id && a.topic == b.topic;
    }
  };
};

/// find() takes a QueueRef. References to values stay valid as the map grows.
template <typename Value>
using QueueMap = std::unordered_map<QueueKey, Value, QueueRef::Hash, QueueRef::Equal>;

}  // namespace mqstore
