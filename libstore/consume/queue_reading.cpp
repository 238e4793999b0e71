#include "libstore/consume/queue_reading.hpp"

#include "formats/failure.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/search/stored_message.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kLeastEntriesExamined = 800;  // The broker's.

/// Sets status and next offset if `offset` cannot be pulled from, in the broker's order of tests.
bool is_out_of_range(QueueOffset offset, PullResult& result) {
  const auto [min, max] = result.range;
  const auto answer = [&result](PullStatus status, QueueOffset next) {
    result.status = status;
    result.next_offset = next;
    return true;
  };
  if (max.value == 0) return answer(PullStatus::no_message_in_queue, {});
  if (offset < min) return answer(PullStatus::offset_too_small, min);
  if (offset == max) return answer(PullStatus::offset_overflow_one, offset);
  if (offset > max) return answer(PullStatus::offset_overflow_badly, max);
  return false;
}

}  // namespace

PullResult pull(const ConsumeQueue& queue, QueueRange range, const CommitLog& log,
                QueueOffset offset, std::size_t max_messages) {
  PullResult result{PullStatus::no_matched_message, offset, range};
  if (is_out_of_range(offset, result)) return result;
  const std::int64_t first = queue.slot_of(offset);
  if (const std::int64_t present = queue.next_slot_in_files(first); present != first) {
    return {PullStatus::offset_found_null, queue.offset_of(present), result.range};
  }

  QueueCursor cursor(queue);
  RecordReader records(log);
  const auto most_examined = std::max<std::size_t>(kLeastEntriesExamined, max_messages);
  for (std::int64_t slot = first;
       slot < queue.end_slot() && result.messages.size() < max_messages &&
       static_cast<std::size_t>(slot - first) < most_examined;
       ++slot) {
    const QueueEntry entry = cursor.at(slot);
    if (entry.is_written() && !entry.is_blank()) {
      const RecordView* record = records.at(entry.log_offset);
      if (record != nullptr) {
        result.messages.push_back(to_message(*record));
      } else if (records.defect() == Defect::missing_segment) {
        result.status = PullStatus::message_was_removing;
      } else if (result.messages.empty()) {
        fail(ErrorKind::damaged,
             "queue offset {} leads to {}, at log offset {}; run 'mqstore verify'",
             entry.queue_offset.value, describe(records.defect()), entry.log_offset.value);
      } else {
        break;
      }
    }
    result.next_offset = std::max(result.next_offset, entry.next_offset());
  }
  records.confirm();
  if (!result.messages.empty()) result.status = PullStatus::found;
  return result;
}

std::int64_t first_slot_at_time(const ConsumeQueue& queue, const CommitLog& log, Timestamp time) {
  RecordReader records(log);
  std::int64_t low = queue.first_slot_from(log.start()), high = queue.end_slot();
  while (low < high) {
    // Entries whose records are lost go with the next one that can be read.
    const std::int64_t middle = low + (high - low) / 2;
    QueueCursor cursor(queue);
    const RecordView* record = nullptr;
    std::int64_t after = middle;
    while (record == nullptr && after < high) {
      const QueueEntry entry = cursor.at(after);
      if (entry.is_written() && !entry.is_blank()) record = records.at(entry.log_offset);
      after = record != nullptr ? after + 1 : queue.next_slot_in_files(after + 1);
    }
    if (record != nullptr && record->store_timestamp() < time) {
      low = after;
    } else {
      high = middle;
    }
  }
  records.confirm();
  return low;
}

}  // namespace mqstore
