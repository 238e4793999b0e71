#include "libstore/reconcile/dispatch_batch.hpp"

#include "formats/index_layout.hpp"

namespace mqstore {

void DispatchBatch::clear() {
  queue_requests_.clear();
  names_.clear();
  topics_.clear();
  index_requests_.clear();
  hashes_.clear();
  damage_.reset();
}

[[gnu::noinline]] std::uint32_t DispatchBatch::add_topic(std::string_view name) {
  topics_.push_back({static_cast<std::uint32_t>(names_.size()),
                     static_cast<std::uint32_t>(name.size()), index_seed(name)});
  names_.append(name);
  return static_cast<std::uint32_t>(topics_.size() - 1);
}

inline std::uint32_t DispatchBatch::number_of(std::string_view name) {
  std::uint32_t& number = recent_topics_[TopicHash()(name) % kRecentTopics];
  if (number >= topics_.size() || !is_same_text(topic(number), name)) number = add_topic(name);
  return number;
}

inline void DispatchBatch::add_queue_request(std::uint32_t topic, std::int32_t queue_id,
                                             const QueueEntry& entry, bool is_inner_batch) {
  // Field by field: copying a struct that was just written makes the processor wait for it.
  QueueRequest& request = queue_requests_.emplace_back();
  request.entry.log_offset = entry.log_offset;
  request.entry.size = entry.size;
  request.entry.tags_code = entry.tags_code;
  request.entry.queue_offset = entry.queue_offset;
  request.entry.batch_size = entry.batch_size;
  request.entry.store_timestamp = entry.store_timestamp;
  request.queue_id = queue_id;
  request.topic = topic;
  request.is_inner_batch = is_inner_batch;
}

/// Follows the request for the record's own queue.
[[gnu::noinline]] void DispatchBatch::add_fan_outs(const RecordView& record,
                                                   const DispatchProperties& properties) {
  QueueEntry entry = queue_requests_.back().entry;
  entry.batch_size = 1;
  for_each_fan_out(record, properties,
                   [&](std::string_view name, std::int32_t queue_id, QueueOffset offset) {
                     entry.queue_offset = offset;
                     add_queue_request(number_of(name), queue_id, entry, false);
                     queue_requests_.back().is_fan_out = true;
                   });
}

void DispatchBatch::add(const RecordView& record, const Rules& rules) {
  const DispatchProperties properties(record.properties());
  const std::uint32_t topic = number_of(record.topic());
  if (record.is_queued()) {
    add_queue_request(topic, record.queue_id(),
                      queue_entry_for(record, properties, rules.delays_ms),
                      !properties.inner_base.empty());
    if (!properties.multi_offsets.empty()) add_fan_outs(record, properties);
  }

  IndexRequest& request = index_requests_.emplace_back();
  request.record = record.log_offset();
  request.stored = record.store_timestamp();
  request.first_hash = static_cast<std::uint32_t>(hashes_.size());
  if (!record.is_rollback()) {
    const std::int32_t seed = topics_[topic].index_seed;
    for_each_key(properties,
                 [&](std::string_view key) { hashes_.push_back(index_hash(seed, key)); });
    request.ends_with_tag = rules.index_tags && !properties.tags.empty();
    if (request.ends_with_tag)
      hashes_.push_back(index_hash(java_hash("T#", seed), properties.tags));
  }
  request.hash_count = static_cast<std::uint32_t>(hashes_.size()) - request.first_hash;
}

void DispatchBatch::leave_out(QueueRef queue, QueueOffset offset) {
  const LogOffset record = index_requests_.back().record;
  for (auto request = queue_requests_.end();
       request != queue_requests_.begin() && (--request)->entry.log_offset == record;) {
    if (bounded(request->entry.queue_offset) == offset &&
        QueueRef::Equal()(queue_of(*request), queue)) {
      queue_requests_.erase(request);
      return;
    }
  }
}

void DispatchBatch::fill(Scanner& scanner, const Rules& rules) {
  clear();
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (damage_) continue;
    if (step == Scanner::Step::record) {
      add(scanner.record(), rules);
    } else {
      damage_ = scanner.damage();
    }
  }
}

}  // namespace mqstore
