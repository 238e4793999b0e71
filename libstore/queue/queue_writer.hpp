#pragma once

#include <cstdint>
#include <string>

#include "formats/buffer.hpp"
#include "formats/queue_entry.hpp"
#include "libstore/io/sync_set.hpp"

namespace mqstore {

/// Puts entries in their slots in one queue's files. It buffers consecutive entries and holds
/// nothing open between calls, so there can be any number of them.
class QueueWriter {
 public:
  /// `directory` is QUEUE_ROOT/TOPIC/ID. Whatever is written is added to `unsynced`.
  QueueWriter(std::string directory, QueueKind kind, std::int64_t file_bytes, io::SyncSet& unsynced)
      : directory_(std::move(directory)),
        kind_(kind),
        file_bytes_(file_bytes),
        unsynced_(&unsynced) {}

  void put(std::int64_t slot, const QueueEntry& entry) {
    const std::int64_t unit = entry_bytes(kind_);
    if (slot * unit != pending_position_ + std::ssize(pending_.view()) ||
        pending_.size() >= kMostPendingBytes) {
      write_pending();
      pending_position_ = slot * unit;
    }
    encode_queue_entry(pending_.extend(unit), kind_, entry);
  }
  /// Announces a put() of the next slot.
  void prefetch() const { __builtin_prefetch(pending_.view().end(), 1); }
  /// Hands the buffered entries to the operating system, and frees the buffer.
  void flush();
  [[nodiscard]] bool is_flushed() const { return pending_.empty(); }

 private:
  static constexpr std::size_t kMostPendingBytes = 240 * kKiB;

  void write_pending();
  void make_directories();

  std::string directory_;
  QueueKind kind_;
  std::int64_t file_bytes_;
  io::SyncSet* unsynced_;
  bool has_directories_ = false;
  Buffer pending_;
  std::int64_t pending_position_ = 0;
};

}  // namespace mqstore
