#include "libstore/verify/source_proof.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>

#include "formats/dispatch_facts.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/inspect/log_difference.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/verify/history_evidence.hpp"

// A master that loses its tail and writes again leaves two histories, and a slave that goes on
// replicating has equal records again after them. So a source is judged again for each gap. The
// first row that applies counts.
//
// | What is found                                                          | The offer is        |
// |------------------------------------------------------------------------|---------------------|
// | The epochs have nothing in common                                      | forked              |
// | The nearest record that both have, on either side, differs             | forked              |
// | A record overlaps one of the log's                                     | forked              |
// | Queues, index or damaged bytes object to most records, or to 3 of 6    | forked              |
// | An earlier repair found that of one of its records                     | forked              |
// | Its log is two histories joined, and nothing confirms the first        | forked              |
// | Nothing confirms a record, and its queue offsets do not fit the log's  | forked              |
// | The nearest records on both sides are the same                         | proven              |
// | Its times do not fit                                                   | unproven            |
// | One side is the same, or queues, index or checkpoint confirm a record  | proven              |
// | Two of: it adjoins what is proven, the log goes on after it, its queue | proven              |
// |   offsets fit, the same broker stored it. Past the end it must adjoin  |                     |
// | Anything else                                                          | unproven            |
//
// An offer ends at the common point of the epochs, at what is left over from before a truncation,
// and at its last confirmed record if the store objects to what follows.
//
// Flipped bits can make the true history look forked. So an offer that is refused or cut short on
// such signs still keeps another source's history out, if the signs lie before the two part, or if
// it has the store's next record.
namespace mqstore {
namespace {

using Verdict = SourceOffer::Verdict;

constexpr std::int64_t kNearBytes = 256 * kKiB, kRecordsInDispute = 1000;
constexpr std::int64_t kObjectionsExamined = 100, kEntriesSought = 10'000;
constexpr unsigned kRecentRecords = 0b111111;
constexpr int kMostRecentOdd = 2;

/// Two ids that a producer made, as opposed to one id and a damaged form of it.
bool have_different_ids(const RecordView& a, const RecordView& b) {
  const std::string_view one = DispatchProperties(a.properties()).unique_key;
  const std::string_view other = DispatchProperties(b.properties()).unique_key;
  const auto is_hex = [](std::string_view id) {
    return id.find_first_not_of("0123456789ABCDEF") == std::string_view::npos;
  };
  return one.size() == other.size() && is_hex(one) && is_hex(other) &&
         std::inner_product(one.begin(), one.end(), other.begin(), 0, std::plus(),
                            std::not_equal_to()) > 2;
}

/// Whether the records before and after it in its queue leave an offset free, and it has another.
/// That is a damaged header, in whichever history. `other_log` may have the one before.
bool is_misnumbered(const RecordView& record, const CommitLog& log, const CommitLog& other_log) {
  const LogOffset at = record.log_offset();
  const auto is_of_its_queue = [&](const RecordView& other) {
    return other.is_queued() && other.topic() == record.topic() &&
           other.queue_id() == record.queue_id();
  };
  LogOffset previous{-1};
  QueueOffset due{-1};
  for (const CommitLog* one : {&log, &other_log}) {
    for (MessageWalk walk(*one, {at - kNearBytes, at}); walk.next();) {
      const RecordView& other = walk.copy().record;
      if (!is_of_its_queue(other) || other.log_offset() <= previous || other.end() > at) continue;
      previous = other.log_offset();
      due = bounded(other.queue_offset()) +
            offsets_taken(other.sys_flag(), DispatchProperties(other.properties()));
    }
  }
  const QueueOffset own = bounded(record.queue_offset());
  for (MessageWalk walk(log, {record.end(), at + kNearBytes}); due.value >= 0 && walk.next();) {
    if (!is_of_its_queue(walk.copy().record)) continue;
    const QueueOffset next = bounded(walk.copy().record.queue_offset());
    return due < next && (own < due || own >= next);
  }
  return false;
}

enum class Break { damage, joint, left_overs };

/// Where two histories are joined, the end of a record lies between them, and no message is lost.
Break kind_of_break(const CommitLog& log, const Damage& damage) {
  QueueMap<QueueOffset> due;
  std::deque<Timestamp> before;
  for (MessageWalk walk(log, {damage.begin - kNearBytes, damage.begin}); walk.next();) {
    const RecordView& record = walk.copy().record;
    before.push_back(record.store_timestamp());
    if (before.size() > 2) before.pop_front();
    if (!record.is_queued()) continue;
    due[{std::string(record.topic()), record.queue_id()}] =
        bounded(record.queue_offset()) +
        offsets_taken(record.sys_flag(), DispatchProperties(record.properties()));
  }
  int going_back = 0, going_on = 0, skipping = 0;
  std::vector<Timestamp> after;
  for (MessageWalk walk(log, {damage.end, damage.end + kNearBytes}); walk.next();) {
    const RecordView& record = walk.copy().record;
    if (after.size() < 2) after.push_back(record.store_timestamp());
    const auto queue = due.find(QueueRef(record.topic(), record.queue_id()));
    if (!record.is_queued() || queue == due.end()) continue;
    const QueueOffset offset = record.queue_offset();
    if (offset.value > 0)
      ++(offset < queue->second ? going_back : offset == queue->second ? going_on : skipping);
    due.erase(queue);
  }
  if (!before.empty() && !after.empty() && skipping == 0 &&
      std::max(after.front(), after.back()) < std::min(before.front(), before.back())) {
    return Break::left_overs;
  }
  if (going_back > 0) return Break::joint;
  RecordReader reader(log);
  const std::string_view bytes =
      reader.bytes_from(damage.begin).substr(0, damage.end - damage.begin);
  const std::size_t header = record_layout::kSysFlagAt;
  const bool has_own_offset =
      bytes.size() >= header &&
      load_be<std::int64_t>(&bytes[record_layout::kLogOffsetAt]) == damage.begin.value;
  // A closed segment hides no record, so a break that reaches its end is not weighed.
  const bool is_rest_of_record = damage.cause == Defect::bad_magic && !has_own_offset &&
                                 damage.end.value % log.segment_bytes() != 0 &&
                                 damage.end - damage.begin < kNearBytes;
  return is_rest_of_record && skipping == 0 && going_on > 0 ? Break::joint : Break::damage;
}

/// A broker deletes a queue's file, unless it is the last, once all its records have expired.
/// Returns the lowest log offset at which such a file ends.
LogOffset first_end_of_kept_file(const Survey& survey) {
  LogOffset lowest = kNoLimit;
  for (const QueueVerdict& queue : survey.queues) {
    const ConsumeQueue& stored = Reconciliation::files_of(*queue.queue);
    const std::int64_t next_file =
        stored.first_slot() + stored.files().file_bytes() / entry_bytes(stored.kind());
    if (next_file >= stored.end_slot()) continue;
    const QueueEntry last = stored.entry(next_file - 1);
    if (last.is_written() && !last.is_blank()) lowest = std::min(lowest, last.log_offset);
  }
  return lowest;
}

void refuse_offer(SourceOffer& offer, Verdict verdict, std::string why) {
  offer.verdict = verdict;
  offer.why = std::move(why);
}

/// Whether it would not be taken at that place anyway.
bool is_refused_at(const SourceOffer& offer, LogOffset at) {
  return offer.is_refused() || at >= offer.span.end;
}

bool contests(const SourceOffer& offer, LogOffset fork) {
  return !is_refused_at(offer, fork) || offer.has_same_after || offer.last_doubt < fork;
}

}  // namespace

std::vector<LogGap> find_gaps(const Survey& survey) {
  const LogFacts& facts = survey.facts;
  std::vector<LogGap> parts{{{LogOffset{}, facts.start}}, {{facts.end, kNoLimit}}};
  for (const Damage& span : facts.spans) parts.push_back({{span.begin, span.end}});
  for (const Segment& segment : survey.log.segments()) {
    for (const LogSpan span : find_fillers(survey, {segment.start, segment.end})) {
      parts.push_back({span, {span}});
    }
  }
  std::sort(parts.begin(), parts.end(), [](LogSpan a, LogSpan b) { return a.begin < b.begin; });
  std::vector<LogGap> gaps;
  for (const LogGap& part : parts) {
    if (part.begin >= part.end) continue;
    if (gaps.empty() || gaps.back().end < part.begin) gaps.push_back({{part.begin, part.end}});
    LogGap& gap = gaps.back();
    gap.end = std::max(gap.end, part.end);
    gap.fillers.insert(gap.fillers.end(), part.fillers.begin(), part.fillers.end());
  }
  return gaps;
}

bool SourceOffer::leaves_out(LogOffset at) const {
  return std::any_of(disputed.begin(), disputed.end(),
                     [at](LogSpan part) { return part.begin <= at && at < part.end; });
}

struct SourceProof::Tally {
  explicit Tally(const Survey& survey) : history(survey) {}

