#pragma once

#include <span>
#include <string>

#include "formats/queue_entry.hpp"

namespace mqstore {

/// The stored entries of one consume queue, as they were when it was opened. Never writes. A way of
/// storing queues (files, RocksDB) sets the three slot numbers and implements the two virtuals.
class QueueEntries {
 public:
  virtual ~QueueEntries() = default;

  /// Fills `out` with the encoded entries from `slot` on, and with zeros where none is stored.
  virtual void read(std::int64_t slot, std::span<char> out) const = 0;
  /// `slot` itself if there is storage for it, else the next slot that has some.
  [[nodiscard]] virtual std::int64_t next_stored_slot(std::int64_t slot) const = 0;

  [[nodiscard]] QueueKind kind() const { return kind_; }
  /// The first slot that has storage.
  [[nodiscard]] std::int64_t first_slot() const { return first_slot_; }
  /// One past the last entry.
  [[nodiscard]] std::int64_t end_slot() const { return end_slot_; }
  /// One past the last slot that is not all zeros: beyond end_slot() if that entry is half written.
  [[nodiscard]] std::int64_t content_end_slot() const { return content_end_slot_; }

  /// One read per call; use a QueueCursor for many.
  [[nodiscard]] QueueEntry entry(std::int64_t slot) const;
  /// The first slot that is not blank and points at or after `offset`, else end_slot(). With the
  /// log's start, that is the first entry that has not expired.
  [[nodiscard]] std::int64_t first_slot_from(LogOffset offset) const;
  /// The slot that holds `offset`; it may lie outside the queue.
  [[nodiscard]] std::int64_t slot_of(QueueOffset offset) const;
  /// The queue offset at which `slot` starts, for slots from first_slot() to end_slot().
  [[nodiscard]] QueueOffset offset_of(std::int64_t slot) const;
  /// A fully expired queue has min = max.
  [[nodiscard]] QueueOffset min_offset(LogOffset log_start) const {
    return offset_of(first_slot_from(log_start));
  }
  [[nodiscard]] QueueOffset max_offset() const { return offset_of(end_slot_); }

 protected:
  explicit QueueEntries(QueueKind kind) : kind_(kind) {}
  /// Call it once read() works.
  void set_slots(std::int64_t first, std::int64_t content_end);

 private:
  template <typename Before>
  [[nodiscard]] std::int64_t partition_point(Before is_before) const;

  QueueKind kind_;
  std::int64_t first_slot_ = 0, end_slot_ = 0, content_end_slot_ = 0;
};

/// Reads a queue's entries a block at a time. Blocks grow as long as reading goes forward.
class QueueCursor {
 public:
  explicit QueueCursor(const QueueEntries& queue, std::int64_t max_block_bytes = 64 * kKiB)
      : queue_(&queue), kind_(queue.kind()), max_block_bytes_(max_block_bytes) {}

  [[nodiscard]] QueueEntry at(std::int64_t slot) {
    if (slot < first_ || slot >= end_) load(slot);
    return decode_queue_entry(&block_[(slot - first_) * entry_bytes(kind_)], kind_, slot);
  }
  /// Announces an at(). It reads nothing from the queue.
  void prefetch(std::int64_t slot) const {
    if (slot < first_ || slot >= end_) return;
    __builtin_prefetch(&block_[(slot - first_ + 1) * entry_bytes(kind_) - 1]);
  }
  /// For callers that share a memory budget among many queues.
  void limit_block(std::int64_t max_block_bytes) { max_block_bytes_ = max_block_bytes; }

 private:
  void load(std::int64_t slot);

  const QueueEntries* queue_;
  QueueKind kind_;
  std::int64_t max_block_bytes_;
  std::string block_;
  std::int64_t first_ = 0, end_ = 0;
};

/// Whether the entry may stand before a queue's first message.
[[nodiscard]] inline bool has_expired(const QueueEntry& entry, LogOffset log_start) {
  return entry.is_blank() || (entry.is_written() && entry.log_offset < log_start);
}

}  // namespace mqstore
