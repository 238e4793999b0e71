#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "formats/buffer.hpp"
#include "formats/dispatch_facts.hpp"
#include "libstore/log/scanner.hpp"
#include "libstore/queue/queue_map.hpp"

namespace mqstore {

/// One below and one above what is possible stand for all that is not, and cannot overflow.
[[nodiscard]] inline QueueOffset bounded(QueueOffset offset) {
  return {std::clamp<std::int64_t>(offset.value, -1, kMaxQueueOffset)};
}

/// What the records of one stretch of the log ask of queues and index. It borrows nothing from the
/// log, so it can be filled on one thread and dispatched on another. Reuse it to avoid allocation.
class DispatchBatch {
 public:
  struct QueueRequest {
    QueueEntry entry;
    std::int32_t queue_id = 0;
    std::uint32_t topic = 0;  ///< Its number in this batch.
    bool is_inner_batch = false;
    bool is_fan_out = false;  ///< Made by INNER_MULTI_DISPATCH instead of the header.
  };
  struct IndexRequest {
    LogOffset record;
    Timestamp stored = 0;
    std::uint32_t first_hash = 0, hash_count = 0;
    bool ends_with_tag = false;  ///< The last hash is of the tag, which older brokers leave out.
  };
  /// What the store's broker derives from a record.
  struct Rules {
    [[nodiscard]] static Rules of(const Store& store) {
      return {store.settings().delays_ms, store.indexes_tags()};
    }

    std::vector<std::int64_t> delays_ms;
    bool index_tags = false;
  };

  void clear();
  void add(const RecordView& record, const Rules& rules);
  /// Takes back one request of the record that was added last.
  void leave_out(QueueRef queue, QueueOffset offset);
  /// Replaces the content with what `scanner` yields, up to its first damage.
  void fill(Scanner& scanner, const Rules& rules);

  /// In log order: a record's own queue, then those that it fans out to.
  [[nodiscard]] std::span<const QueueRequest> queue_requests() const { return queue_requests_; }
  [[nodiscard]] QueueRef queue_of(const QueueRequest& request) const {
    return {topic(request.topic), request.queue_id};
  }
  /// A name usually has one number, however many records bear it.
  [[nodiscard]] std::size_t topic_count() const { return topics_.size(); }
  [[nodiscard]] std::string_view topic(std::size_t number) const {
    return {names_.view().data() + topics_[number].name_at, topics_[number].name_bytes};
  }
  /// One for every record; a rollback record has no hashes.
  [[nodiscard]] std::span<const IndexRequest> index_requests() const { return index_requests_; }
  [[nodiscard]] std::span<const std::int32_t> hashes() const { return hashes_; }
  [[nodiscard]] std::span<const std::int32_t> hashes_of(const IndexRequest& request) const {
    return hashes().subspan(request.first_hash, request.hash_count);
  }
  [[nodiscard]] const std::optional<Damage>& damage() const { return damage_; }

 private:
  struct Topic {
    std::uint32_t name_at, name_bytes;
    std::int32_t index_seed;
  };
  static constexpr std::size_t kRecentTopics = 4096;

  std::uint32_t number_of(std::string_view name);
  std::uint32_t add_topic(std::string_view name);
  void add_queue_request(std::uint32_t topic, std::int32_t queue_id, const QueueEntry& entry,
                         bool is_inner_batch);
  void add_fan_outs(const RecordView& record, const DispatchProperties& properties);

  std::vector<QueueRequest> queue_requests_;
  Buffer names_;
  std::vector<Topic> topics_;
  /// By the name's hash, a guess at its number. A wrong guess only gives the name a second one.
  std::vector<std::uint32_t> recent_topics_ = std::vector<std::uint32_t>(kRecentTopics);
  std::vector<IndexRequest> index_requests_;
  std::vector<std::int32_t> hashes_;
  std::optional<Damage> damage_;
};

}  // namespace mqstore
