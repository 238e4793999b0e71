#include "libstore/copy/record_selector.hpp"

#include "formats/failure.hpp"
#include "formats/pop_checkpoint.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/pending/pending.hpp"
#include "libstore/search/message_hashes.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/search.hpp"

namespace mqstore {
namespace {

bool serves_other_topics(std::string_view topic) {
  return holds_parked_messages(topic) || topic == topic_name::kHalfOp || is_revive_topic(topic);
}

bool names_copied_half(const RecordView& op, const RecordCopier& copied) {
  const auto halves = copied.range_of({topic_name::kHalf, op.queue_id()});
  bool names_one = false;
  for_each_resolved_half(op, [&](QueueOffset offset) {
    names_one |= halves && halves->min <= offset && offset < halves->max;
  });
  return names_one;
}

}  // namespace

void check_chosen_topics(const Store& store, const CopyOptions& options) {
  for (const std::string& topic : options.topics) {
    if (!serves_other_topics(topic) && !is_lmq(topic)) continue;
    fail(ErrorKind::bad_input,
         "topic '{}' cannot be copied by itself, since it only serves other topics; name the "
         "topics that its messages were sent to",
         printable(topic));
  }
  if (options.begin && options.end && *options.begin > *options.end) {
    fail(ErrorKind::bad_input, "the begin time is after the end time");
  }
  if (options.topics.empty()) return;
  const std::vector<std::string> known = known_topics(store);
  for (const std::string& topic : options.topics) {
    if (std::binary_search(known.begin(), known.end(), topic)) continue;
    fail(ErrorKind::bad_input, "{}", no_such_name("topic", topic, known));
  }
}

void TimeWindow::follow(const DispatchBatch& batch, const CopyOptions& options) {
  for (const DispatchBatch::IndexRequest& one : batch.index_requests()) {
    if (one.stored >= options.begin.value_or(INT64_MIN)) {
      records.from = std::min(records.from, one.record);
    }
    if (one.stored <= options.end.value_or(INT64_MAX)) records.until = one.record + 1;
  }
}

RecordSelector::RecordSelector(const Survey& source, const CopyOptions& options, TimeWindow window)
    : source_(source),
      options_(options),
      window_(window.records),
      topics_(options.topics.begin(), options.topics.end()) {
  window_.from = std::min(window_.from, window_.until);
  if (!is_narrowed(options)) return;
  if (options.begin || options.end) {
    DamageReport damage(source.log);
    pending_ = PendingMessages(source.log, false, damage).offsets();
  }
  for_each_saved_position(source.store, [&](const SavedPosition& position) {
    if (position.group == kReviveGroup) last_revived_[position.queue] = position.offset;
    if (is_retry_topic(position.queue.topic)) retries_consumed_[position.queue] = position.offset;
  });
  if (options.end) find_later_copies();
  if (!topics_.empty()) find_retry_topics();
  find_timers_to_leave_out();
}

void RecordSelector::find_retry_topics() {
  NameSet groups, consumers;
  for (std::string& group : subscription_groups(source_.store)) groups.insert(std::move(group));
  for_each_saved_position(source_.store, [&](const SavedPosition& position) {
    groups.insert(position.group);
    if (topics_.contains(position.queue.topic)) consumers.insert(position.group);
  });
  for (const std::string& group : consumers) {
    retry_topics_.insert(std::string(topic_name::kRetryPrefix) + group);
    retry_topics_.insert(std::string(topic_name::kDeadLetterPrefix) + group);
  }
  const auto add_if_of_pop = [&](std::string_view name) {
    const auto pop = split_pop_retry_name(name, [&](const PopRetryName& parts) {
      return groups.contains(parts.group) && topics_.contains(parts.topic);
    });
    if (pop && topics_.contains(pop->topic)) topics_.emplace(name);
  };
  for (const auto& [name, config] : source_.topics.topics()) add_if_of_pop(name);
  for (const QueueVerdict& queue : source_.queues) add_if_of_pop(queue.key().topic);
}

/// Without the record that settled it, a timer would seem to be waiting.
void RecordSelector::find_timers_to_leave_out() {
  const TimerAudit& timers = source_.timers;
  if (!timers.files || timers.history.records.empty()) return;
  std::set<std::string_view> deleted_once;
  for (const QueueVerdict& queue : source_.queues) {
    if (queue.superseded_records > 0) deleted_once.insert(queue.key().topic);
  }
  const LogOffset first = timers.history.records.front().at;
  const bool ends_early = options_.end && first < window_.until;
  const TimerHistory at_end = ends_early
                                  ? TimerHistory(source_.log, {first, window_.until}, *timers.files)
                                  : TimerHistory();
  for (const TimerRecord& timer : timers.history.records) {
    if (timer.is_to_be_delivered()) continue;
    const TimerRecord* then = at_end.find(timer.at);
    if ((then != nullptr && then->state != timer.state) ||
        deleted_once.contains(timers.history.topics[timer.topic])) {
      timers_left_out_.push_back(timer.at);
    }
  }
}

bool RecordSelector::keeps_topic(std::string_view topic) const {
  return topics_.empty() || topics_.contains(topic) || retry_topics_.contains(topic) ||
         is_system_topic(topic);
}

LogRange RecordSelector::records_to_read() const {
  LogOffset first = window_.from, last = window_.until - 1;
  if (!pending_.empty()) first = std::min(first, pending_.front());
  for (const QueueVerdict& queue : source_.queues) {
    if (serves_other_topics(queue.key().topic) || is_retry_topic(queue.key().topic))
      last = std::max(last, queue.last_record);
  }
  if (source_.commit_point < source_.facts.end) last = source_.facts.end - 1;
  return {frame_start(source_.log, std::max(first, source_.facts.start)), last + 1};
}

bool RecordSelector::is_of_chosen_topic(const RecordView& record) const {
  if (topics_.empty()) return true;
  // Its op record would not be taken, so a settled transaction would seem open in the copy.
  if (record.topic() == topic_name::kRocksDbHalf) return false;
  const std::string_view topic = destination_of(record.topic(), record.properties());
  if (is_revive_topic(topic)) {
    const auto message = PopCheckpoint::decode(record.body());
    return message && topics_.contains(message->queue.topic);
  }
  return topics_.contains(topic) ||
         (is_retry_topic(topic) &&
          topics_.contains(find_property(record.properties(), property::kRetryTopic)));
}

bool RecordSelector::is_pending(const RecordView& record) const {
  return !record.is_from_repair() &&
         std::binary_search(pending_.begin(), pending_.end(), record.log_offset());
}

bool RecordSelector::is_open_pop_record(const RecordView& record,
                                        const RecordCopier& copied) const {
  const auto last_read = last_revived_.find(QueueRef(record.topic(), record.queue_id()));
  const bool is_unread =
      is_revive_topic(record.topic()) &&
      (last_read == last_revived_.end() || record.queue_offset() > last_read->second);
  const auto message =
      is_unread || is_pending(record) ? PopCheckpoint::decode(record.body()) : std::nullopt;
  const auto range = message ? copied.range_of(message->queue) : std::nullopt;
  return range && message->first < range->max;
}

bool RecordSelector::continues_earlier_message(const RecordView& record) const {
  if (record.is_from_repair()) return false;
  const std::string_view topic = record.topic();
  const auto has = [&](auto name) { return !find_property(record.properties(), name).empty(); };
  if (is_retry_topic(topic)) {
    const auto consumed = retries_consumed_.find(QueueRef(topic, record.queue_id()));
    return consumed == retries_consumed_.end() || record.queue_offset() >= consumed->second;
  }
  if (topic == topic_name::kHalf) {
    return has(property::kCheckTimes) || has(property::kPreparedQueueOffset);
  }
  return topic == topic_name::kCheckedTooOften ||
         (is_pending(record) &&
          (has(property::kTimerRolls) ||
           is_retry_topic(destination_of(record.topic(), record.properties()))));
}

// Born times are the producer's, so only an id ties such a copy to a message from before.
void RecordSelector::find_later_copies() {
  QueueScope scope{.topics = QueueScope::Topics()};
  for (const QueueVerdict& queue : source_.queues) {
    const std::string& topic = queue.key().topic;
    if (holds_parked_messages(topic) || is_retry_topic(topic)) scope.topics->try_emplace(topic);
  }
  DamageReport damage(source_.log);
  Search(source_.log, {}, scope, damage).for_each([this](const Match& match) {
    if (match.record().log_offset() >= window_.until && continues_earlier_message(match.record())) {
      has_earlier_copy_.try_emplace(id_hash_of(match.record()), false);
    }
    return true;
  });
  if (has_earlier_copy_.empty()) return;
  Search(source_.log, {}, scope, damage).for_each([this](const Match& match) {
    if (match.record().log_offset() >= window_.from) return false;
    note_earlier_copy(match.record());
    return true;
  });
}

void RecordSelector::note_earlier_copy(const RecordView& record) {
  if (has_earlier_copy_.empty()) return;
  const auto later = has_earlier_copy_.find(id_hash_of(record));
  if (later != has_earlier_copy_.end()) later->second = true;
}

bool RecordSelector::takes(const RecordView& record, const RecordCopier& copied) {
  const LogOffset at = record.log_offset();
  const bool is_in_window = window_.from <= at && at < window_.until;
  if (record.topic() == topic_name::kHalfOp) {
    return (is_in_window && topics_.empty()) || names_copied_half(record, copied);
  }
  if (!is_of_chosen_topic(record)) return false;
  if (is_in_window) {
    note_earlier_copy(record);
    return record.topic() != topic_name::kTimer ||
           !std::binary_search(timers_left_out_.begin(), timers_left_out_.end(), at);
  }
  if (is_revive_topic(destination_of(record.topic(), record.properties())))
    return is_open_pop_record(record, copied);
  if (at < window_.from) return is_pending(record);
  return continues_earlier_message(record) && has_earlier_copy_[id_hash_of(record)];
}

}  // namespace mqstore
