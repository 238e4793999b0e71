#include "libstore/copy/broker_state.hpp"

#include <nlohmann/json.hpp>

#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/config/table_database.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/search/store_names.hpp"
#include "libstore/timer/timer_rebuild.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

using nlohmann::json;

constexpr std::string_view kFiltersFile = "consumerFilter.json";
constexpr std::array<std::string_view, 8> kCopiedTables{kTopicsFile,
                                                        kGroupsFile,
                                                        kDelayFile,
                                                        kFiltersFile,
                                                        "transactionMetrics",
                                                        "consumerOrderInfo.json",
                                                        "messageRequestMode.json",
                                                        "topicQueueMapping.json"};
/// Members of those tables whose keys are "topic" or "topic@group".
constexpr std::array kMembersByTopic{"topicConfigTable",  "offsetTable",
                                     "lmqOffsetTable",    "pullOffsetTable",
                                     "resetOffsetTable",  "table",
                                     "filterDataByTopic", "messageRequestModeMap",
                                     "transactionCount",  "topicQueueMappingInfoMap"};

}  // namespace

void refuse_state_that_cannot_be_copied(const Store& source, const CopyOptions& options) {
  refuse_to_invalidate_rocksdbstore(
      source, [](LogOffset /*at*/) { return true; }, kNoLimit);
  if (is_narrowed(options) || options.redact) {
    for_each_pop_in_flight(source, [&](const PopCheckpoint& /*popped*/) {
      fail(ErrorKind::unsupported,
           "{} holds unacknowledged pops, which only a whole copy without redaction can carry "
           "over; let the consumers acknowledge them first",
           (source.root() / "kvStore").native());
    });
  }
  if (!options.begin && !options.end && !options.redact) return;
  for (const std::string& topic : compacted_topics(source)) {
    const auto& chosen = options.topics;
    if (!chosen.empty() && std::find(chosen.begin(), chosen.end(), topic) == chosen.end()) continue;
    fail(ErrorKind::unsupported,
         "topic '{}' is compacted, and its compacted log can be neither cut by time nor redacted; "
         "choose the other topics by name",
         printable(topic));
  }
}

std::vector<SavedPosition> positions_to_move(const Survey& source, const RecordCopier& copied,
                                             const CopyOptions& options) {
  std::vector<SavedPosition> moved = source.delays.positions;
  moved.insert(moved.end(), source.transactions.positions.begin(),
               source.transactions.positions.end());
  if (!is_narrowed(options)) return moved;
  const auto clamp = [&](SavedPosition& position) {
    const auto range = copied.range_of(position.queue);
    if (!range || position.file == kTimerFile) return false;
    const std::int64_t back = position.group == kReviveGroup ? 1 : 0;
    // A consumer is moved up to the queue's min by the broker, but not each of its own services.
    const QueueOffset least =
        is_system_topic(position.queue.topic) ? range->min - back : QueueOffset{INT64_MIN};
    const QueueOffset within = std::clamp(position.offset, least, range->max - back);
    return std::exchange(position.offset, within) != within;
  };
  std::vector<SavedPosition> all;
  for_each_saved_position(source.store, [&](SavedPosition position) {
    if (clamp(position)) all.push_back(std::move(position));
  });
  for (SavedPosition& position : moved) {
    clamp(position);
    all.push_back(std::move(position));
  }
  return all;
}

StateCopier::StateCopier(const Survey& source, const Store& target, const RecordSelector& selector,
                         const RecordCopier& copied, const CopyOptions& options)
    : source_(source), target_(target), selector_(selector), copied_(copied), options_(options) {
  for (const auto& [key, queue] : copied.queues()) {
    if (queue.range) topics_with_queues_.insert(key.topic);
  }
}

void StateCopier::copy(std::span<const SavedPosition> moved) {
  copy_tables();
  if (source_.topics.file().source() == ConfigFile::Source::absent) list_topics();
  move_positions(moved);
  rebuild_timers();
  write_tables();
  copy_other_config();
  copy_compacted_topics();
  if (!is_narrowed(options_) && !options_.redact) copy_tree("kvStore");
  // It tells that the index has tags. A broker fills it.
  if (source_.store.indexes_tags()) io::make_directory(target_.root() / "rocksdbstore");
  unsynced_.add_tree(target_.root() / "config");
  unsynced_.add_directory(target_.root());
  unsynced_.sync();
}

