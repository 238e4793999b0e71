#include <algorithm>

#include "formats/record_encoder.hpp"
#include "formats/topic_names.hpp"
#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/sparse_bytes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/repair/index_edits.hpp"
#include "libstore/repair/placing.hpp"
#include "libstore/repair/queue_database_rebuilder.hpp"
#include "libstore/repair/queue_rebuilder.hpp"
#include "libstore/repair/repair_plan.hpp"
#include "libstore/repair/stand_in_entries.hpp"
#include "libstore/verify/dledger_audit.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kRecordsInBatch = 4096;

/// The extents that change, for each segment that does, by its start.
using SegmentEdits = std::map<LogOffset, std::vector<io::Extent>>;

class SegmentWriter {
 public:
  SegmentWriter(const Survey& survey, JournalDraft& draft, LogOffset at)
      : start_(segment_start(at, survey.segment_bytes)),
        begin_(at - start_),
        position_(begin_),
        file_(io::File::open_for_writing(draft.staged(survey.file_at(at)))) {}

  void add(std::string_view bytes) {
    pending_ += bytes;
    if (std::ssize(pending_) >= kMiB) flush();
  }

  /// Ends the segment, which has `left` bytes more.
  void add_blank(std::int64_t left) {
    std::array<char, record_layout::kBlankBytes> blank{};
    encode_blank(blank.data(), left);
    add({blank.data(), blank.size()});
  }

  void finish(SegmentEdits& edits) {
    flush();
    edits[start_].push_back({begin_, position_});
  }

 private:
  void flush() {
    file_.write_at(position_, pending_);
    position_ += std::ssize(pending_);
    pending_.clear();
  }

  LogOffset start_;
  std::int64_t begin_, position_;
  io::File file_;
  std::string pending_;
};

void stage_patch(const Survey& survey, const Patch& patch, JournalDraft& draft,
                 SegmentEdits& edits) {
  SegmentWriter writer(survey, draft, patch.begin);
  const LogOffset end =
      for_each_record(patch, [&](const RecordView& record) { writer.add(record.bytes()); });
  if (patch.closes_segment) writer.add_blank(patch.end - end);
  writer.finish(edits);
}

void stage_op_records(const RepairPlan& plan, JournalDraft& draft, SegmentEdits& edits) {
  if (plan.op_records.empty()) return;
  const Survey& survey = plan.survey;
  LogOffset at = survey.facts.end;
  SegmentWriter writer(survey, draft, at);
  RecordView record;
  for (const std::string& bytes : plan.op_records) {
    std::ignore = record.parse(bytes);
    if (record.log_offset() > at) {
      writer.add_blank(record.log_offset() - at);
      writer.finish(edits);
      at = record.log_offset();
      writer = SegmentWriter(survey, draft, at);
    }
    // Whatever a segment beyond the log's end holds is left over.
    if (at.value % survey.segment_bytes == 0) edits[at].push_back({0, survey.segment_bytes});
    writer.add(bytes);
    at = at + std::ssize(bytes);
  }
  writer.finish(edits);
}

/// Sorts the extents, and joins those that overlap.
void join(std::vector<io::Extent>& extents) {
  std::sort(extents.begin(), extents.end(),
            [](io::Extent a, io::Extent b) { return a.begin < b.begin; });
  std::vector<io::Extent> joined;
  for (const io::Extent extent : extents) {
    if (joined.empty() || joined.back().end <= extent.begin) joined.push_back(extent);
    joined.back().end = std::max(joined.back().end, extent.end);
  }
  extents = std::move(joined);
}

