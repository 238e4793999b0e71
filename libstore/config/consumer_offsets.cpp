#include "libstore/config/consumer_offsets.hpp"

#include <nlohmann/json.hpp>

#include "formats/broker_json.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/table_database.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/layout/conf_review.hpp"

namespace mqstore {
namespace {

using nlohmann::json;

constexpr const char* kGroupTable = "subscriptionGroupTable";

using VisitPosition = std::function<void(std::string_view, const QueueKey&, json&)>;

/// Visits each position in a row of consumer offsets or delay levels as (group, queue, value).
VisitJsonRow each_position(bool has_delay_levels, VisitPosition visit) {
  return [has_delay_levels, visit = std::move(visit)](const std::string& /*table*/,
                                                      const std::string& name, json& row) {
    std::string_view group = name;
    const std::string topic(take_until(group, '@'));
    if (has_delay_levels) {
      const std::int32_t level = parse_decimal<std::int32_t>(name).value_or(0);
      if (level > 0) visit({}, {std::string(topic_name::kSchedule), level - 1}, row);
    } else if (!row.is_object()) {
      visit(group, {topic, 0}, row);
    } else {
      for (const auto& queue : row.items()) {
        const auto id = parse_decimal<std::int32_t>(queue.key());
        if (id) visit(group, {topic, *id}, queue.value());
      }
    }
  };
}

void read_positions(ConfigFile& file, VisitPosition visit) {
  file.for_each_offset_row(each_position(file.path().filename() == kDelayFile, std::move(visit)));
}

/// The table of a broker with LMQs has a member of its own for their groups.
json& place_of_offset(json& document, std::string_view file, const std::string& group,
                      const QueueKey& queue) {
  const std::string key = queue.topic + "@" + group;
  if (file.starts_with("lmq") && is_lmq(group)) return object_at(document, "lmqOffsetTable")[key];
  return object_at(object_at(document, "offsetTable"), key)[std::to_string(queue.queue_id)];
}

// A broker that does not create groups by itself would refuse the group's consumers.
void list_new_groups(const Store& store, std::span<const OffsetChange> changes,
                     ConfigTexts& texts) {
  std::optional<ConfigFile> file;
  bool added = false;
  for (const OffsetChange& change : changes) {
    if (change.before || is_lmq(change.group)) continue;
    if (!file) file.emplace(store, kGroupsFile).require_readable();
    added |= object_at(file->document(), kGroupTable)
                 .emplace(change.group, json{{"groupName", change.group}})
                 .second;
  }
  if (!added) return;
  file->advance_version();
  file->print_with_backup(texts);
}

/// In a folder that is no store. Either table may be there; the one named `preferred` goes first.
/// For tables in RocksDB, it is the folder that has their databases.
Path find_copied_table(const Path& folder, const std::string& preferred, const Error& no_store) {
  for (const Path& config : {folder, folder / "config"}) {
    if (ConfigStore::find(config).kind != ConfigStore::Kind::files) return config;
    for (const char* name : {preferred.c_str(), "consumerOffset.json", "lmqConsumerOffset.json"}) {
      if (io::is_present(config / name) || io::is_present((config / name) += ".bak")) {
        return config / name;
      }
    }
  }
  fail(ErrorKind::not_a_store, "found no {} to merge, and {}", preferred, no_store.what());
}

}  // namespace

std::string ConsumerOffsets::file_name(const Store& store) {
  return std::string(offsets_file_in_use(store));
}

ConsumerOffsets::ConsumerOffsets(const Store& store, const Groups& only) {
  ConfigFile file(store, file_name(store));
  take(file, only);
}

ConsumerOffsets ConsumerOffsets::of_other_broker(const Store& store, const Path& path) {
  Path table = path;
  if (io::status_of(path).value_or(io::FileStatus{.is_directory = true}).is_directory) {
    try {
      const Store other(path, {.on_warning = store.options().on_warning});
      ConsumerOffsets offsets(other);
      if (offsets.source_ == ConfigFile::Source::absent) {
        store.warn(fmt::format("{} has no config/{}", printable(path.native()), file_name(other)));
      }
      return offsets;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_a_store) throw;
      table = find_copied_table(path, file_name(store), error);
    }
  }
  if (io::is_present(table / ".")) return in_copied_database(table);
  // An absolute path takes the place of the store's config/.
  ConfigFile file(store, io::absolute(table).native());
  const json& document = file.document();
  if (file.source() == ConfigFile::Source::unreadable) {
    fail(ErrorKind::bad_input, "{} cannot be used as consumer offsets: {}",
         printable(table.native()), file.problem());
  }
  if (table.filename().native().starts_with(kDelayFile) ||
      !(document.contains("offsetTable") || document.contains("lmqOffsetTable"))) {
    fail(ErrorKind::bad_input, "{} holds no consumer offsets; they are in config/{}",
         printable(table.native()), file_name(store));
  }
  ConsumerOffsets offsets;
  offsets.take(file, {});
  return offsets;
}

