#include "libstore/verify/broker_start.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/log/log_probes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/dledger.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/verify/conf_check.hpp"
#include "libstore/verify/queue_recovery.hpp"
#include "libstore/verify/recovery_start.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

/// What a broker makes of all queues.
struct RecoveredQueues {
  explicit RecoveredQueues(const Survey& survey)
      : reach(survey.catalog ? LogOffset{-1} : survey.facts.end) {
    if (survey.catalog && survey.catalog->database() != nullptr) {
      reach = survey.catalog->database()->checkpoint();
    }
    for (const QueueVerdict& queue : survey.queues) {
      const ConsumeQueue& stored = Reconciliation::files_of(*queue.queue);
      const QueueRecovery recovery(stored, queue.wrong == 0);
      reach = std::max(reach, recovery.reach);
      if (const auto* file = recovery.empty_file;
          file != nullptr && file->start > 0 && queue.kind() == QueueKind::simple) {
        empty_files.push_back({stored.files().path_of(*file), queue.last_record >= recovery.reach
                                                                  ? queue.last_record
                                                                  : LogOffset{-1}});
      }
    }
  }

  struct EmptyFile {
    Path path;
    LogOffset last_record;  ///< Of those that would go into it.
  };
  LogOffset reach;
  std::vector<EmptyFile> empty_files;
};

class BrokerStart {
 public:
  BrokerStart(const Survey& survey, const RecoveredQueues& queues, BrokerVersion version)
      : survey_(survey),
        facts_(survey.facts),
        queues_(queues),
        version_(version),
        settings_(survey.store.settings(), version),
        reader_(survey.log) {
    for (const Segment& segment : survey.log.segments()) loaded_.push_back(&segment);
    restart_.forecast.broker_version = version.text();
    restart_.unreadable = settings_.unreadable();
  }

  Restart run(std::span<const OtherFault> other_faults) && {
    const ConfEffect conf = effect_of_conf(survey_, version_);
    if (!conf.obstacle.empty()) refuse(conf.obstacle);
    load_config();
    load_files(conf.misses_log);
    load_timers();
    for (const OtherFault& fault : other_faults) {
      breaks_.insert(breaks_.end(), fault.ends_recovery_at.begin(), fault.ends_recovery_at.end());
      if (fault.is_empty_last_file && version_.deletes_empty_last_file()) continue;
      if (!fault.obstacle.empty() && version_.since(fault.stops_from)) refuse(fault.obstacle);
    }
    if (!loaded_.empty()) recover();
    if (conf.misses_log && restart_.forecast.starts && facts_.messages > 0) {
      restart_.forecast.cuts_at = facts_.start;
      restart_.forecast.discards_messages = facts_.messages;
      restart_.forecast.cuts_only_queues = false;
    }
    return restart_;
  }

 private:
  struct Cut {
    LogOffset at;
    std::int64_t messages_before = 0;
  };

  void refuse(std::string obstacle) {
    if (!std::exchange(restart_.forecast.starts, false)) return;
    restart_.forecast.obstacle = std::move(obstacle);
  }

  void load_config() {
    for (const TableFault& table : survey_.config.tables) {
      if (table.stops_broker && (table.is_read_by_4x || version_.is_5x())) {
        refuse(table.is_in_database
                   ? fmt::format(
                         "the RocksDB database for {} is damaged, and a broker may fail to open it",
                         table.name)
                   : fmt::format("it can read neither config/{} nor its .bak", table.name));
      }
    }
    for (const TableFault& file : survey_.config.leftovers) {
      refuse(fmt::format("it cannot read config/{}, which is next to its database", file.name));
    }
    for (const TopicFault& topic : survey_.config.topics) {
      const bool is_unlisted_batch =
          topic.kind == TopicFault::Kind::unlisted && topic.queue_kind == QueueKind::batch;
      if (version_.is_5x() && (topic.kind == TopicFault::Kind::wrong_type || is_unlisted_batch)) {
        refuse(fmt::format("topics.json does not give {} the type that its queues have",
                           printable(topic.topic)));
      }
    }
  }

  void load_timers() {
    const TimerAudit& timers = survey_.timers;
    if (!timers.files || !timers.files->settings().is_enabled || !version_.is_5x()) return;
    if (const auto& obstacle = timers.obstacle) {
      refuse(fmt::format("{} {}", printable(obstacle->file.native()), obstacle->problem));
    }
    if (timers.outcome.ends_in_bad_size && !version_.skips_unreadable_timers()) {
      refuse("the last unit of the timer log gives an impossible size");
    }
    restart_.forecast.timer_harm = timers.harm();
  }

