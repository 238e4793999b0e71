#include "libstore/copy/record_copier.hpp"

#include "formats/invariant.hpp"
#include "formats/topic_names.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

/// Not 0, for which a 4.x broker reads the start of its first segment, whichever that is.
constexpr LogOffset kExpiredOffset{1};

RecordView view_of(std::string_view bytes) {
  RecordView record;
  std::ignore = record.parse(bytes);
  return record;
}

std::string encoded(const RecordContent& content, const RecordPlace& place) {
  std::string bytes(encoded_size(content), '\0');
  encode_record(bytes.data(), content);
  place_record(bytes, place, content.property_crc);
  return bytes;
}

}  // namespace

RecordCopier::RecordCopier(const Reconciliation& source, NewLog& log, Rules rules, Path scratch)
    : source_(source),
      log_(log),
      rules_(std::move(rules)),
      dispatch_rules_(DispatchBatch::Rules::of(source.store)),
      rules_of_delay_(dispatch_rules_),
      halves_(std::move(scratch)) {
  if (rules_.redacts) redactor_.emplace(runtime::random_secret());
}

RecordCopier::Queue& RecordCopier::queue_for(QueueRef key) {
  if (const auto found = queues_.find(key); found != queues_.end()) return found->second;
  return queues_[key.key()] = rules_.begin_queue(key.key());
}

std::optional<QueueRange> RecordCopier::range_of(QueueRef key) const {
  const auto found = queues_.find(key);
  return found != queues_.end() ? found->second.range : std::nullopt;
}

// The scan has just checked these records, so their pages are at hand and need no second check.
bool RecordCopier::copy(const DispatchBatch& batch) {
  const Segment* segment = nullptr;
  std::shared_ptr<const io::MappedFile> mapping;
  io::Extent read;
  Requests requests = batch.queue_requests();
  RecordView record;
  for (const DispatchBatch::IndexRequest& one : batch.index_requests()) {
    if (segment == nullptr || one.record >= segment->end) {
      if (mapping) mapping->confirm(read);
      segment = source_.log.segment_at_or_after(one.record);
      mapping = source_.log.map(*segment);
      read.begin = one.record - segment->start;
    }
    const std::int64_t within = one.record - segment->start;
    if (!mapping || within >= std::ssize(mapping->bytes()) ||
        record.parse(mapping->bytes().substr(within)) != Defect::none) {
      return false;
    }
    read.end = within + record.size();
    std::size_t count = 0;
    while (count < requests.size() && requests[count].entry.log_offset == one.record) ++count;
    if (!copy(record, batch, requests.first(count))) return false;
    requests = requests.subspan(count);
  }
  if (mapping) mapping->confirm(read);
  return true;
}

bool RecordCopier::copy(const RecordView& record, const DispatchBatch& batch, Requests requests) {
  const LogOffset at = record.log_offset();
  const bool is_filler = record.is_rollback() && record.is_from_repair();
  if (is_filler || (rules_.is_chosen && !rules_.is_chosen(record))) return true;
  entries_of_record_.clear();
  for (const DispatchBatch::QueueRequest& request : requests) {
    const QueueRef key = batch.queue_of(request);
    Queue& queue = queue_for(key);
    if (at < queue.current_from) {
      if (rules_.is_chosen && !request.is_fan_out) return true;
      continue;
    }
    const QueueOffset offset = request.entry.queue_offset;
    if (offset.value < 0 || offset.value >= kMaxQueueOffset) return false;
    QueueRange& range =
        queue.range ? *queue.range : queue.range.emplace(QueueRange{offset, offset});
    if (offset != range.max) {
      // The model has not looked at what follows DLedger's commit point.
      const std::int64_t unchecked = at > source_.commit_point ? at - source_.commit_point : 0;
      if (offset < range.max || offset - unchecked > queue.source_end) return false;
      add_stand_ins(key, queue, offset, record.store_timestamp());
    }
    if (request.is_inner_batch) queue.kind = QueueKind::batch;
    range.max = offset + (queue.kind == QueueKind::batch ? request.entry.batch_size : 1);
    queue.first_record = std::min(queue.first_record, at);
    entries_of_record_.emplace_back(key, offset);
  }

  move(record);
  DispatchBatch& made = log_.batch();
  const auto all = made.queue_requests();
  const LogOffset moved_to = made.index_requests().back().record;
  const auto is_of_record = [&](const auto& one) { return one.entry.log_offset == moved_to; };
  const auto asked = std::find_if_not(all.rbegin(), all.rend(), is_of_record) - all.rbegin();
  if (asked == std::ssize(entries_of_record_)) return true;
  for (const auto& request : std::vector(all.end() - asked, all.end())) {
    const auto is_same = [&](const auto& entry) {
      return entry.second == request.entry.queue_offset &&
             QueueRef::Equal()(entry.first, made.queue_of(request));
    };
    if (std::none_of(entries_of_record_.begin(), entries_of_record_.end(), is_same)) {
      made.leave_out(made.queue_of(request), bounded(request.entry.queue_offset));
    }
  }
  return true;
}

