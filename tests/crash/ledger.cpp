#include "tests/crash/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/properties.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/log/scanner.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore::crash {

struct Found {
  std::optional<int> number;  ///< A stand-in has none.
  QueueKey queue;
  QueueEntry entry;
};

struct LogContent {
  std::vector<Found> records;
  std::vector<Damage> damage;
};

namespace {

template <typename... Args>
void demand(bool holds, fmt::format_string<Args...> what, Args&&... args) {
  if (!holds) throw Breach(fmt::format(what, std::forward<Args>(args)...));
}

// With their hashes in Java. A negative one fills the upper half of a queue entry's tags code.
constexpr std::pair<const char*, std::int64_t> kTags[] = {{"refunded", -707924457},
                                                          {"TagA", 2598919}};

const auto& tag_of(int number) { return kTags[number % 3 == 0 ? 1 : 0]; }

bool holds(const Path& directory, const std::string& bytes) {
  const Image image = read_image(directory);
  return std::any_of(image.begin(), image.end(), [&](const auto& file) {
    return file.second && file.second->bytes.find(bytes) != std::string::npos;
  });
}

LogContent read_log(const Path& root) {
  LogContent content;
  if (!std::filesystem::exists(root / "commitlog")) return content;
  const Store store(root, {});
  const CommitLog log(store);
  Scanner scanner(log, log.start());
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) {
      content.damage.push_back(scanner.damage());
      continue;
    }
    const RecordView& record = scanner.record();
    if (!record.is_queued()) continue;
    Found& found = content.records.emplace_back();
    found.queue = {std::string(record.topic()), record.queue_id()};
    found.entry = {record.log_offset(), record.size(), 0, record.queue_offset()};
    if (record.is_from_repair()) continue;
    found.number = record.flag();
    const Message written = numbered_message(record.flag(), found.queue);
    demand(record.body() == written.body &&
               decode_properties(record.properties()) == written.properties,
           "the record at {} passes for intact, but is not what was written",
           record.log_offset().value);
  }
  return content;
}

void audit_queue(const ConsumeQueue& queue, const std::vector<Found>& records) {
  const std::string name = describe(records.front().queue);
  QueueCursor cursor(queue);
  QueueOffset next = records.front().entry.queue_offset;
  for (const auto& [number, key, wanted] : records) {
    demand(wanted.queue_offset == next, "{} has offset {} where {} is due", name,
           wanted.queue_offset.value, next.value);
    const QueueEntry entry = cursor.at(next.value);
    demand(entry.log_offset == wanted.log_offset && entry.size == wanted.size,
           "entry {} of {} does not lead to its record", next.value, name);
    demand(!number || entry.tags_code == tag_of(*number).second, "entry {} of {} has tags code {}",
           next.value, name, entry.tags_code);
    next = next + 1;
  }
  demand(queue.max_offset() == next, "{} ends at {}, not {}", name, queue.max_offset().value,
         next.value);
  // A broker ends a queue at its first unwritten entry.
  for (std::int64_t slot = queue.first_slot(); slot < records.front().entry.queue_offset.value;
       ++slot) {
    demand(cursor.at(slot).is_written(), "{} has a hole at {}", name, slot);
  }
}

void audit_index(const Store& store, const std::vector<Found>& records) {
  const KeyIndex index(store);
  std::set<std::pair<std::int32_t, LogOffset>> reachable;
  for (const IndexFile& file : index.files()) {
    const IndexGeometry geometry = index.require_geometry();
    const std::string bytes = read_content(file.path)->bytes;
    demand(std::ssize(bytes) == geometry.file_bytes(), "{} has the wrong size", file.path.native());
    for (std::int32_t slot = 0; slot < geometry.slots; ++slot) {
      std::int32_t bound = std::min(file.header.next_entry, geometry.entries);
      for (auto number = load_be<std::int32_t>(&bytes[IndexGeometry::slot_at(slot)]);
           number != 0;) {
        demand(number > 0 && number < bound, "{} has a broken chain", file.path.native());
        const IndexEntry entry = IndexEntry::decode(&bytes[geometry.entry_at(number)]);
        if (geometry.slot_of(entry.hash) == slot) reachable.emplace(entry.hash, entry.log_offset);
        bound = std::exchange(number, entry.previous);
      }
    }
  }
  for (const Found& found : records) {
    if (!found.number) continue;
    for (const char* kind : {"id", "key"}) {
      const std::string key = fmt::format("{}-{}", kind, *found.number);
      demand(reachable.contains(
                 {index_hash(index_seed(found.queue.topic), key), found.entry.log_offset}),
             "the index does not lead to {}", key);
    }
  }
}

}  // namespace

