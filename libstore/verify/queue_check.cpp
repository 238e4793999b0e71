#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "libstore/config/epochs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

/// Queues with the same kind of fault.
struct FaultyQueues {
  void add(const QueueVerdict& queue, QueueOffset offset, std::int64_t count) {
    if (count == 0) return;
    if (queues.empty()) first_offset = offset;
    queues.insert(&queue);
    names.add(fmt::format("{} from offset {}", describe(queue.key()), offset.value));
    total += count;
  }

  [[nodiscard]] Finding finding(const Store& store, Severity severity, const char* code,
                                const std::string& what, std::string fix = {}) const {
    const QueueVerdict& first = **queues.begin();
    return {severity,
            code,
            store.has_rocksdb_queues()
                ? store.queue_database_directory()
                : queue_directory(store.queue_root(first.kind()), first.key()),
            first_offset.value,
            fmt::format("{}: {}", what, names.text()),
            std::move(fix)};
  }
  [[nodiscard]] Remedy rebuilding() const { return {.rebuild_queues = queues}; }

  std::set<const QueueVerdict*> queues;
  NameList names;
  QueueOffset first_offset;
  std::int64_t total = 0;
};

/// Then that damage is the finding, and its remedy rebuilds the queues.
bool is_in_damaged_database(const Survey& survey) {
  return survey.store.has_rocksdb_queues() && !survey.queue_database.damage.empty();
}

/// A small index is made again, which leaves it just as a broker would write it. So is one whose
/// header names a lost record.
bool is_worth_pruning(const Survey& survey) {
  constexpr std::int64_t kFewKeys = 250'000;
  const auto has_lost_end = [&survey](const IndexFile& file) {
    return std::ranges::any_of(survey.facts.spans, [&file](const DamagedSpan& span) {
      const auto is_lost = [&span](LogOffset at) { return at >= span.begin && at < span.end; };
      return is_lost(file.header.begin_offset) || is_lost(file.header.end_offset);
    });
  };
  return survey.index_facts.unchecked.empty() && survey.index_facts.keys > kFewKeys &&
         std::ranges::none_of(survey.index.files(), has_lost_end);
}

}  // namespace

void Diagnosis::check_queue_entries() {
  FaultyQueues wrong, ahead, repeats, disorder;
  LogOffset last_lost{-1};
  for (const QueueVerdict& queue : survey_.queues) {
    if (queue.wrong > 0) wrong.add(queue, queue.first_wrong, queue.wrong + queue.overdue());
    ahead.add(queue, queue.end, queue.lost_at_tail);
    last_lost = std::max(last_lost, queue.last_lost);
    if (queue.repeats > 0) repeats.add(queue, queue.holes.front().first, queue.repeats);
    if (queue.disorder) disorder.add(queue, queue.disorder->offset, 1);
    if (queue.has_new_holes()) log_fault().remedy.rebuild_queues.insert(&queue);
  }
  const Store& store = survey_.store;
  if (wrong.total > 0 && !is_in_damaged_database(survey_)) {
    add(wrong.finding(
            store, Severity::error, "queue-mismatch",
            quantity(wrong.total, "ConsumeQueue entry disagrees", "ConsumeQueue entries disagree") +
                " with the log"),
        wrong.rebuilding());
  }
  if (ahead.total > 0) {
    if (!explains_end_) {
      add(ahead.finding(store, Severity::error, "queue-ahead",
                        "the log ends before " + quantity(ahead.total, "queued message"), repair_),
          {}, Harm::to_log_end);
      note_that_last_explains_end();
    }
    Fault& fault = faults_[explains_end_.value()];
    fault.remedy.add(ahead.rebuilding());
    // A crash loses what was not flushed, but no whole file that had been written to.
    const Segment* segment = survey_.log.segment_at_or_after(last_lost);
    if (last_lost.value >= 0 &&
        (segment == nullptr || segment->start > last_lost || segment->file_bytes == 0)) {
      fault.harm = Harm::to_log;
    }
  }
  if (repeats.total > 0) {
    add(repeats.finding(store, Severity::warning, "queue-repeats",
                        "a neighbouring message is delivered again in place of " +
                            quantity(repeats.total, "lost message")));
  }
  if (disorder.total > 0) {
    add(disorder.finding(
        store, Severity::error, "queue-disorder",
        "the queue offsets in the log go back or jump forward, as after a broker has rebuilt its "
        "queues across lost records, so no queue can hold each message at its own offset",
        "consume these queues to their end, or move their messages with dump and append"));
  }
}

