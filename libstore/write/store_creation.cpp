#include "libstore/write/store_creation.hpp"

#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"

namespace mqstore {

StoreCreation::StoreCreation(const Store& store)
    : store_(store), had_settings_(io::is_present(store.settings_path())) {
  std::vector<Path> needed = store.settings().log_directories;
  needed.push_back(store.settings_path().parent_path());
  for (const Path& directory : needed) {
    for (Path at = io::normal(directory); !io::is_present(at); at = at.parent_path()) {
      new_directories_.insert(at);
    }
  }
}

void StoreCreation::remove_new_directories() const {
  for (const Path& directory : new_directories_) io::remove_if_empty(directory);
}

// After each step, the directory is either a store without messages or a place for a new one.
void StoreCreation::undo(WriteSession& session) const {
  if (!CommitLog(store_).segments().empty() || !session.try_exclude_others()) return;
  withdraw_close_record(store_);
  for (const Path& made :
       {store_.abort_path(), store_.checkpoint_path(), store_.root() / "config",
        store_.index_directory(), store_.queue_root(QueueKind::simple),
        store_.queue_root(QueueKind::batch), store_.queue_database_directory()}) {
    io::remove_path(made);
  }
  remove_new_directories();
  if (!had_settings_) io::remove_path(store_.settings_path());
  io::remove_path(store_.lock_directory() / "lock");
  remove_new_directories();
}

}  // namespace mqstore
