#include "libstore/write/catch_up.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/invariant.hpp"
#include "formats/topic_names.hpp"
#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/dispatch/queue_dispatcher.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/repair/repair_plan.hpp"
#include "libstore/verify/log_setting.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

std::string describe_disorder(const QueueVerdict& queue, const Claim& claim) {
  if (!is_possible(queue.key())) return "a record names it, but no queue can have that name";
  if (claim.offset > queue.due_at_disorder && claim.offset.value < kMaxQueueOffset) {
    return fmt::format("there is a gap: the log has no records for offsets {} to {}",
                       queue.due_at_disorder.value, claim.offset.value - 1);
  }
  return fmt::format("the record at log offset {} claims queue offset {}, which is out of order",
                     claim.at.value, claim.offset.value);
}

class CatchUp {
 public:
  CatchUp(Store& store, WriteSession* session, const CatchUpJob& job)
      : store_(store),
        session_(session),
        job_(job),
        is_whole_(job.dispatches && !job.reput.topic && !job.reput.queue_id),
        has_crashed_(has_crashed(store)),
        may_dispatch_(session == nullptr || session->holds(Role::dispatch)) {}

  CaughtUp run() && {
    const Survey survey(store_, survey_options(),
                        !job_.rebuilds_index && (is_whole_ || has_crashed_));
    judge_log(survey);
    // Its queues may have counted further than the log shows, and nothing else would say so.
    if (const std::string& damage = survey.queue_database.damage;
        !damage.empty() && job_.will_append) {
      store_.refuse_damage(damage);
    }
    for (const FileFault& fault : survey.file_faults) files_[fault.queue].push_back(&fault);
    for (const QueueVerdict& queue : survey.queues) judge_queue(survey, queue);
    judge_queue_database(survey);
    judge_index(survey);
    judge_config(survey);
    outcome_.ends.log_end = survey.facts.end;
    outcome_.ends.last_store_time = survey.facts.last ? survey.facts.last->time : 0;
    outcome_.undispatched = std::min(outcome_.undispatched, survey.facts.end);
    result().scanned = survey.facts.messages + survey.facts.stand_ins + survey.facts.erased;
    if (session_ != nullptr) act(survey);
    return std::move(outcome_);
  }

 private:
  using Role = WriteSession::Role;

  ReputResult& result() { return outcome_.result; }

  JournalDraft& draft() {
    session_->take(Role::journal);
    return draft_ ? *draft_ : draft_.emplace(store_);
  }

  Reconciliation::Options survey_options() {
    const auto& topic = job_.reput.topic;
    return {.restore_topics = topic ? std::span(&*topic, 1) : std::span<const std::string>(),
            .has_other_dispatcher = !may_dispatch_,
            .holds_dispatch_lock = session_ != nullptr && may_dispatch_,
            .on_pass = [this](const Reconciliation& pass) { begin_staging(pass); },
            .on_batch = {[this](const DispatchBatch& batch) {
                           if (staged_queues_) staged_queues_->dispatch(batch);
                         },
                         [this](const DispatchBatch& batch) {
                           if (staged_index_) staged_index_->dispatch(batch);
                         }},
            // New records take the queue offsets that follow those of all earlier ones.
            .confirms_all = job_.will_append || (job_.reput.keep_following && store_.is_live())};
  }

  /// What has to be made from nothing is made during the survey, aside, to save a second pass.
  void begin_staging(const Reconciliation& pass) {
    if (session_ == nullptr || !is_whole_ || pass.log.segments().empty()) return;
    const auto is_absent = [this](QueueKind kind) {
      return !io::is_present(store_.queue_root(kind));
    };
    staged_queues_.reset();
    staged_index_.reset();
    draft_.reset();
    const LogRange committed{.until = pass.commit_point};
    if (!store_.has_queue_database() &&
        std::all_of(kQueueKinds.begin(), kQueueKinds.end(), is_absent)) {
      staged_queues_.emplace(store_,
                             draft().staged(store_.queue_root(QueueKind::simple)).parent_path(),
                             [committed](const QueueKey& /*queue*/) { return committed; });
    }
    const Path index = store_.index_directory();
    if (job_.rebuilds_index || (store_.settings().index_enabled && !io::is_present(index))) {
      const auto geometry =
          job_.new_geometry ? *job_.new_geometry : KeyIndex(store_).require_geometry();
      staged_index_.emplace(draft().staged(index), geometry).limit(committed);
    }
  }

