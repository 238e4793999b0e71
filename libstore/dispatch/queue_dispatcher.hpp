#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "libstore/config/topic_table.hpp"
#include "libstore/dispatch/dispatcher.hpp"
#include "libstore/dispatch/queue_state.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/reconcile/queue_router.hpp"

namespace mqstore {

/// Which queues a pass looks after.
struct DispatchScope {
  std::optional<std::string> topic;
  std::optional<std::int32_t> queue_id;
  /// A topic that is gone from both the queues and topics.json was deleted on purpose.
  bool spare_deleted_topics = false;

  [[nodiscard]] bool is_narrowed() const { return topic || queue_id; }
  [[nodiscard]] bool covers(QueueRef queue) const {
    return (!topic || *topic == queue.topic) && (!queue_id || *queue_id == queue.queue_id);
  }
};

/// Dispatches to consume queues of every kind, however many, in bounded memory and with no file
/// held open. A queue that cannot be brought level is stopped and reported; the others go on.
class QueueDispatcher : public Dispatcher {
 public:
  /// For Treatment::rebuild, the queues are made under `staging`, laid out as under a store.
  QueueDispatcher(const CommitLog& log, Treatment treatment, DispatchScope scope = {},
                  Path staging = {});

  void dispatch(const DispatchBatch& batch) override;
  void flush() override;
  void sync() override;

  /// After a pass over the whole log: also takes in the queues that have no record in it, and cuts
  /// every queue back to its last real entry. Returns how many entries were, or would be, cut.
  std::int64_t trim();
  /// Puts each rebuilt queue in its place, one by one. Stopped ones are left as they were.
  void swap_in_rebuilt();

  /// Records that lacked an entry, and the first of them.
  [[nodiscard]] std::int64_t dispatched() const { return dispatched_; }
  [[nodiscard]] std::optional<LogOffset> first_lacking() const { return first_lacking_; }
  /// One sentence for each stopped queue, sorted.
  [[nodiscard]] std::vector<std::string> problems() const;
  /// Topics with records that topics.json does not list, so that a broker will not serve them.
  [[nodiscard]] std::set<std::string> unlisted_topics() const;
  void for_each_queue(const std::function<void(const QueueKey&, const QueueState&)>& visit) const;

 private:
  /// Null for a queue that is left alone.
  QueueState* state_of(QueueRef queue, bool is_inner_batch);
  std::unique_ptr<QueueState> open(const QueueKey& key, bool is_inner_batch);
  void offer(QueueState& state, const QueueEntry& entry);
  [[nodiscard]] bool is_deleted(const std::string& topic) const;
  [[nodiscard]] Path target_root(QueueKind kind) const;

  const Store& store_;
  Treatment treatment_;
  DispatchScope scope_;
  Path staging_;
  QueueCatalog catalog_;
  TopicTable topics_;
  QueueState::Shared shared_;
  io::SyncSet unsynced_;
  QueueMap<std::unique_ptr<QueueState>> queues_;
  QueueRouter<QueueState> router_;
  std::int64_t dispatched_ = 0, entries_since_flush_ = 0;
  std::optional<LogOffset> first_lacking_, last_dispatched_;
};

}  // namespace mqstore
