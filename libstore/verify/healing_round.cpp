#include "libstore/verify/healing_round.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/utf8.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/log/whole_records.hpp"
#include "libstore/verify/copy_choice.hpp"
#include "libstore/verify/history_evidence.hpp"
#include "libstore/verify/source_proof.hpp"
#include "libstore/verify/wording.hpp"

// For each gap of the log, source_proof.cpp finds the sources that have its history, and
// copy_choice.cpp picks one copy of each record.
namespace mqstore {
namespace {

/// Far more than a message, which is the most that a broker leaves after a blank.
constexpr std::int64_t kLongestBlankRead = 32 * kMiB;
constexpr std::int64_t kMostWrongEntriesFollowed = 1000;

/// The store's records that pass their CRCs, though something shows that they may be damaged.
std::set<LogOffset> doubtful_records(const Survey& survey, std::span<const LogGap> gaps) {
  std::set<LogOffset> records;
  for (const auto& [at, correction] : survey.corrections) records.insert(at);
  for (const LogGap& gap : gaps) {
    if (const auto before = records_before(survey.log, gap.begin); !before.empty()) {
      records.insert(before.back().position);
    }
    if (survey.log.segment_at_or_after(gap.end) != nullptr) {
      records.insert(record_start(survey.log, gap.end));
    }
  }
  for (const QueueVerdict& verdict : survey.queues) {
    const ComparedQueue& queue = *verdict.queue;
    for (const Run& run : queue.runs) {
      if (run.records <= kFewRecords && !run.any_confirmed())
        records.insert({run.first.at, run.last.at});
      if (run.wrong > 0) records.insert({run.first_wrong.at, run.last_wrong.at});
    }
    // An entry for which no record asks may lead to one whose properties no longer name the queue.
    const auto follow_entry = [&](QueueOffset offset) {
      const QueueEntries& stored = verdict.stored();
      if (offset.value < 0 || offset >= stored.max_offset()) return;
      const QueueEntry entry = stored.entry(stored.slot_of(offset));
      if (entry.is_written() && entry.log_offset < survey.facts.end)
        records.insert(entry.log_offset);
    };
    for (const Hole& hole : verdict.holes) follow_entry(hole.first);
    follow_entry(verdict.end);
    if (verdict.conflicting == 0 || std::ssize(queue.unconfirmed) > kMostWrongEntriesFollowed)
      continue;
    for (const QueueEntry& entry : queue.unconfirmed) records.insert(entry.log_offset);
  }
  if (survey.facts.odd_times > 0) records.insert(survey.facts.first_odd_time);
  if (survey.index_facts.records_lacking_keys > 0) records.insert(survey.index_facts.first_lacking);
  return records;
}

class HealingRound {
 public:
  using Take = HealingTake;

  HealingRound(const Survey& survey, std::deque<SourceState>& sources, std::int64_t segment_bytes,
               SourceWarnings& warnings, RefusedRecords& refused)
      : survey_(survey),
        sources_(sources),
        segment_bytes_(segment_bytes),
        warnings_(warnings),
        refused_(refused),
        gaps_(find_gaps(survey)),
        evidence_(survey),
        proof_(survey, gaps_, evidence_, refused, segment_bytes),
        choice_(survey, evidence_) {}

  std::vector<Take> run() && {
    for (SourceState& state : sources_) {
      if (!state.is_open || state.shares_history || !proof_.is_foreign(state.source)) continue;
      state.is_open = false;
      warnings_.add(state.source, "source-foreign", std::nullopt,
                    "this is the log of another store, or of another history: it differs from the "
                    "store's at both ends. Nothing is taken from it",
                    "check the path");
    }
    for (const LogGap& gap : gaps_) heal(gap);
    for (const LogOffset at : doubtful_records(survey_, gaps_)) replace_if_damaged(at);
    std::vector<Take> all;
    // What is left of them could have the queue offsets of true records. A repair fills it again.
    for (const LogGap& gap : gaps_) {
      if (!replaced_fillers_.contains(gap.begin)) continue;
      for (const LogSpan filler : gap.fillers) all.push_back({filler});
    }
    all.insert(all.end(), takes_.begin(), takes_.end());
    return all;
  }