  void load_files(bool misses_log) {
    if (!survey_.queue_database.damage.empty()) {
      refuse("the RocksDB database of queues is damaged, and a broker may fail to open it");
    }
    for (const FileFault& fault : survey_.file_faults) {
      if (fault.kind == FileFault::Kind::surplus || (misses_log && fault.queue == nullptr) ||
          (fault.is_directory && version_.skips_subdirectories()) ||
          (fault.queue != nullptr && fault.queue->is_batch && !version_.is_5x())) {
        continue;
      }
      const bool is_stray = fault.kind == FileFault::Kind::stray;
      const bool has_other_size = !is_stray || fault.bytes != survey_.segment_bytes;
      if ((fault.bytes == 0 && fault.sorts_last && version_.deletes_empty_last_file()) ||
          (has_other_size && version_.loads_what_it_can())) {
        std::erase_if(loaded_, [&](const Segment* segment) {
          return fault.queue == nullptr && segment->path.filename() >= fault.path.filename();
        });
      } else {
        refuse(fmt::format(
            fmt::runtime(is_stray ? "{} does not belong there" : "{} has the wrong size"),
            printable(fault.path.native())));
      }
    }
  }

  /// How far recovery moves from `at` in one step; nothing if it stops there.
  [[nodiscard]] std::optional<LogOffset> step_from(LogOffset at) {
    const Segment* segment = survey_.log.segment_at_or_after(at);
    if (segment == nullptr) return std::nullopt;
    if (segment->start > at) return segment->start;
    const std::string_view rest = reader_.bytes_from(at);
    if (rest.size() < kBlankBytes) return std::nullopt;
    const auto first = load_be<std::int32_t>(rest.data());
    const auto second = load_be<std::int32_t>(&rest[kMagicAt]);
    if (segment->is_dledger) {
      if (first == dledger::kBlankMagic) return segment->end;
      const auto size = dledger::entry_size(rest, at);
      return size ? std::optional(at + *size) : std::nullopt;
    }
    if (static_cast<std::uint32_t>(second) == kBlankMagic) {
      const bool fits = first <= std::ssize(rest) || !version_.recovers_from_queues();
      return fits ? std::optional(segment->end) : std::nullopt;
    }
    RecordView record;
    if (!settings_.accepts(rest, record)) return std::nullopt;
    const bool is_foreign =
        settings_.checks_own_offset && survey_.has_abort &&
        (record.log_offset() < segment->start || record.log_offset() > segment->end);
    return is_foreign ? std::nullopt : std::optional(at + record.size());
  }

