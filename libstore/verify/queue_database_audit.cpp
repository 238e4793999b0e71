#include "libstore/verify/queue_database_audit.hpp"

#include <fmt/core.h>

#include "libstore/queue/queue_database.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {

QueueDatabaseAudit::QueueDatabaseAudit(const Reconciliation& survey,
                                       Reconciliation::Options options)
    : unreadable(why_queues_are_unreadable(survey.store)) {
  if (!survey.store.has_queue_database() || !unreadable.empty()) return;
  const auto database = QueueDatabase::of(survey.store);
  is_absent = !database->exists();
  has_later_table = database->has_later_table();
  if (!survey.is_live) wrong_min = database->queues_with_wrong_min();
  if (survey.read_from <= survey.facts.start) database->check();

  if (survey.store.settings().writes_queues_twice && database->damage().empty()) {
    Store without_files = survey.store.without_reports();
    without_files.settings().rocksdb_queues = true;
    without_files.settings().writes_queues_twice = false;
    options.on_pass = {};
    options.on_batch.clear();
    options.on_facts = {};
    options.read_from = [&survey](const Reconciliation&) { return survey.read_from; };
    const Reconciliation second(without_files, options);
    for (const QueueVerdict& queue : second.queues) {
      const QueueVerdict* in_files = find_verdict(std::span(survey.queues), queue.key());
      if (in_files != nullptr &&
          (in_files->kind() == QueueKind::batch || in_files->disorder || in_files->is_deleted)) {
        continue;
      }
      if (queue.conflicting + queue.stale > 0 || queue.last_lost.value >= 0) {
        wrong.push_back(queue.key());
      } else if (queue.wrong + queue.missing > 0) {
        lacking.push_back(queue.key());
      }
    }
  }
  damage = database->damage();
  // Beside a broker, the survey may have seen an earlier state of it.
  if (damage.empty() && survey.catalog && survey.catalog->database() != nullptr) {
    damage = survey.catalog->database()->damage();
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
  Remedy anew{.rebuilds_queue_database = true};
  if (!audit.unreadable.empty()) {
    add({Severity::warning, "not-checked", directory, std::nullopt,
         "the queues in RocksDB were not checked: " + audit.unreadable,
         "use a later mqstore; or move the database out of the store, and make a new one with " +
             command("reput")});
  } else if (!audit.damage.empty()) {
    for (const QueueVerdict& queue : survey_.queues) {
      if (survey_.store.has_rocksdb_queues() && !queue.is_sound())
        anew.rebuild_queues.insert(&queue);
    }
    add({Severity::error, "queue-database", directory, std::nullopt, audit.damage}, anew);
  } else if (!audit.wrong_min.empty()) {
    add({Severity::error, "queue-database", directory, std::nullopt,
         "the stored min offset of these queues is too high, so a broker would not serve their "
         "first messages: " +
             names(audit.wrong_min)},
        anew);
  } else if (!audit.wrong.empty()) {
    add({Severity::error, "double-write", directory, std::nullopt,
         "the second copy of these queues, in RocksDB, disagrees with the log: " +
             names(audit.wrong)},
        anew);
  } else if (!audit.lacking.empty() && !survey_.is_live) {
    add({Severity::warning, "double-write", directory, std::nullopt,
         "the second copy of these queues, in RocksDB, lacks entries, so a broker must not yet "
         "read from it: " +
             names(audit.lacking)},
        anew);
  }
}

}  // namespace mqstore
