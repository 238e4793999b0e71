#include "libstore/layout/queue_store.hpp"

#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/rocks/database.hpp"

//   Queue files   Database   The queues are
//   yes           no         in files, whatever storeType says; in both with double write
//   yes           yes        in both, unless the user's conf has storeType=defaultRocksDB
//   no            yes        in RocksDB; in both with double write
//   no            no         as the conf says; without one, in RocksDB if it has left a trace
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

  if (says_twice || usual.has_files || traces_in(store_root / "batchconsumequeue").has_files) {
    settings.rocksdb_queues =
        says_rocksdb && is_conf_given && (has_database || settings.has_separate_queue_database);
    settings.writes_queues_twice = !settings.rocksdb_queues && (says_twice || has_database);
    return;
  }
  // Only storeType puts the topics there.
  const auto has_left_trace = [&] {
    return io::is_visible(separate) || io::is_visible(store_root / "config/topics/CURRENT") ||
           io::is_visible(store_root / "config/metadata/CURRENT");
  };
  settings.rocksdb_queues = has_database || says_rocksdb || (!is_conf_given && has_left_trace());
}

}  // namespace mqstore