  std::int64_t confirmed = 0, odd = 0, objections_seen = 0;
  std::optional<LogOffset> last_odd;
  unsigned recent_odd = 0;  ///< A bit for each record that the store knows of.
  /// Where the last confirmed record ends, and the messages up to there.
  std::pair<LogOffset, std::int64_t> confirmed_end;
  LogOffset last_record;
  bool is_last_confirmed = false, is_identified = false, fits_in_time = false;
  bool has_log_on_both_sides = false, ends_early = false, was_refused = false;
  std::optional<HistoryEvidence> history;  ///< Of the records after the last confirmed one.
};

SourceProof::Likeness SourceProof::likeness_of(const RecordCopy& theirs) {
  const auto ours = copy_at(own_, theirs.record.log_offset());
  if (!ours || ours->is_dledger != theirs.is_dledger) return Likeness::different;
  const RecordView &a = ours->record, &b = theirs.record;
  if (!is_other_form(a, b) || have_different_ids(a, b)) return Likeness::different;
  const bool is_same_entry =
      ours->entry_field(dledger::kIndexAt) == theirs.entry_field(dledger::kIndexAt) &&
      ours->entry_field(dledger::kTermAt) == theirs.entry_field(dledger::kTermAt);
  return is_same_entry && is_same_message(a, b) ? Likeness::same : Likeness::unknown;
}

/// The record next to damage may be damaged where no CRC shows it. Then the one after it is asked.
SourceProof::Likeness SourceProof::compare_nearest(const HealSource& source, LogSpan range,
                                                   Towards towards, std::int64_t reach) {
  range.begin = std::max({range.begin, source.log().start(), survey_.facts.start});
  range.end = std::min({range.end, source.end(), survey_.facts.end});
  std::vector<Likeness> nearest;
  for (std::int64_t bytes = 4 * kKiB;
       range.begin < range.end && nearest.size() < 2 && bytes <= reach;
       bytes = std::min(bytes * 4, 16 * kMiB)) {
    LogSpan part = range;
    if (towards == Towards::start) {
      range.end = part.begin = std::max(range.begin, range.end - bytes);
    } else {
      range.begin = part.end = std::min(range.end, range.begin + bytes);
    }
    std::vector<Likeness> found;
    for (MessageWalk walk(source.log(), part); walk.next();) {
      const LogOffset at = walk.copy().record.log_offset();
      const auto gap = std::partition_point(gaps_.begin(), gaps_.end(),
                                            [at](const LogGap& one) { return one.end <= at; });
      if (gap->begin > at) found.push_back(likeness_of(walk.copy()));
    }
    if (towards == Towards::start) std::reverse(found.begin(), found.end());
    nearest.insert(nearest.end(), found.begin(), found.end());
    if (!nearest.empty() && nearest[0] != Likeness::unknown) return nearest[0];
  }
  if (nearest.size() < 2) return Likeness::unknown;
  return nearest[1] == Likeness::same ? Likeness::same : Likeness::different;
}

bool SourceProof::has_same_before(const HealSource& source, LogOffset at) {
  return compare_nearest(source, {LogOffset{}, at}, Towards::start, kNearBytes) !=
         Likeness::different;
}

/// A segment before the log's start is lost if a queue still has a file that would have gone with
/// it. Else it has expired if it is old enough or files with its entries are gone. It never was
/// here if no queue has an entry for it: one queue alone may have been made again after the loss.
LogOffset SourceProof::start_of_lost_history(const HealSource& source) {
  LogOffset start = survey_.facts.start;
  if (start <= source.log().start()) return start;
  const LogOffset kept_file_end = first_end_of_kept_file(survey_);
  const Timestamp expiry = survey_.facts.latest_time - reserved_ms(survey_.store);
  const auto has_gone = [&](LogSpan segment) {
    Timestamp newest = 0;
    for (MessageWalk walk(source.log(), {segment.end - kNearBytes, segment.end}); walk.next();) {
      newest = std::max(newest, walk.copy().record.store_timestamp());
    }
    if (newest > 0 && newest < expiry) return true;
    using Entry = RecordEvidence::EntryState;
    std::int64_t records = 0, kept = 0, deleted = 0, never_made = 0;
    for (MessageWalk walk(source.log(), segment);
         deleted <= kFewRecords && (kept > 0 || never_made < kEntriesSought) && walk.next();
         ++records) {
      const Entry entry = evidence_.entry_state(walk.copy().record);
      kept += entry == Entry::kept ? 1 : 0;
      deleted += entry == Entry::deleted ? 1 : 0;
      never_made += entry == Entry::never_made ? 1 : 0;
    }
    const std::int64_t absent = deleted + (kept == 0 ? never_made : 0);
    return absent > kFewRecords || absent == records;
  };
  while (start > source.log().start() &&
         (kept_file_end < start || !has_gone({start - segment_bytes_, start}))) {
    start = start - segment_bytes_;
  }
  return start;
}

/// In a store that was switched to DLedger, plain segments come first.
bool SourceProof::takes_framing(const RecordCopy& copy) const {
  const CommitLog& log = survey_.log;
  const LogOffset at = copy.record.log_offset();
  const Segment* next = log.segment_at_or_after(at);
  if (next != nullptr && next->start <= at) return next->is_dledger == copy.is_dledger;
  if (copy.is_dledger) {
    return survey_.store.dledger_directory() && (next == nullptr || next->is_dledger);
  }
  return std::none_of(log.segments().begin(), log.segments().end(),
                      [at](const Segment& one) { return one.is_dledger && one.start < at; });
}

/// What the record tells of its source's history.
RecordFit SourceProof::weigh(const HealSource& source, const RecordCopy& copy, const LogGap& gap,
                             std::int64_t& objections_seen) {
  RecordFit fit = evidence_.weigh(copy, !gap.fillers.empty());
  if (refused_.has(copy.record)) return {.objections = 1};
  if (fit.is_odd() && fit.objections == 1 && ++objections_seen <= kObjectionsExamined &&
      is_misnumbered(copy.record, source.log(), survey_.log)) {
    fit.objections = fit.agreements = 0;
  }
  return fit;
}

void SourceProof::read_offer(SourceOffer& offer, LogSpan part, const LogGap& gap, Tally& tally) {
  const CommitLog& log = offer.source->log();
  MessageWalk walk(log, part);
  if (walk.has_ended()) return;
  const auto [earliest, latest] = times_around(survey_.log, gap);
  tally.has_log_on_both_sides = earliest != INT64_MIN && latest != INT64_MAX;
  for (bool has_record = true; has_record;) {
    has_record = walk.next();
    if (const auto& damage = walk.damage(); damage && !damage->is_torn_tail && offer.messages > 0) {
      const Break kind = kind_of_break(log, *damage);
      if (kind == Break::joint && !tally.is_last_confirmed) {
        return refuse_offer(
            offer, Verdict::forked,
            fmt::format("has two histories that are joined at log offset {}", damage->begin.value));
      }
      if (kind == Break::left_overs) {
        tally.ends_early = true;
        offer.why = "has only what a truncation left over";
        return;
      }
    }
    if (!has_record) return;
    const RecordCopy& copy = walk.copy();
    const LogSpan place = copy.place();
    if (place.end > gap.end) {
      return refuse_offer(offer, Verdict::forked, "has a record that overlaps one of the store's");
    }
    if (!takes_framing(copy)) {
      return refuse_offer(offer, Verdict::foreign,
                          copy.is_dledger ? "is a DLedger log, and the store has none there"
                                          : "is a plain log, and the store has a DLedger log");
    }
    tally.was_refused |= refused_.has(copy.record);
    const RecordFit fit = weigh(*offer.source, copy, gap, tally.objections_seen);
    if (fit.is_odd()) {
      tally.last_odd = copy.record.log_offset();
      ++tally.odd;
    } else if (fit.is_confirmed()) {
      ++tally.confirmed;
      tally.confirmed_end = {place.end, offer.messages + 1};
      tally.history.emplace(survey_);
    }
    if (fit.is_odd() || fit.is_confirmed()) {
      tally.recent_odd = (tally.recent_odd << 1 | (fit.is_odd() ? 1 : 0)) & kRecentRecords;
    }
    if (offer.messages++ == 0) offer.first = offer.span = place;
    offer.span.end = place.end;
    tally.last_record = copy.record.log_offset();
    if (std::popcount(tally.recent_odd) > kMostRecentOdd) return;
    const Timestamp time = copy.record.store_timestamp();
    tally.is_last_confirmed = fit.is_confirmed();
    tally.is_identified |= fit.is_same_message;
    if (fit.is_same_message || (copy.is_dledger && fit.is_confirmed()))
      offer.identified_end = place.end;
    tally.fits_in_time |= time >= earliest && time <= latest;
    if (time == survey_.checkpoint.log_time) offer.checkpoint_record = place.begin;
    if (!fit.is_confirmed()) tally.history->add(copy.record, !gap.fillers.empty() || fit.stand_in);
  }
}

void SourceProof::weigh_offer(SourceOffer& offer, const LogGap& gap, const Tally& tally) const {
  const auto by_rest = tally.history->agrees_with_entries();
  const auto by_entries = tally.confirmed > 0 ? std::optional(true) : by_rest;
  if (tally.odd > tally.confirmed || std::popcount(tally.recent_odd) > kMostRecentOdd ||
      by_entries == false) {
    return refuse_offer(
        offer, Verdict::forked,
        "has records that do not match the store's ConsumeQueues, IndexFiles or damaged bytes");
  }
  const auto by_neighbours = by_entries ? std::nullopt : tally.history->agrees_with_neighbours();
  const std::int64_t room = gap.end - offer.span.end;
  if (by_neighbours == false || (room > 0 && gap.end.value % segment_bytes_ != 0 &&
                                 room < static_cast<std::int64_t>(record_layout::kMinBytes) &&
                                 !survey_.store.dledger_directory())) {
    return refuse_offer(offer, Verdict::forked,
                        "has records that do not fit between those of the store");
  }
  offer.verdict = Verdict::proven;
  if (by_rest == false || (tally.last_odd >= tally.confirmed_end.first && !offer.has_same_after)) {
    std::tie(offer.span.end, offer.messages) = tally.confirmed_end;
    offer.why = "has records that do not match the store's ConsumeQueues or IndexFiles";
  }
  if ((offer.has_same_before && offer.has_same_after) || tally.is_identified) return;
  if (!tally.fits_in_time) {
    return refuse_offer(offer, Verdict::unproven, "has records that were stored at another time");
  }
  if (offer.has_same_before || offer.has_same_after || by_entries ||
      (offer.checkpoint_record && !survey_.facts.last))
    return;
  const int signs = (by_neighbours ? 1 : 0) + (tally.has_log_on_both_sides ? 1 : 0) +
                    (tally.history->has_same_host() ? 1 : 0);
  if (signs >= 2 && gap.end != kNoLimit) return;
  offer.needs_only_contact = signs > 0;
  refuse_offer(offer, Verdict::unproven,
               "has no record in common with the store, and no queue entry confirms one");
}

SourceOffer SourceProof::judge(const HealSource& source, const LogGap& gap) {
  SourceOffer offer{&source};
  LogSpan part = gap;
  if (gap.begin < survey_.facts.start) {
    part.begin = start_of_lost_history(source);
    offer.has_older = source.log().start() < part.begin;
  }
  LogOffset common = kNoLimit;
  const Epochs ours = read_epochs(survey_.store).epochs();
  const Epochs theirs = read_epochs(source.store()).epochs();
  const bool has_epochs = !ours.empty() && !theirs.empty();
  if (has_epochs) {
    common = common_point(ours, kNoLimit, theirs, kNoLimit).value_or(LogOffset{});
  }
  Tally tally(survey_);
  if (part.begin < std::min(part.end, common)) {
    read_offer(offer, {part.begin, std::min(part.end, common)}, gap, tally);
  }
  if (const LogOffset rest = std::max(common, part.begin);
      offer.why.empty() && rest < part.end && MessageWalk(source.log(), {rest, part.end}).next()) {
    offer.why = "has epochs that the store does not share";
    if (offer.messages == 0) offer.verdict = Verdict::forked;
  }

  // A source with nothing to give is only asked whether it is of this log at all.
  const std::int64_t reach = offer.messages > 0 || gap.end == kNoLimit ? INT64_MAX : kNearBytes;
  const Likeness before = compare_nearest(source, {LogOffset{}, gap.begin}, Towards::start, reach);
  const Likeness after = tally.ends_early || offer.messages == 0
                             ? Likeness::unknown
                             : compare_nearest(source, {gap.end, common}, Towards::end);
  offer.has_same_before = before == Likeness::same;
  offer.has_same_after = after == Likeness::same;
  if (before == Likeness::different || after == Likeness::different) {
    refuse_offer(offer, Verdict::forked,
                 before == Likeness::different ? "has other records before that place"
                                               : "has other records after that place");
  }
  if (offer.is_refused() || offer.messages == 0) return offer;
  if (offer.has_same_before || offer.has_same_after) offer.contest_end = offer.span.end;
  offer.last_doubt = tally.last_odd.value_or(tally.last_record);
  if (tally.was_refused) {
    refuse_offer(offer, Verdict::forked,
                 "has a record that an earlier repair refused, and listed in " +
                     printable(RefusedRecords::path_in(survey_.store).native()));
    return offer;
  }
  if (has_epochs) offer.identified_end = offer.span.end;
  weigh_offer(offer, gap, tally);
  if (offer.verdict == Verdict::forked || offer.span.end <= tally.last_record) {
    const bool is_left_out = offer.is_refused() || tally.last_odd >= offer.span.end;
    RecordReader reader(source.log());
    const RecordView* record =
        reader.at(tally.last_odd && is_left_out ? *tally.last_odd : tally.last_record);
    if (record != nullptr) refused_.add(*record);
  }
  return offer;
}

bool SourceProof::is_foreign(const HealSource& source) {
  const LogSpan all{LogOffset{}, kNoLimit};
  return compare_nearest(source, all, Towards::end) == Likeness::different &&
         compare_nearest(source, all, Towards::start) == Likeness::different;
}

std::int64_t SourceProof::balance_in(const HealSource& source, LogSpan part, const LogGap& gap) {
  std::int64_t balance = 0, count = 0, objections_seen = 0;
  for (MessageWalk walk(source.log(), part); ++count < kRecordsInDispute && walk.next();) {
    const RecordFit fit = weigh(source, walk.copy(), gap, objections_seen);
    balance += fit.is_confirmed() ? 1 : fit.is_odd() ? -1 : 0;
  }
  return balance;
}

/// The greater is the one that the evidence speaks for.
std::strong_ordering SourceProof::compare_in_fork(const SourceOffer& a, const SourceOffer& b,
                                                  LogSpan fork, const LogGap& gap) {
  const std::int64_t of_a = balance_in(*a.source, fork, gap);
  const std::int64_t of_b = balance_in(*b.source, fork, gap);
  // One objection may be a flipped bit. It does not outweigh the store's next record.
  if (a.has_same_after != b.has_same_after && (a.has_same_after ? of_a : of_b) == -1 &&
      (a.has_same_after ? of_b : of_a) == 0) {
    return std::strong_ordering::equal;
  }
  const auto strength = [fork](const SourceOffer& offer, std::int64_t balance) {
    const LogOffset committed = committed_end(offer.source->store());
    return std::tuple(std::clamp<std::int64_t>(balance, -1, 1), offer.has_same_after,
                      offer.checkpoint_record >= fork.begin,
                      committed != kNoLimit && committed > fork.begin);
  };
  return strength(a, of_a) <=> strength(b, of_b);
}

std::vector<SourceDispute> SourceProof::settle(std::span<SourceOffer> offers, const LogGap& gap) {
  const auto segment_of = [this](LogOffset at) { return segment_start(at, segment_bytes_); };
  const auto is_proven = [](const SourceOffer& one) { return one.verdict == Verdict::proven; };
  // A blank lies between two records only if the second had no room.
  const auto meet = [&](LogOffset end, LogSpan next) {
    return next.begin <= end ||
           (next.begin == segment_of(end) + segment_bytes_ &&
            next.begin - end < next.end - next.begin + record_layout::kBlankBytes);
  };
  // Those that are proven only by adjoining another offer, each with that other.
  std::vector<std::pair<SourceOffer*, const SourceOffer*>> followers;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (SourceOffer& offer : offers) {
      const auto leads_to_it = [&](const SourceOffer& other) {
        return is_proven(other) && other.span.begin < offer.span.begin &&
               meet(other.span.end, offer.first);
      };
      if (!offer.needs_only_contact) continue;
      if (!meet(gap.begin, offer.first) &&
          (gap.end == kNoLimit || !meet(offer.span.end, {gap.end, gap.end + segment_bytes_}))) {
        const auto leader = std::find_if(offers.begin(), offers.end(), leads_to_it);
        if (leader == offers.end()) continue;
        followers.emplace_back(&offer, &*leader);
      }
      offer.needs_only_contact = false;
      offer.verdict = Verdict::proven;
      offer.why.clear();
      has_changed = true;
    }
  }

