#include <algorithm>
#include <map>

#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/verify/conf_check.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/queue_recovery.hpp"
#include "libstore/verify/record_events.hpp"
#include "libstore/verify/recovery_start.hpp"

// The checks of `verify`, on the part of the log that a start reads.
namespace mqstore {
namespace {

/// Where the queues end in the log. Nothing if one lacks files, or would be cut at a gap.
std::optional<LogOffset> reach_of_whole_queues(const Reconciliation& reconciled) {
  if (!reconciled.model) return reconciled.log.end_of_content();
  const QueueDatabase* database = reconciled.catalog.value().database();
  LogOffset reach = database != nullptr ? database->checkpoint() : LogOffset{-1};
  for (const ComparedQueue& queue : reconciled.model->queues()) {
    const ConsumeQueue& stored = Reconciliation::files_of(queue);
    const QueueRecovery recovery(stored, false);
    const bool has_gap = database == nullptr && recovery.end_slot < queue.end_slot;
    if (has_gap || stored.seems_to_lack_files(reconciled.log.start())) return std::nullopt;
    reach = std::max(reach, recovery.reach);
  }
  return reach;
}

LogOffset first_read_by_any(const Reconciliation& reconciled,
                            std::span<const BrokerVersion> versions) {
  std::vector<const Segment*> loaded;
  for (const Segment& segment : reconciled.log.segments()) {
    if (segment.file_bytes > 0) loaded.push_back(&segment);
  }
  const auto reach = reach_of_whole_queues(reconciled);
  if (loaded.empty() || !reach) return reconciled.log.start();
  LogOffset first = kNoLimit;
  for (const BrokerVersion version : versions) {
    const RecoverySettings settings(reconciled.store.settings(), version);
    first = std::min(first, RecoveryStart(reconciled.log, loaded, settings, *reach).first_read());
  }
  // Only an intact record shows that the log has not ended earlier.
  for (auto segment = loaded.rbegin(); segment != loaded.rend(); ++segment) {
    const LogOffset start = (*segment)->start;
    if (start <= first && Scanner(reconciled.log, start, start + 1).seek()) return start;
  }
  return reconciled.log.start();
}

/// Whether a saved position names a delayed or half message that was not read, and that a broker
/// should have dealt with long before it stopped. Either it was behind, or the position is old.
bool has_overdue_position(const Survey& survey) {
  const auto& delays = survey.store.settings().delays_ms;
  const auto is_overdue = [&](const QueueVerdict& queue, QueueOffset saved, Timestamp wait,
                              std::string_view file) {
    if (queue.disorder) return false;
    saved = std::max(saved, queue.stored().min_offset(survey.facts.start));
    if (saved >= queue.stored().max_offset()) return false;
    const LogOffset at = queue.stored().entry(saved.value).log_offset;
    RecordReader reader(survey.log);
    const RecordView* record = at < survey.read_from ? reader.at(at) : nullptr;
    return record != nullptr && record->store_timestamp() <= survey.facts.latest_time - wait &&
           !may_be_unsaved(survey, record->store_timestamp() + wait, file);
  };
  std::map<QueueKey, QueueOffset> saved;
  for_each_saved_position(survey.store, [&](const SavedPosition& position) {
    if (position.file == kDelayFile || position.group == kTransactionGroup) {
      saved[position.queue] = position.offset;
    }
  });
  return std::any_of(survey.queues.begin(), survey.queues.end(), [&](const QueueVerdict& queue) {
    const QueueKey& key = queue.key();
    if (key.topic == topic_name::kHalf) {
      return is_overdue(queue, saved[key], 0, ConsumerOffsets::file_name(survey.store));
    }
    const auto level = static_cast<std::size_t>(key.queue_id);
    return key.topic == topic_name::kSchedule && level < delays.size() &&
           is_overdue(queue, saved[key], delays[level], kDelayFile);
  });
}

bool is_any_of(const Finding& finding, std::initializer_list<std::string_view> codes) {
  return std::find(codes.begin(), codes.end(), finding.code) != codes.end();
}

class PreflightCheck {
 public:
  PreflightCheck(const Store& store, std::span<const BrokerVersion> versions,
                 const Survey::Options& options)
      : surveyed_(survey_after_placing(store, options, false)),
        survey_(*surveyed_),
        diagnosis_(survey_, versions) {}

  /// Whether only the unread part of the log can tell a fault from a topic that was deleted or made
  /// again, or a lost queue from one that was never used.
  [[nodiscard]] bool is_in_doubt() const {
    const Survey& found = survey_.found();
    if (found.read_from <= found.facts.start || found.is_live) return false;
    const LogOffset needed =
        std::min(diagnosis_.first_read(), diagnosis_.forecast().cuts_at.value_or(kNoLimit));
    if (survey_.before_placing || needed < found.read_from) return true;
    // A file that seems foreign may be the only copy of a segment in the unread part.
    if (!found.placement.conflicts.empty() || !found.placement.unused.empty()) return true;
    if (!is_start_safe()) return false;
    const auto lacks_older_entries = [](const QueueVerdict& queue) {
      return queue.overdue() > 0 && queue.first_missing.offset > queue.stored().max_offset();
    };
    const auto needs_older_log = [](const Fault& one) {
      return is_any_of(one.finding, {"queue-mismatch", "queue-behind", "position-ahead"});
    };
    const auto& faults = diagnosis_.faults();
    return found.timers.outcome.may_lose_unknown || found.timers.ends_early ||
           std::any_of(found.queues.begin(), found.queues.end(), lacks_older_entries) ||
           std::any_of(faults.begin(), faults.end(), needs_older_log) ||
           has_overdue_position(found);
  }

