#pragma once

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// Turns the requests for one queue into the entries that it should have, wherever it is stored.
/// They go to `put` in order and without a gap. A hole that no stand-in fills repeats a neighbour.
class RebuiltEntries {
 public:
  /// Which of the stored tags codes stay, where the log cannot confirm them.
  enum class KeptCodes { none, due_times, due_times_and_ext_addresses };

  RebuiltEntries(const Reconciliation& survey, const QueueVerdict& verdict, KeptCodes kept)
      : survey_(survey),
        verdict_(verdict),
        cursor_(verdict.stored(), survey.model.value().block_bytes()),
        kept_(kept),
        next_(verdict.first) {}

  /// For a queue whose earlier entries stay. Otherwise it starts at the verdict's first offset.
  void continue_after(const QueueEntry& last) {
    previous_ = last;
    next_ = last.next_offset();
  }

  /// Call in log order.
  template <typename Put>
  void add(QueueEntry entry, Put put) {
    if (entry.log_offset <= verdict_.remade_after) return;
    if (verdict_.disorder && entry.log_offset > verdict_.last_record) return;
    is_unconfirmed_ = entry.log_offset >= survey_.commit_point;
    if (is_unconfirmed_) return;
    if (verdict_.kind() == QueueKind::batch) return put(entry);
    keep_tags_code(entry);
    repeat(previous_.value_or(entry), entry.queue_offset, put);
    repeat(entry, next_ + 1, put);
    previous_ = entry;
  }

  template <typename Put>
  void finish(Put put) {
    if (!previous_ || is_unconfirmed_ || verdict_.queue->withheld > 0) return;
    repeat(*previous_, verdict_.end, put);
  }

 private:
  void keep_tags_code(QueueEntry& entry) {
    const std::int64_t slot = entry.queue_offset.value;
    if (kept_ == KeptCodes::none || slot >= verdict_.stored().end_slot()) return;
    const QueueEntry found = cursor_.at(slot);
    if (found.log_offset == entry.log_offset && found.size == entry.size &&
        (kept_ != KeptCodes::due_times || !found.has_ext_address()) &&
        survey_.model.value().trusts_tags_code(*verdict_.queue, found)) {
      entry.tags_code = found.tags_code;
    }
  }

  template <typename Put>
  void repeat(QueueEntry entry, QueueOffset until, Put& put) {
    for (; next_ < until; next_ = next_ + 1) {
      entry.queue_offset = next_;
      put(entry);
    }
  }

  const Reconciliation& survey_;
  const QueueVerdict& verdict_;
  QueueCursor cursor_;
  KeptCodes kept_;
  QueueOffset next_;
  std::optional<QueueEntry> previous_;
  bool is_unconfirmed_ = false;  ///< The newest record, whose entry is left to the broker.
};

}  // namespace mqstore
