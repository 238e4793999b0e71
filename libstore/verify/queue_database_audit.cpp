#include "libstore/verify/queue_database_audit.hpp"

#include "libstore/queue/queue_database.hpp"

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

}  // namespace mqstore
