#include "libstore/repair/stand_in_entries.hpp"

#include <algorithm>
#include <map>

#include "formats/topic_names.hpp"
#include "libstore/journal/file_edits.hpp"
#include "libstore/verify/queue_recovery.hpp"

namespace mqstore {
namespace {

/// Each entry is written with a call of its own. For more, a second pass costs less.
constexpr std::int64_t kMostStandIns = 100'000;

bool has_only_new_holes(const QueueVerdict& queue, std::int64_t stand_ins) {
  if (queue.kind() != QueueKind::simple || queue.is_deleted || queue.disorder || queue.wrong > 0 ||
      queue.missing > 0 || queue.lost_at_tail > 0 || queue.superseded_records > 0) {
    return false;
  }
  const ConsumeQueue& stored = Reconciliation::files_of(*queue.queue);
  const std::int64_t unit = entry_bytes(QueueKind::simple);
  if (ends_in_empty_file(stored)) return false;  // A rebuild removes that file.
  for (const Hole& hole : queue.holes) {
    stand_ins -= hole.count;
    for (std::int64_t n = 0; n < hole.count && stand_ins >= 0; ++n) {
      if (stored.files().at((hole.first.value + n) * unit) == nullptr) return false;
    }
  }
  return stand_ins == 0;
}

std::set<const QueueVerdict*> choose_queues(const RepairPlan& plan) {
  const Survey& survey = plan.survey;
  std::map<const QueueVerdict*, std::int64_t> stand_ins;
  std::int64_t total = 0;
  for (const Patch& patch : plan.patches) {
    for (const StandIns& some : patch.stand_ins) {
      stand_ins[some.queue] += some.count;
      total += some.count;
    }
  }
  if (total > kMostStandIns || survey.store.has_rocksdb_queues() ||
      survey.commit_point != kNoLimit || survey.store.has_read_errors()) {
    return {};
  }
  std::set<const ComparedQueue*> with_wrong_files;
  for (const FileFault& fault : survey.file_faults) with_wrong_files.insert(fault.queue);
  std::set<const QueueVerdict*> chosen;
  for (const auto& [queue, count] : stand_ins) {
    if (plan.remedy.rebuild_queues.contains(queue) && !plan.remedy.without_ext.contains(queue) &&
        !with_wrong_files.contains(queue->queue) && queue->key().topic != topic_name::kHalfOp &&
        has_only_new_holes(*queue, count)) {
      chosen.insert(queue);
    }
  }
  return chosen;
}

}  // namespace

std::set<const QueueVerdict*> stage_stand_in_entries(const RepairPlan& plan, JournalDraft& draft) {
  std::set<const QueueVerdict*> chosen = choose_queues(plan);
  if (chosen.empty()) return chosen;
  QueueMap<std::vector<QueueEntry>> entries;
  for (const QueueVerdict* queue : chosen) entries[queue->key()];
  const std::vector<std::int64_t>& delays_ms = plan.survey.store.settings().delays_ms;
  for (const Patch& patch : plan.patches) {
    for_each_record(patch, [&](const RecordView& record) {
      const auto queue = entries.find(QueueRef(record.topic(), record.queue_id()));
      if (!record.is_queued() || queue == entries.end()) return;
      queue->second.push_back(
          queue_entry_for(record, DispatchProperties(record.properties()), delays_ms));
    });
  }

  FileEdits edits(draft);
  std::string bytes(entry_bytes(QueueKind::simple), '\0');
  for (const QueueVerdict* queue : chosen) {
    const io::FileChain& files = Reconciliation::files_of(*queue->queue).files();
    for (const QueueEntry& entry : entries.at(queue->key())) {
      const std::int64_t position = entry.queue_offset.value * std::ssize(bytes);
      const io::FileChain::Member& file = *files.at(position);
      encode_queue_entry(bytes.data(), QueueKind::simple, entry);
      edits.put(files.path_of(file), position - file.start, bytes);
    }
  }
  edits.record();
  return chosen;
}

}  // namespace mqstore
