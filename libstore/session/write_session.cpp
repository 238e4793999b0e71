#include "libstore/session/write_session.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/sync_set.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {
namespace {

/// Recovery must not start in a segment whose first record has this time, or any later one. 5.5
/// compares with the queue time as it is, where older brokers allow a margin.
void keep_recovery_before(Checkpoint& checkpoint, Timestamp first_store_time) {
  checkpoint.queue_time =
      std::min(checkpoint.queue_time, std::max<Timestamp>(first_store_time, 1) - 1);
}

}  // namespace

WriteSession::WriteSession(Store& store, std::initializer_list<Role> roles)
    : store_(store), lock_(store.lock_directory()) {
  for (const Role role : roles) take(role);
}

void WriteSession::take(Role role) {
  lock_.acquire(role, store_.options().lock_wait);
  store_.note_log_locked(holds(Role::log));
}

bool WriteSession::try_take(Role role) {
  const bool is_held = lock_.try_acquire(role);
  store_.note_log_locked(holds(Role::log));
  return is_held;
}

void WriteSession::give_up(Role role) {
  lock_.release(role);
  store_.note_log_locked(holds(Role::log));
}

std::optional<Journal> WriteSession::finish_interrupted() {
  Journal::discard_draft(store_);
  auto journal = Journal::find_unfinished(store_) ? Journal::open_last(store_) : std::nullopt;
  if (!journal) return std::nullopt;
  if (!journal->fits_store()) {
    store_.warn(fmt::format(
        "the store has been written since a change to it was interrupted, so that one can be "
        "neither finished nor undone; what it saved is now in {}",
        journal->abandon().native()));
    return std::nullopt;
  }
  apply(*journal);
  return journal;
}

void WriteSession::finish_own_interrupted() {
  if (!try_take(Role::journal)) return;  // Another writer is still applying it.
  if (Journal::find_unfinished(store_) && !Journal::open_last(store_).value().is_of_writer()) {
    store_.refuse_damage("a repair or its undo was interrupted");
  }
  if (const auto journal = finish_interrupted()) warn_of_lost(store_, journal->manifest().lost);
}

void WriteSession::apply(Journal journal) {
  withdraw_close_record(store_);
  journal.apply();
  store_.reload_settings();
}

std::optional<Journal> WriteSession::write_config(const ConfigTexts& texts, std::string what) {
  if (texts.empty()) return std::nullopt;
  take(Role::journal);
  JournalDraft draft(store_);
  draft.write(texts);
  Journal journal =
      draft.publish({{{Journal::kWriterAction, store_.root() / "config", std::move(what)}}});
  journal.apply();
  return journal;
}

void warn_of_lost(const Store& store, std::span<const LostMessages> lost) {
  for (const LostMessages& some : lost) {
    const std::string keys = fmt::format(", keys {}", fmt::join(some.keys, " "));
    store.warn(fmt::format("lost in the crash: {} offsets {} to {}{}{}", describe(some.queue),
                           some.first.value, some.first.value + some.count - 1,
                           some.real_topic.empty() ? "" : ", sent to " + printable(some.real_topic),
                           some.keys.empty() ? "" : printable(keys)));
  }
}

void WriteSession::sync_everything() const {
  std::vector<Path> trees = store_.log_directories();
  trees.insert(trees.end(), {store_.queue_root(QueueKind::simple),
                             store_.queue_root(QueueKind::batch), store_.index_directory()});
  if (store_.settings().has_separate_queue_database)
    trees.push_back(store_.queue_database_directory());
  if (const auto& dledger = store_.dledger_directory()) trees.push_back(*dledger);
  io::SyncSet unsynced;
  for (const Path& tree : trees) unsynced.add_tree(tree);
  // Their files are synced before they are renamed in, but the renames may not be.
  unsynced.add_directory(store_.config_path(""));
  unsynced.add_directory(store_.own_path(""));
  // So may the mark of a journal that is done.
  for (const auto& journal : io::list_directory(store_.own_path("repair"))) {
    if (journal.is_directory) unsynced.add_directory(store_.own_path("repair") / journal.name);
  }
  unsynced.add_file(store_.checkpoint_path());
  unsynced.add_directory(store_.root());
  unsynced.sync();
}

void WriteSession::mark_open(const CommitLog& log, LogOffset undispatched) {
  withdraw_close_record(store_);
  const Checkpoint before = read_checkpoint(store_);
  Checkpoint checkpoint = before;
  checkpoint.last_dispatched = {};
  RecordReader records(log);
  for (const Segment& segment : log.segments()) {
    const RecordView* first = segment.start > undispatched ? records.at(segment.start) : nullptr;
    if (first != nullptr) keep_recovery_before(checkpoint, first->store_timestamp());
  }
  if (checkpoint != before || !io::is_present(store_.checkpoint_path())) {
    write_checkpoint(store_, checkpoint);
  }
  set_abort_marker(store_, true);
}

void WriteSession::before_new_segment(Timestamp first_store_time) {
  const Checkpoint before = read_checkpoint(store_);
  Checkpoint checkpoint = before;
  keep_recovery_before(checkpoint, first_store_time);
  if (checkpoint != before) write_checkpoint(store_, checkpoint);
}

void WriteSession::mark_closed(const StoreEnds& ends) {
  write_checkpoint(
      store_, Checkpoint::closed(ends.last_store_time, KeyIndex(store_).end_time(), ends.log_end));
  set_abort_marker(store_, false);
  if (!store_.dledger_directory()) write_close_record(store_, ends, true);
}

void WriteSession::protect_index() {
  Checkpoint checkpoint = read_checkpoint(store_);
  const Timestamp index_time = KeyIndex(store_).end_time();
  if (checkpoint.index_time == index_time) return;
  checkpoint.index_time = index_time;
  write_checkpoint(store_, checkpoint);
}

}  // namespace mqstore
