#include "libstore/layout/settings.hpp"

#include <algorithm>
#include <cctype>

#include "formats/byte_order_mark.hpp"
#include "formats/delay_levels.hpp"
#include "formats/failure.hpp"
#include "formats/java_properties.hpp"
#include "formats/queue_entry.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/paths.hpp"

namespace mqstore {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr std::int64_t kMaxConfBytes = kMiB;

/// One conf file, which overrides the settings that it mentions.
class ConfFile {
 public:
  ConfFile(fs::path path, std::string_view text, fs::path store_root)
      : path_(std::move(path)), store_root_(std::move(store_root)) {
    try {
      values_ = parse_java_properties(without_byte_order_mark(text));
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", path_.native(), error.what());
    }
  }

  void apply(Settings& settings) const {
    if (number("mqstoreFormat").value_or(1) > kFormatVersion) {
      fail(ErrorKind::unsupported, "{} was written by a later mqstore; upgrade", path_.native());
    }
    apply_sizes(settings);
    apply_paths(settings);
    if (const auto levels = text("messageDelayLevel")) {
      const auto delays = parse_delay_levels(*levels);
      if (!delays) reject("messageDelayLevel", "a list such as '1s 30s 5m 2h'");
      settings.delays_ms = *delays;
    }
    if (const auto type = text("storeType")) {
      settings.rocksdb_queues = lower_case(*type) == "defaultrocksdb";
    }
    read_flag("messageIndexEnable", settings.index_enabled);
    read_flag("enabledAppendPropCRC", settings.write_property_crc);
    read_flag("forceVerifyPropCRC", settings.require_property_crc);
    read_flag("enableMultiDispatch", settings.lmq_enabled);
  }

 private:
  static std::string lower_case(std::string_view text) {
    std::string out(text);
    for (char& c : out) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return out;
  }

  [[nodiscard]] std::optional<std::string_view> text(std::string_view key) const {
    const auto found = values_.find(key);
    if (found == values_.end() || trim(found->second).empty()) return std::nullopt;
    return trim(found->second);
  }

  [[noreturn]] void reject(std::string_view key, std::string_view expected) const {
    fail(ErrorKind::bad_input, "{}: {} is '{}', but must be {}", path_.native(), key,
         printable(text(key).value_or("").substr(0, 80)), expected);
  }

  [[nodiscard]] std::optional<std::int32_t> number(std::string_view key) const {
    const auto value = text(key);
    if (!value) return std::nullopt;
    const auto parsed = parse_decimal<std::int32_t>(*value);
    if (parsed.value_or(0) <= 0) reject(key, "a whole number from 1 to 2147483647");
    return parsed;
  }

  void read_flag(std::string_view key, bool& flag) const {
    const std::string value = lower_case(text(key).value_or(""));
    if (value.empty()) return;
    if (value != "true" && value != "false") reject(key, "true or false");
    flag = value == "true";
  }

  void apply_sizes(Settings& settings) const {
    const auto whole_entries = [](std::int64_t bytes, QueueKind kind) {
      return (bytes + entry_bytes(kind) - 1) / entry_bytes(kind) * entry_bytes(kind);
    };
    // Up to 4.5.1 the keys were spelled with one p.
    for (const std::string prefix : {"maped", "mapped"}) {
      if (const auto bytes = number(prefix + "FileSizeCommitLog")) settings.segment_bytes = *bytes;
      if (const auto bytes = number(prefix + "FileSizeConsumeQueue")) {
        settings.queue_file_bytes = whole_entries(*bytes, QueueKind::simple);
      }
    }
    if (const auto bytes = number("mapperFileSizeBatchConsumeQueue")) {
      settings.batch_queue_file_bytes = whole_entries(*bytes, QueueKind::batch);
    }
    if (const auto slots = number("maxHashSlotNum")) settings.index_slots = slots;
    if (const auto entries = number("maxIndexNum")) settings.index_entries = entries;
    settings.max_message_bytes = number("maxMessageSize").value_or(settings.max_message_bytes);
  }