  void judge_log(const Survey& survey) {
    refuse_wrong_log_setting(survey);
    const Diagnosis diagnosis(survey, {}, Diagnosis::OtherFiles::left_out);
    for (const Fault& fault : diagnosis.faults()) {
      if (fault.harm == Fault::Harm::not_to_log) continue;
      const std::string what =
          fmt::format("{}: {}", fault.finding.file.native(), fault.finding.message);
      if (fault.harm == Fault::Harm::to_log) store_.refuse_damage(what);
      if (!has_crashed_) store_.refuse_damage(what + ", and there is no sign of a crash");
      if (store_.dledger_directory() || !survey.queue_database.unreadable.empty()) {
        store_.warn(what + "; that is left to the broker's own recovery");
        leaves_work_ = true;
        continue;
      }
      remedy_.add({.cuts_tail = fault.remedy.cuts_tail,
                   .drops_segments_from = fault.remedy.drops_segments_from,
                   .resize = fault.remedy.resize,
                   .rebuilds_timers = fault.remedy.rebuilds_timers,
                   .accepts_shorter_log = fault.remedy.accepts_shorter_log});
    }
    // Such a unit would take the next record that is written for its timer.
    remedy_.rebuilds_timers |=
        survey.timers.outcome.leads_past_log && (has_crashed_ || job_.will_append);
    if (survey.commit_point != kNoLimit && survey.facts.last &&
        survey.facts.last->at >= survey.commit_point) {
      const char* what = store_.dledger_directory()
                             ? "the DLedger log continues past its committed index"
                             : "the log continues past its confirm offset";
      if (job_.reput.keep_following) {
        fail(ErrorKind::unsupported, "{}, so only its broker can follow it", what);
      }
      store_.warn(fmt::format("{}; the broker dispatches the rest", what));
      leaves_work_ = true;
    }
  }

  /// What neither a crash nor lag explains; empty if there is nothing.
  [[nodiscard]] std::string problem_of(const QueueVerdict& queue) {
    for (const FileFault* file : files_[queue.queue]) {
      if (file->kind == FileFault::Kind::stray)
        return file->path.native() + " is not a ConsumeQueue file";
      if (file->bytes == 0) continue;
      return fmt::format("{} has {} bytes, not {}", file->path.native(), file->bytes,
                         file->right_bytes);
    }
    if (queue.conflicting == 0 && (queue.stale == 0 || has_abort_marker(store_))) return {};
    return fmt::format("{} with the log, from offset {}",
                       quantity(queue.wrong, "entry disagrees", "entries disagree"),
                       queue.first_wrong.value);
  }

