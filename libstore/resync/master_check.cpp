#include "libstore/resync/master_check.hpp"

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/inspect/log_difference.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

constexpr std::string_view kArgumentOrder =
    "Give the replica as the first argument, and the master after --from";
constexpr std::string_view kStartWithEmptyReplica =
    "move the replica's directory away and run the resync into an empty directory";

/// Whether samples show both to have messages in the shared range, and none of them the same.
bool seems_unrelated(const LogPair& pair) {
  constexpr std::int64_t kPlaces = 32, kRecordsAtStart = 1000, kRecordsElsewhere = 4;
  const LogSpan shared = pair.shared();
  RecordReader theirs(*pair.master_log);
  bool has_other_records = false;
  for (std::int64_t place = 0; place < kPlaces; ++place) {
    Scanner scanner(*pair.replica_log, shared.begin + (shared.end - shared.begin) / kPlaces * place,
                    shared.end);
    if (!scanner.seek()) break;
    for (std::int64_t left = place == 0 ? kRecordsAtStart : kRecordsElsewhere; left > 0; --left) {
      const Scanner::Step step = scanner.next();
      if (step == Scanner::Step::end) break;
      if (step != Scanner::Step::record || scanner.record().is_from_repair()) continue;
      const RecordView& ours = scanner.record();
      const RecordView* record = theirs.at(ours.log_offset());
      if (record != nullptr && is_same_message(ours, *record)) return false;
      if (has_other_records) continue;
      Scanner within(*pair.master_log, pair.boundary_before(ours.log_offset()), ours.end());
      for (auto found = within.next(); found != Scanner::Step::end; found = within.next()) {
        has_other_records |= found == Scanner::Step::record && !within.record().is_from_repair() &&
                             within.record().end() > ours.log_offset();
      }
    }
  }
  return has_other_records;
}

void check_epoch_order(const LogPair& pair) {
  const EpochText::State state = read_epochs(pair.master).file.state;
  if (state == EpochText::State::inconsistent || state == EpochText::State::unparsable) {
    fail(ErrorKind::damaged,
         "the master's list of epochs, {}, is damaged. Nothing was changed; see '{}'",
         printable(epoch_path(pair.master).native()), command_for(pair.master, "verify"));
  }
  if (pair.replica_epochs.empty() || pair.is_replica_empty()) return;
  const std::int32_t ours = pair.replica_epochs.back().number;
  const std::int32_t theirs = pair.master_epochs.empty() ? 0 : pair.master_epochs.back().number;
  if (theirs >= ours || (theirs == 0 && role_of(pair.replica) != StoreRole::controlled)) return;
  fail(ErrorKind::bad_input,
       "the replica has reached epoch {}, but {} {}, so it is not the current master. {}", ours,
       printable(pair.master.root().native()),
       theirs == 0 ? "has no epochs" : fmt::format("is of the older epoch {}", theirs),
       kArgumentOrder);
}

}  // namespace

void refuse_damaged_master(const LogPair& pair, std::string_view what) {
  fail(ErrorKind::damaged, "the master {}. Nothing was changed. Repair the master first: see '{}'",
       what, pair.is_replica_empty() ? command_for(pair.master, "repair") : pair.healing_command());
}

void check_master_of_replica(const LogPair& pair) {
  check_epoch_order(pair);
  if (pair.is_replica_empty()) return;
  if (pair.replica_span.begin >= pair.master_span.end) {
    fail(ErrorKind::bad_input,
         "the replica starts at log offset {}, after the master's end at {}, so that is not its "
         "master. {}",
         pair.replica_span.begin.value, pair.master_span.end.value, kArgumentOrder);
  }
  if (pair.common > pair.master_span.end && pair.replica_span.end > pair.master_span.end) {
    refuse_damaged_master(
        pair, fmt::format("has lost its end: its log stops at offset {}, but by their epochs it "
                          "shares the replica's up to {}",
                          pair.master_span.end.value, pair.common->value));
  }
  if (pair.common) return;
  constexpr Timestamp kMostClockErrorMs = 60'000;
  const bool is_unrelated =
      pair.replica_span.end > pair.master_span.begin
          ? seems_unrelated(pair)
          : probe_last(*pair.replica_log).value_or(Probe{}).time - kMostClockErrorMs >
                probe(*pair.master_log, pair.master_span.begin).value_or(Probe{}).time;
  if (!is_unrelated) return;
  fail(ErrorKind::bad_input,
       "{} and {} have no history in common: they are unrelated stores, or they forked before the "
       "oldest record that both have. Check the paths; to make a replica anyway, {}",
       printable(pair.replica.root().native()), printable(pair.master.root().native()),
       kStartWithEmptyReplica);
}

bool can_keep_older_segments(const LogPair& pair) {
  const LogOffset start = pair.master_span.begin;
  if (pair.replica_span.end <= start || pair.common.value_or(start) < start) return false;
  LogOffset next = pair.replica_span.begin;
  for (const Segment& own : pair.replica_log->segments()) {
    if (own.start >= start) break;
    if (own.start != next || own.file_bytes != own.end - own.start) return false;
    next = own.end;
  }
  return next >= start;
}

}  // namespace mqstore
