#include "libstore/write/opening.hpp"

#include "formats/failure.hpp"
#include "formats/host.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/dispatch/index_shape.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/recognise.hpp"
#include "libstore/session/close_record.hpp"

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
  store.save_settings();
  // Once there is a log directory, later runs take the store for finished.
  io::sync_ancestors(store.root());
  io::sync_directory(store.root());
  for (const Path& directory : settings.log_directories) io::make_directories(directory);
}

/// What a broker would do at its start, but without its blind spots.
Opened recover_from_log(Store& store, WriteSession& session, bool dispatch) {
  const DispatchScope scope{.spare_deleted_topics = true};
  PassOutcome outcome = pass_over_log(
      store, {Treatment::check, dispatch ? Treatment::check : Treatment::skip, scope});
  if (!outcome.queue_problems.empty()) refuse_damage(outcome.queue_problems.front(), store);
  if (outcome.stale_entries > 0 && !outcome.torn_tail && !has_abort_marker(store)) {
    refuse_damage(fmt::format("the store was closed cleanly, yet {} queue entries point at records "
                              "that are not in the log",
                              outcome.stale_entries),
                  store);
  }

  if (dispatch && !(outcome.queues_level && outcome.index_level)) {
    outcome = pass_over_log(store, {Treatment::extend, Treatment::extend, scope});
  } else if (dispatch ||
             (outcome.stale_entries > 0 && session.try_take(WriteSession::Role::dispatch))) {
    // New records must not appear under old entries. A follower, if there is one, has done this.
    const CommitLog log(store);
    QueueDispatcher queues(log, Treatment::extend);
    queues.trim();
    queues.sync();
    if (!dispatch) session.give_up(WriteSession::Role::dispatch);
  }
  session.mend_tail(outcome);
  session.sync_everything();
  const LogOffset end = outcome.ends.log_end;
  return {std::move(outcome.ends), dispatch ? end : outcome.first_lacking.value_or(end)};
}

}  // namespace

Store store_for_appending(const Path& path, const WriterOptions& options,
                          const StoreOptions& store_options) {
  check_range("the segment size", options.segment_bytes, kSmallestSegmentBytes, INT32_MAX);
  check_range("the entries in a queue file", options.queue_file_entries, 1,
              INT32_MAX / entry_bytes(QueueKind::batch));
  check_range("the number of queues", options.queues, 1, TopicTable::kMaxQueues);
  std::ignore = geometry_of(options.index);
  std::ignore = Host::parse(options.store_host);

  Store store(path, store_options, Store::Access::create);
  store.require_plain_log();
  store.require_file_queues();
  store.require_file_config();
  if (store.is_new()) io::make_directories(store.root());
  return store;
}

void create_or_check_shape(Store& store, const WriterOptions& options) {
  // Another process may have made the store while we waited for the lock.
  store.settings() = load_settings(store.root(), store.options().broker_conf);
  if (is_vacant(store.root())) return create(store, options);

  TopicTable(store).file().require_readable();
  const CommitLog log(store);
  for (const std::string& stray : log.strays()) {
    store.warn(fmt::format("{} is no segment, and will keep a broker from starting", stray));
  }
  check_agrees("segment size", options.segment_bytes, log.segment_bytes());
  check_agrees("number of entries in a queue file", options.queue_file_entries,
               QueueCatalog(store).file_bytes(QueueKind::simple) / kQueueEntryBytes);
  if (options.index.slots || options.index.entries) {
    const IndexGeometry found = KeyIndex(store).require_geometry();
    check_agrees("number of index slots", options.index.slots, found.slots);
    check_agrees("number of index entries", options.index.entries, found.entries);
  }
}

Opened recover(Store& store, WriteSession& session, bool dispatch) {
  auto record = read_close_record(CommitLog(store));
  if (!record || (dispatch && !record->dispatched))
    return recover_from_log(store, session, dispatch);
  // If dispatch was left undone, the checkpoint already says from where.
  const LogOffset end = record->ends.log_end;
  return {std::move(record->ends), end};
}

}  // namespace mqstore
