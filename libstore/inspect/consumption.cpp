#include "libstore/inspect/consumption.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "formats/topic_names.hpp"
#include "libstore/search/store_names.hpp"

namespace mqstore {

Consumption::Consumption(const Store& store, const ConsumerOffsets* offsets)
    : store_(store.without_reports()), offsets_(offsets) {
  if (offsets == nullptr) return;
  for (const auto& [group, by_queue] : offsets->by_group()) {
    if (is_broker_group(group)) continue;
    for (const std::string& topic : offsets->topics_of(group)) {
      groups_by_topic_[topic].push_back(group);
    }
  }
}

Consumption::State Consumption::of(const RecordView& record) {
  using namespace topic_name;
  const std::string_view topic = record.topic();
  if (topic == kSchedule || topic == kTimer || topic == kHalf) {
    return is_waiting(record) ? State::waiting : State::done;
  }
  if (!record.is_queued()) return State::done;
  const Queue& queue = queue_of(record);
  if (queue.view && !queue.view->holds(record.log_offset())) return State::done;
  if (!queue.first_unconsumed) return is_system_topic(topic) ? State::done : State::no_group;
  const std::int32_t taken =
      (record.sys_flag() & sys_flag::kInnerBatch) == 0
          ? 1
          : offsets_taken(record.sys_flag(), DispatchProperties(record.properties()));
  return record.queue_offset() > *queue.first_unconsumed - taken ? State::unconsumed : State::done;
}

const Consumption::Queue& Consumption::queue_of(const RecordView& record) {
  key_.topic = record.topic();
  key_.queue_id = record.queue_id();
  const auto [found, is_new] = queues_.try_emplace(key_);
  Queue& queue = found->second;
  if (!is_new) return queue;
  if (!store_.is_bare_log()) {
    if (!views_) views_.emplace(store_, Reconciliation::Options{Reconciliation::Reading::gaps});
    queue.view.emplace((*views_)[key_]);
  }
  const auto groups = groups_by_topic_.find(key_.topic);
  if (groups == groups_by_topic_.end()) return queue;
  for (const std::string_view group : groups->second) {
    const QueueOffset next = bounded(offsets_->find(group, key_).value_or(QueueOffset{}));
    queue.first_unconsumed = std::min(next, queue.first_unconsumed.value_or(next));
  }
  return queue;
}

bool Consumption::is_waiting(const RecordView& record) {
  if (!pending_) {
    DamageReport damage(log_.emplace(store_));
    pending_.emplace(*log_, store_.is_bare_log(), damage);
  }
  return pending_->find(record).has_value();
}

}  // namespace mqstore
