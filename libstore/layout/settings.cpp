#include "libstore/layout/settings.hpp"

#include <algorithm>

#include "formats/delay_levels.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/layout/queue_store.hpp"

namespace mqstore {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr std::int64_t kMaxConfBytes = kMiB;

/// Besides the timers' keys, those that a saved conf keeps though Settings has no field for them.
constexpr std::string_view kKeptKeys =
    "enableDLegerCommitLog dLegerSelfId enableConsumeQueueExt mappedFileSizeConsumeQueueExt "
    "mappedFileSizeTimerLog commitLogRecoverMaxNum duplicationEnable checkCRCOnRecover "
    "enableAcceleratedRecovery indexFileWriteEnable popConsumerKVServiceInit "
    "popConsumerKVServiceEnable";

void apply_paths(const BrokerConf& conf, const fs::path& store_root, Settings& settings) {
  LogPaths paths = log_paths_in(conf, store_root);
  if (paths.foreign || !paths.writable.empty()) settings.foreign_log_path = paths.foreign;
  if (paths.dledger_parent) settings.dledger_parent = paths.dledger_parent;
  if (const auto id = conf.text("dLegerSelfId"); id && !id->empty()) settings.dledger_id = *id;
  if (paths.writable.empty()) return;
  settings.log_directories = std::move(paths.writable);
  settings.read_only_log_directories = std::move(paths.read_only);
}

/// Readers follow the files: they take STORE/commitlog if the conf's directories have no log.
void find_log(const fs::path& store_root, Settings& settings) {
  const fs::path usual = store_root / "commitlog";
  std::vector<fs::path> all = settings.log_directories;
  all.insert(all.end(), settings.read_only_log_directories.begin(),
             settings.read_only_log_directories.end());
  if (all == std::vector{usual} || std::any_of(all.begin(), all.end(), holds_segments)) return;
  const bool is_from_another_host = settings.foreign_log_path && is_of_another_host(settings.conf);
  if (is_from_another_host ? !io::is_visible(usual) : !holds_segments(usual)) return;
  settings.is_from_another_host = is_from_another_host;
  if (settings.is_from_another_host) settings.foreign_log_path.reset();
  settings.unused_log_directories = std::move(all);
  settings.log_directories = {usual};
  settings.read_only_log_directories.clear();
}

/// Only segments of the size that the old key alone gives show that the broker reads that key.
bool has_old_broker(const Settings& settings) {
  const auto bytes = kSegmentSizeKey.bytes_in(settings.conf, true);
  if (!bytes ||
      *bytes ==
          kSegmentSizeKey.bytes_in(settings.conf, false).value_or(kSegmentSizeKey.default_bytes)) {
    return false;
  }
  const auto has_that_size = [&](const fs::path& directory) {
    return holds_segments(directory) &&
           !io::for_each_entry(
               directory, [&](const io::DirectoryEntry& entry) { return entry.size != *bytes; });
  };
  return std::any_of(settings.log_directories.begin(), settings.log_directories.end(),
                     has_that_size);
}

/// Overrides the settings that the conf mentions.
void apply_values(const BrokerConf& conf, bool old_size_keys, Settings& settings) {
  const auto take = [](auto& setting, const auto& value) {
    if (value) setting = *value;
  };
  const auto positive = [&](std::string_view key) {
    const auto value = conf.int32(key);
    return value > 0 ? value : std::nullopt;
  };
  take(settings.segment_bytes, kSegmentSizeKey.bytes_in(conf, old_size_keys));
  take(settings.queue_file_bytes, kQueueSizeKey.bytes_in(conf, old_size_keys));
  take(settings.batch_queue_file_bytes, kBatchQueueSizeKey.bytes_in(conf, false));
  take(settings.index_slots, positive("maxHashSlotNum"));
  take(settings.index_entries, positive("maxIndexNum"));
  take(settings.max_message_bytes, positive("maxMessageSize"));
  take(settings.delays_ms, parse_delay_levels(conf.text("messageDelayLevel").value_or("")));
  take(settings.index_enabled, conf.flag("messageIndexEnable"));
  if (conf.flag("indexFileWriteEnable") == false) settings.index_enabled = false;
  take(settings.write_property_crc, conf.flag("enabledAppendPropCRC"));
  take(settings.require_property_crc, conf.flag("forceVerifyPropCRC"));
  take(settings.lmq_enabled, conf.flag("enableLmq"));
  take(settings.multi_dispatch, conf.flag("enableMultiDispatch"));
}

std::optional<BrokerConf> read_conf(const fs::path& path, bool is_given,
                                    io::ReadErrors* errors = nullptr) {
  const auto text = io::read_file(path, kMaxConfBytes, errors);
  if (!text) return std::nullopt;
  if (is_given && trim(*text).starts_with('{')) {
    fail(ErrorKind::bad_input,
         "{} is JSON, but -c takes the broker's conf, with lines of key=value. The "
         "tables in config/ are found without it",
         path.native());
  }
  BrokerConf conf(path, *text);
  if (conf.int64("mqstoreFormat") > kFormatVersion) {
    fail(ErrorKind::unsupported, "{} was written by a later mqstore; upgrade", path.native());
  }
  return conf;
}

/// Absolute, since a broker would start a relative path at its working directory. That cannot be
/// done for a store whose own path has a comma, which separates the paths.
std::string print_paths(const std::vector<fs::path>& paths, const fs::path& store_root) {
  const fs::path root = io::normal(store_root);
  const bool has_comma = root.native().find(',') != std::string::npos;
  std::string list;
  for (const fs::path& path : paths) {
    if (!list.empty()) list += ',';
    list += (has_comma ? io::normal(path).lexically_relative(root / "mqstore") : io::normal(path))
                .native();
    if (trim(list).size() < list.size()) list += '/';  // Keeps a blank at the end of a name.
  }
  return list;
}

}  // namespace

