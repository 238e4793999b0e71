#pragma once

#include <string_view>
#include <unordered_map>

#include "formats/short_text.hpp"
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
    static constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio.
    std::size_t operator()(QueueRef queue) const {
      // Asked for every record, and most topics fit one or two words.
      auto hash = static_cast<std::uint64_t>(queue.queue_id) * kMixer;
      for (std::size_t at = 0; at < queue.topic.size(); at += 8) {
        hash = std::rotl((hash ^ load_short(queue.topic.substr(at, 8))) * kMixer, 29);
      }
      return hash;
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
