#include "mqstore/resync.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/resync/derived_files.hpp"
#include "libstore/resync/discards.hpp"
#include "libstore/resync/log_copy.hpp"
#include "libstore/resync/master_check.hpp"
#include "libstore/resync/replica_store.hpp"
#include "libstore/session/write_session.hpp"
#include "libstore/verify/dledger_audit.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr const char* kSaveAction = "save-messages";

/// Where the model has found the log to be damaged, if anywhere. A wrong header counts.
std::optional<LogOffset> first_fault(const Reconciliation& reconciled, LogOffset end) {
  LogOffset first = reconciled.facts.end < end ? reconciled.facts.end : kNoLimit;
  if (!reconciled.facts.spans.empty())
    first = std::min(first, reconciled.facts.spans.front().begin);
  for (const auto& [at, correction] : reconciled.corrections) {
    if (correction.kind != Correction::Kind::set_aside) first = std::min(first, at);
  }
  if (reconciled.store.dledger_directory()) {
    const DledgerAudit audit(reconciled);
    if (!audit.right_headers.empty()) first = std::min(first, audit.right_headers.begin()->first);
    first = std::min(first, audit.out_of_turn.value_or(kNoLimit));
  }
  return first == kNoLimit ? std::nullopt : std::optional(first);
}

std::string span_of_segments(const std::vector<const Segment*>& segments) {
  return fmt::format("{}, between log offsets {} and {}", quantity(std::ssize(segments), "segment"),
                     segments.front()->start.value, segments.back()->end.value);
}

void describe_log_changes(const LogPair& pair, const LogChanges& changes, const LogCopy& copy,
                          ResyncReport& report) {
  const auto add = [&](const char* code, Path file, std::string message) {
    report.actions.push_back({code, std::move(file), std::move(message)});
  };
  if (report.discarded > 0) {
    add(kSaveAction, report.saved_to,
        fmt::format("save {} that only the replica has, as JSON Lines",
                    quantity(report.discarded, "message")));
  }
  if (const auto fork = report.fork_offset) {
    const Segment* own = pair.replica_log->segment_at_or_after(*fork);
    add("cut-fork", own != nullptr ? own->path : pair.replica.root(),
        fmt::format(
            "discard the replica's own history, which forks from the master's at log offset {}",
            fork->value));
  }
  if (!changes.removed.empty()) {
    add("remove-segments", changes.removed.front()->path.parent_path(),
        "move into the undo data " + span_of_segments(changes.removed));
  }
  if (!changes.edits.empty()) {
    const auto& [start, first] = *changes.edits.begin();
    add("replace-bytes", pair.target_of(*first.segment),
        fmt::format("make {} in {} equal to the master's, from log offset {}",
                    quantity(copy.bytes_edited(), "byte"),
                    quantity(std::ssize(changes.edits), "segment"),
                    start.value + (first.extents.empty() ? 0 : first.extents.front().begin)));
  }
  if (!changes.added.empty()) {
    add("copy-segments", pair.target_of(*changes.added.front()).parent_path(),
        "copy " + span_of_segments(changes.added));
  }
  for (const Path& stray : changes.strays)
    add("remove-stray", stray, "move this into the undo data");
}

/// A head that the replica lacks does not count.
LogOffset first_change(const LogPair& pair, const LogChanges& changes) {
  // Where all is compared, all is read anyway, and the derived files are checked in full too.
  if (changes.not_compared.empty()) return {};
  LogOffset first = pair.master_span.end;
  for (const Segment* added : changes.added) {
    if (added->end > pair.replica_span.begin) first = std::min(first, added->start);
  }
  if (!changes.removed.empty()) first = std::min(first, changes.removed.front()->start);
  for (const auto& [start, edit] : changes.edits) {
    first = std::min(first, start + (edit.extents.empty() ? 0 : edit.extents.front().begin));
  }
  return first;
}

class Resync {
 public:
  Resync(const Path& replica, const Path& master, const ResyncChoices& choices,
         const StoreOptions& options)
      : master_(open_master(master, choices, options)),
        replica_(open_replica(replica, options, master_)),
        compares_all_(choices.compare_all) {
    check_apart(replica_, master_);
    dledger_ = dledger_directory_for(replica_, master_);
    if (replica_.is_live()) {
      fail(ErrorKind::in_use, "{} is in use. Stop the replica's broker first; the master may run",
           replica_.root().native());
    }
    if (!master_.is_live() && Journal::find_unfinished(master_)) {
      fail(ErrorKind::damaged, "a change to the master was interrupted. Finish it first: see '{}'",
           command_for(master_, "repair"));
    }
  }

  ResyncReport plan() && {
    const auto journal =
        Journal::find_unfinished(replica_) ? Journal::open_last(replica_) : std::nullopt;
    if (!journal || !journal->fits_store()) return until_settled();
    ResyncReport report;
    add_interrupted(*journal, report);
    return report;
  }

  ResyncReport execute() && {
    if (replica_.is_new()) {
      check_master_of_replica(
          LogPair(replica_, master_, dledger_));  // Before the directory is made.
      io::make_directories(replica_.root());
    }
    io::sync_ancestors(io::normal(replica_.root()));
    session_.emplace(replica_, std::initializer_list<Role>{Role::log, Role::dispatch});
    session_->sync_everything();
    const std::optional<Journal> interrupted = session_->finish_interrupted();
    if (interrupted) reopen_replica();
    was_begun_ = io::is_present(incoming_directory(replica_));
    ResyncReport report = until_settled();
    if (interrupted) add_interrupted(*interrupted, report);
    return report;
  }

