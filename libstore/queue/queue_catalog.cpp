#include "libstore/queue/queue_catalog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/runtime/pipeline.hpp"

namespace mqstore {
namespace {

constexpr int kFilesToSample = 9;

template <typename T>
std::vector<T> sorted_unique(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// Counts the sizes of the first few files, `depth` folders below `directory`. Returns whether more
/// are wanted.
bool sample_sizes(const Path& directory, int depth, io::SizeWeights& sizes, int& left,
                  io::ReadErrors* errors) {
  const auto count = [&](const io::DirectoryEntry& file) {
    ++sizes[file.size];
    return --left > 0;
  };
  return io::for_each_file_below(directory, depth, count, errors);
}

}  // namespace

QueueCatalog::QueueCatalog(const Store& store)
    : store_(store), database_(store.has_rocksdb_queues() ? QueueDatabase::of(store) : nullptr) {}

std::optional<QueueCatalog> QueueCatalog::if_readable(const Store& store) {
  if (store.has_rocksdb_queues() && !why_queues_are_unreadable(store).empty()) return std::nullopt;
  return QueueCatalog(store);
}

void QueueCatalog::require_sound_database() const {
  if (database_ && !database_->damage().empty()) store_.refuse_damage(database_->damage());
}

std::vector<std::string> QueueCatalog::topics() const {
  std::vector<std::string> names;
  if (database_) {
    for (const auto& [key, last] : database_->last_entries()) names.push_back(key.topic);
    return sorted_unique(std::move(names));
  }
  for (const QueueKind kind : kQueueKinds) {
    for (auto& entry : io::list_directory(store_.queue_root(kind), store_.read_errors())) {
      if (entry.is_directory) names.push_back(std::move(entry.name));
    }
  }
  return sorted_unique(std::move(names));
}

std::vector<QueueKey> QueueCatalog::queues() const {
  std::vector<QueueKey> keys;
  for (const std::string& topic : topics()) {
    for (QueueKey& key : queues_of(topic)) keys.push_back(std::move(key));
  }
  return keys;
}

std::vector<QueueKey> QueueCatalog::queues_of(std::string_view topic) const {
  std::vector<QueueKey> keys;
  if (database_) {
    const auto& all = database_->last_entries();
    for (auto one = all.lower_bound({std::string(topic), 0});
         one != all.end() && one->first.topic == topic; ++one) {
      keys.push_back(one->first);
    }
    return keys;
  }
  if (!is_safe_directory_name(topic)) return keys;
  for (const QueueKind kind : kQueueKinds) {
    for (const auto& entry :
         io::list_directory(store_.queue_root(kind) / topic, store_.read_errors())) {
      const std::int32_t id = parse_decimal<std::int32_t>(entry.name).value_or(-1);
      if (entry.is_directory && id >= 0) keys.push_back({std::string(topic), id});
    }
  }
  return sorted_unique(std::move(keys));
}

std::optional<QueueKind> QueueCatalog::kind_of(std::string_view topic) const {
  if (database_) {
    const auto first = database_->last_entries().lower_bound({std::string(topic), 0});
    const bool is_stored = first != database_->last_entries().end() && first->first.topic == topic;
    return is_stored ? std::optional(QueueKind::simple) : std::nullopt;
  }
  if (!is_safe_directory_name(topic)) return std::nullopt;
  for (const QueueKind kind : {QueueKind::batch, QueueKind::simple}) {
    if (io::is_present(store_.queue_root(kind) / topic)) return kind;
  }
  return std::nullopt;
}

ConsumeQueue QueueCatalog::open(const QueueKey& key) const {
  return open(key, kind_of(key.topic).value_or(QueueKind::simple));
}

ConsumeQueue QueueCatalog::open(const QueueKey& key, QueueKind kind) const {
  if (database_) return ConsumeQueue(database_->open(key));
  const bool safe = is_safe_directory_name(key.topic);
  return {safe ? queue_directory(store_.queue_root(kind), key) : Path(), kind, file_bytes(kind),
          store_.read_errors()};
}

std::vector<std::pair<QueueKey, ConsumeQueue>> QueueCatalog::open_all() const {
  std::vector<std::pair<QueueKey, ConsumeQueue>> all;
  for (const std::string& topic : topics()) {
    const QueueKind kind = kind_of(topic).value_or(QueueKind::simple);
    // Also settles file_bytes(), which the threads may then only read.
    const ConsumeQueue unopened({}, kind, file_bytes(kind));
    for (QueueKey& key : queues_of(topic)) all.emplace_back(std::move(key), unopened);
  }
  runtime::for_each_in_parallel(all.size(), store_.thread_count(), [&](std::size_t n) {
    auto& [key, queue] = all[n];
    queue = open(key, queue.kind());
  });
  return all;
}

std::int64_t QueueCatalog::file_bytes(QueueKind kind) const {
  std::int64_t& known = file_bytes_[kind == QueueKind::batch ? 1 : 0];
  if (known != 0) return known;
  const Settings& settings = store_.settings();
  const std::int64_t configured =
      (kind == QueueKind::batch ? settings.batch_queue_file_bytes : settings.queue_file_bytes)
          .value_or(Settings::kDefaultQueueFileEntries * entry_bytes(kind));

  io::SizeWeights sizes;
  int left = kFilesToSample;
  if (!database_) sample_sizes(store_.queue_root(kind), 2, sizes, left, store_.read_errors());
  return known = io::likeliest_file_bytes(sizes, configured, entry_bytes(kind));
}

std::int64_t QueueCatalog::tags_code(const QueueKey& key, const QueueEntry& entry) const {
  if (!entry.has_ext_address() || !is_safe_directory_name(key.topic)) return entry.tags_code;
  if (key != ext_key_) {
    ext_files_ = io::FileChain({queue_directory(store_.root() / "consumequeue_ext", key)}, 1, 1,
                               store_.read_errors());
    ext_key_ = key;
  }
  const std::int64_t position = entry.tags_code - INT64_MIN;
  if (ext_files_.at(position) == nullptr) return entry.tags_code;
  std::array<char, queue_layout::kExtHeadBytes> head{};
  ext_files_.read(position, head);
  if (load_be<std::int16_t>(head.data()) <= 0) return entry.tags_code;
  return load_be<std::int64_t>(&head[queue_layout::kExtTagsCodeAt]);
}

Path queue_directory(const Path& queue_root, const QueueKey& key) {
  return queue_root / key.topic / std::to_string(key.queue_id);
}

std::string describe(const QueueKey& key) {
  return fmt::format("{}/{}", printable(key.topic), key.queue_id);
}

}  // namespace mqstore
