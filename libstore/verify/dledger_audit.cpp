#include "libstore/verify/dledger_audit.hpp"

#include <algorithm>

#include "formats/text.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

using MaybeUnit = std::optional<DledgerUnit>;

bool is_possible_entry(const DledgerUnit& entry) {
  return entry.number >= 0 && entry.number < kMaxQueueOffset && entry.term >= 0;
}

bool is_in_turn(const DledgerUnit& earlier, const DledgerUnit& later) {
  return is_possible_entry(earlier) && earlier.number + 1 == later.number &&
         earlier.term <= later.term;
}

class EntryAuditor {
 public:
  EntryAuditor(const Reconciliation& reconciled, const Path& directory, DledgerAudit& audit)
      : facts_(reconciled.facts),
        audit_(audit),
        index_(directory, reconciled.store.read_errors()),
        newest_term_(parse_decimal(read_dledger_state(directory / "currterm", "currTerm",
                                                      reconciled.store.read_errors()))
                         .value_or(INT64_MAX)) {}

  [[nodiscard]] const io::FileChain& files() const { return index_.files(); }

  /// An entry is judged once the next is known, or the end.
  void add(const MaybeUnit& next) {
    if (pending_) {
      const bool is_adjacent = next && are_adjacent(*pending_, *next);
      if (is_adjacent && !is_in_turn(*pending_, *next)) audit_.breaks.push_back(next->at);
      judge(*pending_, is_adjacent ? next : std::nullopt);
    }
    pending_ = next;
  }

 private:
  [[nodiscard]] bool are_adjacent(const DledgerUnit& earlier, const DledgerUnit& later) const {
    return earlier.end() == later.at || facts_.spans_between(earlier.at, later.at).empty();
  }

  [[nodiscard]] DledgerUnit right_header(const DledgerUnit& header, const MaybeUnit& before,
                                         const MaybeUnit& after) {
    const auto fits = [&](const DledgerUnit& one) {
      return is_possible_entry(one) && (!before || is_in_turn(*before, one)) &&
             (after ? is_in_turn(one, *after) : one.term <= newest_term_);
    };
    if (fits(header) || index_.agrees_with(header)) return header;
    const std::int64_t number = before                               ? before->number + 1
                                : after && is_possible_entry(*after) ? after->number - 1
                                                                     : header.number;
    const MaybeUnit unit = index_.unit(number);
    if (unit && unit->at == header.at && unit->size == header.size && fits(*unit)) return *unit;
    if (!before || !after || before->term != after->term) return header;
    const DledgerUnit between{header.at, header.size, number, before->term};
    return fits(between) ? between : header;
  }

  /// Damage between two entries hides at most as many as fit there.
  [[nodiscard]] bool follows_damage(const DledgerUnit& entry) const {
    return !previous_ ||
           (entry.number > previous_->number && entry.term >= previous_->term &&
            entry.number - previous_->number <= (entry.at - previous_->at) / dledger::kHeaderBytes);
  }

  void judge(const DledgerUnit& header, const MaybeUnit& after) {
    const bool is_adjacent = previous_ && are_adjacent(*previous_, header);
    const DledgerUnit entry = right_header(header, is_adjacent ? previous_ : std::nullopt, after);
    if (entry != header) audit_.right_headers[entry.at] = entry;
    if (!is_possible_entry(entry) ||
        !(is_adjacent ? is_in_turn(*previous_, entry) : follows_damage(entry))) {
      audit_.out_of_turn = audit_.out_of_turn.value_or(entry.at);
      previous_.reset();
      return;
    }
    if (audit_.first < 0) audit_.first = entry.number;
    audit_.last = entry.number;
    previous_ = entry;
    if (index_.agrees_with(entry)) return;
    if (audit_.wrong_units++ == 0) audit_.first_wrong = entry.at;
    audit_.last_wrong = entry.at;
  }

  const LogFacts& facts_;
  DledgerAudit& audit_;
  DledgerIndex index_;
  std::int64_t newest_term_;
  MaybeUnit previous_, pending_;
};

}  // namespace

DledgerAudit::DledgerAudit(const Reconciliation& reconciled) {
  const Path& directory = reconciled.store.dledger_directory().value();
  io::ReadErrors* errors = reconciled.store.read_errors();
  committed = parse_decimal(read_dledger_state(directory / "checkpoint", "committedIndex", errors))
                  .value_or(-1);
  EntryAuditor auditor(reconciled, directory, *this);
  for_each_dledger_entry(reconciled, {reconciled.read_from},
                         [&](const DledgerUnit& entry) { auditor.add(entry); });
  auditor.add(std::nullopt);

  const io::FileChain& files = auditor.files();
  has_index = !files.members().empty();
  if (!files.strays().empty()) unloadable = files.strays().front();
  const std::int64_t end = (last + 1) * dledger::kUnitBytes;
  for (const auto& member : files.members()) {
    const bool follows_gap =
        &member != files.members().data() && files.at(member.start - 1) == nullptr;
    if (!unloadable && (member.size != DledgerIndex::kFileBytes || follows_gap)) {
      unloadable = files.path_of(member);
    }
    if (member.start + DledgerIndex::kFileBytes <= end) continue;
    const auto file = io::File::open_if_present(files.path_of(member), errors);
    has_units_beyond |=
        member.start > end ||
        (file && member.start + file->end_of_content(io::Unreadable::is_content) > end);
  }
}

void for_each_dledger_entry(const Reconciliation& reconciled, LogRange range,
                            const std::function<void(const DledgerUnit&)>& visit) {
  RecordReader reader(reconciled.log);
  const auto& spans = reconciled.facts.spans;
  auto span = spans.begin();
  for (LogOffset at = range.from; at < std::min(range.until, reconciled.facts.end);) {
    while (span != spans.end() && span->end <= at) ++span;
    if (span != spans.end() && span->begin <= at) {
      at = span->end;
    } else if (const auto entry = DledgerUnit::of_entry(reader.bytes_from(at), at)) {
      visit(*entry);
      at = entry->end();
    } else if (const Segment* segment = reconciled.log.segment_at_or_after(at)) {
      at = segment->start > at ? segment->start : segment->end;  // A blank, or a plain segment.
    } else {
      return;
    }
  }
}

}  // namespace mqstore
