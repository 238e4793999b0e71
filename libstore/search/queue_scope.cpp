#include "libstore/search/queue_scope.hpp"

#include "formats/dispatch_facts.hpp"
#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/reconcile/queue_view.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore {
namespace {

using Topics = QueueScope::Topics;

Topics backlog_of(const Store& store, const ConsumerOffsets& offsets, const std::string& group) {
  warn_if_unknown_group(store, offsets, group);
  Topics topics;
  for (const std::string& topic : offsets.topics_of(group)) topics[topic];
  if (const auto committed = offsets.by_group().find(group);
      committed != offsets.by_group().end()) {
    for (const auto& [queue, offset] : committed->second)
      topics[queue.topic][queue.queue_id] = offset;
  }
  return topics;
}

/// Each queue from the offset of the group that is furthest behind, of those that read its topic.
Topics union_of_backlogs(const Store& store, const NameSet& groups) {
  if (store.is_bare_log()) {
    fail(ErrorKind::bad_input, "a CommitLog alone holds no consumer offsets; name the whole store");
  }
  const ConsumerOffsets offsets(store, groups);
  Topics all;
  for (const std::string& group : groups) {
    for (const auto& [topic, own] : backlog_of(store, offsets, group)) {
      for (auto& [id, offset] : all.try_emplace(topic, own).first->second) {
        offset = own.contains(id) ? std::min(offset, own.at(id)) : QueueOffset{};
      }
    }
  }
  return all;
}

}  // namespace

class QueueScope::Deliverable {
 public:
  // The search itself tells of the damage that it meets.
  Deliverable(const Store& store, Reconciliation::Reading reading)
      : quiet_(store.without_reports()), views_(quiet_, {reading}) {
    for (const QueueVerdict& queue : views_.source().queues) {
      by_queue_.emplace(queue.key(), views_[queue.key()]);
    }
  }

  [[nodiscard]] bool has(QueueRef queue, LogOffset record) const {
    const auto found = by_queue_.find(queue);
    return found != by_queue_.end() ? found->second.holds(record) : record >= views_.log_end();
  }

 private:
  Store quiet_;
  QueueViews views_;
  QueueMap<QueueView> by_queue_;
};

QueueScope QueueScope::of(const Store& store, const Selection& selection) {
  QueueScope scope{.queue_id = selection.queue_id, .from = selection.from_offset};
  scope.queued_only = scope.queue_id || scope.from || !selection.unconsumed_by.empty();
  Topics topics;
  if (const auto groups = backlog_groups(selection); !groups.empty()) {
    using Reading = Reconciliation::Reading;
    topics = union_of_backlogs(store, groups);
    scope.deliverable =
        std::make_shared<Deliverable>(store, selection.scan ? Reading::everything : Reading::gaps);
  }
  if (!selection.topic.empty()) {
    Topics named;
    for (const std::string& topic : topics_of(selection)) named[topic] = topics[topic];
    topics = std::move(named);
  }
  if (!topics.empty()) scope.topics = std::move(topics);
  return scope;
}

std::optional<QueueOffset> QueueScope::first_wanted(QueueRef queue) const {
  if (queue_id && queue.queue_id != *queue_id) return std::nullopt;
  const QueueOffset first = from.value_or(QueueOffset{});
  if (!topics) return first;
  const auto topic = topics->find(queue.topic);
  if (topic == topics->end()) return std::nullopt;
  const auto offset = topic->second.find(queue.queue_id);
  return offset == topic->second.end() ? first : std::max(first, offset->second);
}

bool QueueScope::wants(const RecordView& record, QueueRef queue, QueueOffset offset) const {
  const std::optional<QueueOffset> first = first_wanted(queue);
  if (!first || (queued_only && !record.is_queued())) return false;
  if (deliverable && !deliverable->has(queue, record.log_offset())) return false;
  if (first->value <= 0 || offset >= *first) return true;
  return (record.sys_flag() & sys_flag::kInnerBatch) != 0 &&
         offset + offsets_taken(record.sys_flag(), DispatchProperties(record.properties())) >
             *first;
}

bool QueueScope::wants(const RecordView& record) const {
  if (!topics && !queue_id && !from && !queued_only) return true;
  bool wanted = wants(record, {record.topic(), record.queue_id()}, record.queue_offset());
  if (wanted || !record.is_queued() || !has_lmqs()) return wanted;
  for_each_fan_out(record, DispatchProperties(record.properties()),
                   [&](std::string_view topic, std::int32_t id, QueueOffset offset) {
                     if (is_lmq(topic) && wants(record, {topic, id}, offset)) wanted = true;
                   });
  return wanted;
}

bool QueueScope::has_lmqs() const {
  if (!topics) return false;
  const auto first = topics->lower_bound(topic_name::kLmqPrefix);
  return first != topics->end() && is_lmq(first->first);
}

std::optional<QueueKey> QueueScope::only_queue() const {
  if (!topics || topics->size() != 1 || !(queue_id || has_lmqs())) return std::nullopt;
  return QueueKey{topics->begin()->first, queue_id.value_or(0)};
}

}  // namespace mqstore