ConsumerOffsets ConsumerOffsets::in_copied_database(const Path& config) {
  const ConfigStore form = ConfigStore::find(config);
  json document;
  const TableInDatabase table(config, form, kOffsetsFile, document, nullptr);
  if (form.is_guessed || table.state != TableInDatabase::State::whole) {
    fail(ErrorKind::bad_input, "the consumer offsets in {} cannot be used: {}",
         printable(config.native()),
         form.is_guessed ? "they are there in more than one form" : table.problem);
  }
  ConsumerOffsets offsets;
  offsets.source_ = ConfigFile::Source::file;
  for_each_offset_row(document, offsets.taking({}));
  return offsets;
}

void ConsumerOffsets::take(ConfigFile& file, const Groups& only) {
  file.require_readable();
  source_ = file.source();
  file.for_each_offset_row(taking(only));
}

VisitJsonRow ConsumerOffsets::taking(const Groups& only) {
  return each_position(
      false, [this, only](std::string_view group, const QueueKey& queue, json& value) {
        const auto offset = only.empty() || only.contains(group) ? as_integer(value) : std::nullopt;
        if (offset) by_group_[std::string(group)][queue] = {*offset};
      });
}

std::optional<ConsumerOffsets> ConsumerOffsets::if_readable(const Store& store,
                                                            const Groups& only) {
  try {
    return ConsumerOffsets(store, only);
  } catch (const Error& error) {
    store.warn(error.what());
    return std::nullopt;
  }
}

std::optional<QueueOffset> ConsumerOffsets::find(std::string_view group,
                                                 const QueueKey& queue) const {
  const auto offsets = by_group_.find(group);
  if (offsets == by_group_.end()) return std::nullopt;
  const auto offset = offsets->second.find(queue);
  if (offset == offsets->second.end()) return std::nullopt;
  return offset->second;
}

std::set<std::string> ConsumerOffsets::topics_of(std::string_view group) const {
  const std::string retry = std::string(topic_name::kRetryPrefix).append(group);
  std::set<std::string> topics{retry};
  const auto committed = by_group_.find(group);
  if (committed == by_group_.end()) return topics;
  for (const auto& [queue, offset] : committed->second) {
    // A pop consumer has a retry topic for each of its topics, in one of two spellings.
    topics.insert({queue.topic, retry + "_" + queue.topic, retry + "+" + queue.topic});
  }
  return topics;
}

std::vector<std::string> subscription_groups(const Store& store) {
  std::vector<std::string> groups;
  for_each_member(ConfigFile(store, kGroupsFile).document(), kGroupTable,
                  [&](const std::string& name, const json& /*group*/) { groups.push_back(name); });
  return groups;
}

std::string print_groups(const std::set<std::string>& groups) {
  json table = json::object();
  for (const std::string& group : groups) table[group] = {{"groupName", group}};
  return print_broker_json({{kGroupTable, table}});
}

