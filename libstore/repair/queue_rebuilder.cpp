#include "libstore/repair/queue_rebuilder.hpp"

#include "libstore/io/directory.hpp"

namespace mqstore {

QueueRebuilder::QueueRebuilder(const Survey& survey, const QueueVerdict& verdict,
                               JournalDraft& draft, io::SyncSet& unsynced, bool keeps_tags_codes)
    : survey_(survey),
      verdict_(verdict),
      old_(Reconciliation::files_of(*verdict.queue)),
      draft_(draft),
      directory_(queue_directory(survey.store.queue_root(verdict.kind()), verdict.key())),
      file_bytes_(survey.catalog.value().file_bytes(verdict.kind())),
      cursor_(old_, survey.model.value().block_bytes()),
      writer_(draft.staged(directory_), verdict.kind(), file_bytes_, unsynced),
      keeps_tags_codes_(keeps_tags_codes) {
  if (verdict.kind() == QueueKind::batch) {
    carry_over_batches();
  } else {
    carry_over_entries();
  }
  writer_.flush();
}

void QueueRebuilder::carry_over_batches() {
  next_slot_ = old_.first_slot();
  for (std::int64_t slot = next_slot_; slot < old_.end_slot();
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
    if (const QueueEntry entry = cursor_.at(next_slot_); has_expired(entry, survey_.facts.start))
      kept = entry;
    // A queue that ends in a blank seems to reach to log offset 2^31, and takes nothing below it.
    if (stays_empty && next_slot_ + 1 == first && kept.is_blank() &&
        survey_.facts.start.value > 0) {
      kept.size = record_layout::kMinBytes;
    }
    put(kept);
  }
}

void QueueRebuilder::add(QueueEntry entry) {
  if (entry.log_offset <= verdict_.remade_after) return;
  if (verdict_.disorder && entry.log_offset > verdict_.last_record) return;
  is_unconfirmed_ = entry.log_offset >= survey_.dispatch_end;
  if (is_unconfirmed_) return;
  if (verdict_.kind() == QueueKind::batch) return put(entry);
  const std::int64_t slot = entry.queue_offset.value;
  if (keeps_tags_codes_ && slot < old_.end_slot()) {
    const QueueEntry found = cursor_.at(slot);
    if (found.log_offset == entry.log_offset && found.size == entry.size &&
        survey_.model.value().trusts_tags_code(*verdict_.queue, found)) {
      entry.tags_code = found.tags_code;
    }
  }
  while (next_slot_ < slot) put(previous_.value_or(entry));
  put(entry);
  previous_ = entry;
}

void QueueRebuilder::finish() {
  while (previous_ && !is_unconfirmed_ && next_slot_ < verdict_.end.value) put(*previous_);
  writer_.flush();
  const Path staged = draft_.staged(directory_);
  for (const auto& member : old_.files().members()) {
    const Path path = old_.files().path_of(member);
    if (!io::is_present(staged / path.filename())) draft_.remove(path);
  }
  for (const auto& file : io::list_directory(staged)) draft_.replace(directory_ / file.name);
}

}  // namespace mqstore