 private:
  using Role = WriteSession::Role;

  void reopen_replica() {
    replica_ = open_replica(replica_.root(), replica_.options(), master_);
    replica_.note_log_locked();
  }

  void add_interrupted(const Journal& journal, ResyncReport& report) const {
    std::vector<RepairAction> actions{
        {"finish-repair", journal.directory(), "finish the change that was interrupted"}};
    for (RepairAction action : journal.manifest().actions) {
      action.file = replica_.root() / action.file;
      if (action.code == kSaveAction && report.saved_to.empty()) report.saved_to = action.file;
      actions.push_back(std::move(action));
    }
    report.actions.insert(report.actions.begin(), actions.begin(), actions.end());
    if (const auto& facts = journal.manifest().resync) {
      report.discarded += facts->discarded;
      if (facts->fork) report.fork_offset = facts->fork;
    }
  }

  ResyncReport until_settled() {
    constexpr int kMostAttempts = 10;
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      try {
        if (auto report = try_once()) return std::move(*report);
      } catch (const SegmentExpired&) {
        continue;
      }
    }
    fail(ErrorKind::io,
         "the master deletes its segments faster than they are read. Run the same command again: "
         "it keeps what it has copied and continues");
  }

  /// Nothing if what it has learnt calls for another plan.
  std::optional<ResyncReport> try_once() {
    const LogPair pair(replica_, master_, dledger_);
    check_master_of_replica(pair);
    const LogChanges changes =
        find_log_changes(pair, compares_all_, may_keep_older_ && can_keep_older_segments(pair));
    ResyncReport report{.not_compared = changes.not_compared};
    const Discards discards(pair, changes, report);
    if (report.fork_offset && *report.fork_offset <= pair.master_span.begin &&
        std::exchange(may_keep_older_, false)) {
      return std::nullopt;
    }
    if (const auto fork = report.fork_offset) {
      refuse_to_invalidate_rocksdbstore(
          replica_, [&](LogOffset at) { return at >= *fork; }, *fork);
    }
    LogCopy copy(pair, changes);
    if (session_) copy.fetch();
    fetched_bytes_ = (session_ ? fetched_bytes_ : 0) + copy.bytes_to_fetch();
    const std::vector<Segment> future_log = copy.future_log();
    const DerivedFiles derived(pair, future_log, first_change(pair, changes),
                               !session_ && !compares_all_ && !changes.empty());
    const auto check_presence = [&] {
      for (const Segment& segment : future_log) std::ignore = open_master_segment(segment);
    };
    check_presence();
    if (const auto fault = first_fault(derived.model(), pair.master_span.end)) {
      if (*fault < pair.master_span.begin && std::exchange(may_keep_older_, false)) return {};
      const bool has_left_out = !changes.not_compared.empty() || derived.is_estimate();
      if (has_left_out && !std::exchange(compares_all_, true)) return {};
      // A long copy is kept for the run after the master's repair.
      if (session_ && !was_begun_ && fetched_bytes_ < kGiB) give_up_copy();
      refuse_damaged_master(pair, fmt::format("is damaged at log offset {}", fault->value));
    }

    report.log = {future_log.front().start, pair.master_span.end};
    if (changes.empty() && derived.are_sound()) {
      if (session_) give_up_copy();
      return report;
    }
    report.copied_bytes = fetched_bytes_ + copy.bytes_to_patch();
    // An edit is written twice, and its old bytes are saved. JSON is larger than its records.
    report.needed_bytes =
        fetched_bytes_ + 2 * copy.bytes_edited() + copy.bytes_to_patch() + 3 * discards.bytes();
    describe_log_changes(pair, changes, copy, report);
    derived.describe(report);
    if (!session_) return report;

    if (report.discarded > 0) discards.save(report.saved_to);
    if (!dledger_.empty() && !replica_.dledger_directory()) {
      io::make_directories(dledger_ / "data");
      reopen_replica();
    }
    if (!dledger_.empty()) io::sync_ancestors(io::normal(dledger_ / "data"));
    for (const Segment* segment : changes.added) {
      io::make_directories(io::normal(pair.target_of(*segment)).parent_path().parent_path());
    }
    JournalDraft draft(replica_);
    copy.stage(draft);
    derived.stage(draft, report.fork_offset.value_or(kNoLimit));
    if (pair.is_replica_empty() && !io::is_present(replica_.settings_path())) {
      draft.write(replica_.settings_path(), print_settings(replica_.root(), replica_.settings()));
    }
    check_presence();
    session_->apply(draft.publish({report.actions}, {{report.fork_offset, report.discarded}}));
    return report;
  }

  void give_up_copy() const {
    discard_incoming(replica_);
    Journal::discard_draft(replica_);
  }

  const Store master_;
  Store replica_;
  Path dledger_;
  std::optional<WriteSession> session_;  ///< Absent for a plan.
  bool compares_all_, may_keep_older_ = true;
  bool was_begun_ = false;  ///< An earlier run has left segments.
  std::int64_t fetched_bytes_ = 0;
};

}  // namespace

ResyncReport plan_resync(const Path& replica, const Path& master, const ResyncChoices& choices,
                         const StoreOptions& options) {
  return Resync(replica, master, choices, options).plan();
}

ResyncReport resync(const Path& replica, const Path& master, const ResyncChoices& choices,
                    const StoreOptions& options) {
  return Resync(replica, master, choices, options).execute();
}

}  // namespace mqstore
