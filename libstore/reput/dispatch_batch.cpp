#include "libstore/reput/dispatch_batch.hpp"

#include "formats/dispatch_facts.hpp"
#include "formats/index_layout.hpp"

namespace mqstore {

void DispatchBatch::clear() {
  queue_requests_.clear();
  topics_.clear();
  index_requests_.clear();
  hashes_.clear();
  damage_.reset();
}

void DispatchBatch::add_queue_request(std::string_view topic, std::int32_t queue_id,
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
  request.topic_at = static_cast<std::uint32_t>(topics_.size());
  request.topic_bytes = static_cast<std::uint32_t>(topic.size());
  request.is_inner_batch = is_inner_batch;
  topics_.append(topic);
}

void DispatchBatch::add(const RecordView& record, const Rules& rules) {
  const DispatchProperties properties(record.properties());
  if (record.is_queued()) {
    QueueEntry entry = queue_entry_for(record, properties, rules.delays_ms);
    add_queue_request(record.topic(), record.queue_id(), entry, !properties.inner_base.empty());
    for_each_fan_out(record, properties,
                     [&](std::string_view topic, std::int32_t queue_id, QueueOffset offset) {
                       entry.queue_offset = offset;
                       entry.batch_size = 1;
                       add_queue_request(topic, queue_id, entry, false);
                     });
  }

  IndexRequest& request = index_requests_.emplace_back();
  request.record = record.log_offset();
  request.stored = record.store_timestamp();
  request.first_hash = static_cast<std::uint32_t>(hashes_.size());
  if (!record.is_rollback()) {
    const std::int32_t seed = index_seed(record.topic());
    for_each_key(properties,
                 [&](std::string_view key) { hashes_.push_back(index_hash(seed, key)); });
    request.ends_with_tag = rules.index_tags && !properties.tags.empty();
    if (request.ends_with_tag)
      hashes_.push_back(index_hash(java_hash("T#", seed), properties.tags));
  }
  request.hash_count = static_cast<std::uint32_t>(hashes_.size()) - request.first_hash;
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
