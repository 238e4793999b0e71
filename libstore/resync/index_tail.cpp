#include "libstore/resync/index_tail.hpp"

#include <algorithm>
#include <array>

#include "libstore/io/directory.hpp"
#include "libstore/journal/sparse_bytes.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

/// Takes each chain back to its newest entry before `end`. Returns how many slots are still used.
std::int32_t shorten_chains(const IndexFileReader& old, IndexGeometry geometry, std::int32_t end,
                            io::File& copy) {
  constexpr std::int64_t kSlotsInBlock = 16384;
  std::int32_t used = 0;
  std::string block;
  for (std::int64_t first = 0; first < geometry.slots; first += kSlotsInBlock) {
    block.resize(std::min(kSlotsInBlock, geometry.slots - first) * IndexGeometry::kSlotBytes);
    copy.read_at(IndexGeometry::slot_at(first), block);
    bool has_changed = false;
    for (std::size_t at = 0; at < block.size(); at += IndexGeometry::kSlotBytes) {
      auto number = load_be<std::int32_t>(&block[at]);
      while (number >= end || number < 0) {
        const std::int32_t previous =
            number > 0 && number < geometry.entries ? old.entry(number).previous : 0;
        number = previous >= 0 && previous < number ? previous : 0;
        store_be(&block[at], number);
        has_changed = true;
      }
      used += number != 0 ? 1 : 0;
    }
    if (has_changed) copy.write_at(IndexGeometry::slot_at(first), block);
  }
  return used;
}

/// A copy of the file without the keys from `from` on. Its first key lies before that.
IndexFile copy_until(const IndexFile& file, IndexGeometry geometry, const CommitLog& log,
                     LogOffset from, const Path& path) {
  const IndexFileReader old(file, geometry);
  IndexHeader header = file.header;
  header.next_entry = std::min(header.next_entry, geometry.entries);
  while (header.next_entry > 2 && old.entry(header.next_entry - 1).log_offset >= from) {
    --header.next_entry;
  }
  const IndexEntry last = old.entry(header.next_entry - 1);
  RecordReader records(log);
  const RecordView* record = records.at(last.log_offset);
  header.end_offset = last.log_offset;
  header.end_time = record != nullptr ? record->store_timestamp() : header.begin_time;

  const io::File source = io::File::open(file.path);
  io::make_directory(path.parent_path());
  io::File copy = io::File::open_for_writing(path);
  copy.resize(geometry.file_bytes());
  copy_range(&source, copy, {0, geometry.entry_at(header.next_entry)});
  header.slots_used = shorten_chains(old, geometry, header.next_entry, copy);
  std::array<char, IndexHeader::kBytes> bytes{};
  header.encode(bytes.data());
  copy.write_at(0, {bytes.data(), bytes.size()});
  return {path, geometry.file_bytes(), header};
}

}  // namespace

IndexTail::IndexTail(const Store& store, const CommitLog& log, LogOffset from, JournalDraft& draft)
    : directory_(store.index_directory()), draft_(draft) {
  if (!store.settings().index_enabled) return;
  const KeyIndex index(store);
  const IndexGeometry geometry = index.require_geometry();
  const Path staged = draft.staged(directory_);
  const auto& files = index.files();
  const auto kept = std::find_if(files.rbegin(), files.rend(), [&](const IndexFile& file) {
    return from > log.start() && file.header.next_entry > 1 && file.header.begin_offset < from;
  });
  if (kept == files.rend()) {
    dispatcher_.emplace(staged, geometry);
    return;
  }
  first_file_ = kept->path.filename();
  const IndexFile newest = copy_until(*kept, geometry, log, from, staged / first_file_);
  dispatcher_.emplace(staged, geometry, &newest);
}

Timestamp IndexTail::finish() {
  if (dispatcher_) dispatcher_->flush();
  Timestamp end_time = 0;
  const Path staged = draft_.staged(directory_);
  for (const auto& file : io::list_directory(staged)) {
    std::array<char, IndexHeader::kBytes> header{};
    io::File::open(staged / file.name).read_at(0, header);
    end_time = std::max(end_time, IndexHeader::decode(header.data()).end_time);
  }
  draft_.replace_directory(directory_, first_file_);
  return end_time;
}

LogOffset end_of_index(const Store& store, LogOffset log_start) {
  if (!store.settings().index_enabled) return kNoLimit;
  const KeyIndex index(store);
  const std::int64_t file_bytes = index.require_geometry().file_bytes();
  LogOffset end = log_start;
  bool has_keys = false;
  for (const IndexFile& file : index.files()) {
    if (file.size != file_bytes) return end;
    if (file.header.next_entry <= 1) continue;
    end = file.header.end_offset;
    has_keys = true;
  }
  // A broker makes a file for any record, so one without keys tells that no record had any.
  return has_keys || index.files().empty() ? end : kNoLimit;
}

}  // namespace mqstore
