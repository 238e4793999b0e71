#include "libstore/repair/index_edits.hpp"

#include "libstore/io/directory.hpp"
#include "libstore/journal/file_edits.hpp"
#include "libstore/runtime/zeroed_memory.hpp"

namespace mqstore {

// Entries cannot be taken out, so they get the hash 0 and move to that slot's chain. The chains
// are made again from the entries, which trusts nothing else in the file.
void stage_without_keys(const IndexFile& file, IndexGeometry geometry, LogSpan within,
                        const std::function<bool(LogOffset)>& is_gone, JournalDraft& draft) {
  const IndexFileReader reader(file, geometry);
  const std::int64_t filled = io::File::open(file.path).end_of_content() - geometry.entry_at(0);
  const std::int64_t end =
      std::min<std::int64_t>(filled / IndexEntry::kBytes + 1, geometry.entries);
  const auto has_key = [&](const IndexEntry& entry) {
    return entry.log_offset >= within.begin && entry.log_offset < within.end && entry.hash != 0 &&
           is_gone(entry.log_offset);
  };
  if (reader.for_each_entry(1, end, [&](const IndexEntry& entry) { return !has_key(entry); }))
    return;

  FileEdits edits(draft);
  runtime::ZeroedMemory slots(geometry.slots * sizeof(std::int32_t));
  const std::span newest(slots.data<std::int32_t>(), geometry.slots);
  std::vector<bool> is_changed(geometry.slots);
  std::int32_t number = 0;
  reader.for_each_entry(1, end, [&](const IndexEntry& stored) {
    IndexEntry entry = stored;
    const bool is_in_use = ++number < file.header.next_entry;
    if (has_key(stored)) {
      entry.hash = entry.previous = 0;
      is_changed[0] = is_changed[geometry.slot_of(stored.hash)] = true;
    }
    const std::int32_t slot = geometry.slot_of(entry.hash);
    const std::int32_t previous = is_in_use ? std::exchange(newest[slot], number) : entry.previous;
    if (is_changed[slot]) entry.previous = previous;
    if (entry.hash == stored.hash && entry.previous == stored.previous) return true;
    std::string bytes(IndexEntry::kBytes, '\0');
    entry.encode(bytes.data());
    edits.put(file.path, geometry.entry_at(number), bytes);
    return true;
  });

  IndexHeader header = file.header;
  for (std::int32_t slot = 0; slot < geometry.slots; ++slot) {
    if (!is_changed[slot]) continue;
    std::string bytes;
    append_be(bytes, newest[slot]);
    edits.put(file.path, IndexGeometry::slot_at(slot), bytes);
  }
  header.slots_used = static_cast<std::int32_t>(
      std::count_if(newest.begin(), newest.end(), [](std::int32_t entry) { return entry != 0; }));
  std::string bytes(IndexHeader::kBytes, '\0');
  header.encode(bytes.data());
  edits.put(file.path, 0, bytes);
  edits.record();
}

Timestamp end_time_of_staged_index(const Path& staged) {
  Timestamp end_time = 0;
  for (const auto& file : io::list_directory(staged)) {
    std::array<char, IndexHeader::kBytes> header{};
    io::File::open(staged / file.name).read_at(0, header);
    end_time = std::max(end_time, IndexHeader::decode(header.data()).end_time);
  }
  return end_time;
}

}  // namespace mqstore
