#include "libstore/session/write_session.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/failure.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/saved_bytes.hpp"
#include "libstore/session/close_record.hpp"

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
    : store_(store), lock_(store.root()) {
  for (const Role role : roles) take(role);
}

void WriteSession::take(Role role) {
  lock_.acquire(role, store_.options().lock_wait);
  if (role == Role::log) store_.note_log_locked();
}

bool WriteSession::try_take(Role role) {
  if (!lock_.try_acquire(role)) return false;
  if (role == Role::log) store_.note_log_locked();
  return true;
}

bool WriteSession::mend_tail(const PassOutcome& outcome) {
  const CommitLog log(store_);
  const auto& tail = outcome.torn_tail;
  if (store_.dledger_directory()) {
    if (tail) store_.warn(describe(*tail, log) + "; DLedger's own recovery will cut it");
    return false;
  }
  bool changed = false;
  for (const Segment& segment : log.segments()) {
    if (segment.file_bytes == 0) {
      io::remove_path(segment.path);
      io::sync_directory(segment.path.parent_path());
      changed = true;
    } else if (tail && segment.end > tail->begin && segment.start < tail->end) {
      const LogOffset begin = std::max(tail->begin, segment.start);
      const io::Extent range{begin - segment.start,
                             std::min(tail->end, segment.end) - segment.start};
      io::File file = io::File::open_for_writing(segment.path);
      const Path saved = save_bytes(store_, file, range, fmt::format("tail-{:020}", begin.value));
      file.erase(range);
      file.sync();
      store_.warn(fmt::format("{}; saved to {} and zeroed", describe(*tail, log), saved.native()));
      changed = true;
    }
  }
  return changed;
}

void WriteSession::sync_everything() const {
  // Each may be on a disk of its own.
  std::vector<Path> trees = store_.log_directories();
  trees.insert(trees.end(), {store_.queue_root(QueueKind::simple),
                             store_.queue_root(QueueKind::batch), store_.index_directory()});
  if (const auto& dledger = store_.dledger_directory()) trees.push_back(*dledger);
  for (const Path& tree : trees) {
    io::SyncSet files(tree);
    files.add_tree(tree);
    files.sync();
  }
  // Their files are synced before they are renamed in, but the renames may not be.
  io::SyncSet rest(store_.root());
  rest.add_directory(store_.config_path(""));
  rest.add_directory(store_.own_path(""));
  rest.add_file(store_.checkpoint_path());
  rest.add_directory(store_.root());
  rest.sync();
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
