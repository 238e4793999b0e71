#include "libstore/copy/layout.hpp"

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/commit_log.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/timer/timer_files.hpp"
#include "libstore/write/catch_up.hpp"
#include "libstore/write/opening.hpp"

namespace mqstore {
namespace {

/// The keys that Settings has no field for.
BrokerConf other_keys_of_copy(const Store& source) {
  JavaProperties values = source.settings().conf.values();
  std::erase_if(values, [](const auto& one) {
    return one.first.starts_with("dLeger") || one.first == "enableDLegerCommitLog" ||
           one.second.find('/') != std::string::npos;
  });
  if (source.dledger_directory()) values["enableDLegerCommitLog"] = "false";
  if (TimerFiles::exist(source)) {
    const TimerSettings found = TimerFiles(source).settings(), usual;
    if (found.precision_ms != usual.precision_ms) {
      values["timerPrecisionMs"] = std::to_string(found.precision_ms);
    }
    if (found.file_bytes != usual.file_bytes) {
      values["mappedFileSizeTimerLog"] = std::to_string(found.file_bytes);
    }
  }
  std::string text;
  for (const auto& [key, value] : values) {
    text += fmt::format("{}={}\n", escape_java_property(key), escape_java_property(value));
  }
  return {{}, text};
}

void refuse_batch_topics(const Store& source, const CopyOptions& options) {
  const TopicTable topics(source);
  for (const auto& [topic, config] : topics.topics()) {
    const auto& chosen = options.topics;
    if (config.kind == QueueKind::batch &&
        (chosen.empty() || std::find(chosen.begin(), chosen.end(), topic) != chosen.end())) {
      fail(ErrorKind::unsupported,
           "topic '{}' has batch queues, which a broker cannot keep in RocksDB; keep the queues in "
           "files, or choose the other topics by name",
           printable(topic));
    }
  }
}

}  // namespace

std::string conf_of_copy(const Store& source, const Path& root, const CopyOptions& options) {
  check_file_sizes(options.segment_bytes, options.queue_file_entries);
  Settings settings = source.settings();
  settings.conf = other_keys_of_copy(source);
  settings.log_directories = {root / "commitlog"};
  settings.read_only_log_directories.clear();
  settings.segment_bytes = options.segment_bytes.value_or(CommitLog(source).segment_bytes());

  const QueueCatalog queues(source);
  const auto file_bytes = [&](QueueKind kind) {
    return options.queue_file_entries ? *options.queue_file_entries * entry_bytes(kind)
                                      : queues.file_bytes(kind);
  };
  settings.queue_file_bytes = file_bytes(QueueKind::simple);
  if (io::is_present(source.queue_root(QueueKind::batch)) || options.queue_file_entries) {
    settings.batch_queue_file_bytes = file_bytes(QueueKind::batch);
  }
  // If the files do not tell, any shape will do: the index is rebuilt, and the conf says which.
  const IndexGeometry index =
      geometry_of(options.index).value_or(KeyIndex(source).geometry().value_or(IndexGeometry{}));
  settings.index_slots = index.slots;
  settings.index_entries = index.entries;

  settings.lmq_enabled |= ConsumerOffsets::file_name(source).starts_with("lmq");
  settings.rocksdb_queues = options.queue_store ? options.queue_store == QueueStore::rocksdb
                                                : source.has_rocksdb_queues();
  if (settings.rocksdb_queues) refuse_batch_topics(source, options);
  settings.writes_queues_twice &= !options.queue_store;
  if (settings.config_store.kind != ConfigStore::Kind::v2 && !settings.rocksdb_queues) {
    settings.config_store = {};
  }
  std::string conf = print_settings(root, settings);
  // The broker's old conf has these, and would hide the copy's queues.
  if (source.has_rocksdb_queues() && !settings.rocksdb_queues) conf += "storeType=default\n";
  if (source.settings().writes_queues_twice && !settings.writes_queues_twice) {
    conf += "rocksdbCQDoubleWriteEnable=false\n";
  }
  return conf;
}

Store create_copy(const Store& source, const Path& root, std::string_view conf) {
  const Path path = root / "mqstore" / "broker.conf";
  io::make_directory(path.parent_path());
  io::make_directory(root / "commitlog");
  io::replace_file(path, conf, Path(path) += ".tmp");
  io::sync_directory(root);
  Store copy(root, {.jobs = source.options().jobs}, Store::Access::finish_copy);
  // A dispatcher learns from this which kind of queue a topic has.
  copy.borrow_table(std::string(kTopicsFile), ConfigFile(source, kTopicsFile).print());
  return copy;
}

}  // namespace mqstore
