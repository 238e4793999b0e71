#include "libstore/layout/conf_review.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/delay_levels.hpp"
#include "formats/index_layout.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file_chain.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/layout/log_paths.hpp"

namespace mqstore {
namespace {

// The keys that bear on the store.
constexpr std::string_view kNumberKeys =
    "mappedFileSizeCommitLog mappedFileSizeConsumeQueue mapedFileSizeCommitLog "
    "mapedFileSizeConsumeQueue mapperFileSizeBatchConsumeQueue mappedFileSizeConsumeQueueExt "
    "mappedFileSizeTimerLog maxHashSlotNum maxIndexNum maxMessageSize commitLogRecoverMaxNum "
    "timerPrecisionMs timerRollWindowSlot timerMaxDelaySec fileReservedTime diskMaxUsedSpaceRatio";
constexpr std::string_view kFlagKeys =
    "messageIndexEnable enabledAppendPropCRC forceVerifyPropCRC enableLmq enableMultiDispatch "
    "enableDLegerCommitLog enableConsumeQueueExt duplicationEnable checkCRCOnRecover "
    "enableAcceleratedRecovery indexFileWriteEnable timerWheelEnable enableControllerMode "
    "rocksdbCQDoubleWriteEnable useSeparateStorePathForRocksdbCQ useSingleRocksDBForAllConfigs";
constexpr std::string_view kTextKeys =
    "storePathRootDir storePathCommitLog readOnlyCommitLogStorePaths storePathDLedgerCommitLog "
    "dLegerSelfId messageDelayLevel storeType configManagerVersion";

constexpr int kSizesToSample = 9;

std::string quoted_value(std::string_view value) {
  return "'" + printable(value.substr(0, 80)) + "'";
}

/// Nothing to say if it is empty.
std::string remark_on(const BrokerConf& conf, std::string_view key, std::string_view value) {
  constexpr std::string_view kMarkAsRead = "\xC3\xAF\xC2\xBB\xC2\xBF";
  const bool has_mark = key.starts_with(kMarkAsRead);
  if (has_mark) key.remove_prefix(kMarkAsRead.size());
  for (const std::string_view keys : {kNumberKeys, kFlagKeys, kTextKeys}) {
    for (std::string_view rest = keys; !rest.empty();) {
      const std::string_view known = take_until(rest, ' ');
      if (!equal_but_for_case(key, known)) continue;
      if (has_mark) return fmt::format("a broker ignores {}, which follows a byte order mark", key);
      if (key != known) return fmt::format("a broker ignores {}: the key is {}", key, known);
      if (keys == kNumberKeys && !conf.int32(key)) {
        return fmt::format(
            "a broker ignores {} and keeps the default: {} is not a plain number below 2147483648",
            key, quoted_value(value));
      }
      if (keys == kFlagKeys && conf.flag(key) != true && !equal_but_for_case(value, "false")) {
        return fmt::format("a broker reads {} as false: {} is not exactly 'true'", key,
                           quoted_value(value));
      }
    }
  }
  return {};
}

bool add_sizes(const Path& directory, int depth, std::set<std::int64_t>& sizes, int& left,
               io::ReadErrors* errors) {
  const auto add = [&](const io::DirectoryEntry& file) {
    if (file.name.find_first_not_of("0123456789") != std::string::npos) return true;
    sizes.insert(file.size);
    return --left > 0;
  };
  return io::for_each_file_below(directory, depth, add, errors);
}

std::string_view offsets_file_name(bool with_light_queues) {
  return with_light_queues ? "lmqConsumerOffset.json" : "consumerOffset.json";
}

/// Of a table or its .bak; -1 if neither exists.
std::int64_t last_saved(const Store& store, std::string_view name) {
  const auto status = io::status_of(store.config_path(name), store.read_errors());
  const auto backup = io::status_of(store.config_path(name) += ".bak", store.read_errors());
  return std::max(status ? status->modified_ns : -1, backup ? backup->modified_ns : -1);
}

}  // namespace

std::vector<std::string> ignored_in(const BrokerConf& conf, bool old_size_keys) {
  std::vector<std::string> remarks;
  const auto has_zero = [](const auto& one) { return one.first.find('\0') != std::string::npos; };
  if (std::any_of(conf.values().begin(), conf.values().end(), has_zero)) {
    remarks.emplace_back(
        "a broker ignores text that is in UTF-16; convert it with: iconv -f UTF-16 -t UTF-8");
  }
  for (const auto& [key, value] : conf.values()) {
    if (auto remark = remark_on(conf, key, value); !remark.empty()) {
      remarks.push_back(std::move(remark));
    }
  }
  for (const SizeKey& key : {kSegmentSizeKey, kQueueSizeKey}) {
    const auto old = key.bytes_in(conf, true), now = key.bytes_in(conf, false);
    if (old.value_or(key.default_bytes) == now.value_or(key.default_bytes)) continue;
    if (old) {
      remarks.push_back(fmt::format(
          "a broker from 4.5.2 on ignores {}, and reads {}; set both to suit any release",
          key.old_name, key.name));
    } else if (old_size_keys) {
      remarks.push_back(
          fmt::format("a broker up to 4.5.1 ignores {}, and reads {}", key.name, key.old_name));
    }
  }
  for (const auto& [key, name] :
       {std::pair("storePathConsumeQueue", "consumequeue"), std::pair("storePathIndex", "index")}) {
    const std::string_view path = conf.text(key).value_or("");
    if (path.empty() || path.starts_with(conf.text("storePathRootDir").value_or("\n"))) continue;
    remarks.push_back(
        fmt::format("a broker ignores {}, and keeps {}/ under storePathRootDir", key, name));
  }
  if (conf.flag("enableMultiDispatch") == true && conf.flag("enableLmq") != true) {
    remarks.emplace_back(
        "enableMultiDispatch creates no LMQ (light message queue) without enableLmq");
  }
  return remarks;
}

std::string why_unusable(const BrokerConf& conf, bool old_size_keys) {
  if (conf.has_bad_escape()) {
    return "it has \\u without four hex digits; in a path, write each backslash twice";
  }
  for (const SizeKey& key : {kSegmentSizeKey, kQueueSizeKey}) {
    const std::string_view name = key.name_for(old_size_keys);
    const std::int32_t bytes = conf.int32(name).value_or(1);
    if (bytes <= 0) return fmt::format("{} is {}, but must be above 0", name, bytes);
  }
  const auto levels = conf.text("messageDelayLevel");
  if (!levels || parse_delay_levels(*levels)) return {};
  return fmt::format("messageDelayLevel is {}, but must be like '1s 30s 5m 2h', with single spaces",
                     quoted_value(*levels));
}

FileSizes sample_file_sizes(const Store& store) {
  FileSizes sizes;
  const auto sample = [&](const Path& directory, int depth, std::set<std::int64_t>& found) {
    int left = kSizesToSample;
    add_sizes(directory, depth, found, left, store.read_errors());
  };
  for (const Path& directory : store.log_directories()) sample(directory, 0, sizes.segments);
  if (store.dledger_directory()) sample(store.dledger_data_directory(), 0, sizes.segments);
  // Segments that were all cut short still lie their true size apart.
  if (const auto set = store.settings().segment_bytes;
      set && !sizes.segments.empty() && *sizes.segments.rbegin() < *set) {
    const io::FileChain chain(store.log_directories(), *set, 1, store.read_errors(), *set);
    if (chain.members().size() > 1 && chain.strays().empty()) sizes.segments.insert(*set);
  }
  if (!store.has_rocksdb_queues()) {
    sample(store.queue_root(QueueKind::simple), 2, sizes.queues);
    sample(store.queue_root(QueueKind::batch), 2, sizes.batch_queues);
  }
  sample(store.index_directory(), 0, sizes.index);
  return sizes;
}

std::vector<SizeConflict> size_conflicts(const BrokerConf& conf, bool old_size_keys,
                                         const FileSizes& found) {
  using Files = SizeConflict::Files;
  std::vector<SizeConflict> conflicts;
  const auto compare = [&](Files files, const char* what, const SizeKey& key,
                           const std::set<std::int64_t>& sizes) {
    const auto given = key.bytes_in(conf, old_size_keys);
    if (sizes.empty() || sizes.contains(given.value_or(key.default_bytes))) return;
    const std::string_view name = key.name_for(old_size_keys);
    conflicts.push_back(
        {files,
         fmt::format("the {} have {} bytes, but {} is {}{}", what, *sizes.rbegin(), name,
                     given.value_or(key.default_bytes), given ? "" : " by default"),
         fmt::format("set {}={} in the conf", name, *sizes.rbegin())});
  };
  compare(Files::segments, "log's files", kSegmentSizeKey, found.segments);
  compare(Files::queues, "queue files", kQueueSizeKey, found.queues);
  compare(Files::batch_queues, "batch queue files", kBatchQueueSizeKey, found.batch_queues);

  const IndexGeometry geometry{conf.int32("maxHashSlotNum").value_or(IndexGeometry().slots),
                               conf.int32("maxIndexNum").value_or(IndexGeometry().entries)};
  if (!found.index.empty() && !found.index.contains(geometry.file_bytes())) {
    conflicts.push_back(
        {Files::index,
         fmt::format(
             "the index files have {} bytes, but maxHashSlotNum {} and maxIndexNum {} make {}",
             *found.index.rbegin(), geometry.slots, geometry.entries, geometry.file_bytes()),
         "set those two keys as they were when the index was made"});
  }
  return conflicts;
}

std::string queue_store_conflict(const Store& store) {
  const std::string_view type = store.settings().conf.text("storeType").value_or("");
  if (equal_but_for_case(type, "defaultRocksDB") == store.has_rocksdb_queues()) return {};
  if (store.has_rocksdb_queues()) {
    if (store.options().broker_conf.empty()) return {};
    return "the queues are in RocksDB, but without storeType=defaultRocksDB a broker does not use "
           "them";
  }
  if (store.options().broker_conf.empty() && store.has_queue_database()) return {};
  return "the queues are in files, but with storeType=defaultRocksDB a broker does not use them";
}

std::string config_store_conflict(const Store& store) {
  const auto [kind, is_guessed] = store.settings().config_store;
  if (is_guessed) {
    return fmt::format(
        "config/ has topics, groups and offsets in more than one form, and only the times of the "
        "files say that those in {} are in use",
        kind == ConfigStore::Kind::files ? "JSON"
        : kind == ConfigStore::Kind::v2  ? "config/rdb/"
                                         : "RocksDB");
  }
  const bool says_v2 = store.settings().conf.text("configManagerVersion") == "v2";
  if (store.options().broker_conf.empty() || says_v2 == (kind == ConfigStore::Kind::v2)) return {};
  return says_v2 ? "with configManagerVersion=v2 a broker reads topics, groups and offsets only "
                   "from config/rdb/, and they are not there"
                 : "topics, groups and offsets are in config/rdb/, but without "
                   "configManagerVersion=v2 a broker does not use them";
}

std::string offsets_file_conflict(const Store& store) {
  const bool uses_light = store.settings().conf.flag("enableLmq") == true;
  if (store.has_rocksdb_config()) return {};
  const std::string_view loaded = offsets_file_name(uses_light),
                         other = offsets_file_name(!uses_light);
  if (last_saved(store, other) <= last_saved(store, loaded)) return {};
  return fmt::format(
      "the consumer offsets were last saved in config/{}, but with enableLmq={} a broker loads {}",
      other, uses_light, loaded);
}

std::string_view offsets_file_in_use(const Store& store) {
  if (store.has_rocksdb_config()) return offsets_file_name(false);
  const std::int64_t plain = last_saved(store, offsets_file_name(false)),
                     light = last_saved(store, offsets_file_name(true));
  // Both exist once enableLmq has been switched. Their times tell less than the broker's conf.
  const bool conf_decides = plain >= 0 && !store.options().broker_conf.empty();
  return offsets_file_name(store.settings().lmq_enabled || (!conf_decides && light > plain));
}

Path dledger_directory_in_conf(const Store& store) {
  const Settings& settings = store.settings();
  if (settings.conf.flag("enableDLegerCommitLog") != true) return {};
  return settings.dledger_parent.value_or(store.root()) / ("dledger-" + settings.dledger_id);
}

std::optional<WrongLogPath> find_wrong_log_path(const Store& store) {
  const Settings& settings = store.settings();
  const Path named = dledger_directory_in_conf(store);
  if (const auto& found = store.dledger_directory();
      found && !named.empty() && !settings.dledger_id.empty() && *found != named &&
      (!settings.foreign_log_path || found->filename() != named.filename())) {
    return WrongLogPath{
        named,
        fmt::format("the conf puts DLedger's log in {}, which does not exist, so {} was read",
                    printable(named.native()), printable(found->native())),
        "mount its disk, or correct dLegerSelfId or storePathDLedgerCommitLog in the conf"};
  }
  const std::vector<Path> used = store.log_directories();
  for (const auto* directories : {&used, &settings.unused_log_directories}) {
    for (const Path& path : *directories) {
      const auto is_inside = [&](const Path& other) {
        return other != path && io::relative_within(other, path);
      };
      const bool has_log_inside = std::any_of(directories->begin(), directories->end(), is_inside);
      if (!has_log_inside && !overlaps_store(path, store.root())) continue;
      return WrongLogPath{
          path,
          fmt::format("the log directory {} overlaps {}, and a log needs a directory of its own",
                      printable(path.native()),
                      has_log_inside ? "another one" : "the store's other files"),
          "correct storePathCommitLog in the conf"};
    }
  }
  if (settings.unused_log_directories.empty() || settings.foreign_log_path ||
      settings.is_from_another_host) {
    return std::nullopt;
  }
  return WrongLogPath{
      settings.unused_log_directories.front(),
      describe_unused_log_paths(store) +
          ". The path is wrong, or else its disk is not mounted and that log is old",
      "mount the disk, or correct storePathCommitLog in the conf"};
}

std::string describe_unused_log_paths(const Store& store) {
  const Path& path = store.settings().unused_log_directories.front();
  return fmt::format("the conf puts the log in {}, which {}, so {} was read instead",
                     printable(path.native()),
                     io::is_present(path) ? "holds no segment" : "does not exist here",
                     printable(store.log_directories().front().native()));
}

}  // namespace mqstore