  /// A copy of a store must never be mistaken for its original, so what lay under the conf's root
  /// is looked for under the store that the user named.
  fs::path follow(std::string_view configured, Settings& settings) const {
    fs::path path = io::normal(path_.parent_path() / configured);
    const auto root_text = text("storePathRootDir");
    const fs::path conf_root = root_text ? path_.parent_path() / *root_text : store_root_;
    for (const fs::path& root : {conf_root, store_root_}) {
      if (const auto relative = io::relative_within(path, root)) return store_root_ / *relative;
    }
    if (!root_text || io::resolved(conf_root) != io::resolved(store_root_)) {
      settings.foreign_log_path = path;
    }
    return path;
  }

  std::vector<fs::path> follow_all(std::string_view list, Settings& settings) const {
    std::vector<fs::path> paths;
    for_each_piece(list, ',', [&](std::string_view piece) {
      if (!trim(piece).empty()) paths.push_back(follow(trim(piece), settings));
    });
    std::sort(paths.begin(), paths.end());
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
    return paths;
  }

  void apply_paths(Settings& settings) const {
    if (const auto list = text("storePathCommitLog")) {
      settings.foreign_log_path.reset();
      settings.log_directories = follow_all(*list, settings);
      if (settings.log_directories.empty()) reject("storePathCommitLog", "a list of directories");
      const bool several = list->find(',') != std::string_view::npos;
      settings.read_only_log_directories =
          follow_all(several ? text("readOnlyCommitLogStorePaths").value_or("") : "", settings);
    }
    if (const auto parent = text("storePathDLedgerCommitLog")) {
      settings.dledger_parent = follow(*parent, settings);
    }
    settings.dledger_id = text("dLegerSelfId").value_or(settings.dledger_id);
  }

  fs::path path_, store_root_;
  JavaProperties values_;
};

std::string print_paths(const std::vector<fs::path>& paths, const fs::path& store_root) {
  std::string list;
  for (const fs::path& path : paths) {
    const auto relative = io::relative_within(path, store_root);
    list += (relative ? ".." / *relative : path).native() + ",";
  }
  return list;
}

}  // namespace

Settings load_settings(const io::Path& store_root, const io::Path& broker_conf) {
  Settings settings;
  settings.delays_ms = parse_delay_levels(kDefaultDelayLevels).value();
  settings.log_directories = {store_root / "commitlog"};

  const fs::path saved = store_root / "mqstore" / "broker.conf";
  if (const auto text = io::read_file(saved, kMaxConfBytes)) {
    ConfFile(saved, *text, store_root).apply(settings);
    settings.conf = {saved, *text};
  }
  if (!broker_conf.empty()) {
    const auto text = io::read_file(broker_conf, kMaxConfBytes);
    if (!text) fail(ErrorKind::bad_input, "there is no broker.conf at {}", broker_conf.native());
    ConfFile(broker_conf, *text, store_root).apply(settings);
    settings.conf = {broker_conf, *text};
  }
  return settings;
}

std::string print_settings(const io::Path& store_root, const Settings& settings) {
  std::string text = fmt::format(
      "# Written by mqstore. A broker that serves this store needs the same settings.\n"
      "mqstoreFormat={}\n",
      kFormatVersion);
  const auto line = [&text](std::string_view key, const auto& value) {
    text += fmt::format("{}={}\n", key, value);
  };
  if (settings.segment_bytes) line("mappedFileSizeCommitLog", *settings.segment_bytes);
  if (settings.queue_file_bytes) line("mappedFileSizeConsumeQueue", *settings.queue_file_bytes);
  if (const auto bytes = settings.batch_queue_file_bytes) {
    line("mapperFileSizeBatchConsumeQueue", *bytes);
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
  if (settings.log_directories != std::vector{store_root / "commitlog"}) {
    line("storePathRootDir", "..");
    line("storePathCommitLog", print_paths(settings.log_directories, store_root));
    line("readOnlyCommitLogStorePaths",
         print_paths(settings.read_only_log_directories, store_root));
  }
  if (!settings.index_enabled) line("messageIndexEnable", false);
  if (settings.write_property_crc) line("enabledAppendPropCRC", true);
  if (settings.require_property_crc) line("forceVerifyPropCRC", true);
  if (settings.lmq_enabled) text += "enableLmq=true\nenableMultiDispatch=true\n";
  return text;
}

}  // namespace mqstore
