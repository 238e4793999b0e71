#include "libstore/verify/record_evidence.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "formats/dispatch_facts.hpp"
#include "formats/topic_names.hpp"
#include "libstore/reconcile/stand_in_entry.hpp"
#include "libstore/verify/history_evidence.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kKeysPerBlock = 2048, kUnitBlockBytes = 4 * kKiB;
/// An entry that points further than this from its record is garbage.
constexpr std::int64_t kFurthestEntry = 1024 * kGiB;

/// A broker that cuts its log leaves the index as it is, with the keys of the old history.
bool has_keys_of_one_history(const IndexFacts& facts) {
  return facts.unchecked.empty() && facts.repeated_entries == 0 &&
         (facts.lacks_only_at_end || facts.records_lacking_keys <= kFewRecords);
}

bool is_earlier_key(const IndexEntry& a, const IndexEntry& b) {
  return a.log_offset < b.log_offset;
}

/// The stand-in itself may have been damaged since. One without a tag has no room for an id.
bool seems_of_stand_in(const QueueEntry& entry, std::string_view topic) {
  constexpr std::size_t kIdBytes = 40;
  return is_of_stand_in(entry, topic) || topic == topic_name::kHalfOp ||
         (entry.tags_code == 0 && static_cast<std::size_t>(entry.size) <
                                      record_layout::kMinBytes + topic.size() + kIdBytes);
}

}  // namespace

RecordEvidence::RecordEvidence(const Survey& survey)
    : survey_(survey), log_(survey.log), trusts_keys_(has_keys_of_one_history(survey.index_facts)) {
  for (const QueueVerdict& verdict : survey.queues) {
    const std::string& topic = verdict.key().topic;
    stand_in_keys_.insert(index_hash(java_hash("T#", index_seed(topic)),
                                     topic == topic_name::kHalfOp ? "d" : kLostTag));
    const QueueEntries& stored = verdict.stored();
    queues_.try_emplace(
        verdict.key(),
        Queue{&verdict, QueueCursor(stored, std::min(4 * kKiB, survey.model.value().block_bytes())),
              0, LogOffset{-1}});
  }
  if (const auto& directory = survey.store.dledger_directory()) {
    units_.emplace(std::vector{*directory / "index"}, dledger::kUnitBytes, dledger::kUnitBytes,
                   survey.store.read_errors());
  }
}

RecordEvidence::Queue* RecordEvidence::queue_of(const RecordView& record) {
  const auto found = queues_.find(QueueRef(record.topic(), record.queue_id()));
  if (!record.is_queued() || found == queues_.end()) return nullptr;
  Queue& queue = found->second;
  if (queue.begins.value < 0) {
    const QueueEntries& stored = queue.verdict->stored();
    const QueueEntry first = stored.entry(0);
    queue.begins = std::max(queue.verdict->remade_after + 1,
                            first.is_written() ? first.log_offset : LogOffset{});
  }
  return &queue;
}

void RecordEvidence::ask_queue(const RecordView& record, bool is_filled, RecordFit& fit) {
  Queue* queue = queue_of(record);
  const QueueOffset offset = bounded(record.queue_offset());
  if (queue == nullptr || queue->verdict->is_deleted || offset.value < 0) return;
  const QueueVerdict& verdict = *queue->verdict;
  const QueueEntries& stored = verdict.stored();
  const LogOffset at = record.log_offset();
  const bool is_next = stored.kind() == QueueKind::batch && queue->next_slot < stored.end_slot() &&
                       queue->cursor.at(queue->next_slot).queue_offset == offset;
  const std::int64_t slot = is_next ? queue->next_slot : stored.slot_of(offset);
  queue->next_slot = slot + 1;
  const QueueEntry entry = slot >= stored.first_slot() && slot < stored.end_slot()
                               ? queue->cursor.at(slot)
                               : QueueEntry{};
  const RecordView* there = entry.is_written() && (is_filled || entry.log_offset != at)
                                ? log_.at(entry.log_offset)
                                : nullptr;
  if (there != nullptr && there->is_from_repair()) {
    fit.stand_in = entry.log_offset;
    return;
  }
  if (entry.log_offset == at && entry.size == record.size() &&
      entry.tags_code != java_hash(kLostTag)) {
    const std::int64_t tags_code =
        queue_entry_for(record, DispatchProperties(record.properties()), {}).tags_code;
    const bool has_tags = entry.tags_code == tags_code || entry.tags_code == 0 ||
                          survey_.model.value().trusts_tags_code(*verdict.queue, entry);
    ++(has_tags ? fit.agreements : fit.objections);
    return;
  }
  if (at < queue->begins || verdict.disorder || verdict.conflicting > kFewRecords) return;
  if (entry.is_written() && !entry.is_blank()) {
    const auto repeats = [&](std::int64_t other) {
      return other >= stored.first_slot() && other < stored.end_slot() &&
             queue->cursor.at(other).log_offset == entry.log_offset;
    };
    if ((there == nullptr && seems_of_stand_in(entry, record.topic())) || repeats(slot - 1) ||
        (there == nullptr && repeats(slot + 1))) {
      fit.stand_in = entry.log_offset;
      return;
    }
    // An entry that leads to another offset's record is no evidence: the queue may have shifted.
    const bool is_plausible =
        there != nullptr ? there->queue_offset() == offset
                         : entry.size >= static_cast<std::int32_t>(record_layout::kMinBytes) &&
                               entry.size < survey_.segment_bytes &&
                               std::abs(entry.log_offset - at) < kFurthestEntry;
    fit.objections += is_plausible ? 1 : 0;
    fit.is_other_message |= is_plausible && there != nullptr;
    return;
  }
  const auto& runs = verdict.queue->runs;
  const auto after = std::partition_point(runs.begin(), runs.end(),
                                          [&](const Run& run) { return run.first.at <= at; });
  const bool is_given_later = after != runs.end() && after->records > kFewRecords &&
                              after->first.offset.value > 0 && after->first.offset <= offset;
  fit.objections += is_given_later && !is_filled ? 1 : 0;
}

