#include "libstore/erase/erase_staging.hpp"

#include <algorithm>
#include <utility>

#include "formats/dispatch_facts.hpp"
#include "formats/erased_record.hpp"
#include "formats/queue_rows.hpp"
#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/database_swap.hpp"
#include "libstore/journal/file_edits.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/repair/index_edits.hpp"

namespace mqstore {
namespace {

using queue_layout::kTagsCodeAt;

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
      const std::int64_t at = slot * entry_bytes(queue.kind()) + std::int64_t{kTagsCodeAt};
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
  if (records.empty()) return;
  const LogSpan within{records.front().log_offset, records.back().log_offset + 1};
  const KeyIndex index(log.store());
  const auto& geometry = index.geometry();
  for (const IndexFile& file : index.files()) {
    if (geometry && file.size == geometry->file_bytes()) {
      stage_without_keys(file, *geometry, within, is_erased, draft);
    }
  }
}

}  // namespace mqstore
