#include <fmt/core.h>

#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/queue_recovery.hpp"
#include "libstore/verify/wording.hpp"

// Faults that show only when a broker starts, and the files that no other checker reads.
namespace mqstore {
namespace {

Remedy without_empty_files(const QueueVerdict& queue) {
  // A rebuild keeps the queue's offset even if no other file does.
  if (!queue.disorder && !queue.is_deleted) return {.rebuild_queues = {&queue}};
  const ConsumeQueue& stored = Reconciliation::files_of(*queue.queue);
  Remedy remedy;
  for (const auto& file : stored.files().members()) {
    if (file.start < stored.content_end_slot() * entry_bytes(stored.kind())) continue;
    remedy.remove_paths.insert(stored.files().path_of(file));
  }
  return remedy;
}

}  // namespace

Remedy resizing_queue_file(const Survey& survey, const FileFault& file) {
  const ConsumeQueue& stored = Reconciliation::files_of(*file.queue);
  const auto& last = stored.files().members().back();
  if (!ends_in_empty_file(stored) || stored.files().path_of(last) != file.path) {
    return {.resize = {&file}};
  }
  return without_empty_files(*find_verdict(std::span(survey.queues), file.queue->key));
}

void Diagnosis::check_empty_queue_files() {
  if (survey_.is_live) return;
  NameList names;
  Remedy remedy;
  Path first;
  for (const QueueVerdict& queue : survey_.queues) {
    const ConsumeQueue& stored = Reconciliation::files_of(*queue.queue);
    // The remedies for an unsound queue, and for a file of the wrong size, take the file away too.
    if (!queue.needs_no_change() || !ends_in_empty_file(stored) ||
        stored.files().members().back().size != stored.files().file_bytes()) {
      continue;
    }
    const io::FileChain& files = stored.files();
    if (first.empty()) first = files.path_of(files.members().back());
    names.add(describe(queue.key()));
    remedy.add(without_empty_files(queue));
  }
  if (first.empty()) return;
  add({Severity::error, "queue-file-empty", first, std::nullopt,
       "a broker exits, or skips a queue offset, where the last file of a ConsumeQueue has only "
       "zeros: " +
           names.text()},
      std::move(remedy));
}

void Diagnosis::check_index_files() {
  if (survey_.is_live) return;
  Remedy empty;
  std::int64_t empty_bytes = 0;
  const IndexFile* dropped = nullptr;
  for (const IndexFile& file : survey_.index.files()) {
    if (file.header.next_entry <= 1) {
      empty.remove_paths.insert(file.path);
      empty_bytes += file.size;
    } else if (dropped == nullptr && file.header.end_time > survey_.checkpoint.index_time) {
      dropped = &file;
    }
  }
  // One is normal: a broker makes it for any record, even one without keys.
  if (const auto count = std::ssize(empty.remove_paths); count > 1) {
    add({Severity::warning, "index-empty-files", survey_.store.index_directory(), std::nullopt,
         fmt::format("{} IndexFiles hold no key, and a broker maps all {} MiB of them", count,
                     empty_bytes / kMiB)},
        empty);
  }
  if (!survey_.has_abort || dropped == nullptr) return;
  const LogOffset kept_from = std::min(restart_.dispatches_from, survey_.facts.end);
  if (std::max(dropped->header.begin_offset, survey_.facts.start) >= kept_from) return;
  add({Severity::warning, "index-dropped", dropped->path, kept_from.value,
       "after this crash a start deletes the index from this file on, and rebuilds it only from "
       "this log offset, so older messages would not be found by key"},
      {.closes_store = true});
}

void Diagnosis::check_recovery() {
  const RestartForecast& forecast = restart_.forecast;
  if (forecast.cuts_only_queues) {
    add({Severity::error, "start-cuts-queues", survey_.store.abort_path(),
         forecast.cuts_at.value().value,
         fmt::format("after a crash, a {} broker with DLedger drops the ConsumeQueue entries of "
                     "{}, and uses their queue offsets again",
                     forecast.broker_version, quantity(forecast.discards_messages, "message"))},
        {.closes_store = true});
  }
  if (restart_.has_bad_checkpoint_offset) {
    add({Severity::error, "checkpoint", survey_.store.checkpoint_path(), std::nullopt,
         "with enableAcceleratedRecovery, a start after a crash continues from the checkpoint's "
         "log offset, and no record starts there"},
        {.closes_store = true});
  }
  if (const auto at = restart_.lacks_dup_info) {
    add({Severity::error, "record-format", survey_.file_at(*at), at->value,
         "a record has no DUP_INFO property, which this broker treats as damage",
         "turn duplicationEnable off"});
  }
}

void Diagnosis::add_other_faults() {
  for (const OtherFault& fault : other_faults_) {
    Remedy remedy;
    remedy.remove_paths.insert(fault.remove_paths.begin(), fault.remove_paths.end());
    remedy.without_ext.insert(fault.without_ext.begin(), fault.without_ext.end());
    remedy.rebuild_queues = remedy.without_ext;
    remedy.dledger = fault.dledger;
    const bool is_error = fault.finding.severity == Severity::error;
    remedy.accepts_shorter_log = fault.is_ahead_of_log && is_error && fault.dledger;
    if (fault.is_ahead_of_log && !is_error && explains_end_) {
      faults_[*explains_end_].remedy.add(std::move(remedy));
    } else {
      add(fault.finding, std::move(remedy));
    }
  }
  if (survey_.read_from <= survey_.facts.start) return;
  add({Severity::note, "not-checked", survey_.file_at(survey_.facts.start).parent_path(),
       std::nullopt,
       fmt::format("the log before offset {}, which a start does not read, was not checked",
                   survey_.read_from.value)});
}

}  // namespace mqstore