void RecordEvidence::ask_light_queues(const RecordView& record, RecordFit& fit) {
  for_each_fan_out(record, DispatchProperties(record.properties()),
                   [&](std::string_view name, std::int32_t queue_id, QueueOffset offset) {
                     const auto found = queues_.find(QueueRef(name, queue_id));
                     if (found == queues_.end() || offset.value < 0 ||
                         offset.value >= found->second.verdict->stored().end_slot()) {
                       return;
                     }
                     const QueueEntry entry = found->second.cursor.at(offset.value);
                     if (entry.log_offset == record.log_offset() && entry.size == record.size()) {
                       ++fit.agreements;
                     }
                   });
}

void RecordEvidence::load_keys(LogOffset at) {
  keys_.clear();
  keys_cover_ = {at, kNoLimit};
  const IndexGeometry geometry = survey_.index.require_geometry();
  for (const IndexFile& file : survey_.index.files()) {
    const std::int64_t end = file.header.next_entry;
    if (file.size != geometry.file_bytes() || end > geometry.entries ||
        file.header.end_offset < at) {
      continue;
    }
    const IndexFileReader reader(file, geometry);
    std::int64_t first = 1;
    for (std::int64_t last = end; first < last;) {
      const std::int64_t middle = std::midpoint(first, last);
      if (reader.entry(middle).log_offset < at) {
        first = middle + 1;
      } else {
        last = middle;
      }
    }
    reader.for_each_entry(first, std::min(end, first + kKeysPerBlock), [&](const IndexEntry& key) {
      keys_.push_back(key);
      return true;
    });
    // Else a record's keys may go on in the next file.
    if (std::ssize(keys_) >= kKeysPerBlock) {
      keys_cover_.end = std::max(at + 1, keys_.back().log_offset);
      break;
    }
  }
  // After a cut that the gap hides, the keys of both histories are there.
  std::stable_sort(keys_.begin(), keys_.end(), is_earlier_key);
}

void RecordEvidence::ask_key_index(const RecordView& record, RecordFit& fit) {
  const LogOffset at = record.log_offset();
  if (!trusts_keys_ || record.is_rollback()) return;
  if (at < keys_cover_.begin || at >= keys_cover_.end) load_keys(at);
  const auto [first, last] =
      std::equal_range(keys_.begin(), keys_.end(), IndexEntry{.log_offset = at}, is_earlier_key);
  const std::span known(first, last);
  // Zeroed entries look like those of the log's first record.
  if (known.empty() || known.front().hash == 0) return;
  if (known.size() == 1 && stand_in_keys_.contains(known.front().hash)) return;
  const DispatchProperties properties(record.properties());
  const std::int32_t seed = index_seed(record.topic());
  std::size_t count = 0;
  bool has_first = false, has_all = true, is_one_bit_off = false;
  for_each_key(properties, [&](std::string_view key) {
    const std::int32_t hash = index_hash(seed, key);
    const bool is_known = std::any_of(known.begin(), known.end(),
                                      [&](const IndexEntry& one) { return one.hash == hash; });
    is_one_bit_off |=
        !is_known && std::any_of(known.begin(), known.end(), [&](const IndexEntry& one) {
          return std::has_single_bit(static_cast<std::uint32_t>(one.hash ^ hash));
        });
    if (count == 0) has_first = is_known;
    has_all &= is_known || count >= known.size();
    ++count;
  });
  // With no keys, those are the hashes of tags. One wrong bit may be the index's own.
  if (count == 0 || is_one_bit_off) return;
  ++(has_first && has_all ? fit.agreements : fit.objections);
  // A producer may send the same keys again, but not the same id.
  fit.is_same_message |= has_first && !properties.unique_key.empty();
  fit.is_other_message |= !has_first;
}

