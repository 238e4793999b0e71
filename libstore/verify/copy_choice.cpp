#include "libstore/verify/copy_choice.hpp"

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/verify/history_evidence.hpp"

// The first of these that differs between two copies decides:
//
// 1. Fewer objections from the store's queues and indexes, then more agreements.
// 2. Fewer flaws that no broker writes: times out of order, stray bytes in the text.
// 3. More sources that have these very bytes.
// 4. Damage does not begin at the copy's end, where the two differ.
// 5. More of its bytes are left in the store's damaged record.
// 6. For a record that the store lacks, fewer fields that differ from both neighbours'.
namespace mqstore {
namespace {

constexpr std::size_t kTailBytes = 4;
/// In a DLedger header, between the position and the length. They are always zeros.
constexpr std::int64_t kUncheckedAt = dledger::kPositionAt + 8;

bool has_stray_bytes(std::string_view text) {
  return !is_utf8(text) || std::any_of(text.begin(), text.end(),
                                       [](char c) { return c == 0 || (c > '\x02' && c < '\t'); });
}

}  // namespace

CopyChoice::Neighbour::Neighbour(const RecordCopy& copy)
    : end(copy.record.end()),
      time(copy.record.store_timestamp()),
      index(copy.entry_field(dledger::kIndexAt)),
      term(copy.entry_field(dledger::kTermAt)),
      born_host(copy.record.born_host()),
      store_host(copy.record.store_host()),
      numbers{copy.record.flag(), copy.record.sys_flag(), copy.record.reconsume_times(),
              copy.record.prepared_offset()} {}

void CopyChoice::start_at(LogOffset at) {
  previous_.reset();
  const auto before = records_before(survey_.log, at);
  RecordReader reader(survey_.log);
  if (const auto copy = before.empty() ? std::nullopt : copy_at(reader, before.back().position)) {
    previous_.emplace(*copy);
  }
}

void CopyChoice::note_taken(const RecordCopy& copy) {
  previous_.emplace(copy);
  const QueueRef queue(copy.record.topic(), copy.record.queue_id());
  auto known = last_offsets_.find(queue);
  if (known == last_offsets_.end()) known = last_offsets_.try_emplace(queue.key()).first;
  if (copy.record.is_queued()) known->second = bounded(copy.record.queue_offset());
}

std::optional<CopyChoice::Neighbour> CopyChoice::next_of(const Candidate& candidate) const {
  RecordReader reader(candidate.source != nullptr ? candidate.source->log() : survey_.log);
  const auto next = copy_at(reader, record_start(reader.log(), candidate.copy.record.end()));
  return next ? std::optional(Neighbour(*next)) : std::nullopt;
}

/// Indexes rise by one and terms never fall. Where the neighbours contradict each other, one of
/// them is at fault.
bool CopyChoice::breaks_dledger_order(const Candidate& candidate) const {
  if (!candidate.copy.is_dledger || !previous_) return false;
  const Neighbour self(candidate.copy);
  const auto follows = [](const Neighbour& earlier, const Neighbour& later, LogOffset begin) {
    const std::int64_t most_between = (begin - earlier.end) / dledger::kHeaderBytes;
    return later.term >= earlier.term && earlier.index >= 0 && later.index > earlier.index &&
           later.index - earlier.index <= most_between + 1;
  };
  const bool fits_previous = follows(*previous_, self, candidate.copy.place().begin);
  if (fits_previous && self.term == previous_->term) return false;
  const auto next = next_of(candidate);
  if (!next) return !fits_previous;
  return follows(*previous_, *next, self.end) && !(fits_previous && follows(self, *next, self.end));
}

int CopyChoice::count_flaws(const Candidate& candidate) {
  const RecordCopy& copy = candidate.copy;
  const RecordView& record = copy.record;
  const auto next = next_of(candidate);
  const auto last = last_offsets_.find(QueueRef(record.topic(), record.queue_id()));
  const bool is_in_line =
      evidence_.adjoins_in_queue(record) ||
      (last != last_offsets_.end() && last->second + 1 == record.queue_offset());
  const auto correction = survey_.corrections.find(record.log_offset());
  const bool is_corrected = correction != survey_.corrections.end() &&
                            correction->second.kind == Correction::Kind::rewrite &&
                            with_fields(record, correction->second.right) != record.bytes();
  const std::array flaws{
      has_odd_times(record),
      previous_ && record.store_timestamp() < previous_->time,
      next && record.store_timestamp() > next->time,
      has_stray_bytes(record.topic()),
      has_stray_bytes(record.properties()),
      record.is_queued() ? !is_in_line : record.queue_offset().value != 0,
      is_corrected,
      copy.is_dledger &&
          !all_zero(copy.bytes().substr(kUncheckedAt, dledger::kLengthAt - kUncheckedAt)),
  };
  return static_cast<int>(std::count(flaws.begin(), flaws.end(), true));
}

int CopyChoice::count_unusual(const Candidate& candidate) const {
  const Neighbour self(candidate.copy);
  const auto next = next_of(candidate);
  const auto is_unusual = [&](const auto& field_of) {
    return (!previous_ || field_of(*previous_) != field_of(self)) &&
                   (!next || field_of(*next) != field_of(self))
               ? 1
               : 0;
  };
  int count = is_unusual([](const Neighbour& one) { return one.born_host; }) +
              is_unusual([](const Neighbour& one) { return one.store_host; });
  for (std::size_t i = 0; i < self.numbers.size(); ++i) {
    count += is_unusual([i](const Neighbour& one) { return one.numbers.at(i); });
  }
  return count;
}

const CopyChoice::Candidate* CopyChoice::choose(std::span<const Candidate> candidates) {
  const auto count_equal = [&](const Candidate& one) {
    return std::count_if(candidates.begin(), candidates.end(), [&](const Candidate& other) {
      return other.copy.bytes() == one.copy.bytes();
    });
  };
  const bool has_own = candidates.front().source == nullptr;
  const auto merit_of = [&](const Candidate& one) {
    const auto tail_of = [](const Candidate& any) {
      return any.copy.bytes().substr(any.copy.bytes().size() - kTailBytes);
    };
    const bool may_be_torn =
        !next_of(one) && std::any_of(candidates.begin(), candidates.end(), [&](const auto& other) {
          return tail_of(other) != tail_of(one);
        });
    const std::int64_t surviving = has_own ? 0 : evidence_.count_surviving_bytes(one.copy);
    return std::tuple(-one.fit.objections, one.fit.agreements, one.fit.is_same_message,
                      -count_flaws(one), count_equal(one), !may_be_torn,
                      4 * surviving > one.copy.record.size() ? surviving : 0,
                      has_own ? 0 : -count_unusual(one));
  };

  const Candidate* best = nullptr;
  rival_ = nullptr;
  for (const Candidate& one : candidates) {
    if (one.fit.is_ruled_out() || breaks_dledger_order(one)) continue;
    if (best != nullptr && best->copy.bytes() == one.copy.bytes()) continue;
    const auto order =
        best == nullptr ? std::strong_ordering::greater : merit_of(one) <=> merit_of(*best);
    if (std::is_gteq(order)) rival_ = std::is_eq(order) ? &one : nullptr;
    if (std::is_gt(order)) best = &one;
  }
  return best;
}

}  // namespace mqstore
