#include "mqstore/erase.hpp"

#include <algorithm>

#include "formats/erased_record.hpp"
#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/erase/erase_action.hpp"
#include "libstore/erase/erase_staging.hpp"
#include "libstore/erase/shredder.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/search/store_names.hpp"
#include "libstore/session/write_session.hpp"
#include "libstore/timer/timer_files.hpp"
#include "libstore/trim/unfinished_change.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr const char* kEraseAction = "erase";
/// A changed record takes a page or two on each side of the journal, in log, queue and index.
constexpr std::int64_t kJournalBytesPerRecord = 32 * kKiB;

void check_erase_selection(const Selection& s) {
  if (!has_topic_or_group(s) && !is_look_up(s) && !has_filter(s) && !has_count(s)) {
    fail(ErrorKind::bad_input,
         "say which messages to erase: give at least one selector, such as a "
         "key, an id or a topic");
  }
}

bool is_of_erase(const Manifest& manifest) {
  return !manifest.actions.empty() && manifest.actions.front().code == kEraseAction;
}

void refuse_what_cannot_be_erased(const CommitLog& log, const std::vector<ErasedRecord>& records,
                                  const EraseChoices& choices) {
  const Store& store = log.store();
  const TopicTable topics(store);
  const Path compacted = compaction_log_directory(store);
  const bool has_rows = uses_rocksdbstore(store);
  const bool has_timer_rows = has_rows && TimerFiles(store).settings().may_use_rocksdb;
  const NameSet with_compacted_log = compacted_topics(store);
  for (const ErasedRecord& record : records) {
    const std::string& topic = record.queue.topic;
    const TopicConfig* listed = topics.find(topic);
    if (with_compacted_log.contains(topic) || (listed != nullptr && listed->compacted)) {
      fail(ErrorKind::unsupported,
           "topic '{}' is compacted: consumers read it from {}, which mqstore does not write. To "
           "have the broker drop a key there, send it a message with that key and an empty body",
           printable(topic), compacted.native());
    }
    if ((has_rows && choices.shred) || is_rocksdb_transaction_topic(topic) ||
        (has_timer_rows && topic == topic_name::kTimer)) {
      fail(ErrorKind::unsupported,
           "{} may hold the keys, timer or transaction of the record at log offset {}, and mqstore "
           "does not write that database",
           (store.root() / "rocksdbstore").native(), record.log_offset.value);
    }
  }
  if (records.empty() && !with_compacted_log.empty()) {
    store.warn(fmt::format("the selection looks only at the log, but {} may hold older messages",
                           compacted.native()));
  }
}

/// Also refuses a record that has no room for its stand-in.
std::int64_t journal_bytes_for(const CommitLog& log, const std::vector<ErasedRecord>& records) {
  RecordReader reader(log);
  std::int64_t bytes = 0;
  for (const ErasedRecord& erased : records) {
    const RecordView* record = reader.at(erased.log_offset);
    if (record == nullptr || stand_in_for_erased(*record).empty()) {
      fail(ErrorKind::unsupported,
           "the record at log offset {} is too small for the stand-in that {} needs",
           erased.log_offset.value, printable(erased.queue.topic));
    }
    bytes += 2 * std::int64_t{record->size()} + kJournalBytesPerRecord;
  }
  if (records.empty() || !log.store().has_queue_database()) return bytes;
  // The old database is saved, and the new one lies in the journal and in the store.
  for (const auto& file : io::list_directory(log.store().queue_database_directory())) {
    bytes += 3 * file.size;
  }
  return bytes;
}

/// With a session, it acts.
EraseReport erase_or_plan(const Store& store, const Selection& selection,
                          const EraseChoices& choices, WriteSession* session) {
  if (store.has_queue_database()) {
    if (const std::string damage = QueueDatabase::of(store)->damage(); !damage.empty()) {
      store.refuse_damage(damage);
    }
  }
  const CommitLog log(store);
  std::optional<Shredder> shredder;
  if (choices.shred) shredder.emplace(log, selection);
  ErasedRecords found(log, selection, shredder ? &shredder->remnants().id_hashes() : nullptr);
  refuse_what_cannot_be_erased(log, found.records, choices);
  EraseReport report{.erased = std::ssize(found.records),
                     .selection = found.selected,
                     .needed_bytes = journal_bytes_for(log, found.records)};
  if (report.erased > 0 && store.dledger_directory()) {
    store.warn(
        "run the same erase on every node of the DLedger group before any is started, or a "
        "leader may send the messages again");
  }

  // The draft comes first, so that a lack of space stops it before anything is overwritten.
  std::optional<JournalDraft> draft;
  if (session != nullptr && report.erased > 0) {
    draft.emplace(store,
                  choices.shred ? JournalDraft::OldBytes::dropped : JournalDraft::OldBytes::saved);
    stage_erase(log, found.records, *draft);
  }
  if (shredder) {
    shredder->add(found);
    shredder->run(session != nullptr, report);
    report.selection.not_found &= report.cleaned.empty() && report.not_cleaned.empty();
  }
  if (draft) {
    const Path segment = log.segment_at_or_after(found.records.front().log_offset)->path;
    session->apply(draft->publish(
        {{{kEraseAction, segment.parent_path(), erase_action_message(report.erased)}}}));
  }
  report.records = std::move(found.records);
  return report;
}

}  // namespace

EraseReport plan_erase(const Path& store_path, const Selection& selection,
                       const EraseChoices& choices, const StoreOptions& options) {
  check_erase_selection(selection);
  const Store store(store_path, options, Store::Access::write);
  refuse_other_unfinished_change(store, is_of_erase);
  if (store.is_live()) store.warn("the store is in use; stop the broker before the erase");
  if (Journal::find_unfinished(store)) store.warn("an interrupted erase would be finished first");
  return erase_or_plan(store, selection, choices, nullptr);
}

EraseReport erase(const Path& store_path, const Selection& selection, const EraseChoices& choices,
                  const StoreOptions& options) {
  check_erase_selection(selection);
  Store store(store_path, options, Store::Access::write);
  WriteSession session(store, {WriteSession::Role::log, WriteSession::Role::dispatch});
  refuse_other_unfinished_change(store, is_of_erase);
  session.sync_everything();
  const auto finished = session.finish_interrupted();
  if (!finished) return erase_or_plan(store, selection, choices, &session);

  const std::int64_t earlier =
      records_in_erase_action(finished->manifest().actions.front().message);
  if (has_count(selection)) {
    fail(
        ErrorKind::bad_input,
        "an interrupted erase of {} was finished, and nothing more was done, since a count may now "
        "select other messages. See the plan of this command, and run it again if that is right",
        quantity(earlier, "record"));
  }
  EraseReport report = erase_or_plan(store, selection, choices, &session);
  report.erased += earlier;
  report.selection.not_found = false;
  return report;
}

}  // namespace mqstore