void RecordEvidence::ask_dledger_index(const RecordCopy& copy, RecordFit& fit) {
  const std::int64_t index = copy.entry_field(dledger::kIndexAt);
  if (!copy.is_dledger || !units_ || index < 0 || index > kMaxQueueOffset) return;
  const std::int64_t position = index * dledger::kUnitBytes, within = position % kUnitBlockBytes;
  if (unit_block_at_ != position - within) {
    unit_block_at_ = position - within;
    unit_block_.resize(kUnitBlockBytes);
    units_->read(unit_block_at_, unit_block_);
  }
  const char* unit = &unit_block_[within];
  if (load_be<std::int32_t>(unit) != dledger::kMagic ||
      load_be<std::int64_t>(unit + dledger::kUnitIndexAt) != index) {
    return;
  }
  const bool is_same =
      load_be<std::int64_t>(unit + dledger::kUnitTermAt) == copy.entry_field(dledger::kTermAt) &&
      load_be<std::int64_t>(unit + dledger::kUnitPositionAt) == copy.place().begin.value &&
      load_be<std::int32_t>(unit + dledger::kUnitSizeAt) == std::ssize(copy.bytes());
  ++(is_same ? fit.agreements : fit.objections);
  fit.is_other_message |= !is_same;
}

void RecordEvidence::ask_damaged_bytes(const RecordView& record, RecordFit& fit) {
  RecordView damaged;
  if (damaged.parse(log_.bytes_from(record.log_offset())) != Defect::none ||
      damaged.log_offset() != record.log_offset() || damaged.is_from_repair()) {
    return;
  }
  const bool has_crc = damaged.body_crc() == record.body_crc();
  const bool has_time = damaged.store_timestamp() == record.store_timestamp() ||
                        damaged.born_timestamp() == record.born_timestamp();
  fit.is_same_message |= has_crc && has_time && damaged.size() == record.size();
  if (damaged.size() != record.size() || (!has_time && !has_odd_times(damaged))) {
    fit.is_other_message = true;
    ++fit.objections;
  }
}

RecordFit RecordEvidence::weigh(const RecordCopy& copy, bool is_filled) {
  RecordFit fit;
  ask_queue(copy.record, is_filled, fit);
  ask_light_queues(copy.record, fit);
  ask_key_index(copy.record, fit);
  ask_dledger_index(copy, fit);
  ask_damaged_bytes(copy.record, fit);
  return fit;
}

std::int64_t RecordEvidence::count_surviving_bytes(const RecordCopy& copy) {
  const std::string_view bytes = copy.bytes();
  const std::string_view left = log_.bytes_from(copy.place().begin).substr(0, bytes.size());
  return std::inner_product(left.begin(), left.end(), bytes.begin(), std::int64_t{0}, std::plus(),
                            [](char a, char b) { return a == b && a != 0 ? 1 : 0; });
}

bool RecordEvidence::adjoins_in_queue(const RecordView& record) {
  const Queue* queue = queue_of(record);
  if (queue == nullptr) return false;
  const auto& runs = queue->verdict->queue->runs;
  const LogOffset at = record.log_offset();
  const QueueOffset offset = bounded(record.queue_offset());
  return std::any_of(runs.begin(), runs.end(), [&](const Run& run) {
    return (run.last.at < at && run.end == offset) ||
           (run.first.at > at && run.first.offset == offset + 1);
  });
}

RecordEvidence::EntryState RecordEvidence::entry_state(const RecordView& record) {
  Queue* queue = queue_of(record);
  if (queue == nullptr) return EntryState::unknown;
  const QueueEntries& stored = queue->verdict->stored();
  const QueueOffset offset = bounded(record.queue_offset());
  if (offset.value < 0 || offset >= stored.max_offset()) return EntryState::unknown;
  const bool is_simple = stored.kind() == QueueKind::simple;
  if (offset < stored.offset_of(stored.first_slot())) {
    return is_simple && queue->cursor.at(stored.first_slot()).is_blank() ? EntryState::never_made
                                                                         : EntryState::deleted;
  }
  const QueueEntry entry = queue->cursor.at(stored.slot_of(offset));
  if (is_simple && entry.is_blank()) return EntryState::never_made;
  return entry.log_offset == record.log_offset() && entry.size == record.size()
             ? EntryState::kept
             : EntryState::unknown;
}

}  // namespace mqstore
