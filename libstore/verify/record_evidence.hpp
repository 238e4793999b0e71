#pragma once

#include <set>

#include "libstore/verify/heal_source.hpp"
#include "libstore/verify/survey.hpp"

namespace mqstore {

/// What a store still knows of one record of its log, held against a copy of that record.
struct RecordFit {
  /// Any one trace may itself be damaged, so an objection alone shows no other history.
  int agreements = 0, objections = 0;
  /// By its id in the key index, its term in DLedger's index, or its damaged bytes.
  bool is_same_message = false, is_other_message = false;
  /// Where an earlier repair wrote a stand-in for it, or what its entry repeats.
  std::optional<LogOffset> stand_in;

  [[nodiscard]] bool is_confirmed() const {
    return is_same_message || (agreements > 0 && objections == 0);
  }
  [[nodiscard]] bool is_odd() const { return !is_same_message && objections > 0; }
  [[nodiscard]] bool is_ruled_out() const { return is_other_message && !is_same_message; }
};

/// Looks a record up in the queues, the key index, DLedger's index and the damaged bytes. It is
/// quick for records in log order. `survey` must outlive it.
class RecordEvidence {
 public:
  enum class EntryState {
    unknown,
    kept,
    deleted,     ///< With its file, as when the record expires.
    never_made,  ///< The queue was made from a log that began later.
  };

  explicit RecordEvidence(const Survey& survey);

  /// Where a repair has filled the record's place, queue offsets tell less.
  [[nodiscard]] RecordFit weigh(const RecordCopy& copy, bool is_filled);
  /// How many of the record's bytes, zeros aside, are still in the store's log.
  [[nodiscard]] std::int64_t count_surviving_bytes(const RecordCopy& copy);
  /// Whether its queue offset is next to that of one of the store's records.
  [[nodiscard]] bool adjoins_in_queue(const RecordView& record);
  /// What has become of the entry of a record from before the log's start.
  [[nodiscard]] EntryState entry_state(const RecordView& record);

 private:
  struct Queue {
    const QueueVerdict* verdict;
    QueueCursor cursor;
    std::int64_t next_slot = 0;
    /// Its entries before this offset are of a deleted topic, or of none.
    LogOffset begins;
  };

  [[nodiscard]] Queue* queue_of(const RecordView& record);
  void ask_queue(const RecordView& record, bool is_filled, RecordFit& fit);
  void ask_light_queues(const RecordView& record, RecordFit& fit);
  void ask_key_index(const RecordView& record, RecordFit& fit);
  void load_keys(LogOffset at);
  void ask_dledger_index(const RecordCopy& copy, RecordFit& fit);
  void ask_damaged_bytes(const RecordView& record, RecordFit& fit);

  const Survey& survey_;
  RecordReader log_;
  QueueMap<Queue> queues_;
  bool trusts_keys_;
  std::set<std::int32_t> stand_in_keys_;  ///< Some brokers index their tags.
  std::vector<IndexEntry> keys_;
  LogSpan keys_cover_;  ///< keys_ has all entries of the records that start here.
  std::optional<io::FileChain> units_;
  std::string unit_block_;
  std::int64_t unit_block_at_ = -1;
};

}  // namespace mqstore