  /// Counts the messages that `is_counted` takes, from the segment of `at` on.
  template <typename Predicate>
  [[nodiscard]] std::int64_t count_messages(LogOffset at, Predicate is_counted) const {
    const Segment* segment = survey_.log.segment_at_or_after(at);
    if (segment == nullptr) return 0;
    std::int64_t count = 0;
    Scanner scanner(survey_.log, segment->start, facts_.end);
    for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
      const bool is_message = step == Scanner::Step::record && !scanner.record().is_from_repair();
      if (is_message && is_counted(scanner.record())) ++count;
    }
    return count;
  }

  [[nodiscard]] Cut cut_at(LogOffset at) const {
    return {at, facts_.messages -
                    count_messages(at, [at](const RecordView& one) { return one.end() > at; })};
  }

  /// The survey does not note which records lack DUP_INFO, so this takes every step.
  [[nodiscard]] std::optional<Cut> find_cut_by_steps(LogOffset at) {
    while (const auto next = step_from(at)) at = *next;
    if (at >= facts_.end) return Cut{at, facts_.messages};
    if (const RecordView* record = reader_.at(at);
        record != nullptr && settings_.lacks_dup_info(*record)) {
      restart_.lacks_dup_info = at;
    }
    return cut_at(at);
  }

  /// The first place before the log's end that recovery does not get past.
  [[nodiscard]] std::optional<Cut> find_cut(LogOffset from) {
    const auto& firsts = facts_.first_with_traits;
    const auto foreign =
        std::find_if(firsts.begin(), firsts.end(), [&](const FirstWithTraits& one) {
          return one.at >= from && (one.traits & restart_.unreadable) != 0;
        });
    const bool meets_foreign = foreign != firsts.end();
    for (const DamagedSpan& span :
         facts_.spans_between(from, meets_foreign ? foreign->at : kNoLimit)) {
      for (from = std::max(from, span.begin); from < span.end;) {
        const auto next = step_from(from);
        if (!next) return Cut{from, span.messages_before};
        from = *next;
      }
    }
    if (meets_foreign) return Cut{foreign->at, foreign->messages_before};
    // A broker takes records that are not in their place, and cuts where they end.
    if (misplaced_messages_from(facts_.end) == 0) return std::nullopt;
    from = std::max(from, facts_.end);
    while (const auto next = step_from(from)) from = *next;
    return Cut{from, facts_.messages};
  }

  /// The messages that lie at or after `at` and belong elsewhere.
  [[nodiscard]] std::int64_t misplaced_messages_from(LogOffset at) const {
    std::int64_t messages = 0;
    for (const Placement::Move& move : survey_.placement.moves) {
      if (move.found_at >= at) messages += move.messages;
    }
    return messages;
  }

  /// With enableAcceleratedRecovery it goes on from the checkpoint's offset, and checks nothing.
  [[nodiscard]] LogOffset skip_to_checkpoint(const Segment& first) {
    const Checkpoint& checkpoint = survey_.checkpoint;
    const LogOffset from = std::max(first.start, checkpoint.last_dispatched);
    if ((checkpoint.last_dispatched.value <= 0 && checkpoint.log_time > 0) || from > first.end) {
      restart_.has_bad_checkpoint_offset = true;
      refuse("enableAcceleratedRecovery finds no usable log offset in the checkpoint");
    } else if (from != facts_.end && from > first.start && !step_from(from)) {
      restart_.has_bad_checkpoint_offset = true;
    }
    return from;
  }

  /// It counts the records of the last segment that it reads without their DLedger headers, takes
  /// the sum for the log's end, and drops the queue entries after that.
  void cut_dledger_queues(const Segment& first) {
    LogOffset end = first.start;
    RecordView record;
    for (LogOffset at = first.start;;) {
      const auto next = step_from(at);
      if (!next) break;
      const std::string_view entry = reader_.bytes_from(at);
      if (dledger::entry_size(entry, at)) {
        if (!settings_.accepts(entry.substr(dledger::kHeaderBytes), record)) break;
        end = end + record.size();
      } else if (*next < loaded_.back()->end) {
        end = *next;
      }
      at = *next;
    }
    // It then dispatches from the recorded commit point, or without one from the log's start.
    const LogOffset committed = committed_end(survey_.store);
    if (queues_.reach < end || settings_.rechecks_queues || committed == kNoLimit) return;
    const std::int64_t dropped = count_messages(end, [&](const RecordView& one) {
      return one.log_offset() >= end && one.log_offset() < committed;
    });
    if (dropped == 0) return;
    restart_.forecast.cuts_at = end;
    restart_.forecast.discards_messages = dropped;
    restart_.forecast.cuts_only_queues = true;
  }

  /// Cutting the queues makes a broker count one entry in such a file, and dispatch may fill it.
  void load_empty_queue_files(LogOffset log_end) {
    if (!version_.exits_at_empty_queue_file() || queues_.reach >= log_end) return;
    const bool dispatches_lag = !survey_.has_abort && version_.recovers_from_queues();
    const LogOffset from = dispatches_lag ? queues_.reach + 1 : restart_.dispatches_from;
    for (const auto& file : queues_.empty_files) {
      if (file.last_record >= from) continue;
      refuse(fmt::format("{} holds no entry", printable(file.path.native())));
    }
  }

  /// 4.x waits until the queues have caught up with the log, and dispatch never passes a gap.
  void await_dispatch(LogOffset end) {
    if (version_.is_5x() && !settings_.rechecks_queues) return;
    while (const auto next = step_from(end)) end = *next;
    for (std::size_t i = 1; i < loaded_.size() && loaded_[i]->start <= end; ++i) {
      const LogOffset after_gap = loaded_[i]->start;
      const bool is_passed = end > after_gap && (survey_.has_abort || queues_.reach > after_gap);
      if (loaded_[i - 1]->end < after_gap && !is_passed) {
        refuse(fmt::format("it would wait for ever at the missing segment before {}",
                           printable(loaded_[i]->path.native())));
      }
    }
  }

  void recover() {
    RecoveryStart start(survey_.log, loaded_, settings_, queues_.reach);
    const Segment& first = start.first_checked();
    const Segment* dispatched = start.first_dispatched();
    const bool is_dledger = loaded_.back()->is_dledger;
    const bool skips = settings_.is_accelerated && survey_.has_abort && !is_dledger;
    const LogOffset from = skips ? skip_to_checkpoint(first) : first.start;
    restart_.first_read = start.first_read();
    // With duplicationEnable it dispatches only what the checkpoint confirms.
    if (dispatched != nullptr &&
        !(settings_.duplicates && survey_.checkpoint.confirmed < facts_.end)) {
      restart_.dispatches_from = skips ? from : dispatched->start;
    }
    if (!version_.is_5x() || is_dledger || settings_.rechecks_queues) {
      restart_.dispatches_from = std::min(restart_.dispatches_from, queues_.reach);
    }
    // In controller mode every start goes on dispatching at the confirm offset.
    if (const auto confirmed = confirm_offset(survey_.store);
        version_.is_5x() && confirmed > LogOffset{}) {
      restart_.dispatches_from =
          std::min(restart_.dispatches_from, boundary_at_or_before(survey_.log, *confirmed));
    }
    if (is_dledger && loaded_.back()->start - facts_.end > survey_.segment_bytes) {
      refuse("DLedger's log ends more than one file before its last");
    }
    if (!restart_.forecast.starts) return;

    const bool takes_every_step = settings_.duplicates || restart_.has_bad_checkpoint_offset;
    auto cut = takes_every_step ? find_cut_by_steps(from) : find_cut(from);
    if (const auto at = std::upper_bound(breaks_.begin(), breaks_.end(), from);
        at != breaks_.end() && (!cut || *at < cut->at)) {
      cut = cut_at(*at);
    }
    if (cut) apply(*cut);
    if (is_dledger && dispatched != nullptr && version_.loses_dledger_queue_entries() &&
        !restart_.forecast.cuts_at && restart_.forecast.starts) {
      cut_dledger_queues(*dispatched);
    }
    load_empty_queue_files(cut ? cut->at : facts_.end);
    if (!is_dledger) await_dispatch(cut ? cut->at : std::max(from, facts_.end));
  }

  void apply(const Cut& cut) {
    if (cut.at >= loaded_.back()->end) return;
    const std::int64_t discarded =
        facts_.messages - cut.messages_before + misplaced_messages_from(cut.at);
    if (discarded == 0) return;
    if (loaded_.back()->is_dledger && loaded_.back()->start - cut.at > survey_.segment_bytes) {
      return refuse("DLedger finds damage more than one file before its last");
    }
    restart_.forecast.cuts_at = cut.at;
    restart_.forecast.discards_messages = discarded;
  }

  const Survey& survey_;
  const LogFacts& facts_;
  const RecoveredQueues& queues_;
  BrokerVersion version_;
  RecoverySettings settings_;
  RecordReader reader_;
  std::vector<const Segment*> loaded_;
  std::vector<LogOffset> breaks_;  ///< In the numbers or terms of DLedger's entries.
  Restart restart_;
};

}  // namespace