  const auto end_of = [&](const SourceOffer& one) {
    return is_proven(one) ? std::max(one.span.end, one.contest_end) : one.contest_end;
  };
  std::vector<SourceDispute> disputes;
  for (auto a = offers.begin(); a != offers.end(); ++a) {
    for (auto b = a + 1; b != offers.end(); ++b) {
      const LogSpan both{std::max(a->span.begin, b->span.begin), std::min(end_of(*a), end_of(*b))};
      if ((!is_proven(*a) && !is_proven(*b)) || both.begin >= both.end) continue;
      // It ends where the two are equal again. It may have begun wherever they were last equal.
      std::optional<LogSpan> fork;
      const LogOffset from = std::max(gap.begin, segment_of(both.begin));
      LogSpan unequal{gap.begin, from};
      LogOffset earliest;
      for_each_difference(
          a->source->log(), b->source->log(), {.range = {from, both.end}},
          [&](const LogDifference& one) {
            unequal = {one.begin <= unequal.end ? unequal.begin : one.begin, one.end};
            const bool is_fork = one.kind == LogDifference::Kind::fork;
            if (is_fork && !fork) {
              fork = {one.begin, one.end};
              earliest = unequal.begin;
            }
            if (fork && (is_fork || one.begin <= fork->end)) fork->end = one.end;
            return true;
          });
      if (!fork || !contests(*a, fork->begin) || !contests(*b, fork->begin)) continue;
      const bool is_a_out = is_refused_at(*a, fork->begin);
      const bool is_b_out = is_refused_at(*b, fork->begin);
      if (is_a_out && is_b_out) continue;
      auto order = compare_in_fork(*a, *b, *fork, gap);
      if ((is_a_out && std::is_lt(order)) || (is_b_out && std::is_gt(order))) continue;
      if (is_a_out || is_b_out) order = std::strong_ordering::equal;
      if (fork->end >= both.end) fork->end = kNoLimit;
      if (std::is_lteq(order)) a->disputed.push_back({earliest, fork->end});
      if (std::is_gteq(order)) b->disputed.push_back({earliest, fork->end});
      disputes.push_back({a->source, b->source, fork->begin,
                          std::is_gt(order)   ? a->source
                          : std::is_lt(order) ? b->source
                                              : nullptr});
    }
  }
  for (const auto& [follower, leader] : followers) {
    if (leader->is_refused() || leader->leaves_out(follower->span.begin)) {
      refuse_offer(*follower, Verdict::unproven,
                   "connects only to records whose history is uncertain");
    }
  }
  return disputes;
}

}  // namespace mqstore