  [[nodiscard]] VerifyReport report() const {
    VerifyReport report = diagnosis_.report();
    auto& findings = report.findings;
    for (std::size_t i = 0; i < findings.size(); ++i) {
      Finding& finding = findings[i];
      if (finding.code == "in-use") {
        finding.severity = Severity::error;
        finding.message =
            "a second broker would cut the CommitLog while the first one is writing it";
        finding.fix = "stop the broker or writer that holds this lock";
        report.restart.starts = false;
        report.restart.obstacle = "the store is in use";
      } else if (is_harm_of_start(finding)) {
        finding.severity = Severity::error;
      } else if (finding.severity == Severity::error && is_start_safe() &&
                 is_left_as_it_is(diagnosis_.faults()[i])) {
        finding.severity = Severity::warning;
      }
    }
    if (auto other = find_other_root(survey_.store.settings().conf, survey_.store.root());
        other && !report.conf.empty()) {
      findings.insert(findings.begin(), std::move(*other));
    }
    std::stable_sort(findings.begin(), findings.end(),
                     [](const Finding& a, const Finding& b) { return a.severity > b.severity; });
    return report;
  }

 private:
  [[nodiscard]] bool is_start_safe() const {
    return diagnosis_.forecast().starts && !diagnosis_.forecast().cuts_at &&
           diagnosis_.forecast().timer_harm.empty() && !survey_.delays.is_stale &&
           !survey_.transactions.is_stale && survey_.transactions.unchecked == 0;
  }

  /// For `verify` these are warnings, since no file is damaged. After a crash, a broker always
  /// repeats what it did since it last saved.
  [[nodiscard]] bool is_harm_of_start(const Finding& finding) const {
    if (finding.code == "timer-too-old") return !diagnosis_.forecast().timer_harm.empty();
    return !survey_.has_abort && is_any_of(finding, {"delay-repeated", "transaction-repeated"});
  }

  /// Whether a start settles the fault as a repair would, or leaves it for a later repair.
  [[nodiscard]] bool is_left_as_it_is(const Fault& fault) const {
    const Finding& finding = fault.finding;
    if (fault.harm == Fault::Harm::to_log_end) {
      const bool is_empty_file = finding.code == "segment-size" && survey_.lost().empty();
      return is_empty_file || (survey_.has_abort && !accepts_torn_record() &&
                               !is_any_of(finding, {"surplus-segment", "epoch-ahead"}));
    }
    if (is_any_of(finding, {"log-damage", "missing-segment", "record-label", "read-error"})) {
      const LogOffset from = diagnosis_.first_read();
      return finding.offset < from.value && survey_.facts.spans_between(from, kNoLimit).empty();
    }
    // Such as lost+found, where the log has a disk of its own. This release passes over folders.
    if (finding.code == "stray-file" && fault.harm == Fault::Harm::not_to_log) {
      const auto& strays = fault.remedy.remove;
      return std::all_of(strays.begin(), strays.end(),
                         [](const FileFault* one) { return one->is_directory; });
    }
    // An older list of delay offsets has messages delivered again.
    if (finding.file.filename() == kDelayFile) return false;
    return is_any_of(finding, {"config-damaged", "topic-unlisted", "queue-disorder"}) ||
           finding.file.filename() == "transactionMetrics";
  }

  /// A broker checks less than the scanner, and may serve a half-written record.
  [[nodiscard]] bool accepts_torn_record() const {
    if (!survey_.facts.torn_tail) return false;
    const RecoverySettings settings(survey_.store.settings(),
                                    BrokerVersion::parse(diagnosis_.forecast().broker_version));
    RecordReader reader(survey_.log);
    RecordView record;
    return settings.accepts(reader.bytes_from(survey_.facts.torn_tail->begin), record);
  }

  std::unique_ptr<const Survey> surveyed_;
  const Survey& survey_;
  Diagnosis diagnosis_;
};

bool is_empty_volume(const Path& path) {
  return io::status_of(path).value_or(io::FileStatus{}).is_directory &&
         io::for_each_entry(path, [](const auto& entry) { return entry.name == "lost+found"; });
}

VerifyReport first_start(const Path& path, std::span<const BrokerVersion> versions,
                         const StoreOptions& options) {
  const BrokerVersion version = versions.empty() ? BrokerVersion::parse("5") : versions.front();
  VerifyReport report{
      .findings = {{Severity::warning, "no-store", path, std::nullopt,
                    "the directory is empty, so a broker would begin a new store",
                    "nothing, if this is its first start; else mount the store's disk"}},
      .restart = {.broker_version = version.text(), .is_version_assumed = versions.empty()},
      .conf = options.broker_conf};
  if (!report.conf.empty()) {
    if (auto other = find_other_root(load_settings(path, report.conf, nullptr).conf, path)) {
      report.findings.insert(report.findings.begin(), std::move(*other));
    }
    report.findings.push_back(
        {Severity::note, "not-checked", report.conf, std::nullopt,
         "the conf was not checked, since there are no files to compare it with"});
  }
  return report;
}

}  // namespace

VerifyReport preflight(const Path& store_path, std::string_view broker_version,
                       const StoreOptions& options) {
  std::vector<BrokerVersion> versions;
  if (!broker_version.empty()) versions = {BrokerVersion::parse(broker_version)};
  std::optional<Store> store;
  try {
    store.emplace(store_path, noting_read_errors(options), Store::Access::verify);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_a_store || !is_empty_volume(store_path)) throw;
    return first_start(store_path, versions, options);
  }
  const auto read_from = [&](const Reconciliation& opened) {
    return first_read_by_any(opened, versions.empty() ? possible_writers(*store) : versions);
  };
  if (const PreflightCheck check(*store, versions, {.read_from = read_from});
      !check.is_in_doubt()) {
    return check.report();
  }
  return PreflightCheck(*store, versions, {}).report();
}

}  // namespace mqstore