void Diagnosis::check_queue_lag() {
  if (survey_.is_live || is_in_damaged_database(survey_)) return;
  const Store& store = survey_.store;
  const auto& queues = survey_.queues;
  // A crash may take all that RocksDB held in memory, but not its directory.
  const bool were_deleted =
      store.has_rocksdb_queues()
          ? survey_.queue_database.is_absent
          : survey_.checkpoint.queue_time > 0 && !io::is_present(store.settings_path()) &&
                std::none_of(queues.begin(), queues.end(),
                             [](const auto& one) { return one.queue->exists; });
  // Lag is the normal state of a store that is open, or whose log is replicated before dispatch.
  const bool is_replicated_first = store.dledger_directory() || confirm_offset(store);
  const bool may_lag = (survey_.has_abort || is_replicated_first) && !were_deleted;
  FaultyQueues pending, behind;
  for (const QueueVerdict& queue : queues) {
    if (queue.wrong > 0) continue;
    const bool catches_up = may_lag && queue.first_missing.at >= restart_.dispatches_from;
    (catches_up ? pending : behind).add(queue, queue.first_missing.offset, queue.overdue());
  }
  if (behind.total > 0) {
    add(behind.finding(
            store, Severity::error, "queue-behind",
            quantity(behind.total, "message has", "messages have") +
                " no ConsumeQueue entry, and a starting broker may not add the missing entries"),
        behind.rebuilding());
  }
  if (pending.total > 0) {
    add(pending.finding(store, Severity::warning, "dispatch-pending",
                        quantity(pending.total, "message has", "messages have") +
                            " not been dispatched yet; a starting broker would do that"),
        pending.rebuilding());
  }
}

void Diagnosis::check_topic_history() {
  std::set<std::string_view> present, deleted, remade;
  for (const QueueVerdict& queue : survey_.queues) {
    if (!queue.is_deleted) present.insert(queue.key().topic);
    if (queue.superseded_records > 0)
      (queue.is_deleted ? deleted : remade).insert(queue.key().topic);
  }
  std::erase_if(deleted, [&](std::string_view topic) { return present.contains(topic); });
  const auto add_note = [this](const auto& topics, const char* code, const char* what) {
    NameList names;
    for (const std::string_view topic : topics) names.add(topic);
    if (names.count() == 0) return;
    add({Severity::note, code, table_path(survey_.store, kTopicsFile), {}, what + names.text()});
  };
  add_note(deleted, "topic-deleted", "the log still holds messages of deleted topics: ");
  if (!deleted.empty() && survey_.catalog) {
    faults_.back().finding.fix =
        "if one was lost and not deleted: " + command("repair", "--restore-topic TOPIC");
  }
  add_note(remade, "topic-remade",
           "the log still holds messages from before these topics were created again: ");
}