 private:
  [[nodiscard]] LogOffset segment_end(LogOffset at) const {
    return segment_start(at, segment_bytes_) + segment_bytes_;
  }
  [[nodiscard]] const LogGap& gap_at_or_after(LogOffset at) const {
    return *std::partition_point(gaps_.begin(), gaps_.end(),
                                 [at](const LogGap& gap) { return gap.end <= at; });
  }

  void take(LogSpan span, const HealSource* source, std::int64_t messages = 0) {
    if (takes_.size() == first_take_ || takes_.back().source != source ||
        takes_.back().span.end != span.begin || span.begin.value % segment_bytes_ == 0) {
      takes_.push_back({span, source});
    }
    takes_.back().span.end = span.end;
    takes_.back().messages += messages;
  }

  void report(const SourceOffer& offer, const LogGap& gap) {
    using Verdict = SourceOffer::Verdict;
    const HealSource& source = *offer.source;
    const LogOffset at = std::max(gap.begin, source.log().start());
    if (offer.verdict == Verdict::foreign) {
      warnings_.add(source, "source-foreign", std::nullopt,
                    "this source is not used where it " + offer.why, "check the path");
    } else if (offer.verdict == Verdict::forked) {
      warnings_.add(source, "source-forked", at,
                    fmt::format("nothing is taken for the gap at log offset {}, where this source "
                                "has another history: it {}",
                                at.value, offer.why));
    } else if (offer.verdict == Verdict::unproven) {
      warnings_.add(
          source, "source-unproven", offer.span.begin,
          fmt::format("{} from log offset {} on cannot be proven to be the store's, and will not "
                      "be taken: this source {}",
                      quantity(offer.messages, "message"), offer.span.begin.value, offer.why));
    } else if (!offer.why.empty()) {
      warnings_.add(source, "source-forked", offer.span.end,
                    fmt::format("nothing is taken for log offset {} on, where this source {}",
                                offer.span.end.value, offer.why));
    }
    if (offer.has_older && !offer.is_refused()) {
      warnings_.add(source, "source-older", std::nullopt, kSourceHasExpiredSegments);
    }
  }

  void report(const SourceDispute& dispute) {
    const bool first_wins = dispute.winner == dispute.first;
    const HealSource& named = first_wins ? *dispute.second : *dispute.first;
    const HealSource& other = first_wins ? *dispute.first : *dispute.second;
    warnings_.add(
        named, dispute.winner != nullptr ? "source-forked" : "source-conflict", dispute.at,
        fmt::format("this source and {} have different histories from log offset {} on. {}",
                    printable(other.path().native()), dispute.at.value,
                    dispute.winner != nullptr
                        ? "The evidence supports the other source"
                        : "Nothing shows which is the store's, so neither is taken there"),
        dispute.winner != nullptr ? "" : "name only the source that you trust");
  }

  void heal(const LogGap& gap) {
    std::vector<SourceOffer> offers;
    std::vector<SourceState*> states;
    for (SourceState& state : sources_) {
      if (!state.is_open) continue;
      try {
        offers.push_back(proof_.judge(state.source, gap));
        states.push_back(&state);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::io) throw;
        warnings_.add(state.source, "source-read-error", gap.begin,
                      fmt::format("nothing is taken for log offset {} on: {}", gap.begin.value,
                                  error.what()));
      }
    }
    for (const SourceDispute& dispute : proof_.settle(offers, gap)) report(dispute);
    for (std::size_t i = 0; i < offers.size(); ++i) {
      const SourceOffer& offer = offers[i];
      report(offer, gap);
      states[i]->shares_history |= offer.has_same_before || offer.has_same_after ||
                                   offer.verdict == SourceOffer::Verdict::proven;
      states[i]->has_forked |=
          !offer.disputed.empty() ||
          (!offer.why.empty() && offer.verdict != SourceOffer::Verdict::unproven);
    }
    std::erase_if(offers, [](const SourceOffer& one) { return one.is_refused(); });
    first_take_ = takes_.size();
    const std::vector<LogOffset> stand_ins = take_records(gap, offers);
    if (survey_.store.dledger_directory()) keep_start_unbroken();
    replace_fillers(gap, stand_ins);
    report_one_sided(offers);
  }

