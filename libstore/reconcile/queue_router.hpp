#pragma once

#include <optional>
#include <vector>

#include "libstore/reconcile/dispatch_batch.hpp"

namespace mqstore {

/// Leads each queue request of a batch to what the caller keeps for that queue, without a search
/// for each. A `State` must not move while the router lives, and has prefetch() for the memory
/// outside itself that its next request will touch.
template <typename State>
class QueueRouter {
 public:
  using Request = DispatchBatch::QueueRequest;

  /// `find(QueueRef, bool is_inner_batch)` gives a queue's State, or null to pass the queue over,
  /// and must answer the same if asked again. `visit(State&, const Request&)` runs in log order.
  template <typename Find, typename Visit>
  void route(const DispatchBatch& batch, Find&& find, Visit&& visit) {
    look_up_topics(batch);
    const auto requests = batch.queue_requests();
    states_.resize(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const Request& request = requests[i];
      ById& by_id = *topics_[request.topic];
      const auto id = static_cast<std::uint32_t>(request.queue_id);
      states_[i] = id < by_id.size() && by_id[id]
                       ? *by_id[id]
                       : remember(by_id, id, find(batch.queue_of(request), request.is_inner_batch));
    }
    const bool outgrows_cache = queues_ > kQueuesThatStayCached;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (outgrows_cache && i + 2 * kAhead < requests.size()) prefetch_after(i);
      if (states_[i] != nullptr) visit(*states_[i], requests[i]);
    }
  }

 private:
  using ById = std::vector<std::optional<State*>>;
  static constexpr std::size_t kQueuesThatStayCached = 256, kAhead = 8, kMostIdsSkipped = 32;

  void look_up_topics(const DispatchBatch& batch) {
    topics_.clear();
    for (std::size_t number = 0; number < batch.topic_count(); ++number) {
      auto found = known_.find(batch.topic(number));
      if (found == known_.end()) found = known_.emplace(batch.topic(number), ById()).first;
      topics_.push_back(&found->second);
    }
  }

  /// An id far beyond the others, as a damaged header has, must not cost memory.
  [[gnu::noinline]] State* remember(ById& by_id, std::uint32_t id, State* state) {
    if (id > by_id.size() + kMostIdsSkipped) return state;
    if (id >= by_id.size()) by_id.resize(id + 1);
    by_id[id] = state;
    ++queues_;
    return state;
  }

  void prefetch_after(std::size_t now) const {
    if (const auto* later = reinterpret_cast<const char*>(states_[now + 2 * kAhead])) {
      for (std::size_t at = 0; at < sizeof(State); at += kCacheLineBytes) {
        __builtin_prefetch(later + at);
      }
    }
    if (const State* soon = states_[now + kAhead]) soon->prefetch();
  }

  ByTopic<ById> known_;
  std::size_t queues_ = 0;
  std::vector<ById*> topics_;   ///< Of the current batch, by number.
  std::vector<State*> states_;  ///< Of the current batch, by request.
};

}  // namespace mqstore