bool StateCopier::keeps(std::string_view topic) const {
  return selector_.keeps_topic(topic) || topics_with_queues_.contains(topic);
}

void StateCopier::write_tables() {
  if (!tables_.empty()) io::make_directory(target_.root() / "config");
  for (const auto& [name, text] : tables_) {
    if (target_.settings().config_store.database_of(name).empty()) {
      io::File::open_for_writing(target_.config_path(name)).write_at(0, text.value());
    } else {
      put_table_rows(target_, name, parse_broker_json(text.value()));
    }
  }
}

void StateCopier::copy_tables() {
  const std::string offsets = ConsumerOffsets::file_name(source_.store);
  std::vector<std::string_view> names(kCopiedTables.begin(), kCopiedTables.end());
  names.emplace_back(offsets);
  for (const std::string_view name : names) {
    known_files_.emplace(name);
    ConfigFile table(source_.store, name);
    // Consumers register their filters again, and an expression may hold private values.
    if (table.source() == ConfigFile::Source::absent || (options_.redact && name == kFiltersFile)) {
      continue;
    }
    table.require_readable();
    if (!options_.topics.empty() && name != kDelayFile) narrow(table.document());
    if (name == kGroupsFile && (options_.redact || !options_.topics.empty())) {
      for (json& group : object_at(table.document(), "subscriptionGroupTable")) {
        if (group.is_object()) group.erase("subscriptionDataSet");
      }
    }
    if (name == offsets) {
      tables_[ConsumerOffsets::file_name(target_)] = offsets_as_in(target_, table.print());
    } else {
      tables_[std::string(name)] = table.print();
    }
  }
}

/// For a source that no broker has served. Without a list, none would serve the copy either.
void StateCopier::list_topics() {
  TopicTable topics(target_);
  for (const auto& [key, queue] : copied_.queues()) {
    if (!queue.range || needs_no_listing(key.topic)) continue;
    topics.ensure(key.topic, key.queue_id + 1, queue.kind);
  }
  if (topics.update_document()) tables_[std::string(kTopicsFile)] = topics.file().print();
}

void StateCopier::narrow(json& table) const {
  const auto drop_other_topics = [this](json& rows) {
    if (!rows.is_structured()) return;
    for (auto row = rows.begin(); row != rows.end();) {
      std::string key = rows.is_object() ? row.key() : "";
      if (rows.is_array() && row->is_string()) row->get_to(key);
      row =
          keeps(std::string_view(key).substr(0, key.find('@'))) ? std::next(row) : rows.erase(row);
    }
  };
  for (const char* member : kMembersByTopic) {
    if (table.contains(member)) drop_other_topics(table[member]);
  }
  for (const char* by_group : {"groupTopicMap", "forbiddenTable"}) {
    if (!table.contains(by_group)) continue;
    for (json& topics : table[by_group]) drop_other_topics(topics);
  }
}

void StateCopier::move_positions(std::span<const SavedPosition> moved) {
  std::map<std::string, std::vector<SavedPosition>> by_file;
  for (SavedPosition position : moved) {
    if (!position.group.empty()) position.file = ConsumerOffsets::file_name(target_);
    by_file[position.file].push_back(position);
  }
  Store so_far = target_;
  for (const auto& [file, positions] : by_file) {
    so_far.borrow_table(file, tables_[file].value_or("{}"));
    tables_[file] = with_positions(so_far, positions);
  }
}