std::optional<std::int64_t> SizeKey::bytes_in(const BrokerConf& conf, bool old) const {
  const std::int64_t bytes = conf.int32(name_for(old)).value_or(0);
  const std::int64_t rounded = (bytes + unit_bytes - 1) / unit_bytes * unit_bytes;
  return bytes > 0 && rounded <= INT32_MAX ? std::optional(rounded) : std::nullopt;
}

Settings load_settings(const io::Path& store_root, const io::Path& broker_conf,
                       io::ReadErrors* errors) {
  const auto saved = read_conf(store_root / "mqstore" / "broker.conf", false, errors);
  const auto given = broker_conf.empty() ? std::nullopt : read_conf(broker_conf, true);
  if (!broker_conf.empty() && !given) {
    fail(ErrorKind::bad_input, "there is no broker.conf at {}", broker_conf.native());
  }
  Settings settings;
  settings.conf = given.value_or(saved.value_or(BrokerConf()));
  settings.delays_ms = parse_delay_levels(kDefaultDelayLevels).value();
  settings.log_directories = {store_root / "commitlog"};
  if (saved) apply_paths(*saved, store_root, settings);
  if (given) apply_paths(*given, store_root, settings);
  find_log(store_root, settings);
  find_queue_store(store_root, given.has_value(), settings);
  settings.config_store = ConfigStore::find(store_root / "config", settings.conf, given.has_value(),
                                            settings.rocksdb_queues);

  if (saved) apply_values(*saved, false, settings);
  if (!given) return settings;
  settings.has_old_size_keys = has_old_broker(settings);
  // A broker with this conf can load the log, so any new queue files must suit it too.
  if (settings.segment_bytes == kSegmentSizeKey.bytes_in(*given, settings.has_old_size_keys)
                                    .value_or(kSegmentSizeKey.default_bytes)) {
    settings.queue_file_bytes = settings.batch_queue_file_bytes = std::nullopt;
  }
  apply_values(*given, settings.has_old_size_keys, settings);
  return settings;
}

std::string print_settings(const io::Path& store_root, const Settings& settings) {
  std::string text = fmt::format(
      "# Written by mqstore. A broker that serves this store needs the same settings.\n"
      "mqstoreFormat={}\n",
      kFormatVersion);
  const auto line = [&text](std::string_view key, const auto& value) {
    text += fmt::format("{}={}\n", key, escape_java_property(fmt::format("{}", value)));
  };
  for (const auto& [key, bytes] :
       {std::pair(kSegmentSizeKey, settings.segment_bytes),
        std::pair(kQueueSizeKey, settings.queue_file_bytes),
        std::pair(kBatchQueueSizeKey, settings.batch_queue_file_bytes)}) {
    if (bytes) line(key.name, *bytes);
    if (bytes && settings.has_old_size_keys) line(key.name_for(true), *bytes);
  }
  if (settings.index_slots) line("maxHashSlotNum", *settings.index_slots);
  if (settings.index_entries) line("maxIndexNum", *settings.index_entries);
  if (settings.max_message_bytes != Settings().max_message_bytes) {
    line("maxMessageSize", settings.max_message_bytes);
  }
  if (settings.delays_ms != parse_delay_levels(kDefaultDelayLevels)) {
    std::string levels;
    for (const std::int64_t delay : settings.delays_ms) levels += fmt::format("{}s ", delay / 1000);
    line("messageDelayLevel", trim(levels));
  }
  const auto& read_only = settings.read_only_log_directories;
  const bool moves_log =
      settings.log_directories != std::vector{store_root / "commitlog"} || !read_only.empty();
  const auto epochs = own_path_in(settings.conf, "storePathEpochFile", store_root);
  if (moves_log || epochs) line("storePathRootDir", print_paths({store_root}, store_root));
  if (epochs) line("storePathEpochFile", print_paths({*epochs}, store_root));
  if (moves_log) {
    // Only a comma makes a broker look at the read-only ones.
    line("storePathCommitLog",
         print_paths(settings.log_directories, store_root) + (read_only.empty() ? "" : ","));
    if (!read_only.empty()) line("readOnlyCommitLogStorePaths", print_paths(read_only, store_root));
  }
  // With indexFileWriteEnable, which is kept, a broker may have its index in RocksDB.
  if (!settings.index_enabled && settings.conf.flag("indexFileWriteEnable") != false) {
    line("messageIndexEnable", false);
  }
  if (settings.write_property_crc) line("enabledAppendPropCRC", true);
  if (settings.require_property_crc) line("forceVerifyPropCRC", true);
  if (settings.rocksdb_queues) line("storeType", "defaultRocksDB");
  if (settings.writes_queues_twice) line("rocksdbCQDoubleWriteEnable", true);
  if ((settings.rocksdb_queues || settings.writes_queues_twice) &&
      settings.has_separate_queue_database) {
    line("useSeparateStorePathForRocksdbCQ", true);
  }
  if (const auto [kind, is_guessed] = settings.config_store; !is_guessed) {
    if (kind == ConfigStore::Kind::v1_single) line("useSingleRocksDBForAllConfigs", true);
    if (kind == ConfigStore::Kind::v2) line("configManagerVersion", "v2");
  }
  if (settings.lmq_enabled) line("enableLmq", true);
  if (settings.multi_dispatch) line("enableMultiDispatch", true);
  for (const auto& [key, value] : settings.conf.values()) {
    const bool is_word = std::all_of(key.begin(), key.end(), [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    });
    if (is_word && (key.starts_with("timer") || is_among(key, kKeptKeys))) {
      line(key, value);
    }
  }
  return text;
}

}  // namespace mqstore
