#include "libstore/replay/sorting.hpp"

#include "formats/properties.hpp"
#include "formats/topic_names.hpp"

namespace mqstore::replay {
namespace {

bool holds_half_messages(std::string_view topic) {
  return topic == topic_name::kHalf || topic == topic_name::kCheckedTooOften ||
         topic == "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC";
}

std::string_view topic_before_retry(std::string_view topic, std::string_view properties,
                                    const std::string& group) {
  const std::string_view named = find_property(properties, "RETRY_TOPIC");
  if (!named.empty() || !topic.starts_with(topic_name::kRetryPrefix)) return named;
  // A pop consumer's retries have it only in their name: %RETRY%group+topic or %RETRY%group_topic.
  topic.remove_prefix(topic_name::kRetryPrefix.size());
  if (const std::size_t plus = topic.find('+'); plus != std::string_view::npos) {
    return topic.substr(plus + 1);
  }
  if (group.empty() || !topic.starts_with(group + '_')) return {};
  return topic.substr(group.size() + 1);
}

std::optional<Skip> find_destination(const Match& match, const Selection& selection,
                                     Sorted& sorted) {
  const RecordView& record = match.record();
  std::string_view& topic = sorted.source_topic;
  if (record.is_rollback()) return Skip::rolled_back;
  if (!record.is_queued() || holds_half_messages(topic)) return Skip::half;

  if (const auto& pending = match.pending()) {
    topic = pending->real_topic;
    sorted.queue_id = pending->real_queue_id;
  } else if (topic == topic_name::kSchedule || topic == topic_name::kTimer) {
    return Skip::delayed;
  }
  if (is_retry_topic(topic)) {
    if (!match.pending() && selection.unconsumed_by.empty() && selection.topic != topic) {
      return Skip::retry;
    }
    topic = topic_before_retry(topic, record.properties(), selection.unconsumed_by);
    sorted.is_retry = true;
  }
  if (is_system_topic(topic)) return Skip::bookkeeping;
  const bool still_packed = (record.sys_flag() & sys_flag::kInnerBatch) != 0;
  if (topic.empty() || is_retry_topic(topic) || sorted.queue_id < 0 || still_packed) {
    return Skip::unreadable;
  }
  return std::nullopt;
}

}  // namespace

std::string_view name_of(Skip reason) {
  switch (reason) {
    case Skip::delayed:
      return "delayed";
    case Skip::half:
      return "half";
    case Skip::rolled_back:
      return "rolledBack";
    case Skip::retry:
      return "retry";
    case Skip::bookkeeping:
      return "bookkeeping";
    case Skip::unreadable:
      return "unreadable";
    case Skip::too_far_off:
      return "tooFarOff";
  }
  return {};
}

Sorted sort(const Match& match, const Selection& selection, const TopicMap& topics) {
  Sorted sorted{.source_topic = match.record().topic(), .queue_id = match.record().queue_id()};
  sorted.skip = find_destination(match, selection, sorted);
  auto mapped = topics.find(match.record().topic());
  if (mapped == topics.end()) mapped = topics.find(sorted.source_topic);
  sorted.topic = mapped == topics.end() ? sorted.source_topic : mapped->second;
  return sorted;
}

}  // namespace mqstore::replay