  /// An equal record before a gap does not show that the source has not forked inside it.
  void report_one_sided(std::span<const SourceOffer> offers) {
    LogOffset proven_end;
    for (const SourceOffer& offer : offers) {
      if (offer.has_same_after && offer.disputed.empty())
        proven_end = std::max(proven_end, offer.span.end);
      proven_end = std::max(proven_end, std::min(offer.identified_end, offer.span.end));
    }
    for (const Take& one : std::span(takes_).subspan(first_take_)) {
      if (one.messages == 0 || one.span.end <= proven_end) continue;
      const LogOffset at = std::max(one.span.begin, proven_end);
      return warnings_.add(
          *one.source, "history-one-sided", at,
          fmt::format("from log offset {} on, this source's history is proven on one side only: "
                      "the store has no later record to compare. Nothing contradicts it, but a "
                      "fork that begins there would look the same",
                      at.value),
          "make sure that the source was a replica of this store until the fault");
    }
  }

  /// Nothing may fill a DLedger log, so segments before its start come back only whole.
  void keep_start_unbroken() {
    const auto first = takes_.begin() + static_cast<std::ptrdiff_t>(first_take_);
    const auto end = std::partition_point(
        first, takes_.end(), [&](const Take& one) { return one.span.begin < survey_.facts.start; });
    auto kept = end;
    LogOffset begin = survey_.facts.start;
    for (auto one = end; one != first && (--one)->span.end == begin;) {
      begin = one->span.begin;
      if (begin.value % segment_bytes_ == 0) kept = one;
    }
    if (kept == first) return;
    warnings_.add(*first->source, "source-older", std::nullopt,
                  "its oldest segments are not taken: they are before the store's start, and have "
                  "damage that no source can repair, which a DLedger log cannot have");
    takes_.erase(first, kept);
  }

  /// Returns where the stand-ins for them lie that are outside the gap.
  std::vector<LogOffset> take_records(const LogGap& gap, std::span<const SourceOffer> offers) {
    std::deque<MessageWalk> walks;
    for (const SourceOffer& offer : offers)
      walks.emplace_back(offer.source->log(), offer.span).next();
    std::vector<LogOffset> stand_ins;
    std::vector<CopyChoice::Candidate> candidates;
    LogOffset done = gap.begin;
    bool is_first = true;
    for (LogOffset after = gap.begin;;) {
      LogOffset at = kNoLimit;
      for (std::size_t i = 0; i < walks.size(); ++i) {
        MessageWalk& walk = walks[i];
        while (!walk.has_ended() && (walk.copy().record.log_offset() < after ||
                                     offers[i].leaves_out(walk.copy().record.log_offset()))) {
          walk.next();
        }
        if (!walk.has_ended()) at = std::min(at, walk.copy().record.log_offset());
      }
      if (at == kNoLimit) break;
      candidates.clear();
      for (std::size_t i = 0; i < walks.size(); ++i) {
        const RecordCopy& copy = walks[i].copy();
        if (walks[i].has_ended() || copy.record.log_offset() != at) continue;
        if (!candidates.empty() && candidates[0].copy.bytes() == copy.bytes()) {
          candidates.push_back({copy, offers[i].source, candidates[0].fit});
        } else {
          candidates.push_back(
              {copy, offers[i].source, evidence_.weigh(copy, !gap.fillers.empty())});
        }
      }
      if (std::exchange(is_first, false)) choice_.start_at(gap.begin);
      const LogSpan place = candidates[0].copy.place();
      if (done < place.begin) take_framing(gap, {done, place.begin}, offers);
      const CopyChoice::Candidate* best = choice_.choose(candidates);
      done = after = best != nullptr ? best->copy.place().end : place.end;
      report_choice(candidates, best);
      for (const CopyChoice::Candidate& one : candidates) {
        if (best == nullptr && one.fit.is_ruled_out()) refused_.add(one.copy.record);
      }
      if (best == nullptr) continue;
      take(best->copy.place(), best->source, 1);
      choice_.note_taken(best->copy);
      if (const auto stand_in = best->fit.stand_in;
          stand_in && (*stand_in < gap.begin || *stand_in >= gap.end)) {
        stand_ins.push_back(*stand_in);
      }
    }
    take_framing(gap, {done, gap.end}, offers);
    return stand_ins;
  }

