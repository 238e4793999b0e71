#include "mqstore/copy.hpp"

#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/copy/broker_state.hpp"
#include "libstore/copy/destination.hpp"
#include "libstore/copy/layout.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/log_setting.hpp"
#include "libstore/verify/wording.hpp"

// A copy rests on the model's verdicts, which are known only after a pass over the log. A narrowed
// copy waits for them, and then reads what it needs. A whole copy is written during that pass, on a
// guess from the stored queues. Only if the verdicts show the guess to be wrong, as after a repair
// that left holes, is it written again.
namespace mqstore {
namespace {

/// A broker finds a queue's min by the entries that lead below the log's start. So if a queue
/// starts above 0, the log must too, by more than a record.
constexpr std::int64_t kLeastRaisedStart = 4 * kKiB;

/// Errors that lie in the conf, the disk, or files that a copy rebuilds from the log.
constexpr std::array<std::string_view, 14> kErrorsLeftBehind{
    "queue-behind",      "conf-mismatch", "conf-unusable", "disk-full",     "not-writable",
    "start-cuts-queues", "record-format", "index-ahead",   "index-damaged", "dledger-index",
    "epoch-file",        "config-syntax", "double-write",  "timer-file"};

void refuse_live_source(const Store& source) {
  if (!source.is_live()) return;
  fail(ErrorKind::in_use, "{} is in use. Stop the broker or writer first, or copy a snapshot",
       source.root().native());
}

[[noreturn]] void refuse_damaged_source(const Store& source, std::string_view what) {
  fail(ErrorKind::damaged,
       "{} is damaged: {}. Nothing was copied. '{}' lists all faults; '{}' writes a repaired "
       "store, which can then be copied",
       source.root().native(), what, command_for(source, "verify"),
       command_for(source, "repair", "--output DIR"));
}

void refuse_damage_in(const Survey& survey) {
  refuse_wrong_log_setting(survey);
  const Diagnosis diagnosis(survey);
  for (const Fault& fault : diagnosis.faults()) {
    const Finding& finding = fault.finding;
    if (fault.harm != Fault::Harm::not_to_log ||
        (finding.severity == Severity::error &&
         std::find(kErrorsLeftBehind.begin(), kErrorsLeftBehind.end(), finding.code) ==
             kErrorsLeftBehind.end())) {
      refuse_damaged_source(
          survey.store, fmt::format("{}: {}", printable(finding.file.native()), finding.message));
    }
  }
  if (survey.before_placing) refuse_damaged_source(survey.store, "records are in the wrong place");
}

/// One try at writing the copy's log.
struct Attempt {
  Attempt(const Reconciliation& source, const Destination& destination, std::string_view conf,
          bool raises_start, RecordCopier::Rules rules)
      : target(create_copy(source.store, destination.root(), conf)),
        log(target, start_for(source.log.start(), raises_start)),
        copier(source, log, std::move(rules), destination.scratch_path()) {}

  /// As near the source's as can be, so that most often no log offset changes.
  [[nodiscard]] LogOffset start_for(LogOffset old, bool is_raised) const {
    const std::int64_t bytes = target.settings().segment_bytes.value();
    const std::int64_t least = is_raised ? (kLeastRaisedStart + bytes - 1) / bytes * bytes : 0;
    return {std::max(old.value - old.value % bytes, least)};
  }

  Store target;
  NewLog log;
  RecordCopier copier;
};

class CopyJob {
 public:
  CopyJob(const Store& source, Path root, const CopyOptions& options)
      : source_(source), root_(std::move(root)), options_(options) {}

