#pragma once

#include <compare>

#include "libstore/verify/record_evidence.hpp"
#include "libstore/verify/refused_records.hpp"

namespace mqstore {

/// A part of the log with no intact message: damage, what a repair wrote, or beyond either end.
struct LogGap : LogSpan {
  std::vector<LogSpan> fillers;  ///< Stretches of fillers and stand-ins, each in one segment.
};

/// In log order. The last one has no end.
[[nodiscard]] std::vector<LogGap> find_gaps(const Survey& survey);

/// What one source has for one gap.
struct SourceOffer {
  enum class Verdict { empty, proven, unproven, forked, foreign };

  [[nodiscard]] bool is_refused() const { return verdict >= Verdict::unproven; }
  [[nodiscard]] bool leaves_out(LogOffset at) const;

  const HealSource* source = nullptr;
  Verdict verdict = Verdict::empty;
  std::string why;  ///< For a refusal, or for ending early. It follows "it".
  LogSpan span;     ///< From its first record to the end of its last.
  LogSpan first;    ///< That first record.
  std::int64_t messages = 0;
  /// Its last record that has the time in the store's checkpoint.
  std::optional<LogOffset> checkpoint_record;
  /// The end of its last record that the store knows by id, damaged bytes, term or epoch.
  LogOffset identified_end;
  bool has_same_before = false, has_same_after = false;
  /// It has records from before the log's start, which count as expired.
  bool has_older = false;
  /// It is unproven only because it does not adjoin the log.
  bool needs_only_contact = false;
  /// It has records up to here that speak against other sources, even if they are not taken.
  LogOffset contest_end;
  /// Its last record that the store objects to, or else its last record.
  LogOffset last_doubt;
  std::vector<LogSpan> disputed;  ///< Another source has another history there.
};

/// Two sources have different histories for a part of a gap.
struct SourceDispute {
  const HealSource *first, *second;
  LogOffset at;
  const HealSource* winner = nullptr;  ///< Null if nothing decides.
};

/// Decides which sources have the store's own history in a gap. Its arguments must outlive it.
class SourceProof {
 public:
  SourceProof(const Survey& survey, std::span<const LogGap> gaps, RecordEvidence& evidence,
              RefusedRecords& refused, std::int64_t segment_bytes)
      : survey_(survey),
        gaps_(gaps),
        evidence_(evidence),
        refused_(refused),
        segment_bytes_(segment_bytes),
        own_(survey.log) {}

  /// Whether both the first and the last record that the two logs have differ.
  [[nodiscard]] bool is_foreign(const HealSource& source);
  /// Reads the source only in the gap and beside it.
  [[nodiscard]] SourceOffer judge(const HealSource& source, const LogGap& gap);
  /// Holds the offers for one gap against each other.
  [[nodiscard]] std::vector<SourceDispute> settle(std::span<SourceOffer> offers, const LogGap& gap);
  /// Whether the nearest record before `at` that both have is the same.
  [[nodiscard]] bool has_same_before(const HealSource& source, LogOffset at);

 private:
  enum class Likeness { unknown, same, different };
  enum class Towards { start, end };
  struct Tally;

  [[nodiscard]] Likeness likeness_of(const RecordCopy& theirs);
  [[nodiscard]] Likeness compare_nearest(const HealSource& source, LogSpan range, Towards towards,
                                         std::int64_t reach = INT64_MAX);
  [[nodiscard]] LogOffset start_of_lost_history(const HealSource& source);
  [[nodiscard]] bool takes_framing(const RecordCopy& copy) const;
  [[nodiscard]] RecordFit weigh(const HealSource& source, const RecordCopy& copy, const LogGap& gap,
                                std::int64_t& objections_seen);
  void read_offer(SourceOffer& offer, LogSpan part, const LogGap& gap, Tally& tally);
  void weigh_offer(SourceOffer& offer, const LogGap& gap, const Tally& tally) const;
  [[nodiscard]] std::int64_t balance_in(const HealSource& source, LogSpan part, const LogGap& gap);
  [[nodiscard]] std::strong_ordering compare_in_fork(const SourceOffer& a, const SourceOffer& b,
                                                     LogSpan fork, const LogGap& gap);

  const Survey& survey_;
  std::span<const LogGap> gaps_;
  RecordEvidence& evidence_;
  RefusedRecords& refused_;
  std::int64_t segment_bytes_;
  RecordReader own_;
};

}  // namespace mqstore
