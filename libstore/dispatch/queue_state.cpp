#include "libstore/dispatch/queue_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/dispatch_facts.hpp"

namespace mqstore {
namespace {

/// A differing tags code is left alone if it may be right, such as an ext address or a due time
/// under other delay levels. A write that stopped at a page boundary leaves its end zero,
/// and the first half of a negative hash would then pass for an ext address.
bool is_complete(const QueueEntry& found, const QueueEntry& wanted) {
  constexpr std::int64_t kHalfOfNegativeHash = ~std::int64_t{UINT32_MAX};
  const bool torn_code = found.tags_code != wanted.tags_code &&
                         found.tags_code >= kHalfOfNegativeHash &&
                         static_cast<std::int32_t>(found.tags_code) == 0;
  return found.log_offset == wanted.log_offset && found.size == wanted.size && !torn_code &&
         found.next_offset() == wanted.next_offset();
}

}  // namespace

QueueState::QueueState(QueueKey key, ConsumeQueue existing, std::optional<QueueWriter> writer,
                       Shared& shared)
    : key_(std::move(key)),
      existing_(std::move(existing)),
      writer_(std::move(writer)),
      shared_(shared) {
  find_last_real_entry();
}

std::optional<QueueOffset> QueueState::offset_of_record(const QueueEntry& entry) {
  const RecordView* record = entry.is_written() ? shared_.records.at(entry.log_offset) : nullptr;
  if (record == nullptr || record->size() != entry.size || !record->is_queued())
    return std::nullopt;
  std::optional<QueueOffset> offset;
  const auto consider = [&](std::string_view topic, std::int32_t id, QueueOffset at) {
    if (id == key_.queue_id && topic == key_.topic && offset != entry.queue_offset) offset = at;
  };
  consider(record->topic(), record->queue_id(), record->queue_offset());
  for_each_fan_out(*record, DispatchProperties(record->properties()), consider);
  // Half an entry reads as pointing at the log's first record, which may be of the same size.
  if (entry.log_offset.value == 0 && offset != entry.queue_offset) return std::nullopt;
  return offset;
}

void QueueState::find_last_real_entry() {
  for (std::int64_t slot = existing_.end_slot(); slot-- > existing_.first_slot();) {
    if (existing_.next_slot_in_files(slot) != slot) {  // Skip a missing file.
      slot -= slot % existing_.slots_per_file();
      continue;
    }
    const QueueEntry entry = existing_.entry(slot);
    const bool expired = entry.is_written() && entry.log_offset < shared_.records.log().start();
    if (entry.is_blank() || (!expired && !offset_of_record(entry))) continue;
    next_slot_ = existing_end_ = slot + 1;
    next_offset_ = entry.next_offset();
    last_record_ = last_existing_record_ = entry.log_offset;
    return;
  }
  // With no entry left, a file's name may still say where the queue stands.
  if (kind() == QueueKind::simple) next_offset_ = {next_slot_ = existing_.first_slot()};
}

/// A broker's recovery takes zeros before a file's first entry for the end of the queue.
void QueueState::fill_head_of_file(std::int64_t slot) {
  if (kind() != QueueKind::simple) return;
  for (std::int64_t head = slot - slot % existing_.slots_per_file(); head < slot; ++head) {
    if (!has_entries() || !cursor_.at(head).is_written()) put(head, kBlankEntry);
  }
}

[[gnu::noinline]] bool QueueState::place(const QueueEntry& wanted) {
  cursor_.limit_block(shared_.read_block_bytes);
  if (!problem_.empty()) return false;
  if (wanted.queue_offset.value < 0 || wanted.queue_offset.value >= kMaxQueueOffset) {
    stop(fmt::format("the record at log offset {} claims queue offset {}", wanted.log_offset.value,
                     wanted.queue_offset.value));
    return false;
  }
  const bool is_first = !std::exchange(was_offered_, true);
  if (last_existing_record_ && wanted.log_offset <= *last_existing_record_) {
    if (is_first && kind() == QueueKind::batch)
      batch_slot_ = existing_.first_slot_from(wanted.log_offset);
    const std::int64_t slot = batch_slot_ ? (*batch_slot_)++ : wanted.queue_offset.value;
    if (slot >= existing_end_) return false;  // From before the topic was deleted and made again.
    if (is_first && shared_.records.log().start().value > 0) fill_head_of_file(slot);
    return reconcile(slot, wanted);
  }
  if (wanted.queue_offset != next_offset_) return add_out_of_turn(wanted);
  append(next_slot_, wanted);
  return true;
}

bool QueueState::reconcile(std::int64_t slot, const QueueEntry& wanted) {
  reconciled_slot_ = slot;
  const QueueEntry found = cursor_.at(slot);
  if (is_complete(found, wanted)) return false;
  const auto other = found.log_offset == wanted.log_offset ? std::nullopt : offset_of_record(found);
  if (!other) {
    put(slot, wanted);
    return true;
  }
  // A later record with the same offset has replaced this one, as when a topic is made again.
  if (*other != found.queue_offset || found.log_offset < wanted.log_offset) {
    stop(fmt::format("entry {} points at log offset {}, but its record is at {}",
                     wanted.queue_offset.value, found.log_offset.value, wanted.log_offset.value));
  } else if (batch_slot_) {
    --*batch_slot_;
  }
  return false;
}

bool QueueState::add_out_of_turn(const QueueEntry& wanted) {
  const bool is_all_ours = !last_existing_record_;
  if (is_all_ours && (!has_entries() || wanted.queue_offset.value == 0)) {
    // The queue's head has expired, or the topic was deleted and made again.
    if (writer_ && (has_entries() || !existing_.files().links().empty())) writer_->remove_files();
    last_record_.reset();
    const std::int64_t slot = kind() == QueueKind::simple ? wanted.queue_offset.value : 0;
    fill_head_of_file(slot);
    append(slot, wanted);
    return true;
  }
  stop(wanted.queue_offset > next_offset_
           ? fmt::format("there is a gap: the log has no records for offsets {} to {}",
                         next_offset_.value, wanted.queue_offset.value - 1)
           : fmt::format("the record at log offset {} repeats queue offset {}",
                         wanted.log_offset.value, wanted.queue_offset.value));
  return false;
}

std::int64_t QueueState::trim() {
  if (!problem_.empty()) return 0;
  const auto& files = existing_.files().links();
  const std::int64_t stale = std::max<std::int64_t>(existing_.content_end_slot() - next_slot_, 0);
  const bool has_unsized_file = !files.empty() && files.back().size == 0;
  if (writer_ && (stale > 0 || has_unsized_file)) writer_->cut(next_slot_);
  return stale;
}

void QueueState::flush() {
  if (writer_) writer_->flush();
}

}  // namespace mqstore
