#include "libstore/queue/consume_queue.hpp"

#include <algorithm>

namespace mqstore {

ConsumeQueue::ConsumeQueue(const io::Path& directory, QueueKind kind,
                           std::int64_t expected_file_bytes, io::ReadErrors* errors)
    : QueueEntries(kind), files_({directory}, expected_file_bytes, entry_bytes(kind), errors) {
  const auto& members = files_.members();
  if (members.empty()) return;
  const std::int64_t unit = entry_bytes(kind);
  std::int64_t content_end = members.front().start;
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    const auto file = io::File::open_if_present(files_.path_of(*member), errors);
    if (const std::int64_t end = file ? file->end_of_content() : 0; end > 0) {
      content_end = member->start + std::min(end, files_.file_bytes());
      keep_ends(file.value(), member->start,
                (content_end - member->start + unit - 1) / unit * unit);
      break;
    }
  }
  set_slots(members.front().start / unit, (content_end + unit - 1) / unit);
}

ConsumeQueue::ConsumeQueue(std::shared_ptr<const QueueEntries> rows)
    : QueueEntries(*rows), rows_(std::move(rows)) {}

void ConsumeQueue::keep_ends(const io::File& file, std::int64_t start, std::int64_t content_bytes) {
  constexpr std::int64_t kEntriesKept = 16;
  const std::int64_t size = std::min(content_bytes, kEntriesKept * entry_bytes(kind()));
  const auto excerpt = [&](std::int64_t at) {
    Excerpt kept{start + at, std::string(size, '\0')};
    // A read error is left for a caller that needs these entries.
    return file.try_read_at(at, kept.bytes) >= 0 ? kept : Excerpt{};
  };
  tail_ = excerpt(content_bytes - size);
  if (content_bytes > size) head_ = excerpt(0);
}

void ConsumeQueue::read(std::int64_t slot, std::span<char> out) const {
  if (rows_) return rows_->read(slot, out);
  const std::int64_t position = slot * entry_bytes(kind());
  for (const Excerpt* kept : {&head_, &tail_}) {
    const std::int64_t at = position - kept->position, left = std::ssize(kept->bytes) - at;
    if (at < 0 || left <= 0 || (kept == &head_ && left < std::ssize(out))) continue;
    const auto rest = out.subspan(kept->bytes.copy(out.data(), out.size(), at));
    return std::fill(rest.begin(), rest.end(), 0);
  }
  files_.read(position, out);
}

std::int64_t ConsumeQueue::next_stored_slot(std::int64_t slot) const {
  if (rows_) return rows_->next_stored_slot(slot);
  const auto* member = files_.at_or_after(slot * entry_bytes(kind()));
  return std::max(slot, member == nullptr ? end_slot() : member->start / entry_bytes(kind()));
}

bool ConsumeQueue::seems_to_lack_files(LogOffset log_start) const {
  if (rows_) return log_start.value == 0 && first_slot_from(log_start) > 0;
  const std::int64_t file_slots = files_.file_bytes() / entry_bytes(kind());
  return std::ssize(files_.members()) * file_slots < end_slot() - first_slot() ||
         (first_slot_from(log_start) > 0 &&
          (log_start.value == 0 || !has_expired(entry(first_slot()), log_start)));
}

}  // namespace mqstore
