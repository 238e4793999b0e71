#include "libstore/repair/queue_mender.hpp"

#include "libstore/io/directory.hpp"

namespace mqstore::check {

QueueMender::QueueMender(const Survey& survey, const QueueVerdict& verdict, Draft& draft,
                         io::SyncSet& unsynced)
    : survey_(survey),
      verdict_(verdict),
      old_(verdict.trace->files),
      draft_(draft),
      directory_(queue_directory(survey.store.queue_root(verdict.kind()), verdict.key())),
      file_bytes_(survey.tracer->catalog().file_bytes(verdict.kind())),
      cursor_(old_, survey.tracer->block_bytes()),
      writer_(draft.staged(directory_), verdict.kind(), file_bytes_, unsynced) {
  if (verdict.kind() == QueueKind::batch) {
    carry_over_batches();
  } else {
    carry_over_entries();
  }
  writer_.flush();
}

void QueueMender::carry_over_batches() {
  next_slot_ = old_.first_slot();
  for (std::int64_t slot = next_slot_; slot < old_.end_slot();
       slot = old_.next_slot_in_files(slot + 1)) {
    const QueueEntry entry = cursor_.at(slot);
    if (has_expired(entry, survey_.facts.start) && entry.next_offset() <= verdict_.first)
      put(entry);
  }
}

void QueueMender::carry_over_entries() {
  const std::int64_t unit = entry_bytes(QueueKind::simple), per_file = file_bytes_ / unit;
  const std::int64_t first = verdict_.first.value;
  next_slot_ = first - first % per_file;
  while (next_slot_ > 0 && old_.files().at((next_slot_ - per_file) * unit) != nullptr)
    next_slot_ -= per_file;

  const bool stays_empty = verdict_.first == verdict_.end;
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

void QueueMender::add(QueueEntry entry) {
  if (entry.log_offset <= verdict_.reborn_after) return;
  if (verdict_.kind() == QueueKind::batch) return put(entry);
  const std::int64_t slot = entry.queue_offset.value;
  if (slot < old_.end_slot()) {
    const QueueEntry found = cursor_.at(slot);
    if (found.log_offset == entry.log_offset && found.size == entry.size &&
        survey_.tracer->trusts_tags_code(*verdict_.trace, found)) {
      entry.tags_code = found.tags_code;
    }
  }
  while (next_slot_ < slot) put(previous_.value_or(entry));
  put(entry);
  previous_ = entry;
}

void QueueMender::finish() {
  while (previous_ && next_slot_ < verdict_.end.value) put(*previous_);
  writer_.flush();
  const Path staged = draft_.staged(directory_);
  for (const auto& link : old_.files().links()) {
    const Path path = old_.files().path_of(link);
    if (!io::is_present(staged / path.filename())) draft_.remove(path);
  }
  for (const auto& file : io::list_directory(staged)) draft_.replace(directory_ / file.name);
}

}  // namespace mqstore::check