  void judge_queue(const Survey& survey, const QueueVerdict& queue) {
    const QueueKey& key = queue.key();
    if (is_possible(key) && (queue.queue->exists || !queue.is_deleted)) {
      outcome_.ends.queues[key] = {queue.next_offset(), queue.kind(), queue.is_blocked};
    }
    const bool is_chosen = job_.reput.topic.value_or(key.topic) == key.topic &&
                           job_.reput.queue_id.value_or(key.queue_id) == key.queue_id;
    const bool is_torn = has_crashed_ && (queue.lost_at_tail > 0 || queue.stale > 0);
    if (!is_chosen && !is_torn) return;

    const auto add_problem = [&](const std::string& problem) {
      result().problems.push_back(fmt::format("queue {}: {}", describe(key), problem));
    };
    const bool rebuilds = is_chosen && job_.reput.rebuild && !queue.disorder && !queue.is_deleted;
    if (queue.is_blocked) add_problem(describe_disorder(queue, queue.disorder.value()));
    if (const std::string problem = rebuilds ? "" : problem_of(queue); !problem.empty()) {
      add_problem(problem);
      if (job_.will_append) store_.refuse_damage(result().problems.back());
      return;
    }
    note_listing(survey, queue);

    const bool has_sound_files = files_[queue.queue].empty();
    if (queue.needs_no_change() && has_sound_files && !(rebuilds && queue.records > 0)) return;
    if (!may_dispatch_ && queue.last_lost.value >= 0) {
      store_.refuse_damage("queue " + describe(key) + " points past the log's end");
    }
    if (!job_.dispatches && !(is_torn && may_dispatch_)) {
      const LogOffset first = queue.wrong > 0 ? queue.first_record : queue.first_missing.at;
      if (queue.undispatched > 0) outcome_.undispatched = std::min(outcome_.undispatched, first);
      return;
    }

    const bool counts_lmq = !is_whole_ || !is_lmq(key.topic);
    const std::int64_t entries = rebuilds
                                     ? (counts_lmq ? queue.records : 0)
                                     : queue.undispatched - (is_whole_ ? queue.counted_before : 0);
    result().dispatched += std::max<std::int64_t>(entries - queue.queue->withheld, 0);
    const bool has_files = Reconciliation::files_of(*queue.queue).has_storage();
    if (!rebuilds && queue.only_lags() && has_sound_files &&
        (!has_files || queue.stored().max_offset() == queue.first_missing.offset)) {
      lagging_[key] = {queue.first_missing.at, queue.last_record + 1};
      return;
    }
    if (rebuilds || !queue.needs_no_change()) remedy_.rebuild_queues.insert(&queue);
    for (const FileFault* file : files_[queue.queue]) {
      remedy_.add(file->kind == FileFault::Kind::stray ? Remedy{.remove = {file}}
                                                       : resizing_queue_file(survey, *file));
    }
  }

  void judge_queue_database(const Survey& survey) {
    const QueueDatabaseAudit& audit = survey.queue_database;
    if (!store_.has_queue_database()) return;
    if (!audit.unreadable.empty()) {
      remedy_.rebuild_queues.clear();
      return;
    }
    if (!audit.wrong.empty() && !may_dispatch_) {
      store_.refuse_damage("the RocksDB copy of queue " + describe(audit.wrong.front()) +
                           " disagrees with the log");
    }
    const bool lacks_entries = !audit.lacking.empty() || (audit.is_absent && !lagging_.empty());
    remedy_.rebuilds_queue_database = !audit.damage.empty() || audit.has_later_table ||
                                      !audit.wrong.empty() || (lacks_entries && job_.dispatches);
    if (!store_.has_rocksdb_queues() ||
        (!remedy_.rebuilds_queue_database && remedy_.rebuild_queues.empty())) {
      return;
    }
    // What was added to the old database would go with it.
    for (const auto& [key, records] : std::exchange(lagging_, {})) {
      remedy_.rebuild_queues.insert(find_verdict(std::span(survey.queues), key));
    }
  }

  void note_listing(const Survey& survey, const QueueVerdict& queue) {
    const std::string& topic = queue.key().topic;
    auto& unlisted = result().unlisted_topics;
    if (queue.records + queue.superseded_records > 0 && !needs_no_listing(topic) &&
        survey.topics.find(topic) == nullptr && !survey.topics.file().is_unsupported() &&
        (unlisted.empty() || unlisted.back() != topic)) {
      unlisted.push_back(topic);
    }
  }

  void judge_index(const Survey& survey) {
    const IndexFacts& facts = survey.index_facts;
    const bool keeps_index_complete = is_whole_ && store_.settings().index_enabled;
    if (keeps_index_complete && !job_.rebuilds_index) std::ignore = survey.index.require_geometry();
    const bool is_ahead =
        facts.flaw && facts.flaw->points_past_log && store_.settings().index_enabled;
    if (job_.rebuilds_index || is_ahead ||
        (keeps_index_complete && (facts.flaw || !facts.lacks_only_at_end))) {
      remedy_.index = Remedy::Index::rebuild;
      result().keys = staged_index_ ? staged_index_->keys() : facts.keys;
    } else if (keeps_index_complete) {
      result().keys = staged_index_ ? staged_index_->keys() : facts.keys_lacking;
    }
  }