  void report_choice(std::span<const CopyChoice::Candidate> candidates,
                     const CopyChoice::Candidate* best) {
    const CopyChoice::Candidate& first = candidates.front();
    const LogOffset at = first.copy.record.log_offset();
    if (const CopyChoice::Candidate* rival = choice_.rival()) {
      return warnings_.add(
          *best->source, "source-conflict", at,
          fmt::format(
              "this source and {} differ in the record at log offset {}, where no CRC "
              "covers it. Nothing shows which is right; this one is taken, as it is named first",
              printable(rival->source->path().native()), at.value),
          "name first the source that you trust most");
    }
    if (best != nullptr) {
      if (best->fit.objections == 0) return;
      return warnings_.add(*best->source, "source-doubtful", at,
                           fmt::format("the record at log offset {} is taken, though the store's "
                                       "queues or index have other tags, keys or queue for it",
                                       at.value));
    }
    warnings_.add(*first.source, "source-doubtful", at,
                  fmt::format("the record at log offset {} is not taken: its id, times, index or "
                              "term differ from those that the store has recorded",
                              at.value));
  }

  /// Takes the empty DLedger entries and the blank with which `room` begins.
  void take_framing(const LogGap& gap, LogSpan room, std::span<const SourceOffer> offers) {
    const bool is_filled = !gap.fillers.empty() && takes_.size() == first_take_;
    for (bool has_taken = !is_filled; std::exchange(has_taken, false);) {
      const LogOffset at = room.begin, end = segment_end(at);
      std::vector<const HealSource*> with_blank;
      for (const SourceOffer& offer : offers) {
        const bool is_tied = offer.has_same_before || offer.messages > 0;
        if (!is_tied || offer.leaves_out(at) || (!offer.why.empty() && at >= offer.span.end))
          continue;
        RecordReader reader(offer.source->log());
        const std::string_view bytes = reader.bytes_from(at);
        const bool is_dledger = !bytes.empty() && reader.log().segment_at_or_after(at)->is_dledger;
        if (is_dledger && dledger::entry_size(bytes, at) == dledger::kHeaderBytes &&
            room.end - at >= dledger::kHeaderBytes) {
          room.begin = at + dledger::kHeaderBytes;
          take({at, room.begin}, offer.source);
          has_taken = true;
          break;
        }
        if (blank_size(bytes, is_dledger) == end - at && room.end >= end) {
          with_blank.push_back(offer.source);
        }
      }
      if (has_taken || with_blank.empty()) continue;
      take_blank({at, end}, with_blank);
      room.begin = end;
      has_taken = true;
    }
  }

  /// Nobody reads what follows a blank. Newer brokers leave zeros there, so a copy that has zeros
  /// outweighs one that may have garbage.
  void take_blank(LogSpan blank, std::span<const HealSource* const> sources) {
    const LogSpan rest{blank.begin + record_layout::kBlankBytes, blank.end};
    const auto size = static_cast<std::size_t>(blank.end - blank.begin);
    const HealSource* with_content = nullptr;
    bool has_zeros = blank.end - blank.begin > kLongestBlankRead;
    for (const HealSource* source : sources) {
      if (has_zeros) break;
      const Segment& segment = *source->log().segment_at_or_after(blank.begin);
      std::string bytes(size, '\0');
      io::ReadErrors failed;
      if (io::File::open(segment.path, &failed).read_at(blank.begin - segment.start, bytes) <
              size ||
          !failed.empty()) {
        continue;
      }
      const std::string_view view = bytes;
      RecordReader own(survey_.log);
      const std::string_view ours = own.bytes_from(blank.begin);
      const auto ends_in_zeros = [&](std::string_view one) {
        return one.starts_with(view.substr(0, record_layout::kBlankBytes)) &&
               all_zero(one.substr(record_layout::kBlankBytes));
      };
      has_zeros |= ends_in_zeros(view) || (ours.size() == size && ends_in_zeros(ours));
      if (with_content == nullptr) with_content = source;
    }
    if (with_content != nullptr && !has_zeros) return take(blank, with_content);
    take({blank.begin, rest.begin}, sources.front());
    if (rest.begin < rest.end) take(rest, nullptr);
  }

