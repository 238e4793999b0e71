#pragma once

#include <map>

#include "libstore/log/log_probes.hpp"
#include "libstore/reconcile/reconciliation.hpp"

namespace mqstore {

/// Weighs whether records that the log lacks are of its own history, and not of another store or
/// from before a truncation. Any one field may be damaged, so majorities decide.
class HistoryEvidence {
 public:
  /// `found` is the store without them, and must outlive this.
  explicit HistoryEvidence(const Reconciliation& found) : found_(found) {}

  /// Call it in log order. Where an earlier repair left stand-ins, the queues tell of those.
  void add(const RecordView& record, bool has_stand_in);

  /// Whether the stored queue entries that point among the records lead to them. Nothing if there
  /// are none, or as many do as do not.
  [[nodiscard]] std::optional<bool> agrees_with_entries() const;
  /// Whether their queue offsets fit between those of the log's own records. Nothing likewise.
  [[nodiscard]] std::optional<bool> agrees_with_neighbours() const;
  /// Whether one of them was stored by the same broker as the log's last record.
  [[nodiscard]] bool has_same_host() const;

 private:
  struct FirstOfQueue {
    LogOffset at;
    QueueOffset offset;
    std::int64_t bytes_before = 0;  ///< Of the records that were added before it.
    int records_in_row = 0;         ///< It, and those whose offsets follow on from it.
  };
  /// +1 if it fits, -1 if it cannot, 0 if the log does not tell.
  [[nodiscard]] int vote_on(const QueueKey& queue, const FirstOfQueue& first) const;
  [[nodiscard]] std::int64_t bytes_absent(LogOffset after, LogOffset before) const;

  const Reconciliation& found_;
  /// The first records stand for all.
  std::map<LogOffset, std::int32_t> sizes_;
  std::map<QueueKey, FirstOfQueue> queues_;
  std::vector<std::string> hosts_;
  std::int64_t records_ = 0, bytes_ = 0;
};

/// Whether the log's intact records contradict neither each other nor the queues.
[[nodiscard]] bool has_one_history(const Reconciliation& reconciled);

/// The last two intact records that start before `at`, as far as there are any within a GiB.
[[nodiscard]] std::vector<Probe> records_before(const CommitLog& log, LogOffset at);

/// The store times between which the records of a gap lie. Two records on each side are asked,
/// since the time of one may be damaged. A side without them gives INT64_MIN or INT64_MAX.
[[nodiscard]] std::pair<Timestamp, Timestamp> times_around(const CommitLog& log, LogSpan gap);

/// The stretches of one segment that an earlier repair wrote.
[[nodiscard]] std::vector<LogSpan> find_fillers(const Reconciliation& reconciled, LogSpan segment);

/// How long a broker keeps a segment, by fileReservedTime.
[[nodiscard]] Timestamp reserved_ms(const Store& store);

/// Whether its born time and store time are too far apart for both to be likely.
[[nodiscard]] bool has_odd_times(const RecordView& record);

/// Whether two records for one place are one message, of which a header may be garbled.
[[nodiscard]] bool is_other_form(const RecordView& a, const RecordView& b);

}  // namespace mqstore
