#pragma once

#include <cstdint>
#include <string>

#include "formats/queue_entry.hpp"
#include "libstore/io/file_chain.hpp"
#include "mqstore/position.hpp"

namespace mqstore {

/// The files of one consume queue as they were when it was opened. Never writes, and holds no
/// descriptor or mapping, so any number can be open.
class ConsumeQueue {
 public:
  /// An absent directory is an empty queue.
  ConsumeQueue(const io::Path& directory, QueueKind kind, std::int64_t expected_file_bytes);

  [[nodiscard]] QueueKind kind() const { return kind_; }
  [[nodiscard]] const io::FileChain& files() const { return files_; }
  [[nodiscard]] std::int64_t slots_per_file() const {
    return files_.file_bytes() / entry_bytes(kind_);
  }
  /// The first slot of the first file.
  [[nodiscard]] std::int64_t first_slot() const { return first_slot_; }
  /// One past the last entry.
  [[nodiscard]] std::int64_t end_slot() const { return end_slot_; }
  /// One past the last slot that is not all zeros: beyond end_slot() if that entry is half written.
  [[nodiscard]] std::int64_t content_end_slot() const { return content_end_slot_; }
  /// `slot` itself if a file covers it, else the first slot of the next file.
  [[nodiscard]] std::int64_t next_slot_in_files(std::int64_t slot) const;

  /// One read per call; use a QueueCursor for many. Where no file is, the entry is not written.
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

 private:
  template <typename Before>
  [[nodiscard]] std::int64_t partition_point(Before is_before) const;

  QueueKind kind_;
  io::FileChain files_;
  std::int64_t first_slot_ = 0, end_slot_ = 0, content_end_slot_ = 0;
};

/// Reads a queue's entries a block at a time. Blocks grow as long as reading goes forward.
class QueueCursor {
 public:
  explicit QueueCursor(const ConsumeQueue& queue, std::int64_t max_block_bytes = 64 * kKiB)
      : queue_(&queue), max_block_bytes_(max_block_bytes) {}

  [[nodiscard]] QueueEntry at(std::int64_t slot) {
    if (slot < first_ || slot >= end_) load(slot);
    const QueueKind kind = queue_->kind();
    return decode_queue_entry(&block_[(slot - first_) * entry_bytes(kind)], kind, slot);
  }

  /// Announces an at(). It reads nothing from the files.
  void prefetch(std::int64_t slot) const {
    if (slot < first_ || slot >= end_) return;
    __builtin_prefetch(&block_[(slot - first_ + 1) * entry_bytes(queue_->kind()) - 1]);
  }

  /// For callers that share a memory budget among many queues.
  void limit_block(std::int64_t max_block_bytes) { max_block_bytes_ = max_block_bytes; }

 private:
  void load(std::int64_t slot);

  const ConsumeQueue* queue_;
  std::int64_t max_block_bytes_;
  std::string block_;
  std::int64_t first_ = 0, end_ = 0;
};

}  // namespace mqstore
