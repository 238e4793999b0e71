#include "libstore/verify/history_evidence.hpp"

#include <algorithm>

#include "libstore/inspect/log_difference.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kRecordsWeighed = 1000, kRecordsPerOddOne = 10;
constexpr int kEntriesAskedPerQueue = 8, kEntriesAsked = 64;

std::optional<bool> majority_of(int balance) {
  return balance == 0 ? std::nullopt : std::optional(balance > 0);
}

}  // namespace

void HistoryEvidence::add(const RecordView& record, bool has_stand_in) {
  if (++records_ > kRecordsWeighed) return;
  if (hosts_.empty() || hosts_.back() != record.store_host()) {
    hosts_.emplace_back(record.store_host());
  }
  if (has_stand_in) return;
  sizes_[record.log_offset()] = record.size();
  if (record.is_queued()) {
    FirstOfQueue& first =
        queues_
            .try_emplace({std::string(record.topic()), record.queue_id()},
                         FirstOfQueue{record.log_offset(), record.queue_offset(), bytes_})
            .first->second;
    if (bounded(record.queue_offset()) - first.records_in_row == bounded(first.offset))
      ++first.records_in_row;
  }
  bytes_ += record.size();
}

std::optional<bool> HistoryEvidence::agrees_with_entries() const {
  if (sizes_.empty()) return std::nullopt;
  const LogOffset begin = sizes_.begin()->first;
  const LogOffset end = sizes_.rbegin()->first + sizes_.rbegin()->second;
  int balance = 0, asked = 0;
  for (const QueueVerdict& queue : found_.queues) {
    if (asked >= kEntriesAsked) break;
    const QueueEntries& stored = queue.stored();
    if (stored.end_slot() == stored.first_slot()) continue;
    const std::int64_t first = stored.first_slot_from(begin);
    const std::int64_t until = std::min(stored.end_slot(), first + kEntriesAskedPerQueue);
    for (std::int64_t slot = first; slot < until; ++slot) {
      const QueueEntry entry = stored.entry(slot);
      if (!entry.is_written() || entry.log_offset < begin || entry.log_offset >= end) break;
      // An entry that points between the records may lead to one that is damaged there.
      const auto& [at, size] = *std::prev(sizes_.upper_bound(entry.log_offset));
      if (entry.log_offset >= at + size) continue;
      balance += entry.log_offset == at && entry.size == size ? 1 : -1;
      ++asked;
    }
  }
  return majority_of(balance);
}

std::int64_t HistoryEvidence::bytes_absent(LogOffset after, LogOffset before) const {
  const LogFacts& facts = found_.facts;
  return facts.bytes_lost_between(after, before) +
         std::max<std::int64_t>(std::min(before, facts.start) - after, 0) +
         std::max<std::int64_t>(before - facts.end, 0);
}

int HistoryEvidence::vote_on(const QueueKey& queue, const FirstOfQueue& first) const {
  // Any queue may start again at 0, as its topic may have been deleted and made again.
  if (first.offset.value <= 0 || !found_.model || first.at >= found_.commit_point) return 0;
  const QueueVerdict* verdict = find_verdict(std::span(found_.queues), queue);
  const Run *before = nullptr, *after = nullptr;
  for (const Run& run :
       verdict != nullptr ? std::span(verdict->queue->runs) : std::span<const Run>()) {
    if (run.first.at < first.at) before = &run;
    if (run.first.at > first.at && after == nullptr) after = &run;
  }
  const std::int64_t room =
      bytes_absent(before != nullptr ? before->last.at : LogOffset{}, first.at) -
      first.bytes_before;
  const std::int64_t most_absent =
      std::max<std::int64_t>(room, 0) / static_cast<std::int64_t>(record_layout::kMinBytes);
  const bool may_have_started = first.offset.value <= most_absent;
  if (before != nullptr) {
    if (first.offset < before->end) return may_have_started ? 0 : -1;
    return first.offset - before->end <= most_absent || verdict->queue->is_batch ? 1 : -1;
  }
  if (after == nullptr) return may_have_started ? 0 : -1;
  if (after->first.offset.value == 0) return 0;
  return after->first.offset > first.offset ? 1 : -1;
}

