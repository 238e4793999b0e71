#include "libstore/resync/replica_store.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/layout/conf_review.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/layout/recognise.hpp"
#include "libstore/log/commit_log.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/repair/inherited_sizes.hpp"

namespace mqstore {
namespace {

bool leads_to_log_in(const Path& root, const Path& conf) {
  const Settings own = load_settings(root, {}), given = load_settings(root, conf);
  const auto& directories = given.log_directories;
  const auto is_inside = [&](const Path& one) {
    return io::relative_within(one, root).has_value();
  };
  return own.log_directories == std::vector{root / "commitlog"} &&
         directories != own.log_directories && !given.foreign_log_path &&
         std::all_of(directories.begin(), directories.end(), is_inside) &&
         std::any_of(directories.begin(), directories.end(), holds_segments);
}

std::vector<Path> directories_of(const Store& store) {
  std::vector<Path> all = store.log_directories();
  all.push_back(store.root());
  if (const auto& dledger = store.dledger_directory()) all.push_back(*dledger);
  for (const Path& part : {store.queue_root(QueueKind::simple), store.queue_root(QueueKind::batch),
                           store.index_directory(), store.root() / "config"}) {
    all.push_back(part);
  }
  for (Path& one : all) one = io::resolved(one);
  return all;
}

}  // namespace

Store open_master(const Path& root, const ResyncChoices& choices, StoreOptions options) {
  const Path replica_conf = std::exchange(options.broker_conf, choices.master_conf);
  if (options.broker_conf.empty() && !replica_conf.empty() && leads_to_log_in(root, replica_conf)) {
    options.broker_conf = replica_conf;
  }
  if (io::is_present(root) && is_vacant(root)) {
    fail(ErrorKind::bad_input,
         "the master {} is empty, so there is nothing to copy. Give the replica as the first "
         "argument, and the master after --from",
         printable(root.native()));
  }
  Store master(root, std::move(options), Store::Access::source);
  if (master.is_bare_log()) {
    fail(ErrorKind::bad_input,
         "{} is not a store: a resync needs the master's queues and tables too. Name the master's "
         "storePathRootDir",
         printable(root.native()));
  }
  master.stop_at_read_errors();
  master.require_known_config();
  QueueCatalog(master).require_sound_database();
  if (!replica_conf.empty() && choices.master_conf.empty()) {
    master.settings().delays_ms = load_settings(root, replica_conf).delays_ms;
  }
  return master;
}

Store open_replica(const Path& root, const StoreOptions& options, const Store& master) {
  Store replica(root, options, is_vacant(root) ? Store::Access::create : Store::Access::repair);
  require_readable_queues(replica);
  replica.require_known_config();
  if (!options.broker_conf.empty()) return replica;

  inherit_file_sizes(replica, master);
  Settings& settings = replica.settings();
  if (CommitLog(replica).segments().empty()) {
    settings.segment_bytes = CommitLog(master).segment_bytes();
    settings.delays_ms = master.settings().delays_ms;
    if (master.has_queue_database() && !replica.has_queue_database() &&
        QueueCatalog(replica).topics().empty()) {
      settings.rocksdb_queues = master.settings().rocksdb_queues;
      settings.writes_queues_twice = master.settings().writes_queues_twice;
      settings.has_separate_queue_database = master.settings().has_separate_queue_database;
    }
    if (!io::is_present(root / "config")) settings.config_store = master.settings().config_store;
    settings.lmq_enabled |= master.settings().lmq_enabled;
    settings.multi_dispatch |= master.settings().multi_dispatch;
  }
  // The index may be made again, so the master's sizes serve wherever the replica shows none.
  const KeyIndex ours(replica);
  const auto geometry = KeyIndex(master).geometry();
  if (geometry && !settings.index_slots && !settings.index_entries &&
      (ours.files().empty() || !ours.geometry())) {
    settings.index_slots = geometry->slots;
    settings.index_entries = geometry->entries;
  }
  return replica;
}

void check_apart(const Store& replica, const Store& master) {
  if (is_same_place(replica.root(), master.root())) {
    fail(ErrorKind::bad_input, "{} and {} are the same store; name the replica, and its master",
         printable(replica.root().native()), printable(master.root().native()));
  }
  const std::vector<Path> of_master = directories_of(master);
  for (const Path& ours : directories_of(replica)) {
    for (const Path& theirs : of_master) {
      if (!io::relative_within(ours, theirs) && !io::relative_within(theirs, ours) &&
          !is_same_place(ours, theirs)) {
        continue;
      }
      fail(ErrorKind::bad_input,
           "the replica's {} overlaps the master's {}. Each needs directories of its own, and -c "
           "takes the replica's conf",
           printable(ours.native()), printable(theirs.native()));
    }
  }
}

Path dledger_directory_for(const Store& replica, const Store& master) {
  Path directory = replica.dledger_directory().value_or(dledger_directory_in_conf(replica));
  for (const auto& entry : io::list_directory(replica.root())) {
    if (directory.empty() && entry.is_directory && entry.name.starts_with("dledger-")) {
      directory = replica.root() / entry.name;
    }
  }
  const bool has_peer = master.dledger_directory().has_value();
  if (!has_peer && !directory.empty()) {
    fail(ErrorKind::bad_input, "the replica is a DLedger node, but {} has a plain log",
         printable(master.root().native()));
  }
  if (has_peer && (directory.empty() || directory.filename() == "dledger-")) {
    fail(ErrorKind::bad_input,
         "{} is a DLedger node, but nothing shows which node the replica is. Pass its conf, with "
         "enableDLegerCommitLog=true and its own dLegerSelfId, with -c",
         printable(master.root().native()));
  }
  return directory;
}

}  // namespace mqstore