void Diagnosis::check_index() {
  const IndexFacts& facts = survey_.index_facts;
  const Path directory = survey_.store.index_directory();
  const bool can_be_built = survey_.index.geometry() && survey_.store.settings().index_enabled;
  const Remedy new_index{.index = can_be_built ? Remedy::Index::rebuild : Remedy::Index::remove};
  const auto is_ahead = [](const QueueVerdict& queue) { return queue.lost_at_tail > 0; };
  const bool has_lost_its_end = survey_.facts.torn_tail ||
                                std::any_of(survey_.queues.begin(), survey_.queues.end(), is_ahead);
  const bool may_point_at_lost_records =
      !survey_.facts.spans.empty() || (!facts.unchecked.empty() && has_lost_its_end);
  if (may_point_at_lost_records && !survey_.index.files().empty()) {
    log_fault().remedy.add(can_be_built && is_worth_pruning(survey_)
                               ? Remedy{.index = Remedy::Index::prune}
                               : new_index);
  }

  if (!facts.unchecked.empty()) {
    const bool needs_conf = !survey_.is_live && !survey_.index.geometry();
    add({needs_conf ? Severity::warning : Severity::note, "not-checked", directory, std::nullopt,
         fmt::format("the index was not checked: {}", facts.unchecked),
         needs_conf ? "pass the broker's conf with -c" : ""});
  } else if (facts.flaw && facts.flaw->points_past_log && explains_end_) {
    faults_[*explains_end_].remedy.add(new_index);
  } else if (facts.flaw && facts.flaw->points_past_log) {
    add({Severity::error, "index-ahead", facts.flaw->file, std::nullopt,
         "a broker would index no new message: " + facts.flaw->what},
        new_index);
  } else if (facts.flaw) {
    // A broker that is killed while adding a key leaves this, and deletes the file when it starts.
    const IndexFile& newest = survey_.index.files().back();
    const bool is_from_crash = survey_.has_abort && facts.flaw->file == newest.path &&
                               newest.header.end_time > survey_.checkpoint.index_time;
    add({is_from_crash ? Severity::warning : Severity::error, "index-damaged", facts.flaw->file,
         std::nullopt, "look-ups by key would miss messages: " + facts.flaw->what},
        new_index);
  } else if (facts.records_lacking_keys > 0) {
    add({Severity::warning, "index-partial", directory, facts.first_lacking.value,
         "the index lacks keys of " + quantity(facts.records_lacking_keys, "message"),
         command("rebuild-index")},
        new_index);
  } else if (facts.repeated_entries > 0) {
    add({Severity::warning, "index-duplicates", directory, std::nullopt,
         fmt::format("the index repeats {}, as is usual after a crash",
                     quantity(facts.repeated_entries, "entry", "entries")),
         command("rebuild-index")});
  }
}

void Diagnosis::check_queue_database() {
  const QueueDatabaseAudit& audit = survey_.queue_database;
  const Path directory = survey_.store.queue_database_directory();
  const auto names = [](const std::vector<QueueKey>& queues) {
    NameList list;
    for (const QueueKey& queue : queues) list.add(describe(queue));
    return list.text();
  };
  Remedy rebuild{.rebuilds_queue_database = true};
  if (!audit.unreadable.empty()) {
    add({Severity::warning, "not-checked", directory, std::nullopt,
         "the queues in RocksDB were not checked: " + audit.unreadable,
         "use a later mqstore; or move the database out of the store, and make a new one with " +
             command("reput")});
  } else if (!audit.damage.empty()) {
    for (const QueueVerdict& queue : survey_.queues) {
      if (survey_.store.has_rocksdb_queues() && !queue.is_sound())
        rebuild.rebuild_queues.insert(&queue);
    }
    add({Severity::error, "queue-database", directory, std::nullopt, audit.damage}, rebuild);
  } else if (!audit.wrong_min.empty()) {
    add({Severity::error, "queue-database", directory, std::nullopt,
         "the stored min offset of these queues is too high, so a broker would not serve their "
         "first messages: " +
             names(audit.wrong_min)},
        rebuild);
  } else if (!audit.wrong.empty()) {
    add({Severity::error, "double-write", directory, std::nullopt,
         "the second copy of these queues, in RocksDB, disagrees with the log: " +
             names(audit.wrong)},
        rebuild);
  } else if (!audit.lacking.empty() && !survey_.is_live) {
    add({Severity::warning, "double-write", directory, std::nullopt,
         "the second copy of these queues, in RocksDB, lacks entries, so a broker must not yet "
         "read from it: " +
             names(audit.lacking)},
        rebuild);
  }
}

}  // namespace mqstore
