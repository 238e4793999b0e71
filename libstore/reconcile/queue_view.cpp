#include "libstore/reconcile/queue_view.hpp"

#include <algorithm>

#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

/// About 50 MiB. A store that lacks more entries than this is scanned again for the rest.
constexpr std::int64_t kMostEntriesInViews = 1'000'000;

Reconciliation::Options for_readers(Reconciliation::Options options) {
  options.assumes_empty_queues = true;
  options.most_entries_kept = kMostEntriesInViews;
  return options;
}

}  // namespace

QueueRange QueueView::range() const {
  return verdict_ != nullptr ? QueueRange{verdict_->first, verdict_->end} : QueueRange{};
}

bool QueueView::holds(LogOffset record) const {
  if (record >= source_.facts.end) return true;
  const auto correction = source_.corrections.find(record);
  if (correction != source_.corrections.end()) {
    const auto& [kind, found, right, left_out_of] = correction->second;
    if (kind != Correction::Kind::set_aside) return kind == Correction::Kind::rewrite;
    const auto is_here = [this](const Correction::Place& place) {
      return verdict_ != nullptr && place.queue == verdict_->key();
    };
    if (std::any_of(left_out_of.begin(), left_out_of.end(), is_here)) return false;
  }
  return verdict_ != nullptr && record >= verdict_->first_record && record <= verdict_->last_record;
}

QueueOffset QueueView::end_of_known() const {
  const auto& first = verdict_->queue->first_not_kept;
  if (!first || verdict_->undispatched == 0) return verdict_->end;
  return first->at < verdict_->first_record
             ? verdict_->first
             : std::clamp(first->offset, verdict_->first, verdict_->end);
}

void QueueView::for_each_entry(QueueOffset from,
                               const std::function<bool(const QueueEntry&)>& visit) const {
  QueueOffset offset = std::max(from, range().min);
  if (offset >= range().max) return;
  const QueueVerdict& verdict = *verdict_;
  const ComparedQueue& queue = *verdict.queue;

  // The model's entries go before the stored ones.
  auto right = queue.unconfirmed.begin();
  const auto right_end =
      verdict.undispatched == 0
          ? right
          : std::partition_point(right, queue.unconfirmed.end(), [&](const QueueEntry& entry) {
              return entry.log_offset <= verdict.last_record;
            });
  right = std::partition_point(right, right_end, [&](const QueueEntry& entry) {
    return entry.log_offset < verdict.first_record || entry.next_offset() <= offset;
  });
  QueueCursor cursor(*queue.stored);
  std::int64_t slot = queue.stored->slot_of(offset);
  const auto first_stored = [&]() -> std::optional<QueueEntry> {
    for (; slot < queue.end_slot; slot = queue.stored->next_stored_slot(slot + 1)) {
      const QueueEntry entry = cursor.at(slot);
      if (entry.is_written() && !entry.is_blank() && entry.next_offset() > offset) return entry;
      if (right != right_end && right->queue_offset <= offset) break;
    }
    return std::nullopt;
  };
  for (const QueueOffset known = end_of_known(); offset < known;) {
    std::optional<QueueEntry> entry = first_stored();
    if (right != right_end && (!entry || right->queue_offset <= entry->queue_offset))
      entry = *right++;
    if (!entry || entry->queue_offset >= known) break;
    if (!visit(*entry)) return;
    offset = std::max(entry->next_offset(), offset + 1);
  }
  if (end_of_known() == verdict.end) return;

  const LogRange rest{
      frame_start(source_.log, std::max(queue.first_not_kept.value().at, verdict.first_record)),
      verdict.last_record + 1};
  source_.for_each_batch(rest, [&](const DispatchBatch& batch) {
    const auto requests = batch.queue_requests();
    return std::all_of(requests.begin(), requests.end(), [&](const auto& request) {
      if (!QueueRef::Equal()(batch.queue_of(request), queue.key)) return true;
      QueueEntry entry = request.entry;
      if (!queue.is_batch) entry.batch_size = 1;
      return entry.next_offset() <= offset || visit(entry);
    });
  });
}

std::optional<QueueEntry> QueueView::entry_at(QueueOffset offset) const {
  std::optional<QueueEntry> found;
  for_each_entry(offset, [&](const QueueEntry& entry) {
    if (entry.queue_offset <= offset) found = entry;
    return false;
  });
  return found;
}

/// The offset after that message, and its store time.
std::optional<std::pair<QueueOffset, Timestamp>> QueueView::first_intact(QueueOffset from) const {
  std::optional<std::pair<QueueOffset, Timestamp>> found;
  RecordReader records(source_.log);
  for_each_entry(from, [&](const QueueEntry& entry) {
    const RecordView* record = records.at(entry.log_offset);
    if (record != nullptr) found = {entry.next_offset(), record->store_timestamp()};
    return !found;
  });
  records.confirm();
  return found;
}

std::optional<Timestamp> QueueView::time_at(QueueOffset from) const {
  const auto found = first_intact(from);
  return found ? std::optional(found->second) : std::nullopt;
}

QueueOffset QueueView::offset_at_time(Timestamp time) const {
  if (verdict_ == nullptr) return {};
  const QueueOffset known = end_of_known();
  QueueOffset low = verdict_->first;
  for (QueueOffset high = known; low < high;) {
    // Offsets whose records are lost go with the next one that can be read.
    const QueueOffset middle = low + (high - low) / 2;
    const auto found = first_intact(middle);
    if (found && found->second < time) {
      low = found->first;
    } else {
      high = middle;
    }
  }
  if (low < known) return low;
  QueueOffset first = verdict_->end;
  for_each_entry(low, [&](const QueueEntry& entry) {
    if (entry.store_timestamp >= time) first = entry.queue_offset;
    return entry.store_timestamp < time;
  });
  return first;
}

QueueViews::QueueViews(const Store& store, Reconciliation::Options options)
    : source_(store, for_readers(std::move(options))) {
  for (const Damage& span : source_.facts.spans) store.warn(describe(span, source_.log));
  if (const auto& tail = source_.facts.torn_tail) store.warn(describe(*tail, source_.log));
}

std::set<std::int32_t> QueueViews::queue_ids(const std::string& topic) const {
  std::set<std::int32_t> ids = source_.topics.queue_ids(topic);
  const auto& all = source_.queues;
  for (auto queue =
           std::partition_point(all.begin(), all.end(),
                                [&](const QueueVerdict& one) { return one.key().topic < topic; });
       queue != all.end() && queue->key().topic == topic; ++queue) {
    if (!queue->is_deleted && is_possible(queue->key())) ids.insert(queue->key().queue_id);
  }
  return ids;
}

}  // namespace mqstore