Restart predict_restart(const Survey& survey, std::span<const BrokerVersion> versions,
                        std::span<const OtherFault> other_faults) {
  if (versions.empty()) {
    Restart worst =
        predict_restart(survey, possible_writers(survey.store, &survey.facts), other_faults);
    worst.forecast.is_version_assumed = true;
    return worst;
  }
  const RecoveredQueues queues(survey);
  const auto harm = [](const Restart& one) {
    return std::tuple(one.forecast.discards_messages, !one.forecast.starts,
                      !one.forecast.timer_harm.empty());
  };
  Restart worst = BrokerStart(survey, queues, versions.front()).run(other_faults);
  for (const BrokerVersion version : versions.subspan(1)) {
    Restart other = BrokerStart(survey, queues, version).run(other_faults);
    if (harm(other) > harm(worst)) std::swap(worst, other);
    worst.unreadable |= other.unreadable;
    worst.dispatches_from = std::max(worst.dispatches_from, other.dispatches_from);
    worst.first_read = std::min(worst.first_read, other.first_read);
    worst.has_bad_checkpoint_offset |= other.has_bad_checkpoint_offset;
  }
  return worst;
}

std::vector<BrokerVersion> possible_writers(const Store& store, const LogFacts* facts) {
  const auto has = [&](const char* name) { return io::is_present(store.root() / name); };
  if (has("rocksdbstore")) return {{5, 5, 0}};
  std::vector<BrokerVersion> versions{{5, 3, 1}, {5, 3, 3}, {5, 5, 0}};
  const bool needs_5x =
      (facts != nullptr && ((facts->traits & kV2) != 0 || facts->has_property_crc)) ||
      store.has_queue_database() || store.has_rocksdb_config() || has("batchconsumequeue") ||
      has("compaction") || has("config/consumerOrderInfo.json") ||
      has("config/transactionMetrics") || TimerFiles::exist(store) ||
      role_of(store) == StoreRole::controlled;
  if (needs_5x) return versions;
  if (store.settings().has_old_size_keys && facts != nullptr && (facts->traits & kIpv6) == 0)
    return {{4, 5, 1}};
  // A 5.x broker always leaves one of those marks, whereas mqstore writes for any broker.
  const bool ours = io::is_present(store.settings_path());
  if (!ours && has("checkpoint") && facts != nullptr) versions.clear();
  versions.insert(versions.begin(), {4, 9, 8});
  return versions;
}

}  // namespace mqstore
