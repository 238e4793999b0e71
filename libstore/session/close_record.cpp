#include "libstore/session/close_record.hpp"

#include <fmt/core.h>

#include <atomic>

#include "formats/hashes.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/scanner.hpp"
#include "libstore/runtime/pipeline.hpp"

// Version 1 is text. Topics hold no control characters, so tabs and line breaks can separate:
//   mqstore-closed 1 <CRC of the other lines>
//   <log end> TAB <last store time> TAB <dispatched: 0 or 1> TAB <fingerprint>
//   <topic> TAB <queue id> TAB <next offset> TAB <batch queue: 0 or 1>       (for each queue)
namespace mqstore {
namespace {

constexpr std::string_view kName = "closed";
constexpr std::int64_t kMaxBytes = 256 * kMiB;

std::string first_line(std::string_view rest) {
  return fmt::format("mqstore-closed 1 {}", masked_crc32(rest));
}

/// Adds up hashes, so that order does not matter. Folders are left to `descend`, if there is one.
std::uint64_t fingerprint_of(const Path& directory, std::int32_t seed,
                             const std::function<void(const Path&, std::int32_t)>& descend = {}) {
  std::uint64_t sum = 0;
  for (const auto& entry : io::list_directory(directory)) {
    if (entry.is_directory && descend) {
      descend(directory / entry.name, java_hash(entry.name, seed));
    } else {
      sum +=
          masked_crc32(fmt::format("{} {} {} {}", seed, entry.name, entry.size, entry.modified_ns));
    }
  }
  return sum;
}

std::uint64_t fingerprint_of_queues(const Store& store, QueueKind kind, std::int32_t seed) {
  std::vector<std::pair<Path, std::int32_t>> queues;
  std::atomic<std::uint64_t> sum = 0;
  sum +=
      fingerprint_of(store.queue_root(kind), seed, [&](const Path& topic, std::int32_t of_topic) {
        sum += fingerprint_of(topic, of_topic, [&](const Path& queue, std::int32_t of_queue) {
          queues.emplace_back(queue, of_queue);
        });
      });
  runtime::for_each_in_parallel(queues.size(), store.thread_count(), [&](std::size_t n) {
    sum += fingerprint_of(queues[n].first, queues[n].second);
  });
  return sum;
}

std::int64_t fingerprint(const Store& store, bool with_derived_files) {
  std::uint64_t sum = 0;
  for (const Path& directory : store.log_directories()) sum += fingerprint_of(directory, 0);
  if (with_derived_files) {
    sum += fingerprint_of_queues(store, QueueKind::simple, 1) +
           fingerprint_of_queues(store, QueueKind::batch, 2) +
           fingerprint_of(store.index_directory(), 3) + (store.settings().index_enabled ? 1 : 0);
    if (store.has_queue_database()) {
      sum += fingerprint_of(store.queue_database_directory(), 4) +
             (store.has_rocksdb_queues() ? 2 : 4);
    }
  }
  return static_cast<std::int64_t>(sum);
}

std::int64_t take_number(std::string_view& line) {
  return parse_decimal(take_until(line, '\t')).value_or(-1);
}

}  // namespace

std::optional<CloseRecord> read_close_record(const CommitLog& log) {
  const Store& store = log.store();
  const std::string text = io::try_read_file(store.own_path(kName), kMaxBytes).text.value_or("");
  std::string_view rest = text;
  const std::string_view first = take_until(rest, '\n');
  if (first != first_line(rest)) return std::nullopt;

  CloseRecord record;
  std::string_view line = take_until(rest, '\n');
  record.ends.log_end = {take_number(line)};
  record.ends.last_store_time = take_number(line);
  record.dispatched = take_number(line) == 1;
  if (take_number(line) != fingerprint(store, record.dispatched)) return std::nullopt;
  // File times are coarse, so the end is checked as well.
  Scanner at_end(log, record.ends.log_end);
  if (find_end_of_log(log) != record.ends.log_end || at_end.next() != Scanner::Step::end) {
    return std::nullopt;
  }
  while (!rest.empty()) {
    line = take_until(rest, '\n');
    QueueKey key{std::string(take_until(line, '\t')), static_cast<std::int32_t>(take_number(line))};
    const QueueOffset next{take_number(line)};
    if (key.queue_id < 0 || next.value < 0 || next.value > kMaxQueueOffset) return std::nullopt;
    record.ends.queues[std::move(key)] = {next, line == "1" ? QueueKind::batch : QueueKind::simple};
  }
  return record;
}

void write_close_record(const Store& store, const StoreEnds& ends, bool dispatched) {
  if (store.is_reproducible()) return;
  std::string rest = fmt::format("{}\t{}\t{:d}\t{}\n", ends.log_end.value, ends.last_store_time,
                                 dispatched, fingerprint(store, dispatched));
  for (const auto& [key, end] : ends.queues) {
    rest += fmt::format("{}\t{}\t{}\t{:d}\n", key.topic, key.queue_id, end.next.value,
                        end.kind == QueueKind::batch);
  }
  // Neither atomic nor synced: half a record fails its CRC.
  const Path path = store.prepare_own_path(kName);
  io::remove_path(path);
  io::File::open_for_writing(path).write_at(0, first_line(rest) + '\n' + rest);
}

void withdraw_close_record(const Store& store) {
  if (!io::is_present(store.own_path(kName))) return;
  const Path path = store.prepare_own_path(kName);
  io::remove_path(path);
  io::sync_directory(path.parent_path());
}

}  // namespace mqstore
