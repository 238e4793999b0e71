#include "libstore/resync/index_tail.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/sparse_bytes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/repair/index_edits.hpp"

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
  const Timestamp end_time = end_time_of_staged_index(draft_.staged(directory_));
  draft_.replace_directory(directory_, first_file_);
  return end_time;
}

bool can_add_index_head(const Store& store, LogSpan head, LogOffset kept_until) {
  constexpr std::int64_t kLeastName = 10'000'000'000'000'000;
  if (!store.settings().index_enabled) return true;
  const KeyIndex index(store);
  if (index.files().empty()) return false;
  const IndexFile& first = index.files().front();
  const LogOffset begin = first.header.begin_offset;
  if (first.header.next_entry <= 1 || begin >= kept_until) return false;
  // The keys of one record may lie in two files.
  return begin < head.begin || begin.value == 0 ||
         (begin >= head.end && parse_decimal(first.path.filename().native()) > kLeastName);
}

IndexHead::IndexHead(const Store& store, LogSpan head, JournalDraft& draft)
    : staged_(draft.staged(store.index_directory())), scratch_(staged_ / "head") {
  if (!store.settings().index_enabled) return;
  const KeyIndex index(store);
  const IndexFile& first = index.files().front();
  if (first.header.begin_offset < head.end) return;
  first_name_ = parse_decimal(first.path.filename().native()).value();
  io::make_directory(staged_);
  dispatcher_.emplace(scratch_, index.require_geometry());
}

// A broker loads the files in the order of their names, and its time zone may not be ours.
void IndexHead::finish() {
  if (!dispatcher_) return;
  dispatcher_->flush();
  dispatcher_.reset();
  const auto files = io::list_directory(scratch_);
  std::int64_t name = first_name_ - std::ssize(files);
  for (const auto& file : files) {
    io::rename_path(scratch_ / file.name, staged_ / fmt::format("{:017}", name++));
  }
  io::remove_path(scratch_);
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
