#pragma once

#include <deque>
#include <set>
#include <vector>

#include "libstore/log/record_reader.hpp"
#include "libstore/reconcile/queue_model.hpp"

namespace mqstore {

/// One record of a queue, or the middle of a long run, where no header can be wrong.
struct Piece {
  LogOffset at, last_at;
  QueueOffset offset, end;
  std::int64_t records = 1;
  bool is_fan_out = false;    ///< A property puts it in this queue, so it cannot be rewritten.
  bool is_confirmed = false;  ///< The entry at its offset leads to it.
  /// That entry leads to a lost record instead, or it is a batch that claims too many messages.
  bool is_refuted = false;
  bool is_suspected = false;  ///< Of two with one offset, it is the likelier to be wrong.
  /// The offsets before it have no record, and the stored queue already allows for that.
  bool follows_settled_gap = false;
  /// Its offset goes back, and the stored queue shows that a broker gave it out like that.
  bool follows_stored_disorder = false;
  /// It goes back to the start, and more than that shows that the topic was made again.
  bool is_restart_confirmed = false;
};

/// The records at both ends of each run of a queue, in log order.
struct QueueOutline {
  const ComparedQueue* queue = nullptr;
  std::vector<Piece> pieces;
  /// False if the queue has shifted, so that entries lead to the neighbours of their records.
  bool trusts_entries = true;
  /// Why a few flipped bits may be all that there is to this queue.
  enum class Doubt { none, queue_id, far_queue_id, name } doubt = Doubt::none;
};

/// Makes the outlines of a model's queues from a further pass over the log.
class Outliner {
 public:
  /// `model` and `facts` must outlive it. The records in `singled_out` become pieces wherever they
  /// are.
  Outliner(const QueueModel& model, const LogFacts& facts, LogOffset commit_point,
           std::set<LogOffset> singled_out);

  /// Call it in log order.
  void add(const DispatchBatch& batch);
  /// Compares the records with their entries. The result is in the model's order.
  [[nodiscard]] std::vector<QueueOutline> finish(RecordReader& records) &&;

 private:
  struct Growing {
    QueueOutline outline;
    std::int64_t run_records = 0;

    void prefetch() const {}
    void add(const Piece& record, bool starts_edge);
  };

  const LogFacts& facts_;
  LogOffset commit_point_;
  std::set<LogOffset> singled_out_;
  std::deque<Growing> queues_;
  QueueMap<Growing*> by_key_;
  QueueRouter<Growing> router_;
};

}  // namespace mqstore