void stage_log(const RepairPlan& plan, JournalDraft& draft) {
  const Survey& survey = plan.survey;
  SegmentEdits edits;
  for (const Segment& segment : survey.log.segments()) {
    if (segment.source.empty() || segment.start >= plan.remedy.drops_segments_from) continue;
    edits[segment.start] = stage_placing(segment, draft);
  }
  for (const Patch& patch : plan.patches) stage_patch(survey, patch, draft, edits);
  RecordReader reader(survey.log);
  for (const LogOffset at : plan.remedy.rewrite_headers) {
    const RecordView* record = reader.at(at);
    if (record == nullptr) continue;
    SegmentWriter writer(survey, draft, at);
    writer.add(with_fields(*record, survey.corrections.at(at).right));
    writer.finish(edits);
  }
  if (plan.remedy.dledger) {
    for (const auto& [at, entry] : plan.remedy.dledger->right_headers) {
      SegmentWriter writer(survey, draft, at + dledger::kIndexAt);
      writer.add(entry.encode().substr(dledger::kUnitIndexAt));
      writer.finish(edits);
    }
  }
  for (const FileFault* file : plan.remedy.resize) {
    if (file->segment_start) edits[*file->segment_start];
  }
  for (const Segment& segment : survey.log.segments()) {
    const std::int64_t used = survey.facts.end - segment.start;
    if (plan.remedy.cuts_tail && used >= 0 && used < survey.segment_bytes) {
      edits[segment.start].push_back({used, survey.segment_bytes});
      if (segment.source.empty()) continue;
      io::File staged = io::File::open_for_writing(draft.staged(segment.path));
      copy_range(nullptr, staged, {used, survey.segment_bytes});
    }
  }

  stage_op_records(plan, draft, edits);

  for (const bool stops_broker : {false, true}) {
    for (auto& [start, extents] : edits) {
      const Path path = survey.file_at(start);
      const auto status = io::status_of(path);
      if (stops_broker != (status && status->size != survey.segment_bytes)) continue;
      join(extents);
      // A segment that is made again expires with the one after it.
      const Segment* next = survey.log.segment_at_or_after(start);
      draft.edit(path, survey.segment_bytes, extents,
                 next != nullptr ? std::optional(next->modified_ns) : std::nullopt);
    }
  }
  for (const Segment& segment : survey.log.segments()) {
    const bool is_used_again = segment.start >= survey.facts.end && segment.start < plan.log_end;
    if (segment.start >= plan.remedy.drops_segments_from && !is_used_again)
      draft.remove(segment.path);
  }
  if (!plan.remedy.places_records) return;
  for (const Path& file : survey.found().placement.emptied) draft.remove(file);
}

DispatchBatch batch_of_op_records(const RepairPlan& plan) {
  DispatchBatch batch;
  RecordView record;
  for (const std::string& bytes : plan.op_records) {
    std::ignore = record.parse(bytes);
    batch.add(record, DispatchBatch::Rules::of(plan.survey.store));
  }
  return batch;
}

/// Visits the log as it will be once it is repaired.
void dispatch_repaired_log(const RepairPlan& plan,
                           const std::function<bool(const DispatchBatch&)>& visit) {
  const Survey& survey = plan.survey;
  const auto rules = DispatchBatch::Rules::of(survey.store);
  LogOffset done = survey.facts.start;
  DispatchBatch batch;
  for (const Patch& patch : plan.patches) {
    survey.for_each_batch({done, patch.begin}, visit);
    for_each_record(patch, [&](const RecordView& record) {
      batch.add(record, rules);
      if (batch.index_requests().size() < kRecordsInBatch) return;
      visit(batch);
      batch.clear();
    });
    visit(batch);
    batch.clear();
    done = patch.end;
  }
  survey.for_each_batch({done, std::min(survey.facts.end, survey.commit_point)}, visit);
  visit(batch_of_op_records(plan));
}

/// For op records that are the first of their queue.
void stage_new_op_queue(const RepairPlan& plan, JournalDraft& draft) {
  const Survey& survey = plan.survey;
  const QueueKey key{std::string(topic_name::kHalfOp), 0};
  if (plan.op_records.empty() || survey.store.has_rocksdb_queues() ||
      find_verdict(std::span(survey.queues), key) != nullptr)
    return;
  const Path directory = queue_directory(survey.store.queue_root(QueueKind::simple), key);
  const Path staged = draft.staged(directory);
  io::SyncSet synced_on_publishing;
  QueueWriter writer(staged, QueueKind::simple,
                     survey.catalog.value().file_bytes(QueueKind::simple), synced_on_publishing);
  const DispatchBatch batch = batch_of_op_records(plan);
  for (const auto& request : batch.queue_requests()) {
    writer.put(request.entry.queue_offset.value, request.entry);
  }
  writer.flush();
  for (const auto& file : io::list_directory(staged)) draft.replace(directory / file.name);
}