std::optional<bool> HistoryEvidence::agrees_with_neighbours() const {
  if (!found_.facts.last) return {};
  int balance = 0, odd_records = 0;
  for (const auto& [queue, first] : queues_) {
    const int vote = vote_on(queue, first);
    // A record whose header has left this queue makes the next one seem to skip an offset.
    const auto has_left_it = [&, &own = queue, &next = first](const auto& other) {
      return other.second.at < next.at && bounded(other.second.offset) + 1 == next.offset &&
             (other.first.topic == own.topic || other.first.queue_id == own.queue_id) &&
             find_verdict(std::span(found_.queues), other.first) == nullptr;
    };
    if (vote < 0 && std::any_of(queues_.begin(), queues_.end(), has_left_it)) continue;
    balance += vote;
    if (vote < 0) odd_records += first.records_in_row;
  }
  // A flipped header makes a queue of its own, which must not outvote those that do not tell.
  const bool are_few = (odd_records <= kFewRecords && records_ >= odd_records + kFewRecords) ||
                       odd_records * kRecordsPerOddOne < std::min(records_, kRecordsWeighed);
  if (balance < 0 && are_few) return {};
  return majority_of(balance);
}

bool has_one_history(const Reconciliation& reconciled) {
  const auto is_at_odds = [](const QueueVerdict& one) {
    return one.conflicting > 0 || one.disorder.has_value();
  };
  return reconciled.corrections.empty() &&
         std::none_of(reconciled.queues.begin(), reconciled.queues.end(), is_at_odds);
}

bool HistoryEvidence::has_same_host() const {
  RecordReader reader(found_.log);
  const auto& last = found_.facts.last;
  const RecordView* record = last ? reader.at(last->at) : nullptr;
  return record != nullptr &&
         std::find(hosts_.begin(), hosts_.end(), record->store_host()) != hosts_.end();
}

std::vector<Probe> records_before(const CommitLog& log, LogOffset at) {
  std::vector<Probe> before;
  for (std::int64_t back = 4 * kKiB; before.size() < 2; back *= 16) {
    before.clear();
    Scanner scanner(log, at - back, at);
    for (auto step = scanner.seek() ? scanner.next() : Scanner::Step::end;
         step != Scanner::Step::end; step = scanner.next()) {
      if (step != Scanner::Step::record || scanner.record().log_offset() >= at) continue;
      if (before.size() == 2) before.erase(before.begin());
      before.push_back({scanner.record().log_offset(), scanner.record().store_timestamp()});
    }
    if (at - back <= log.start() || back > kGiB) break;
  }
  return before;
}

std::pair<Timestamp, Timestamp> times_around(const CommitLog& log, LogSpan gap) {
  Timestamp earliest = INT64_MIN, latest = INT64_MAX;
  if (const auto before = records_before(log, gap.begin); before.size() == 2) {
    earliest = std::min(before[0].time, before[1].time);
  }
  if (const auto next = gap.end == kNoLimit ? std::nullopt : probe(log, gap.end)) {
    const auto second = probe(log, next->position + 1);
    if (second) latest = std::max(next->time, second->time);
  }
  return {earliest, latest};
}

std::vector<LogSpan> find_fillers(const Reconciliation& reconciled, LogSpan segment) {
  std::int64_t repaired = reconciled.facts.bytes_lost_between(segment.begin, segment.end);
  for (const Damage& span : reconciled.facts.spans_between(segment.begin, segment.end)) {
    repaired -= span.end - span.begin;
  }
  std::vector<LogSpan> fillers;
  Scanner scanner(reconciled.log, segment.begin, segment.end);
  if (repaired == 0 || !scanner.seek()) return fillers;
  LogOffset begin = kNoLimit;
  const auto close = [&](LogOffset at) {
    if (begin != kNoLimit) fillers.push_back({begin, std::min(at, segment.end)});
    begin = kNoLimit;
  };
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) {
      close(scanner.damage().begin);
    } else if (!scanner.record().marks_loss()) {
      close(scanner.record().log_offset());
    } else if (begin == kNoLimit) {
      begin = scanner.record().log_offset();
    }
  }
  close(scanner.position());
  return fillers;
}

Timestamp reserved_ms(const Store& store) {
  constexpr Timestamp kMsPerHour = 3'600'000;
  return kMsPerHour * store.settings().conf.int32("fileReservedTime").value_or(72);
}

bool has_odd_times(const RecordView& record) {
  constexpr Timestamp kMostApartMs = 30 * 24 * Timestamp{3'600'000};
  const Timestamp born = record.born_timestamp(), stored = record.store_timestamp();
  return born <= 0 || stored <= 0 || std::abs(stored - born) > kMostApartMs;
}

bool is_other_form(const RecordView& a, const RecordView& b) {
  return is_same_message(a, b) || (a.size() == b.size() && a.body_crc() == b.body_crc() &&
                                   has_odd_times(a) != has_odd_times(b));
}

}  // namespace mqstore
