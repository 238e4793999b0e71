#include "libstore/reconcile/log_facts.hpp"

#include <algorithm>

namespace mqstore {
namespace {

constexpr std::size_t kMostUnqueuedKept = 100'000;
constexpr double kOddTimeMs = 24 * 3600 * 1000.0;

template <typename Span>
std::span<const Span> overlapping(const std::vector<Span>& spans, LogOffset after,
                                  LogOffset before) {
  const auto first = std::partition_point(spans.begin(), spans.end(),
                                          [&](const Span& span) { return span.end <= after; });
  const auto last = std::partition_point(first, spans.end(),
                                         [&](const Span& span) { return span.begin < before; });
  return {first, last};
}

std::uint8_t traits_of(const RecordView& record) {
  const bool ipv6 = (record.sys_flag() & (sys_flag::kBornHostV6 | sys_flag::kStoreHostV6)) != 0;
  return static_cast<std::uint8_t>((record.is_v2() ? kV2 : 0) | (ipv6 ? kIpv6 : 0) |
                                   (record.has_property_crc() ? 0 : kNoPropertyCrc));
}

}  // namespace

RecordNote::RecordNote(const RecordView& record)
    : at(record.log_offset()),
      time(record.store_timestamp()),
      size(record.size()),
      traits(traits_of(record)),
      marks_loss(record.marks_loss()),
      is_erased(record.is_erased()),
      is_rollback(record.is_rollback()),
      is_queued(record.is_queued()),
      has_offset(record.queue_offset().value != 0) {}

void LogFacts::note_traits(const RecordNote& record) {
  if (record.at >= segment_end_) {
    segment_end_ = segment_end_of(record.at);
    segment_traits_ = 0;
  }
  if ((record.traits & ~segment_traits_) == 0) return;
  first_with_traits.push_back({record.at, messages, record.traits});
  segment_traits_ |= record.traits;
  traits |= record.traits;
}

void LogFacts::check_time(Timestamp next) {
  if (time_before_last_ && (last->time < *time_before_last_ || last->time > next)) {
    const auto far_from = [this](Timestamp other) {
      return std::abs(static_cast<double>(last->time) - static_cast<double>(other)) > kOddTimeMs;
    };
    if (*time_before_last_ <= next && far_from(next) && far_from(*time_before_last_) &&
        odd_times++ == 0) {
      first_odd_time = last->at;
    }
  }
  time_before_last_ = last->time;
}

/// A stretch reaches to the end of its segment, since a blank may follow, until a record ends it.
void LogFacts::note_repair(const RecordNote& record) {
  const bool follows_repair = last && last->marks_loss;
  if (follows_repair) {
    repaired_.back().end = record.marks_loss ? segment_end_ : record.at;
  } else {
    repaired_.push_back({record.at, segment_end_});
  }
}

void LogFacts::add(const RecordNote& record) {
  note_traits(record);
  if (record.marks_loss || (last && last->marks_loss)) note_repair(record);
  has_property_crc |= (record.traits & kNoPropertyCrc) == 0;
  if (last) {
    check_time(record.time);
    traits_before_last_ = last->traits;
  } else {
    for (DamagedSpan& span : spans) span.time = record.time;
  }
  last = record;
  latest_time = std::max(latest_time, record.time);
  if (record.marks_loss) {
    stand_ins += record.is_rollback ? 0 : 1;
    return;
  }
  ++(record.is_erased ? erased : messages);
  if (record.is_queued) return;
  std::vector<LogOffset>& unqueued = record.has_offset ? unqueued_with_offset : unqueued_at_zero;
  if (unqueued.size() < kMostUnqueuedKept) unqueued.push_back(record.at);
}

void LogFacts::add(const Damage& damage) {
  const DamagedSpan span{damage, messages, last ? last->time : 0};
  if (last && last->at + last->size == damage.begin &&
      (last->traits & ~traits_before_last_ & kNoPropertyCrc) != 0) {
    cut_property_crcs.push_back(last->at);
  }
  if (damage.is_torn_tail) {
    torn_tail = span;
  } else if (!spans.empty() && spans.back().end == damage.begin) {
    spans.back().end = damage.end;
    spans.back().has_read_error |= damage.has_read_error;
  } else {
    spans.push_back(span);
  }
}

std::span<const DamagedSpan> LogFacts::spans_between(LogOffset after, LogOffset before) const {
  return overlapping(spans, after, before);
}

std::int64_t LogFacts::bytes_lost_between(LogOffset after, LogOffset before) const {
  std::int64_t bytes = 0;
  for (const DamagedSpan& span : spans_between(after, before)) bytes += span.end - span.begin;
  // The stand-ins of one stretch need not lie where their messages did, so all of it counts.
  for (const LogSpan& span : overlapping(repaired_, after, before)) bytes += span.end - span.begin;
  return bytes;
}

}  // namespace mqstore