void StateCopier::rebuild_timers() {
  known_files_.insert({std::string(kTimerFile), std::string(kTimerMetricsFile)});
  const TimerAudit& timers = source_.timers;
  if (!timers.files) return;
  const QueueKey key{std::string(topic_name::kTimer), 0};
  const QueueRange range = copied_.range_of(key).value_or(QueueRange{});
  const ConsumeQueue queue = QueueCatalog(target_).open(key);
  QueueCursor entries(queue);
  const CommitLog log(target_);
  RecordReader records(log);

  TimerHistory history;
  history.topics = timers.history.topics;
  const auto add = [&](TimerRecord timer) {
    const QueueEntry entry = entries.at(timer.queue_offset.value);
    timer.at = entry.log_offset;
    timer.bytes = entry.size;
    history.records.push_back(timer);
  };
  for (const TimerRecord& timer : timers.history.records) {
    const bool needs_unit =
        timer.is_to_be_delivered() || timer.state == TimerRecord::State::doubtful;
    if (!needs_unit || timer.queue_offset < range.min || timer.queue_offset >= range.max) continue;
    const RecordView* record = records.at(entries.at(timer.queue_offset.value).log_offset);
    if (record == nullptr || record->is_from_repair()) continue;
    add(timer);
    waiting_timers_ += timer.is_to_be_delivered() ? 1 : 0;
  }
  // A broker goes on from the record of the last unit.
  if (!history.records.empty() && history.records.back().queue_offset + 1 < range.max) {
    add({.queue_offset = range.max - 1, .state = TimerRecord::State::delivered});
  }

  const TimerRebuild rebuild(*timers.files, history, timers.now);
  rebuild.add_config(tables_, range.max);
  rebuild.write(TimerFiles::log_directory(target_), TimerFiles::wheel_path(target_));
  unsynced_.add_tree(TimerFiles::log_directory(target_));
  unsynced_.add_file(TimerFiles::wheel_path(target_));
}

/// What mqstore does not know may hold anything, so only a whole copy gets it.
void StateCopier::copy_other_config() {
  known_files_.insert({"consumerOffset.json", "lmqConsumerOffset.json", "topics",
                       "subscriptionGroups", "consumerOffsets", "metadata", "rdb"});
  NameList left_out;
  for (const auto& file : io::list_directory(source_.store.root() / "config")) {
    if (known_files_.contains(file.name) || file.name.ends_with(".bak") ||
        file.name.ends_with(".tmp")) {
      continue;
    }
    if (options_.redact || !options_.topics.empty()) {
      left_out.add(file.name);
    } else {
      io::make_directory(target_.root() / "config");
      copy_tree(Path("config") / file.name);
    }
  }
  if (left_out.count() == 0) return;
  source_.store.warn("of config/, the copy leaves out " + left_out.text());
}

/// Their records hold offsets into their own files only.
void StateCopier::copy_compacted_topics() {
  const Path root = "compaction";
  for (const std::string& topic : compacted_topics(source_.store)) {
    if (!selector_.keeps_topic(topic)) continue;
    for (const char* part : {"compactionLog", "compactionCq"}) {
      io::make_directories(target_.root() / root / part);
      copy_tree(root / part / topic);
    }
  }
  if (!io::is_present(target_.root() / root)) return;
  ConfigFile positions(source_.store,
                       io::absolute(source_.store.root() / root / "position-checkpoint").native());
  json& by_queue = object_at(positions.document(), "queueOffsetMap");
  for (auto row = by_queue.begin(); row != by_queue.end();) {
    const bool is_kept = selector_.keeps_topic(row.key().substr(0, row.key().rfind('_')));
    row = is_kept ? std::next(row) : by_queue.erase(row);
  }
  const Path path = target_.root() / root / "position-checkpoint";
  io::replace_file(path, positions.print(), Path(path) += ".tmp");
}

/// `name` is relative to both stores, and need not exist.
void StateCopier::copy_tree(const Path& name) {
  const Path from = source_.store.root() / name, to = target_.root() / name;
  const auto status = io::status_of(from);
  if (!status) return;
  unsynced_.add_directory(to.parent_path());
  if (status->is_directory) {
    io::make_directory(to);
    for (const auto& entry : io::list_directory(from)) copy_tree(name / entry.name);
    return;
  }
  const io::File original = io::File::open(from);
  io::File file = io::File::open_for_writing(to);
  file.resize(status->size);
  std::string bytes;
  const std::int64_t end = original.end_of_content();
  for (std::int64_t at = 0; at < end; at += kMiB) {
    bytes.resize(std::min(kMiB, end - at));
    original.read_at(at, bytes);
    file.write_at(at, bytes);
  }
  unsynced_.add_file(to);
}

}  // namespace mqstore
