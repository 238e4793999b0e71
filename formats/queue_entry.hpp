#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "formats/bytes.hpp"
#include "mqstore/position.hpp"

// Simple: | log offset (8) | record size (4) | tags code (8) |
// Batch:  the same, then | store time (8) | first queue offset (8) | count (2) | -1 (4) | 0 (4) |
//
// A "slot" is an entry's number in the queue's files. In a simple queue it equals the queue
// offset; in a batch queue one slot covers several offsets.
namespace mqstore {

enum class QueueKind { simple, batch };
inline constexpr std::array kQueueKinds{QueueKind::simple, QueueKind::batch};

[[nodiscard]] constexpr std::int64_t entry_bytes(QueueKind kind) {
  return kind == QueueKind::simple ? 20 : 46;
}

/// Larger queue offsets and slots are damage; below it, byte positions cannot overflow.
inline constexpr std::int64_t kMaxQueueOffset = std::int64_t{1} << 56;

/// A broker makes a queue object for every id below a topic's count, so more is surely a mistake.
inline constexpr std::int32_t kMaxQueues = 65536;

struct QueueEntry {
  LogOffset log_offset;
  std::int32_t size = 0;
  std::int64_t tags_code = 0;
  QueueOffset queue_offset;
  std::int32_t batch_size = 1;
  Timestamp store_timestamp = 0;  ///< Stored in batch queues only.

  /// A broker's recovery ends the queue at the first entry that is not written.
  [[nodiscard]] bool is_written() const { return log_offset.value >= 0 && size > 0; }
  /// Blanks fill the head of a file when the queue does not start there.
  [[nodiscard]] bool is_blank() const { return log_offset.value == 0 && size == INT32_MAX; }
  /// Whether tags_code is an address in consumequeue_ext/ instead of a hash.
  [[nodiscard]] bool has_ext_address() const { return tags_code < INT32_MIN; }
  [[nodiscard]] QueueOffset next_offset() const { return queue_offset + batch_size; }
};

inline constexpr QueueEntry kBlankEntry{.size = INT32_MAX};

namespace queue_layout {
inline constexpr std::size_t kSizeAt = 8, kTagsCodeAt = 12, kStoreTimeAt = 20, kBaseAt = 28,
                             kCountAt = 36, kCompactedAt = 38, kReservedAt = 42;
/// A unit in consumequeue_ext/ starts | size (2) | tags code (8) |.
inline constexpr std::size_t kExtTagsCodeAt = 2, kExtHeadBytes = 10;
}  // namespace queue_layout

[[nodiscard]] inline QueueEntry decode_queue_entry(const char* at, QueueKind kind,
                                                   std::int64_t slot) {
  using namespace queue_layout;
  QueueEntry entry{{load_be<std::int64_t>(at)},
                   load_be<std::int32_t>(at + kSizeAt),
                   load_be<std::int64_t>(at + kTagsCodeAt),
                   {slot}};
  if (kind == QueueKind::batch) {
    entry.store_timestamp = load_be<Timestamp>(at + kStoreTimeAt);
    entry.queue_offset = {
        std::clamp(load_be<std::int64_t>(at + kBaseAt), -kMaxQueueOffset, kMaxQueueOffset)};
    entry.batch_size = load_be<std::int16_t>(at + kCountAt);
  }
  return entry;
}

inline void encode_queue_entry(char* at, QueueKind kind, const QueueEntry& entry) {
  using namespace queue_layout;
  store_be(at, entry.log_offset.value);
  store_be(at + kSizeAt, entry.size);
  store_be(at + kTagsCodeAt, entry.tags_code);
  if (kind == QueueKind::simple) return;
  store_be(at + kStoreTimeAt, entry.store_timestamp);
  store_be(at + kBaseAt, entry.queue_offset.value);
  store_be(at + kCountAt, static_cast<std::int16_t>(entry.batch_size));
  store_be<std::int32_t>(at + kCompactedAt, -1);
  store_be<std::int32_t>(at + kReservedAt, 0);
}

}  // namespace mqstore
