#include "libstore/layout/queue_store.hpp"

#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/rocks/database.hpp"

// The first that applies says where the queues are. Only storeType puts the tables in config v1.
//
//   The user's conf has storeType=defaultRocksDB, and there is a database    RocksDB
//   The conf has double write                                                both
//   There is a database, and config v1 is in use                             RocksDB
//   There are queue files, or a database beside JSON tables that no conf
//   accounts for                                                             files; with a database
//                                                                            and no conf, both
//   There is a database or a trace of one, or the conf has that storeType    RocksDB
namespace mqstore {
namespace {

struct QueueTraces {
  bool has_files = false, has_database = false;
};

bool has_folder_of_queue(const io::Path& topic, io::ReadErrors& failed) {
  return !io::for_each_entry(
      topic,
      [](const io::DirectoryEntry& id) { return !id.is_directory || !parse_decimal(id.name); },
      &failed);
}

/// A store with queue files may have very many topics, so this stops at the first.
QueueTraces traces_in(const io::Path& directory) {
  io::ReadErrors failed;  // Whoever lists the queues reports them.
  QueueTraces found;
  if (!io::is_visible(directory / ".")) return found;
  io::for_each_entry(
      directory,
      [&](const io::DirectoryEntry& entry) {
        if (!entry.is_directory) {
          found.has_database |= rocks::is_database_file(entry.name);
        } else if (entry.name != "lost+found") {
          found.has_files = has_folder_of_queue(directory / entry.name, failed);
        }
        return !found.has_files;
      },
      &failed);
  // A topic may be called CURRENT.
  const io::Path current = directory / "CURRENT";
  if (found.has_files) {
    found.has_database = io::is_visible(current) && !io::is_visible(current / ".");
  }
  return found;
}

}  // namespace

void find_queue_store(const io::Path& store_root, bool is_conf_given, Settings& settings) {
  const BrokerConf& conf = settings.conf;
  const bool says_rocksdb =
      equal_but_for_case(conf.text("storeType").value_or(""), "defaultRocksDB");
  const bool says_twice = !says_rocksdb && conf.flag("rocksdbCQDoubleWriteEnable") == true;

  const io::Path separate = store_root / Settings::kSeparateQueueDatabase;
  const QueueTraces usual = traces_in(store_root / "consumequeue");
  const bool is_apart = traces_in(separate).has_database;
  const auto says_apart = conf.flag("useSeparateStorePathForRocksdbCQ");
  settings.has_separate_queue_database =
      is_apart == usual.has_database ? says_apart.value_or(io::is_visible(separate)) : is_apart;
  const bool has_database = is_apart || usual.has_database;

  const bool has_files = usual.has_files || traces_in(store_root / "batchconsumequeue").has_files;
  if (says_twice || (has_files && !has_database && !settings.has_separate_queue_database)) {
    settings.writes_queues_twice = says_twice;
    return;
  }
  const io::Path config = store_root / "config";
  const ConfigStore::Kind tables = ConfigStore::find(config).kind;
  const bool has_v1 = tables == ConfigStore::Kind::v1 || tables == ConfigStore::Kind::v1_single;
  const bool has_json =
      tables == ConfigStore::Kind::files && io::is_visible(config / "topics.json");
  if (has_database && (has_v1 || (says_rocksdb && is_conf_given))) {
    settings.rocksdb_queues = true;
  } else if (has_files || (has_database && has_json && !says_rocksdb)) {
    settings.rocksdb_queues = says_rocksdb && is_conf_given;
    settings.writes_queues_twice = has_database && !is_conf_given;
  } else {
    settings.rocksdb_queues =
        has_database || says_rocksdb || (!is_conf_given && (has_v1 || io::is_visible(separate)));
  }
}

}  // namespace mqstore