  void judge_config(const Survey& survey) {
    // Once the end is cut, nothing shows that newer copies of these were lost with it.
    if (has_crashed_ && survey.transactions.unchecked > 0) {
      remedy_.add({.moves_transactions = true, .keeps_log_end = true});
    }
    for (const PositionAhead& position : survey.config.positions_ahead) {
      if (has_crashed_) {
        remedy_.pull_back.insert(&position);
      } else if (job_.will_append) {
        store_.warn(
            fmt::format("{} is beyond the end of its queue, and could skip new messages; "
                        "'mqstore repair' moves it back",
                        phrase(position)));
      }
    }
  }

  void act(const Survey& survey) {
    // Made before the first change, since it may refuse.
    const bool may_close = is_whole_ && !job_.will_append && session_->holds(Role::log);
    const bool closes = may_close && survey.queue_database.unreadable.empty() && !leaves_work_ &&
                        result().problems.empty();
    const bool keeps_staged_index = staged_index_ && !io::is_present(store_.index_directory());
    if (keeps_staged_index) remedy_.index = Remedy::Index::keep;
    const bool needs_journal = remedy_ != Remedy{} || job_.new_geometry;
    remedy_.closes_store = needs_journal && closes;
    RepairPlan plan(survey, remedy_);

    // The journal comes last, so that `repair --undo` finds the store as the journal left it.
    const bool adds = !lagging_.empty() || result().keys > 0;
    move_staged_files_in(survey, keeps_staged_index);
    add_in_place(survey,
                 !staged_index_ && remedy_.index == Remedy::Index::keep && result().keys > 0);
    session_->sync_everything();
    const bool has_applied = needs_journal && apply(plan);
    draft_.reset();

    if (has_applied && closes) {
      if (!store_.dledger_directory()) write_close_record(store_, outcome_.ends, true);
    } else if (adds || has_applied || survey.has_abort) {
      if (closes) session_->mark_closed(outcome_.ends);
      if (may_close && !closes) session_->protect_index();
    }
  }

  void move_staged_files_in(const Survey& survey, bool with_index) {
    std::vector<Path> targets;
    const auto lags_from_start = [this](const QueueVerdict& queue) {
      return queue.queue->runs.size() <= 1 &&
             (queue.queue->runs.empty() || lagging_.contains(queue.key()));
    };
    if (staged_queues_ && staged_queues_->problem().empty() &&
        std::all_of(survey.queues.begin(), survey.queues.end(), lags_from_start)) {
      staged_queues_->sync();
      lagging_.clear();
      for (const QueueKind kind : kQueueKinds) targets.push_back(store_.queue_root(kind));
    }
    if (staged_index_) staged_index_->sync();
    if (with_index) targets.push_back(store_.index_directory());
    for (const Path& target : targets) {
      if (io::is_present(draft().staged(target))) io::rename_path(draft().staged(target), target);
    }
    if (!staged_queues_) return;
    staged_queues_.reset();
    for (const QueueKind kind : kQueueKinds)
      io::remove_path(draft().staged(store_.queue_root(kind)));
  }