  void replace_fillers(const LogGap& gap, std::span<const LogOffset> stand_ins) {
    const auto taken = std::span(takes_).subspan(first_take_);
    const bool overlaps = std::any_of(gap.fillers.begin(), gap.fillers.end(), [&](LogSpan filler) {
      const auto next = std::partition_point(taken.begin(), taken.end(), [&](const Take& one) {
        return one.span.end <= filler.begin;
      });
      return next != taken.end() && next->span.begin < filler.end;
    });
    if (overlaps && gap.end == kNoLimit && taken.back().span.end < survey_.facts.end) {
      warnings_.add(*taken.front().source, "source-unused", gap.begin,
                    fmt::format("nothing is taken for log offset {} on: this source ends before "
                                "the stand-ins there do, so the log would become shorter",
                                gap.begin.value));
      takes_.resize(first_take_);
      return;
    }
    if (overlaps) replaced_fillers_.insert(gap.begin);
    for (const LogOffset at : stand_ins) {
      const LogGap& other = gap_at_or_after(at);
      if (other.begin <= at && other.end != kNoLimit) replaced_fillers_.insert(other.begin);
    }
  }

  void replace_if_damaged(LogOffset at) {
    RecordReader own(survey_.log);
    const auto ours = gap_at_or_after(at).begin > at ? copy_at(own, at) : std::nullopt;
    if (!ours || ours->record.is_erased()) return;
    std::vector<CopyChoice::Candidate> candidates{{*ours}};
    std::deque<RecordReader> readers;
    bool differs = false;
    for (const SourceState& state : sources_) {
      const auto theirs =
          state.is_open ? copy_at(readers.emplace_back(state.source.log()), at) : std::nullopt;
      if (!theirs || theirs->record.is_erased() || theirs->bytes().size() != ours->bytes().size() ||
          !is_other_form(ours->record, theirs->record) ||
          (theirs->bytes() != ours->bytes() &&
           !proof_.has_same_before(state.source, ours->place().begin))) {
        continue;
      }
      candidates.push_back({*theirs, &state.source});
      differs |= theirs->bytes() != ours->bytes();
    }
    if (!differs) return;
    for (auto& candidate : candidates) candidate.fit = evidence_.weigh(candidate.copy, false);
    choice_.start_at(ours->place().begin);
    const CopyChoice::Candidate* best = choice_.choose(candidates);
    if (best == nullptr || best->copy.bytes() == ours->bytes()) return;
    first_take_ = takes_.size();
    take(ours->place(), best->source, 1);
    takes_.back().is_replacement = true;
    warnings_.forget("source-conflict", at);
  }

  const Survey& survey_;
  std::deque<SourceState>& sources_;
  std::int64_t segment_bytes_;
  SourceWarnings& warnings_;
  RefusedRecords& refused_;
  std::vector<LogGap> gaps_;
  RecordEvidence evidence_;
  SourceProof proof_;
  CopyChoice choice_;
  std::vector<Take> takes_;
  std::size_t first_take_ = 0;            ///< Of the gap in hand.
  std::set<LogOffset> replaced_fillers_;  ///< By where their gap begins.
};

}  // namespace

std::vector<HealingTake> run_healing_round(const Survey& survey, std::deque<SourceState>& sources,
                                           std::int64_t segment_bytes, SourceWarnings& warnings,
                                           RefusedRecords& refused) {
  return HealingRound(survey, sources, segment_bytes, warnings, refused).run();
}

}  // namespace mqstore