void RecordCopier::move(const RecordView& original) {
  const RecordView& record = redactor_ ? redactor_->redact(original) : original;
  const auto [bytes, at] = log_.extend(record);
  put(bytes.data(), record.bytes());

  const std::int32_t type = record.sys_flag() & sys_flag::kTransactionMask;
  if (type == sys_flag::kPrepared || record.topic() == topic_name::kHalf) {
    halves_.add(record.log_offset(), at);
  }
  if (const LogOffset half{record.prepared_offset()};
      !record.is_erased() && (half.value != 0 || type == sys_flag::kCommit)) {
    // If the half record is not in the copy, its offset must lead to no other record.
    const LogOffset moved = halves_.find(half).value_or(half < log_.start() ? half : LogOffset{});
    const std::size_t body_length_at =
        record.body().data() - record.bytes().data() - sizeof(std::int32_t);
    store_be(&bytes[body_length_at - sizeof(std::int64_t)], moved.value);
  }
  place_record(bytes, {record.queue_id(), record.queue_offset(), at, record.store_timestamp()},
               record.has_property_crc());
  log_.batch().add(view_of({bytes.data(), bytes.size()}), rules_for(record));

  ++(record.is_from_repair() ? result_.stand_ins : result_.copied);
  result_.uncommitted += record.log_offset() >= source_.commit_point ? 1 : 0;
  result_.offsets_changed |= at != record.log_offset();
}

/// A delayed message keeps its due time.
const DispatchBatch::Rules& RecordCopier::rules_for(const RecordView& record) {
  const std::optional<Timestamp> due = due_times_.of(record);
  const Timestamp stored = record.store_timestamp();
  if (!due || stored < 0) return dispatch_rules_;
  rules_of_delay_.delays_ms.assign(1, *due - stored);  // The last level stands for all higher ones.
  return rules_of_delay_;
}

StandInStyle RecordCopier::stand_in_style() const {
  const Settings& settings = source_.store.settings();
  return {.property_crc = settings.require_property_crc || source_.facts.has_property_crc,
          .is_tagged = true,
          .needs_dup_info = settings.conf.flag("duplicationEnable") == true};
}

void RecordCopier::add_generated(const RecordContent& content, std::int32_t queue_id,
                                 QueueOffset offset, Timestamp time) {
  RecordPlace place{queue_id, offset, {}, std::max<Timestamp>(time, 1)};
  const std::string unplaced = encoded(content, place);
  const auto [bytes, at] = log_.extend(view_of(unplaced));
  put(bytes.data(), unplaced);
  place.log_offset = at;
  place_record(bytes, place, content.property_crc);
  log_.batch().add(view_of({bytes.data(), bytes.size()}), dispatch_rules_);
}

void RecordCopier::add_stand_ins(QueueRef key, Queue& queue, QueueOffset end, Timestamp time) {
  const StandInStyle style = stand_in_style();
  for (QueueOffset& next = queue.range.value().max; next < end; ++result_.stand_ins) {
    const StandIn stand_in(key.topic, queue.kind, next, end - next, style);
    add_generated(stand_in.content(), key.queue_id, next, time);
    next = next + stand_in.offsets();
  }
}

void RecordCopier::end_queue_at(const QueueKey& key, QueueOffset end) {
  Queue& queue = queue_for(key);
  if (queue.range) return add_stand_ins(key, queue, end, log_.last_store_time());
  queue.range = {end, end};
  if (end.value == 0) return;
  // Only an entry keeps a counter. This one leads below the log's start, as after expiry.
  const StandIn last(key.topic, queue.kind, end - 1, 1, {});
  RecordContent content = last.content();
  if (queue.kind == QueueKind::simple) content.properties = {};  // A tag would go into the index.
  const std::string bytes = encoded(content, {key.queue_id, end - 1, kExpiredOffset});
  assert_that(kExpiredOffset + std::ssize(bytes) < log_.start(), "a counter lies before the log");
  log_.batch().add(view_of(bytes), dispatch_rules_);
}

void RecordCopier::close_half(QueueOffset half) {
  Queue& queue = queue_for({topic_name::kHalfOp, 0});
  QueueRange& range = queue.range ? *queue.range : queue.range.emplace();
  const StandIn op(topic_name::kHalfOp, QueueKind::simple, range.max, 1, stand_in_style());
  const std::string body = std::to_string(half.value);
  RecordContent content = op.content();
  content.body = body;
  add_generated(content, 0, std::exchange(range.max, range.max + 1), log_.last_store_time());
}

}  // namespace mqstore
