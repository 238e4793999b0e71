#pragma once

#include <functional>
#include <set>

#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// One queue as it should be, whatever its files lack. Immutable; it borrows from its QueueViews.
class QueueView {
 public:
  /// A fully expired queue has min = max; an unknown or deleted one has 0 and 0.
  [[nodiscard]] QueueRange range() const;
  /// Whether a consumer gets this record, which names the queue. Records from before the topic was
  /// deleted are not in it, nor those set aside. Those that were stored after the view was made
  /// are.
  [[nodiscard]] bool holds(LogOffset record) const;
  /// Visits the entries in order, from the one that covers `from`, until `visit` returns false.
  /// An entry of a lost message is visited if it is stored.
  void for_each_entry(QueueOffset from, const std::function<bool(const QueueEntry&)>& visit) const;
  /// The entry that covers `offset`, if there is one.
  [[nodiscard]] std::optional<QueueEntry> entry_at(QueueOffset offset) const;
  /// The store time of the first intact message from `from` on.
  [[nodiscard]] std::optional<Timestamp> time_at(QueueOffset from) const;
  /// The first offset stored at or after `time`, else the max. Like the broker's, it is a binary
  /// search, so it takes store times to be in order.
  [[nodiscard]] QueueOffset offset_at_time(Timestamp time) const;
  /// Null for a queue that is not stored and has no record.
  [[nodiscard]] const QueueEntries* stored() const {
    return verdict_ != nullptr ? &verdict_->stored() : nullptr;
  }

 private:
  friend class QueueViews;
  QueueView(const Reconciliation& source, const QueueVerdict* verdict)
      : source_(source), verdict_(verdict) {}

  /// Entries from here on are known only from a scan of the log.
  [[nodiscard]] QueueOffset end_of_known() const;
  [[nodiscard]] std::optional<std::pair<QueueOffset, Timestamp>> first_intact(
      QueueOffset from) const;

  const Reconciliation& source_;
  const QueueVerdict* verdict_;
};

/// What every reader is told about a store's queues. It is built once, and never changes.
class QueueViews {
 public:
  /// Warns of each damaged place that it meets. `store` must outlive it.
  QueueViews(const Store& store, Reconciliation::Options options);

  [[nodiscard]] QueueView operator[](const QueueKey& queue) const {
    return {source_, find_verdict(std::span(source_.queues), queue)};
  }
  /// Those that topics.json gives the topic, and any others that it has.
  [[nodiscard]] std::set<std::int32_t> queue_ids(const std::string& topic) const;
  [[nodiscard]] const Reconciliation& source() const { return source_; }
  [[nodiscard]] const CommitLog& log() const { return source_.log; }
  [[nodiscard]] LogOffset log_end() const { return source_.facts.end; }
  [[nodiscard]] std::int64_t damaged_places() const {
    return std::ssize(source_.facts.spans) + (source_.facts.torn_tail ? 1 : 0);
  }

 private:
  const Reconciliation source_;
};

}  // namespace mqstore