void stage_queues_and_index(const RepairPlan& plan, JournalDraft& draft, StagingOptions options) {
  const Survey& survey = plan.survey;
  io::SyncSet synced_on_publishing;
  QueueMap<QueueRebuilder> queues;
  const bool has_files = !survey.store.has_rocksdb_queues();
  auto in_files = has_files ? plan.remedy.rebuild_queues : std::set<const QueueVerdict*>();
  if (options.keeps_tags_codes) {
    for (const QueueVerdict* queue : stage_stand_in_entries(plan, draft)) in_files.erase(queue);
  }
  for (const QueueVerdict* queue : in_files) {
    queues.try_emplace(queue->key(), survey, *queue, draft, synced_on_publishing,
                       options.keeps_tags_codes && !plan.remedy.without_ext.contains(queue));
  }
  std::optional<IndexDispatcher> index;
  if (plan.remedy.index == Remedy::Index::rebuild && !options.has_staged_index) {
    index.emplace(draft.staged(survey.store.index_directory()), survey.index.require_geometry());
    index->limit({.until = survey.commit_point});
  }
  std::optional<QueueDatabaseRebuilder> database;
  if (plan.rebuilds_queue_database()) {
    // The verdicts say nothing of a second copy, nor of what damage has hidden from them.
    const bool takes_all = has_files || !survey.queue_database.damage.empty();
    const auto is_rebuilt = [&](const QueueVerdict& queue) {
      return plan.remedy.rebuild_queues.contains(&queue) ||
             (takes_all && !queue.disorder && !queue.is_deleted);
    };
    database.emplace(survey, survey.store, draft, is_rebuilt, options.keeps_tags_codes);
  }
  if (!index && !database && queues.empty()) return;

  QueueFeeder feeder(queues);
  dispatch_repaired_log(plan, [&](const DispatchBatch& batch) {
    if (index) index->dispatch(batch);
    if (database) database->add(batch);
    feeder.add(batch);
    return true;
  });
  for (const QueueVerdict* queue : in_files) queues.at(queue->key()).finish();
  if (database) database->finish();
  if (index) index->flush();
}

void prune_index(const RepairPlan& plan, JournalDraft& draft) {
  const auto patch_from = [&plan](LogOffset at) {
    return std::ranges::partition_point(plan.patches,
                                        [at](const Patch& one) { return one.end <= at; });
  };
  const auto is_lost = [&](LogOffset at) {
    const auto patch = patch_from(at);
    return patch != plan.patches.end() && patch->begin <= at;
  };
  for (const IndexFile& file : plan.survey.index.files()) {
    const auto patch = patch_from(file.header.begin_offset);
    if (patch == plan.patches.end() || patch->begin > file.header.end_offset) continue;
    stage_without_keys(file, plan.survey.index.require_geometry(),
                       {plan.patches.front().begin, plan.patches.back().end}, is_lost, draft);
  }
}

/// Returns the end time of the staged index.
Timestamp record_index(const Survey& survey, JournalDraft& draft) {
  const Path directory = survey.store.index_directory(), staged = draft.staged(directory);
  for (const IndexFile& old : survey.index.files()) {
    if (!io::is_present(staged / old.path.filename())) draft.remove(old.path);
  }
  const Timestamp end_time = end_time_of_staged_index(staged);
  for (const auto& file : io::list_directory(staged)) draft.replace(directory / file.name);
  return end_time;
}

}  // namespace

void stage(const RepairPlan& plan, JournalDraft& draft, StagingOptions options) {
  const Survey& survey = plan.survey;
  const Remedy& remedy = plan.remedy;
  const Store& store = survey.store;
  stage_log(plan, draft);
  stage_replica_state(plan, draft);
  stage_queues_and_index(plan, draft, options);
  stage_new_op_queue(plan, draft);
  if (remedy.index == Remedy::Index::prune) prune_index(plan, draft);
  const bool keeps_index = remedy.index <= Remedy::Index::prune;
  const Timestamp index_time =
      keeps_index ? KeyIndex(store).end_time() : record_index(survey, draft);
  for (const FileFault* file : remedy.resize) {
    if (file->queue != nullptr &&
        !remedy.rebuild_queues.contains(find_verdict(std::span(survey.queues), file->queue->key))) {
      draft.edit(file->path, file->right_bytes, {});
    }
  }
  for (const Path& path : remedy.remove_paths) {
    // A new index has replaced all files of the old one.
    if (keeps_index || path.parent_path() != store.index_directory()) draft.remove(path);
  }
  stage_timers(plan, draft);
  draft.write(plan.config_files);
  const bool is_idle = !draft.has_changes() && remedy.remove.empty();
  if (remedy.closes_store && !(is_idle && options.closes_only_with_changes)) {
    draft.write(store.checkpoint_path(),
                encode_checkpoint(Checkpoint::closed(survey.closing_time(), index_time,
                                                     plan.confirmed.value_or(plan.log_end))));
    draft.remove(store.abort_path());
  } else {
    Checkpoint checkpoint = survey.checkpoint;
    // Or a start after a crash would delete the new index.
    if (!keeps_index) checkpoint.index_time = index_time;
    checkpoint.confirmed = plan.confirmed.value_or(checkpoint.confirmed);
    if (checkpoint != survey.checkpoint)
      draft.write(store.checkpoint_path(), encode_checkpoint(checkpoint));
  }
  for (const FileFault* file : remedy.remove) {
    // A rebuilt queue may have a new file under a stray's name.
    const bool is_replaced =
        file->queue != nullptr && !file->is_directory && io::is_present(draft.staged(file->path));
    if (!is_replaced) draft.remove(file->path);
  }
}

}  // namespace mqstore
