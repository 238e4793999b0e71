#include "libstore/write/opening.hpp"
#include "libstore/config/epochs.hpp"

#include "formats/failure.hpp"
#include "formats/host.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/recognise.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/queue/queue_database.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kSmallestSegmentBytes = 256;
constexpr std::int64_t kQueueEntryBytes = entry_bytes(QueueKind::simple);

void check_range(std::string_view what, std::optional<std::int64_t> value, std::int64_t min,
                 std::int64_t max) {
  if (!value || (*value >= min && *value <= max)) return;
  fail(ErrorKind::bad_input, "{} must be from {} to {}, not {}", what, min, max, *value);
}

void check_agrees(std::string_view what, std::optional<std::int64_t> asked, std::int64_t found) {
  if (!asked || *asked == found) return;
  fail(ErrorKind::bad_input,
       "the store's {} is {}, not {}; that can be chosen only for a new store, so leave it out",
       what, found, *asked);
}

void create(Store& store, const WriterOptions& options) {
  Settings& settings = store.settings();
  if (options.segment_bytes) settings.segment_bytes = options.segment_bytes;
  if (const auto entries = options.queue_file_entries) {
    settings.queue_file_bytes = *entries * kQueueEntryBytes;
    settings.batch_queue_file_bytes = *entries * entry_bytes(QueueKind::batch);
  }
  const IndexGeometry geometry =
      geometry_of(options.index).value_or(KeyIndex(store).require_geometry());
  check_geometry(geometry);
  settings.segment_bytes = settings.segment_bytes.value_or(Settings::kDefaultSegmentBytes);
  settings.queue_file_bytes = QueueCatalog(store).file_bytes(QueueKind::simple);
  settings.index_slots = geometry.slots;
  settings.index_entries = geometry.entries;
  io::replace_file(store.prepare_own_path("broker.conf"), print_settings(store.root(), settings),
                   store.own_path("broker.conf.tmp"));
  // Once there is a log directory, later runs take the store for finished.
  io::sync_ancestors(store.root());
  io::sync_directory(store.root());
  for (const Path& directory : settings.log_directories) io::make_directories(directory);
}

void warn_if_replica(const Store& store) {
  const StoreRole role = role_of(store);
  if (role == StoreRole::slave) {
    store.warn(
        "this is a slave's store (brokerRole=SLAVE). Its master will not have these messages, and "
        "the slave would then resume inside a record and stop dispatching. Append to the master's "
        "store instead; 'mqstore resync' makes a slave follow again");
  } else if (role == StoreRole::controlled) {
    store.warn(
        "this is a replica in controller mode. Appending confirms its whole log, and adds to its "
        "last epoch. Unless it is the next master, it cuts these messages to follow the master, or "
        "differs from the master without any warning. Send them to the running group instead");
  }
}

}  // namespace

void check_file_sizes(std::optional<std::int64_t> segment_bytes,
                      std::optional<std::int64_t> queue_file_entries) {
  check_range("the segment size", segment_bytes, kSmallestSegmentBytes, INT32_MAX);
  check_range("the entries in a queue file", queue_file_entries, 1,
              INT32_MAX / entry_bytes(QueueKind::batch));
}

Store store_for_appending(const Path& path, const WriterOptions& options,
                          const StoreOptions& store_options) {
  check_file_sizes(options.segment_bytes, options.queue_file_entries);
  check_range("the number of queues", options.queues, 1, kMaxQueues);
  std::ignore = geometry_of(options.index);
  std::ignore = Host::parse(options.store_host);

  Store store(path, store_options, Store::Access::create);
  store.require_plain_log();
  require_readable_queues(store);
  store.require_known_config();
  warn_if_replica(store);
  return store;
}

bool create_or_check_shape(Store& store, const WriterOptions& options) {
  // Another process may have made the store while we waited for the lock.
  store.reload_settings();
  if (is_vacant(store.root())) {
    create(store, options);
    return true;
  }

  TopicTable(store).file().require_readable();
  const CommitLog log(store);
  for (const std::string& stray : log.strays()) {
    store.warn(fmt::format("{} is not a CommitLog segment, and will prevent a broker from starting",
                           stray));
  }
  check_agrees("segment size", options.segment_bytes, log.segment_bytes());
  check_agrees("number of entries in a queue file", options.queue_file_entries,
               QueueCatalog(store).file_bytes(QueueKind::simple) / kQueueEntryBytes);
  if (options.index.slots || options.index.entries) {
    const IndexGeometry found = KeyIndex(store).require_geometry();
    check_agrees("number of index slots", options.index.slots, found.slots);
    check_agrees("number of index entries", options.index.entries, found.entries);
  }
  return false;
}

CaughtUp recover(Store& store, WriteSession& session, bool dispatch) {
  using Role = WriteSession::Role;
  session.finish_own_interrupted();
  CaughtUp opened;
  if (auto record = read_close_record(CommitLog(store));
      record && (record->dispatched || !dispatch)) {
    // If dispatch was left undone, the checkpoint already says from where.
    opened = {record->ends, record->ends.log_end};
  } else {
    // New records must not appear under old entries. A follower, if there is one, has seen to that.
    const bool borrows_lock = !dispatch && session.try_take(Role::dispatch);
    opened = catch_up(store, &session, {.dispatches = dispatch, .will_append = true});
    if (borrows_lock) session.give_up(Role::dispatch);
    for (const std::string& problem : opened.result.problems) store.warn(problem);
  }
  const ConfigFile topics(store, kTopicsFile);
  if (topics.source() == ConfigFile::Source::backup &&
      (topics.is_in_database() || io::is_present(topics.path()))) {
    session.write_config(
        {{std::string(kTopicsFile), topics.print()}},
        fmt::format("restore topics.json from {}", backup_name(topics.is_in_database())));
  }
  session.give_up(Role::journal);
  return opened;
}

}  // namespace mqstore
