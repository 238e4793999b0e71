#pragma once

#include <functional>
#include <map>
#include <optional>

#include "libstore/config/topic_table.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/reconcile/queue_model.hpp"

namespace mqstore {

/// The kind that the topic's queues have, or else would get.
[[nodiscard]] QueueKind kind_of_queues(const QueueCatalog& catalog, const TopicTable& topics,
                                       std::string_view topic, bool is_inner_batch);

/// The model, applied to a store: every command learns from this what the queues should hold. It
/// takes one parallel pass over the log, and more where a record's header may be
/// wrong. Never writes. `store` must outlive it.
class Reconciliation {
 public:
  /// How much of the log is read. The short cuts take entries as right without their records, and
  /// are not taken on a small log, or where anything speaks against them.
  enum class Reading {
    everything,
    /// Only where the entries of all queues do not lie end to end.
    gaps,
    /// Only samples, and what follows the last entry. Not on a store that has crashed.
    samples,
  };
  struct Options {
    Reading reading = Reading::everything;
    /// Takes this queue's entries as they are, and reads neither the log nor other queues.
    std::optional<QueueKey> only_entries_of;
    /// Topics that count as listed, whatever topics.json says.
    std::span<const std::string> restore_topics;
    /// Queues that cannot be read are not compared, unless this has them count as empty.
    bool assumes_empty_queues = false;
    /// Another process may be adding entries, although none is writing the log.
    bool has_other_dispatcher = false;
    /// The caller holds the dispatch lock, so no entries are being added even if the log is live.
    bool holds_dispatch_lock = false;
    std::int64_t most_entries_kept = 0;
    /// With Reading::samples: reads some entries of each queue, to estimate QueueVerdict::bytes.
    bool estimates_bytes = false;
    /// Gives the segment before which the log is not read, and its entries are taken as right. It
    /// is called once `log` and the model's stored queues are there.
    std::function<LogOffset(const Reconciliation&)> read_from;
    /// Called before each pass.
    std::function<void(const Reconciliation&)> on_pass;
    /// Each gets the batches of the pass in log order. They run at the same time as each other, and
    /// as the updates of `model` and `facts`.
    std::vector<std::function<void(const DispatchBatch&)>> on_batch;
    /// The same, but `facts` covers the log up to the end of the batch, and does not change.
    std::function<void(const DispatchBatch&)> on_facts;
    /// The segments to read, in place of the files as they are.
    const std::vector<Segment>* overlay = nullptr;
    /// Ignores the confirm offset, as a replica does when it becomes the master.
    bool confirms_all = false;
  };

  Reconciliation(const Store& store, const Options& options);
  Reconciliation(const Reconciliation&) = delete;

  /// Visits the requests of a stretch of the log in order, with the corrections applied, until
  /// `visit` returns false.
  void for_each_batch(LogRange range, const std::function<bool(const DispatchBatch&)>& visit) const;
  /// The stored queue with its files. One in RocksDB has none.
  [[nodiscard]] static const ConsumeQueue& files_of(const ComparedQueue& queue) {
    return dynamic_cast<const ConsumeQueue&>(*queue.stored);
  }
  [[nodiscard]] std::vector<LostMessages> lost() const;
  /// The time that a clean shutdown leaves in the checkpoint.
  [[nodiscard]] Timestamp closing_time() const {
    return facts.last && facts.last->time > 0 ? facts.last->time : facts.latest_time;
  }

  // Read in this order, so that beside a live broker nothing is ahead of what it describes.
  const Store& store;
  bool is_live;
  TopicTable topics;
  std::optional<QueueCatalog> catalog;  ///< Absent if this build cannot read the queues.

 private:
  QueueModel::Stored stored_;

 public:
  CommitLog log;
  /// Where the records end that DLedger is known to have committed, or that are confirmed in
  /// controller mode; else kNoLimit. Later ones get no entries. The verdicts leave out those of
  /// DLedger, and count the others as missing and withheld.
  LogOffset commit_point = kNoLimit;
  std::optional<QueueModel> model;  ///< Absent if the queues are not compared.
  LogFacts facts;
  Corrections corrections;
  std::vector<QueueVerdict> queues;
  LogOffset read_from;  ///< The log's start, unless Options::read_from gives a later one.
  /// Records that were not read, because their entries were taken as right.
  std::int64_t accepted_records = 0;
  bool bytes_are_estimates = false;

 private:
  void make_model(const Options& options);
  void pass_over_log(const Options& options, Reading reading);
  LogOffset scan(LogRange range, const Options& options);
  LogOffset scan_gaps(const Options& options);
  LogOffset accept_all_entries(const Options& options);
  LogOffset accept_unread_entries();
  void accept(std::size_t queue, const AcceptedEntries& entries);
  [[nodiscard]] Reading choose_reading(Reading wanted) const;
  [[nodiscard]] bool has_true_ends(const ComparedQueue& queue) const;
  [[nodiscard]] bool agrees_with_samples() const;
  [[nodiscard]] bool has_sign_of_lost_queue() const;
  [[nodiscard]] std::vector<DamagedRecord> damaged_records() const;
  void correct_headers(const Options& options, Reading reading);
  bool check_last_record();
  bool check_property_crcs();

  /// Entries that lead to an intact record which names another place, and has no entry there.
  std::multimap<QueueKey, QueueEntry> unproven_entries_;
  LogOffset compared_until_ = kNoLimit;
  LogOffset log_end_;  ///< Known only if a short cut is considered.
};

}  // namespace mqstore