ConfigTexts with_offsets(const Store& store, std::span<const OffsetChange> changes) {
  const std::string name = ConsumerOffsets::file_name(store);
  ConfigFile file(store, name);
  bool changed = false;
  for (const OffsetChange& change : changes) {
    if (change.before == change.after) continue;
    place_of_offset(file.document(), name, change.group, change.queue) = change.after.value;
    changed = true;
  }
  ConfigTexts texts;
  if (!changed) return texts;
  list_new_groups(store, changes, texts);
  file.print_with_backup(texts);
  return texts;
}

std::string offsets_as_in(const Store& store, std::string_view text) {
  json old = parse_broker_json(text), document = old;
  document["offsetTable"] = json::object();
  document.erase("lmqOffsetTable");
  const std::string name = ConsumerOffsets::file_name(store);
  for_each_offset_row(
      old, each_position(false, [&](std::string_view group, const QueueKey& queue, json& value) {
        place_of_offset(document, name, std::string(group), queue) = value;
      }));
  return print_broker_json(document);
}

TimerCheckpoint read_timer_checkpoint(const Store& store) {
  std::array<char, TimerCheckpoint::kBytes> bytes{};
  const auto file = io::File::open_if_present(store.config_path(kTimerFile), store.read_errors());
  if (file) file->read_at(0, bytes);
  return TimerCheckpoint::decode(bytes.data());
}

void for_each_saved_position(const Store& store, const std::function<void(SavedPosition)>& visit) {
  const auto read_table = [&](const std::string& name) {
    ConfigFile file(store, name);
    read_positions(file, [&](std::string_view group, const QueueKey& queue, json& value) {
      visit({name, std::string(group), queue, {as_integer(value).value_or(0)}});
    });
  };
  read_table(ConsumerOffsets::file_name(store));
  read_table(std::string(kDelayFile));
  const TimerCheckpoint timer = read_timer_checkpoint(store);
  const QueueOffset furthest = std::max(timer.queue_offset, timer.master_queue_offset);
  visit({std::string(kTimerFile), {}, {std::string(topic_name::kTimer), 0}, furthest});
}

std::map<std::int32_t, QueueOffset> read_delay_positions(const Store& store) {
  std::map<std::int32_t, QueueOffset> positions;
  ConfigFile file(store, kDelayFile);
  read_positions(file, [&](std::string_view /*group*/, const QueueKey& queue, json& value) {
    positions[queue.queue_id] = {as_integer(value).value_or(0)};
  });
  return positions;
}

std::string with_positions(const Store& store, std::span<const SavedPosition> positions) {
  const SavedPosition& first = positions.front();
  if (first.file == kTimerFile) {
    TimerCheckpoint timer = read_timer_checkpoint(store);
    timer.queue_offset = std::min(timer.queue_offset, first.offset);
    timer.master_queue_offset = std::min(timer.master_queue_offset, first.offset);
    return timer.encode();
  }
  std::map<std::pair<std::string_view, QueueKey>, QueueOffset> wanted;
  for (const SavedPosition& one : positions) wanted[{one.group, one.queue}] = one.offset;
  auto absent = wanted;
  ConfigFile file(store, first.file);
  const auto move = [&](std::string_view group, const QueueKey& queue, json& value) {
    const auto found = wanted.find({group, queue});
    if (found == wanted.end()) return;
    value = found->second.value;
    absent.erase(found->first);
  };
  for_each_offset_row(file.document(), each_position(first.file == kDelayFile, move));
  for (const auto& [place, offset] : absent) {
    const auto& [group, queue] = place;
    if (first.file == kDelayFile) {
      object_at(file.document(), "offsetTable")[std::to_string(std::int64_t{queue.queue_id} + 1)] =
          offset.value;
    } else {
      place_of_offset(file.document(), first.file, std::string(group), queue) = offset.value;
    }
  }
  return file.print();
}

void put_positions(const Store& store, std::span<const SavedPosition> positions,
                   ConfigTexts& texts) {
  std::map<std::string, std::vector<SavedPosition>> by_file;
  for (const SavedPosition& one : positions) by_file[one.file].push_back(one);
  for (const auto& [file, of_file] : by_file) texts[file] = with_positions(store, of_file);
}

}  // namespace mqstore
