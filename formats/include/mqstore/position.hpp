#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace mqstore {

/// A place in one kind of sequence. Kinds do not mix; a distance is a plain integer.
template <typename Kind>
struct Position {
  std::int64_t value = 0;

  friend constexpr auto operator<=>(Position, Position) = default;
  friend constexpr Position operator+(Position at, std::int64_t by) { return {at.value + by}; }
  friend constexpr Position operator-(Position at, std::int64_t by) { return {at.value - by}; }
  friend constexpr std::int64_t operator-(Position a, Position b) { return a.value - b.value; }
};

/// A byte position in the whole commit log.
using LogOffset = Position<struct LogOffsetKind>;
/// A message's number in one queue.
using QueueOffset = Position<struct QueueOffsetKind>;
/// Milliseconds since 1970-01-01 UTC.
using Timestamp = std::int64_t;

/// The offsets of a queue that can still be read: min <= offset < max.
struct QueueRange {
  QueueOffset min, max;
};

struct QueueKey {
  std::string topic;
  std::int32_t queue_id = 0;

  friend bool operator==(const QueueKey&, const QueueKey&) = default;
  friend std::strong_ordering operator<=>(const QueueKey& a, const QueueKey& b) {
    const int by_topic = a.topic.compare(b.topic);
    return by_topic != 0 ? by_topic <=> 0 : a.queue_id <=> b.queue_id;
  }
};

}  // namespace mqstore