  CopyResult run() {
    Destination::check(source_, root_);
    check_chosen_topics(source_, options_);
    refuse_state_that_cannot_be_copied(source_, options_);
    conf_ = conf_of_copy(source_, root_, options_);
    destination_.emplace(source_, root_);

    survey_source();
    const Survey& survey = *survey_;
    refuse_damage_in(survey);
    RecordSelector& selector = selector_.emplace(survey, options_, window_);
    if (!attempt_ || !was_guess_right()) copy_by_verdicts(selector);

    Attempt& done = attempt_.value();
    for (const QueueVerdict& queue : survey.queues) {
      if (queue.is_deleted || !selector.keeps_topic(queue.key().topic)) continue;
      if (is_narrowed(options_) && done.copier.range_of(queue.key())) continue;
      done.copier.end_queue_at(queue.key(), queue.end);
    }
    const std::vector<SavedPosition> moved = positions_to_move(survey, done.copier, options_);
    const auto halves = done.copier.range_of({topic_name::kHalf, 0});
    for (const QueueOffset half : survey.transactions.to_close) {
      if (halves && halves->min <= half && half < halves->max) done.copier.close_half(half);
    }
    done.log.close();
    io::remove_path(destination_->scratch_path());
    StateCopier state(survey, done.target, selector, done.copier, options_);
    state.copy(moved);

    refuse_live_source(source_);
    if (read_checkpoint(source_) != checkpoint_) {
      fail(ErrorKind::in_use, "{} was written while it was being copied; keep its broker stopped",
           source_.root().native());
    }
    CopyResult result = done.copier.result();
    result.bytes = done.log.end() - done.log.start();
    result.waiting_timers = state.waiting_timers();
    result.conf = done.target.settings_path();
    for_each_piece(conf_, '\n', [&](std::string_view line) {
      if (!line.starts_with('#') && !line.starts_with("mqstore"))
        result.settings.emplace_back(line);
    });
    warn_of_expiry(done.target);
    attempt_.reset();
    destination_->finish();
    warn_of_what_stays_behind();
    return result;
  }

 private:
  void start_attempt(const Reconciliation& source, bool raises_start, RecordCopier::Rules rules) {
    attempt_.reset();
    destination_.value().clear();
    rules.redacts = options_.redact;
    attempt_.emplace(source, *destination_, conf_, raises_start, std::move(rules));
  }

  void survey_source() {
    Survey::Options hooks;
    bool is_first_pass = true;
    hooks.on_pass = [&](const Reconciliation& pass) {
      attempt_.reset();
      window_ = {};
      if (!std::exchange(is_first_pass, false) || is_narrowed(options_) || !pass.model) return;
      for (const ComparedQueue& queue : pass.model->queues())
        stored_[queue.key] = queue.stored.get();
      start_attempt(pass, pass.log.start().value > 0,
                    {[this, &pass](const QueueKey& key) { return begin_queue(pass, key); }});
    };
    hooks.on_facts = [this](const DispatchBatch& batch) {
      if (is_narrowed(options_)) window_.follow(batch, options_);
      if (attempt_ && !attempt_->copier.copy(batch)) attempt_.reset();
    };
    survey_ = survey_after_placing(source_, hooks, false);
  }

  [[nodiscard]] RecordCopier::Queue begin_queue(const Reconciliation& pass,
                                                const QueueKey& key) const {
    if (const auto* verdict = survey_ ? find_verdict(std::span(survey_->queues), key) : nullptr) {
      // A repair may have left a hole at the queue's head.
      const bool starts_at_first = !is_narrowed(options_) && !verdict->holes.empty();
      return {verdict->is_deleted ? kNoLimit : verdict->remade_after + 1,
              starts_at_first ? std::optional(QueueRange{verdict->first, verdict->first})
                              : std::nullopt,
              verdict->end, verdict->kind()};
    }
    RecordCopier::Queue guess{.kind = pass.topics.kind_of(key.topic, false)};
    if (const auto stored = stored_.find(key); stored != stored_.end()) {
      const QueueEntries& entries = *stored->second;
      const std::int64_t first = entries.first_slot_from(pass.log.start());
      if (first < entries.end_slot()) guess.current_from = entries.entry(first).log_offset;
      guess.kind = entries.kind();
    }
    if (!is_possible(key) || (pass.topics.is_authoritative() && !needs_no_listing(key.topic) &&
                              pass.topics.find(key.topic) == nullptr)) {
      guess.current_from = kNoLimit;
    }
    return guess;
  }

