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
      std::string_view rest = queue.topic;
      for (; rest.size() > 8; rest.remove_prefix(8)) {
        hash = std::rotl((hash ^ load_native<std::uint64_t>(rest.data())) * kMixer, 29);
      }
      return std::rotl((hash ^ load_short(rest)) * kMixer, 29);
    }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(QueueRef a, QueueRef b) const {
      return a.queue_id == b.queue_id && is_same_text(a.topic, b.topic);
    }
  };
};

/// For looking up a topic's name without allocating.
struct TopicHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view name) const { return QueueRef::Hash()({name, 0}); }
};
struct TopicEqual {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const { return is_same_text(a, b); }
};

template <typename Value>
using ByTopic = std::unordered_map<std::string, Value, TopicHash, TopicEqual>;

/// find() takes a QueueRef. References to values stay valid as the map grows.
template <typename Value>
using QueueMap = std::unordered_map<QueueKey, Value, QueueRef::Hash, QueueRef::Equal>;

}  // namespace mqstore
