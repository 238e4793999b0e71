#include "libstore/erase/erase_staging.hpp"

#include <algorithm>
#include <utility>

#include "formats/dispatch_facts.hpp"
#include "formats/erased_record.hpp"
#include "formats/queue_rows.hpp"
#include "formats/topic_names.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/database_swap.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {
namespace {

/// New bytes for files that keep their size. Each file gets them in ascending order.
class FileEdits {
 public:
  explicit FileEdits(JournalDraft& draft) : draft_(draft) {}

  void put(const Path& file, std::int64_t at, std::string_view bytes) {
    if (file != open_for_) {
      staged_ = io::File::open_for_writing(draft_.staged(file));
      open_for_ = file;
    }
    staged_.value().write_at(at, bytes);
    std::vector<io::Extent>& extents = extents_[file];
    if (extents.empty() || extents.back().end != at) extents.push_back({at});
    extents.back().end = at + std::ssize(bytes);
  }

  void record() {
    for (auto& [file, extents] : std::exchange(extents_, {})) {
      std::sort(extents.begin(), extents.end(),
                [](io::Extent a, io::Extent b) { return a.begin < b.begin; });
      draft_.edit(file, io::File::open(file).size(), std::move(extents));
    }
  }

 private:
  JournalDraft& draft_;
  Path open_for_;
  std::optional<io::File> staged_;
  std::map<Path, std::vector<io::Extent>> extents_;
};

constexpr std::int64_t kTagsCodeAt = 12;

using EntriesByQueue = std::map<QueueKey, std::vector<QueueEntry>>;

void add_entries_of(const RecordView& stand_in, EntriesByQueue& entries) {
  // The entry of a delayed message holds its due time, which keeps its level in order.
  if (!stand_in.is_queued() || stand_in.topic() == topic_name::kSchedule) return;
  const DispatchProperties properties(stand_in.properties());
  QueueEntry entry = queue_entry_for(stand_in, properties, {});
  entries[{std::string(stand_in.topic()), stand_in.queue_id()}].push_back(entry);
  for_each_fan_out(stand_in, properties,
                   [&](std::string_view topic, std::int32_t id, QueueOffset offset) {
                     entry.queue_offset = offset;
                     entries[{std::string(topic), id}].push_back(entry);
                   });
}

/// A record that has no entry yet will get it from its stand-in.
void stage_tags_codes(const Store& store, const EntriesByQueue& entries, FileEdits& edits) {
  const QueueCatalog catalog(store);
  for (const auto& [key, wanted] : entries) {
    const ConsumeQueue queue = catalog.open(key);
    for (const QueueEntry& entry : wanted) {
      const std::int64_t slot = queue.slot_of(entry.queue_offset);
      if (slot < queue.first_slot() || slot >= queue.end_slot()) continue;
      const std::int64_t at = slot * entry_bytes(queue.kind()) + kTagsCodeAt;
      const auto* file = queue.files().at(at);
      const QueueEntry stored = queue.entry(slot);
      if (file == nullptr || !stored.is_written() || stored.log_offset != entry.log_offset)
        continue;
      std::string code;
      append_be(code, entry.tags_code);
      edits.put(queue.files().path_of(*file), at - file->start, code);
    }
  }
}

/// The journal cannot undo a change to single rows, so all are copied into a new database.
void stage_tags_codes_in_rows(const Store& store, const EntriesByQueue& entries,
                              JournalDraft& draft) {
  constexpr std::int64_t kRowsInCommit = 16'384;
  const Path directory = store.queue_database_directory();
  if (!rocks::holds_database(directory) || entries.empty()) return;
  std::map<std::string, const QueueEntry*, std::less<>> by_key;
  for (const auto& [queue, wanted] : entries) {
    const std::string prefix = queue_rows::queue_prefix(queue.topic, queue.queue_id);
    for (const QueueEntry& entry : wanted) {
      by_key[queue_rows::entry_key(prefix, entry.queue_offset.value)] = &entry;
    }
  }
  const auto old = rocks::open_database(directory, store.read_errors());
  const auto writer = begin_database(draft, directory, old->families());
  std::int64_t rows = 0;
  for (const std::string& family : old->families()) {
    old->for_each(family, {}, [&](std::string_view key, std::string_view stored) {
      std::string value(stored);
      const auto entry = family == queue_rows::kEntries ? by_key.find(key) : by_key.end();
      if (entry != by_key.end() && value.size() >= queue_rows::kEntryBytes &&
          load_be<std::int64_t>(value.data()) == entry->second->log_offset.value) {
        store_be(&value[kTagsCodeAt], entry->second->tags_code);
      }
      writer->put(family, key, value);
      if (++rows % kRowsInCommit == 0) writer->commit();
    });
  }
  writer->finish();
  stage_database(draft, directory);
}

/// Entries cannot be taken out, so they get the hash 0 and move to that slot's chain. The chains
/// are made again from the entries, which trusts nothing else in the file.
template <typename IsErased>
void stage_index_file(const IndexFile& file, IndexGeometry geometry, const IsErased& is_erased,
                      FileEdits& edits) {
  const IndexFileReader reader(file, geometry);
  const std::int64_t filled = io::File::open(file.path).end_of_content() - geometry.entry_at(0);
  const std::int64_t end =
      std::min<std::int64_t>(filled / IndexEntry::kBytes + 1, geometry.entries);
  const auto has_key = [&](const IndexEntry& entry) {
    return entry.hash != 0 && is_erased(entry.log_offset);
  };
  if (reader.for_each_entry(1, end, [&](const IndexEntry& entry) { return !has_key(entry); }))
    return;

  std::vector<std::int32_t> newest(geometry.slots);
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
}

}  // namespace

void stage_erase(const CommitLog& log, std::span<const ErasedRecord> records, JournalDraft& draft) {
  FileEdits edits(draft);
  EntriesByQueue entries;
  RecordReader reader(log);
  for (const ErasedRecord& erased : records) {
    const RecordView* record = reader.at(erased.log_offset);
    const std::string bytes = record != nullptr ? stand_in_for_erased(*record) : "";
    reader.confirm();
    RecordView stand_in;
    if (stand_in.parse(bytes) != Defect::none) log.store().refuse_damage("the log has changed");
    const Segment& segment = *log.segment_at_or_after(erased.log_offset);
    edits.put(segment.path, erased.log_offset - segment.start, bytes);
    add_entries_of(stand_in, entries);
  }
  edits.record();
  if (!log.store().has_rocksdb_queues()) stage_tags_codes(log.store(), entries, edits);
  edits.record();
  if (log.store().has_queue_database()) stage_tags_codes_in_rows(log.store(), entries, draft);

  const auto is_erased = [&](LogOffset at) {
    const auto found = std::partition_point(records.begin(), records.end(),
                                            [&](const auto& one) { return one.log_offset < at; });
    return found != records.end() && found->log_offset == at;
  };
  const KeyIndex index(log.store());
  const auto& geometry = index.geometry();
  for (const IndexFile& file : index.files()) {
    if (geometry && file.size == geometry->file_bytes()) {
      stage_index_file(file, *geometry, is_erased, edits);
    }
  }
  edits.record();
}

}  // namespace mqstore