  [[nodiscard]] bool was_guess_right() const {
    const Attempt& made = attempt_.value();
    const auto is_right = [&](const QueueVerdict& verdict) {
      const auto found = made.copier.queues().find(verdict.key());
      const LogOffset first =
          found != made.copier.queues().end() ? found->second.first_record : kNoLimit;
      const bool is_only_uncommitted =
          !verdict.is_deleted && verdict.records == 0 && first >= survey_->commit_point;
      return (first == verdict.first_record || is_only_uncommitted) && verdict.holes.empty() &&
             (verdict.first.value == 0 || made.log.start().value > 0);
    };
    return std::all_of(survey_->queues.begin(), survey_->queues.end(), is_right);
  }

  void copy_by_verdicts(RecordSelector& selector) {
    const Survey& survey = *survey_;
    RecordCopier::Rules rules{[this](const QueueKey& key) { return begin_queue(*survey_, key); }};
    LogRange range{survey.facts.start, survey.facts.end};
    if (is_narrowed(options_)) {
      rules.is_chosen = [this, &selector](const RecordView& record) {
        return selector.takes(record, attempt_.value().copier);
      };
      range = selector.records_to_read();
    }
    const auto starts_late = [](const QueueVerdict& queue) { return queue.first.value > 0; };
    start_attempt(survey,
                  is_narrowed(options_) || survey.facts.start.value > 0 ||
                      std::any_of(survey.queues.begin(), survey.queues.end(), starts_late),
                  std::move(rules));
    survey.for_each_batch(range, [this](const DispatchBatch& batch) {
      if (attempt_.value().copier.copy(batch)) return true;
      refuse_damaged_source(source_, "the queue offsets in its log are not consecutive");
    });
  }

  void warn_of_expiry(const Store& target) const {
    constexpr std::int64_t kUsualHours = 72, kMsPerHour = 3'600'000, kNsPerMs = 1'000'000;
    const CommitLog log(target);
    const std::int64_t kept =
        source_.settings().conf.int32("fileReservedTime").value_or(kUsualHours);
    const std::int64_t hours =
        (assumed_start_time() - log.segments().front().modified_ns / kNsPerMs) / kMsPerHour;
    if (log.segments().size() < 2 || hours < kept) return;
    source_.warn(fmt::format(
        "the records of the copy's first segment are {} old, and a broker deletes such segments; "
        "to keep them, set fileReservedTime above that",
        quantity(hours, "hour")));
  }

  void warn_of_what_stays_behind() const {
    if (io::is_visible(source_.root() / "brokerIdentity") ||
        io::is_visible(source_.root() / "epochFileCheckpoint")) {
      source_.warn(
          "the copy has no epochs and no brokerIdentity, so it cannot take the source's place in "
          "its controller group; start it as the master of a new one, with empty replicas");
    }
  }

  const Store& source_;
  const Path root_;
  const CopyOptions& options_;
  const Checkpoint checkpoint_ = read_checkpoint(source_);
  std::string conf_;
  TimeWindow window_;
  QueueMap<const QueueEntries*> stored_;
  std::optional<Destination> destination_;
  std::unique_ptr<const Survey> survey_;
  std::optional<RecordSelector> selector_;
  std::optional<Attempt> attempt_;  ///< Its threads must end before the destination is cleared.
};

}  // namespace

CopyResult copy_store(const Path& store, const Path& destination, const CopyOptions& options,
                      const StoreOptions& store_options) {
  Store source(store, store_options, Store::Access::plan);
  source.stop_at_read_errors();
  refuse_live_source(source);
  source.require_known_config();
  require_readable_queues(source);
  return CopyJob(source, destination, options).run();
}

}  // namespace mqstore
