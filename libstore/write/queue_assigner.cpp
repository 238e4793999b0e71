#include "libstore/write/queue_assigner.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

/// A listing replaces a broker's built-in one, so its own topics get the counts that it gives them.
std::int32_t usual_queue_count(std::string_view topic, std::int32_t for_ordinary_topics) {
  if (topic == topic_name::kSchedule) return 18;
  if (topic.starts_with("rmq_sys_REVIVE_LOG_") || topic == "TBW102") return 8;
  return needs_no_listing(topic) || is_retry_topic(topic) ? 1 : for_ordinary_topics;
}

std::string_view attribute_for(std::optional<WriterOptions::TopicType> type) {
  constexpr std::array kNames{"NORMAL", "FIFO", "DELAY", "TRANSACTION"};
  return type ? kNames.at(static_cast<std::size_t>(*type)) : "";
}

/// A sharding key goes where a 5.x proxy sends it, and a key where SelectMessageQueueByHash does.
std::int32_t queue_for_hash(std::int32_t hash, bool is_sharding_key, std::int32_t queues) {
  return is_sharding_key ? consistent_hash(hash, queues) : std::abs(hash % queues);
}

}  // namespace

QueueAssigner::QueueAssigner(const Store& store, QueueMap<QueueEnd>& ends,
                             const WriterOptions& options)
    : store_(store),
      ends_(ends),
      topics_(store),
      new_topic_queues_(options.queues),
      message_type_(attribute_for(options.topic_type)) {
  topics_.file().require_readable();
  for (const auto& [name, config] : topics_.topics()) {
    if (config.read_queues != config.write_queues || config.read_queues == 0) shrunk_.insert(name);
  }
  for (const auto& [key, end] : ends_) {
    const TopicConfig* config = topics_.find(key.topic);
    if (config != nullptr && key.queue_id >= config->read_queues && end.next.value > 0) {
      shrunk_.insert(key.topic);
    }
  }
  if (topics_.is_authoritative()) return;
  for (const auto& [key, end] : ends_) {
    const std::int32_t in_use = std::min(key.queue_id, kMaxQueues) + 1;
    list(key.topic, std::max(in_use, usual_queue_count(key.topic, 1)), end.kind);
  }
}

void QueueAssigner::list(std::string_view topic, std::int32_t queues, QueueKind kind,
                         std::string_view type) {
  if (!is_lmq(topic) && !shrunk_.contains(topic)) topics_.ensure(topic, queues, kind, type);
}

/// The topics that a broker makes by itself have no type.
std::string_view QueueAssigner::type_for(std::string_view topic) const {
  return needs_no_listing(topic) || is_retry_topic(topic) ? std::string_view() : message_type_;
}

void QueueAssigner::check_type(std::string_view topic) const {
  const TopicConfig* config = topics_.find(topic);
  if (config == nullptr || type_for(topic).empty()) return;
  const std::string found = config->message_type.empty() ? "NORMAL" : config->message_type;
  if (found == message_type_) return;
  fail(
      ErrorKind::bad_input,
      "the type of topic '{}' is {}, not {}; that can be chosen only for a new topic, so leave out "
      "--topic-type",
      topic, printable(found), message_type_);
}

void QueueAssigner::create_topic(std::string_view name) {
  if (topics_.find(name) == nullptr) topic_for(name, false);
}

QueueEnd& QueueAssigner::end_of(QueueRef queue, QueueKind kind) {
  const auto found = ends_.find(queue);
  return found != ends_.end() ? found->second : ends_[queue.key()] = {.kind = kind};
}

QueueAssigner::Topic& QueueAssigner::topic_for(std::string_view name, bool is_inner_batch) {
  if (const auto found = in_use_.find(name); found != in_use_.end()) return found->second;
  check_type(name);
  Topic topic{is_inner_batch ? QueueKind::batch : QueueKind::simple,
              usual_queue_count(name, new_topic_queues_)};
  if (const TopicConfig* config = topics_.find(name)) {
    if (config->compacted) {
      fail(ErrorKind::bad_input,
           "topic '{}' is compacted, and mqstore does not write compaction logs; send the message "
           "to a broker",
           name);
    }
    const bool is_drained = config->write_queues == 0;
    if (is_drained) {
      store_.warn(fmt::format(
          "topic '{}' has writeQueueNums 0, which stays; the messages go to its read queues",
          printable(name)));
    }
    topic = {config->kind,
             std::clamp(is_drained ? config->read_queues : config->write_queues, 1, kMaxQueues)};
  }
  // The turn goes on from earlier runs, so that runs of one message each spread out too.
  for (std::int32_t id = 0; id < topic.queues; ++id) {
    const auto found = ends_.find(QueueRef(name, id));
    if (found == ends_.end()) continue;
    topic.turn += found->second.next.value;
    topic.kind = found->second.kind;
  }
  if (topics_.find(name) == nullptr) list(name, topic.queues, topic.kind, type_for(name));
  return in_use_.emplace(name, std::move(topic)).first->second;
}

QueueAssigner::Choice QueueAssigner::choose(const PreparedRecords& records,
                                            const PreparedRecords::Item& item) {
  if (!item.parking_queue_id) return choose_in(records.topic(item), item);
  const Choice real = choose_in(records.real_topic(item), item);
  Choice parked = choose_in(records.topic(item), {.queue_id = item.parking_queue_id});
  parked.real_queue_id = real.queue_id;
  return parked;
}

QueueAssigner::Choice QueueAssigner::choose_in(std::string_view name,
                                               const PreparedRecords::Item& item) {
  if (item.is_inner_batch && store_.has_rocksdb_queues()) {
    fail(ErrorKind::bad_input, "queues in RocksDB cannot hold an inner batch (sysFlag 0x80)");
  }
  Topic& topic = topic_for(name, item.is_inner_batch);
  if (item.is_inner_batch && topic.kind != QueueKind::batch) {
    fail(ErrorKind::bad_input,
         "an inner batch (sysFlag 0x80) needs a topic with queue.type BatchCQ, and '{}' has "
         "another type",
         name);
  }
  for (std::int32_t tries = 1;; ++tries) {
    const auto id = item.queue_id ? *item.queue_id
                    : item.key_hash
                        ? queue_for_hash(*item.key_hash, item.has_sharding_key, topic.queues)
                        : static_cast<std::int32_t>(topic.turn++ % topic.queues);
    if (id >= std::ssize(topic.ends)) topic.ends.resize(id + 1);
    if (topic.ends[id] == nullptr) {
      topic.ends[id] = &end_of({name, id}, topic.kind);
      list(name, id + 1, topic.kind);
      if (shrunk_.contains(name) && id >= topics_.find(name)->read_queues) {
        store_.warn(
            fmt::format("no consumer reads queue {} of '{}', which is beyond its readQueueNums", id,
                        printable(name)));
      }
    }
    if (!topic.ends[id]->is_blocked) return {.queue_id = id, .end = topic.ends[id]};
    if (item.queue_id || item.key_hash || tries == topic.queues) {
      fail(ErrorKind::bad_input,
           "queue {} of '{}' takes no messages, because its offsets in the log go back or jump "
           "forward; see 'mqstore verify'",
           id, name);
    }
  }
}

}  // namespace mqstore