Message numbered_message(int number, const QueueKey& queue) {
  return {.topic = queue.topic,
          .body = std::string(number % 7 == 3 ? 600 : 1 + number * 37 % 90,
                              static_cast<char>('a' + number % 26)),
          .queue_id = queue.queue_id,
          .properties = {{"UNIQ_KEY", fmt::format("id-{}", number)},
                         {"KEYS", fmt::format("key-{}", number)},
                         {"TAGS", tag_of(number).first}},
          .flag = number};
}

void Ledger::acknowledge(const Message& message, const Receipt& receipt) {
  owed_[message.flag] = {
      {message.topic, receipt.queue_id}, receipt.queue_offset, receipt.log_offset};
}

void Ledger::promise_durability() {
  for (auto& owed : owed_) owed.second.is_durable = true;
}

void Ledger::cut_power() {
  std::erase_if(owed_, [](const auto& owed) { return !owed.second.is_durable; });
}

void Ledger::write_off_missing(const Path& store) {
  for (auto& owed : owed_) owed.second.is_written_off = true;
  for (const Found& found : read_log(store).records) {
    if (found.number) owed_.at(*found.number).is_written_off = false;
  }
}

bool Ledger::audit_log(const Path& store) {
  const LogContent log = read_log(store);
  audit_records(store, log);
  return std::any_of(log.damage.begin(), log.damage.end(),
                     [](const Damage& one) { return !one.is_torn_tail; });
}

void Ledger::audit_records(const Path& store, const LogContent& log) {
  demand(torn_bytes_.empty() || holds(store / "mqstore", torn_bytes_) ||
             holds(store / "commitlog", torn_bytes_),
         "a torn tail was destroyed");
  std::set<int> present;
  for (const auto& [number, queue, entry] : log.records) {
    if (!number) continue;
    demand(present.insert(*number).second, "message {} is there twice", *number);
    const Entry& owed =
        owed_.try_emplace(*number, Entry{queue, entry.queue_offset, entry.log_offset})
            .first->second;
    demand(owed.queue == queue && owed.queue_offset == entry.queue_offset &&
               (owed.log_offset == entry.log_offset || !checks_log_offsets_),
           "message {} has moved", *number);
  }
  std::set<std::pair<QueueKey, QueueOffset>> given;
  for (const auto& [number, owed] : owed_) {
    demand(present.contains(number) || owed.is_written_off, "message {} is lost", number);
    demand(given.emplace(owed.queue, owed.queue_offset).second, "offset {} of {} was given twice",
           owed.queue_offset.value, describe(owed.queue));
  }
}

void Ledger::audit_whole(const Path& root) {
  const LogContent log = read_log(root);
  audit_records(root, log);
  demand(log.damage.empty(), "the log is still damaged");
  const Store store(root, {});
  demand(!has_abort_marker(store), "the store is not closed");
  demand(store.settings().segment_bytes.has_value(), "the store's settings are lost");

  std::map<QueueKey, std::vector<Found>> by_queue;
  for (const Found& found : log.records) by_queue[found.queue].push_back(found);
  std::map<QueueKey, QueueOffset> ends;
  for (const auto& [number, owed] : owed_)
    ends[owed.queue] = std::max(ends[owed.queue], owed.queue_offset + 1);
  const QueueCatalog catalog(store);
  const TopicTable topics(store);
  for (const auto& [key, end] : ends) {
    const ConsumeQueue queue = catalog.open(key);
    demand(queue.max_offset() >= end, "{} has fallen back to {}", describe(key),
           queue.max_offset().value);
    if (by_queue.contains(key)) audit_queue(queue, by_queue[key]);
    const TopicConfig* topic = topics.find(key.topic);
    demand(topic != nullptr && topic->read_queues > key.queue_id, "topics.json lacks {}",
           describe(key));
  }
  audit_index(store, log.records);
}

}  // namespace mqstore::crash
