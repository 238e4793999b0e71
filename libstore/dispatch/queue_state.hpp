#pragma once

#include <optional>
#include <string>

#include "libstore/log/record_reader.hpp"
#include "libstore/queue/consume_queue.hpp"
#include "libstore/queue/queue_writer.hpp"

namespace mqstore {

/// One queue during a pass over the log. Each entry goes in the slot that its record names, so
/// nothing is ever shifted, and a pass can be repeated or resumed at any point.
class QueueState {
 public:
  /// What the queues of one pass have in common.
  struct Shared {
    RecordReader records;
    std::int64_t read_block_bytes = 0;  ///< How much of its files each may hold at a time.
  };

  /// Without a writer, nothing is written, and the answers are the same. `shared` is borrowed.
  QueueState(QueueKey key, ConsumeQueue existing, std::optional<QueueWriter> writer,
             Shared& shared);
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;

  /// Offers the queue its next record in log order. Returns whether the entry was lacking.
  bool offer(const QueueEntry& wanted) {
    const bool is_next = was_offered_ && problem_.empty() && wanted.queue_offset == next_offset_ &&
                         next_offset_.value < kMaxQueueOffset &&
                         last_existing_record_ < wanted.log_offset;
    if (is_next) append(next_slot_, wanted);
    return is_next || place(wanted);
  }
  /// Announces an offer().
  void prefetch() const {
    if (writer_) writer_->prefetch();
    cursor_.prefetch(reconciled_slot_ + 1);
  }

  /// Removes what lies beyond the last real entry, such as entries for records that a crash cut
  /// from the log. Returns how many slots that was.
  std::int64_t trim();
  [[nodiscard]] bool has_buffered_entries() const { return writer_ && !writer_->is_flushed(); }
  void flush();

  /// Stops the queue: later records are not dispatched to it.
  void stop(std::string problem) { problem_ = std::move(problem); }
  /// Why the queue cannot be brought level; empty if it can.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] QueueKind kind() const { return existing_.kind(); }
  /// The offset that the queue's next message must get.
  [[nodiscard]] QueueOffset next_offset() const { return next_offset_; }
  [[nodiscard]] bool has_entries() const { return last_record_.has_value(); }

 private:
  void find_last_real_entry();
  /// The queue offset in this queue of the record that `entry` points at, if it belongs here.
  std::optional<QueueOffset> offset_of_record(const QueueEntry& entry);
  bool place(const QueueEntry& wanted);
  bool reconcile(std::int64_t slot, const QueueEntry& wanted);
  bool add_out_of_turn(const QueueEntry& wanted);
  void fill_head_of_file(std::int64_t slot);
  void append(std::int64_t slot, const QueueEntry& entry) {
    put(slot, entry);
    next_slot_ = slot + 1;
    next_offset_ = entry.next_offset();
    last_record_ = entry.log_offset;
  }
  void put(std::int64_t slot, const QueueEntry& entry) {
    if (writer_) writer_->put(slot, entry);
  }

  QueueKey key_;
  ConsumeQueue existing_;
  QueueCursor cursor_{existing_};
  std::optional<QueueWriter> writer_;
  Shared& shared_;

  std::int64_t existing_end_ = 0;  ///< One past the last real entry that was there before.
  std::optional<LogOffset> last_existing_record_, last_record_;
  std::int64_t next_slot_ = 0, reconciled_slot_ = 0;
  QueueOffset next_offset_;
  std::optional<std::int64_t> batch_slot_;
  bool was_offered_ = false;
  std::string problem_;
};

}  // namespace mqstore