  void add_in_place(const Survey& survey, bool with_index) {
    LogRange records{kNoLimit, std::min(survey.facts.end, survey.commit_point)};
    for (const auto& [key, lacking] : lagging_) records.from = std::min(records.from, lacking.from);
    std::optional<QueueDispatcher> queues;
    if (!lagging_.empty()) {
      queues.emplace(store_, store_.root(), [this](const QueueKey& key) {
        const auto found = lagging_.find(key);
        return found == lagging_.end() ? LogRange{kNoLimit} : found->second;
      });
      for (const QueueVerdict& queue : survey.queues) {
        if (queue.missing > 0 && !lagging_.contains(queue.key())) {
          queues->leave_to_broker(queue.first_missing.at);
        }
      }
    }
    std::optional<IndexDispatcher> index;
    if (with_index) {
      const IndexFacts& facts = survey.index_facts;
      const LogOffset first =
          survey.index.files().empty() ? survey.facts.start : facts.first_lacking;
      index.emplace(store_, survey.index).limit({first}, facts.keys_of_first_lacking);
      records.from = std::min(records.from, first);
    }
    if (!queues && !index) return;
    records.from = frame_start(survey.log, records.from);
    survey.for_each_batch(records, [&](const DispatchBatch& batch) {
      if (queues) queues->dispatch(batch);
      if (index) index->dispatch(batch);
      return true;
    });
    if (index) index->sync();
    if (!queues) return;
    queues->sync();
    assert_that(queues->problem().empty(), "the records of a queue that only lags follow on");
  }

  /// Returns false if everything already was as planned.
  bool apply(RepairPlan& plan) {
    if (const auto& geometry = job_.new_geometry) {
      // The files cannot record every shape, and later runs must find it.
      Settings settings = store_.settings();
      settings.index_slots = geometry->slots;
      settings.index_entries = geometry->entries;
      draft().write(store_.settings_path(), print_settings(store_.root(), settings));
    }
    stage(plan, draft(), {staged_index_.has_value(), !job_.reput.rebuild, true});
    if (!draft().has_changes()) return false;
    auto& actions = plan.report.actions;
    actions.insert(actions.begin(),
                   {Journal::kWriterAction, store_.root(), "catch up with the log"});
    const Journal journal = draft().publish(plan.report);
    // Named before they go, so that no later crash can keep that from being said.
    warn_of_lost(store_, plan.report.lost);
    for (const RepairAction& action : actions) {
      if (action.code != "cut-tail" && action.code != "pull-back" && action.code != "drop-epochs" &&
          action.code != "lower-confirm-offset" && action.code != "check-transactions" &&
          !action.code.ends_with("-timers"))
        continue;
      store_.warn(fmt::format("after a crash: {}; the old bytes are saved in {}", action.message,
                              journal.directory().native()));
    }
    for (const Finding& warning : plan.report.warnings) {
      store_.warn(fmt::format("{}. To prevent that, {}", warning.message, warning.fix));
    }
    session_->apply(journal);
    return true;
  }

  Store& store_;
  WriteSession* session_;
  const CatchUpJob& job_;
  bool is_whole_;  ///< Every queue, and the index.
  bool has_crashed_, may_dispatch_, leaves_work_ = false;
  std::optional<JournalDraft> draft_;
  std::optional<QueueDispatcher> staged_queues_;
  std::optional<IndexDispatcher> staged_index_;
  std::map<const ComparedQueue*, std::vector<const FileFault*>> files_;
  QueueMap<LogRange> lagging_;
  Remedy remedy_;
  CaughtUp outcome_{.undispatched = kNoLimit};
};

}  // namespace

CaughtUp catch_up(Store& store, WriteSession* session, const CatchUpJob& job) {
  if (session == nullptr) return CatchUp(store, session, job).run();
  session->finish_own_interrupted();
  CaughtUp outcome = CatchUp(store, session, job).run();
  session->give_up(WriteSession::Role::journal);
  // Release 1.0 built queues there, and left them if it was killed.
  const Path left_over = store.own_path("rebuild");
  if (io::is_present(left_over)) io::remove_path(store.prepare_own_path("rebuild"));
  return outcome;
}

std::optional<IndexGeometry> geometry_of(const IndexShape& shape) {
  if (!shape.slots && !shape.entries) return std::nullopt;
  const std::int32_t slots = shape.slots.value_or(std::max(1, shape.entries.value_or(0) / 4));
  const IndexGeometry geometry{slots,
                               shape.entries.value_or(std::clamp(slots, 0, INT32_MAX / 4) * 4)};
  check_geometry(geometry);
  return geometry;
}

}  // namespace mqstore
