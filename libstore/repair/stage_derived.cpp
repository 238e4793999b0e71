#include <algorithm>

#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/repair/plan.hpp"
#include "libstore/repair/queue_mender.hpp"

namespace mqstore::check {
namespace {

constexpr std::size_t kRecordsInBatch = 4096, kMostBufferedEntries = 1'000'000;

/// Visits the log as it will be once it is mended.
void dispatch_mended_log(const RepairPlan& plan,
                         const std::function<void(const DispatchBatch&)>& visit) {
  const Survey& survey = plan.survey;
  const DispatchBatch::Rules rules(survey.store);
  const auto dispatch_intact = [&](LogRange range) {
    if (range.from >= range.until) return;
    parallel_scan<DispatchBatch>(
        survey.log, range,
        [&](Scanner& raw, DispatchBatch& batch) {
          batch.clear();
          CorrectedScanner scanner(raw, survey.corrections);
          for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
            if (step == Scanner::Step::record) batch.add(scanner.record(), rules);
          }
        },
        [&](const DispatchBatch& batch) {
          visit(batch);
          survey.store.report_progress(
              batch.index_requests().empty()
                  ? 0
                  : batch.index_requests().back().record - survey.facts.start,
              survey.facts.end - survey.facts.start);
          return true;
        },
        Progress::quiet);
  };

  LogOffset done = survey.facts.start;
  DispatchBatch batch;
  for (const Patch& patch : plan.patches) {
    dispatch_intact({done, patch.begin});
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
  dispatch_intact({done, survey.facts.end});
}

/// Returns the end time of the staged index.
Timestamp record_index(const RepairPlan& plan, Draft& draft) {
  const Path directory = plan.survey.store.index_directory(), staged = draft.staged(directory);
  for (const IndexFile& old : plan.survey.index.files()) {
    if (!io::is_present(staged / old.path.filename())) draft.remove(old.path);
  }
  Timestamp end_time = 0;
  for (const auto& file : io::list_directory(staged)) {
    std::array<char, IndexHeader::kBytes> header{};
    io::File::open(staged / file.name).read_at(0, header);
    end_time = std::max(end_time, IndexHeader::decode(header.data()).end_time);
    draft.replace(directory / file.name);
  }
  return end_time;
}

}  // namespace

Timestamp stage_queues_and_index(const RepairPlan& plan, Draft& draft) {
  const Survey& survey = plan.survey;
  io::SyncSet synced_on_publishing(survey.store.root());
  QueueMap<QueueMender> menders;
  for (const QueueVerdict* queue : plan.queues) {
    menders.try_emplace(queue->key(), survey, *queue, draft, synced_on_publishing);
  }
  std::optional<IndexDispatcher> index;
  if (plan.index == RepairPlan::IndexWork::rebuild) {
    index.emplace(survey.store, draft.staged(survey.store.index_directory()),
                  survey.index.require_geometry());
  }

  std::size_t buffered = 0;
  if (index || !menders.empty()) {
    dispatch_mended_log(plan, [&](const DispatchBatch& batch) {
      if (index) index->dispatch(batch);
      for (const auto& request : batch.queue_requests()) {
        const auto mender = menders.find(batch.queue_of(request));
        if (mender == menders.end()) continue;
        mender->second.add(request.entry);
        if (++buffered % kMostBufferedEntries != 0) continue;
        for (auto& one : menders) one.second.flush();
      }
    });
  }
  for (const QueueVerdict* queue : plan.queues) menders.at(queue->key()).finish();
  if (index) index->sync();
  return plan.index == RepairPlan::IndexWork::none ? survey.index.end_time()
                                                   : record_index(plan, draft);
}

void stage_the_rest(const RepairPlan& plan, Timestamp index_time, Draft& draft) {
  const Survey& survey = plan.survey;
  const Store& store = survey.store;
  for (const FileFault& fault : survey.file_faults) {
    if (fault.kind == FileFault::Kind::wrong_size && fault.queue != nullptr &&
        find_verdict(std::span(survey.queues), fault.queue->key)->is_sound()) {
      draft.edit(fault.path, fault.right_bytes, {});
    }
  }
  for (const auto& [name, content] : plan.config_files) {
    if (content) {
      draft.write(store.config_path(name), *content);
    } else {
      draft.remove(store.config_path(name));
    }
  }
  if (plan.closes_store) {
    const auto& last = survey.facts.last;
    const Timestamp time = last && last->time > 0 ? last->time : survey.facts.latest_time;
    draft.write(store.checkpoint_path(),
                encode_checkpoint(Checkpoint::closed(time, index_time, survey.facts.end)));
    draft.remove(store.abort_path());
  }
  for (const FileFault& fault : survey.file_faults) {
    if (fault.kind == FileFault::Kind::stray) draft.remove(fault.path);
  }
}

}  // namespace mqstore::check
