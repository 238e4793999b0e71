#include "libstore/repair/queue_rebuilder.hpp"

#include "libstore/io/directory.hpp"

namespace mqstore {

QueueRebuilder::QueueRebuilder(const Reconciliation& survey, const QueueVerdict& verdict,
                               JournalDraft& draft, io::SyncSet& unsynced, bool keeps_tags_codes,
                               const std::optional<Replica>& replica)
    : survey_(survey),
      verdict_(verdict),
      old_(Reconciliation::files_of(*verdict.queue)),
      draft_(draft),
      directory_(replica ? replica->directory
                         : queue_directory(survey.store.queue_root(verdict.kind()), verdict.key())),
      file_bytes_(replica ? replica->file_bytes
                          : survey.catalog.value().file_bytes(verdict.kind())),
      cursor_(old_, survey.model.value().block_bytes()),
      writer_(draft.staged(directory_), verdict.kind(), file_bytes_, unsynced),
      entries_(survey, verdict,
               !keeps_tags_codes ? RebuiltEntries::KeptCodes::none
               : replica         ? RebuiltEntries::KeptCodes::due_times
                                 : RebuiltEntries::KeptCodes::due_times_and_ext_addresses),
      is_for_replica_(replica.has_value()) {
  if (replica && replica->kept != nullptr) {
    carry_over_kept(*replica->kept, replica->kept_slots);
  } else if (verdict.kind() == QueueKind::batch) {
    carry_over_batches();
  } else if (replica && verdict.disorder) {
    copy_stored_entries();
  } else {
    carry_over_entries();
  }
  writer_.flush();
}

QueueEntry QueueRebuilder::stored_entry(std::int64_t slot) {
  QueueEntry entry = cursor_.at(slot);
  if (is_for_replica_ && entry.has_ext_address()) entry.tags_code = 0;
  return entry;
}

void QueueRebuilder::carry_over_kept(const ConsumeQueue& kept, std::int64_t end_slot) {
  const std::int64_t unit = entry_bytes(verdict_.kind());
  next_slot_ = end_slot - end_slot % (file_bytes_ / unit);
  first_file_ = io::FileChain::name_for(next_slot_ * unit);
  for (QueueCursor cursor(kept); next_slot_ < end_slot;) put(cursor.at(next_slot_));
  if (verdict_.kind() == QueueKind::simple && end_slot > 0)
    entries_.continue_after(kept.entry(end_slot - 1));
}

/// The log does not tell where the entries of a queue in disorder lie.
void QueueRebuilder::copy_stored_entries() {
  const std::int64_t per_file = file_bytes_ / entry_bytes(QueueKind::simple);
  const std::int64_t end = old_.first_slot_from(survey_.facts.end);
  for (next_slot_ = old_.first_slot() - old_.first_slot() % per_file; next_slot_ < end;) {
    if (next_slot_ < old_.first_slot()) {
      put(kBlankEntry);
      continue;
    }
    QueueEntry entry = cursor_.at(next_slot_);
    entry.tags_code = survey_.catalog.value().tags_code(verdict_.key(), entry);
    put(entry);
  }
}

void QueueRebuilder::carry_over_batches() {
  const std::int64_t per_file = file_bytes_ / entry_bytes(QueueKind::batch);
  next_slot_ = old_.first_slot() - (is_for_replica_ ? old_.first_slot() % per_file : 0);
  for (std::int64_t slot = old_.first_slot(); slot < old_.end_slot();
       slot = old_.next_stored_slot(slot + 1)) {
    const QueueEntry entry = cursor_.at(slot);
    if (has_expired(entry, survey_.facts.start) && entry.next_offset() <= verdict_.first)
      put(entry);
  }
}

void QueueRebuilder::carry_over_entries() {
  const std::int64_t unit = entry_bytes(QueueKind::simple), per_file = file_bytes_ / unit;
  const std::int64_t first = verdict_.first.value;
  next_slot_ = first - first % per_file;
  while (next_slot_ > 0 && old_.files().at((next_slot_ - per_file) * unit) != nullptr)
    next_slot_ -= per_file;

  const bool stays_empty = verdict_.first == verdict_.end;
  // Only an entry can keep the queue's offset.
  if (stays_empty && first > 0 && next_slot_ == first) next_slot_ -= per_file;
  QueueEntry kept = kBlankEntry;
  while (next_slot_ < first) {
    if (const QueueEntry entry = stored_entry(next_slot_); has_expired(entry, survey_.facts.start))
      kept = entry;
    // A queue that ends in a blank seems to reach to log offset 2^31, and takes nothing below it.
    if (stays_empty && next_slot_ + 1 == first && kept.is_blank() &&
        survey_.facts.start.value > 0) {
      kept.size = record_layout::kMinBytes;
    }
    put(kept);
  }
}

void QueueRebuilder::add(const QueueEntry& entry) {
  if (verdict_.disorder && is_for_replica_ && verdict_.kind() == QueueKind::simple) return;
  entries_.add(entry, [this](const QueueEntry& one) { put(one); });
}

void QueueRebuilder::finish() {
  entries_.finish([this](const QueueEntry& one) { put(one); });
  writer_.flush();
  if (is_for_replica_) return draft_.replace_directory(directory_, first_file_);
  const Path staged = draft_.staged(directory_);
  for (const auto& member : old_.files().members()) {
    const Path path = old_.files().path_of(member);
    if (!io::is_present(staged / path.filename())) draft_.remove(path);
  }
  for (const auto& file : io::list_directory(staged)) draft_.replace(directory_ / file.name);
}

void QueueFeeder::add(QueueRebuilder& queue, const QueueEntry& entry) {
  constexpr std::size_t kMostEntriesBuffered = 1'000'000;
  queue.add(entry);
  if (++added_ % kMostEntriesBuffered != 0) return;
  for (auto& one : queues_) one.second.flush();
}

void QueueFeeder::add(const DispatchBatch& batch) {
  for (const auto& request : batch.queue_requests()) {
    const auto queue = queues_.find(batch.queue_of(request));
    if (queue != queues_.end()) add(queue->second, request.entry);
  }
}

}  // namespace mqstore
