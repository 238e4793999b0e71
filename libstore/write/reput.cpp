#include "mqstore/reput.hpp"

#include <thread>

#include "formats/failure.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/dispatch/tail_dispatcher.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/write/catch_up.hpp"

namespace mqstore {
namespace {

using namespace std::chrono_literals;

void follow(const Store& store, LogOffset from, const ReputOptions& options, ReputResult& result) {
  TailDispatcher tail(store, from);
  auto flushed_at = std::chrono::steady_clock::now();
  LogOffset flushed = from;
  while (options.keep_following()) {
    const bool busy = tail.advance();
    if (tail.position() != flushed &&
        (!busy || std::chrono::steady_clock::now() - flushed_at > 1s)) {
      tail.flush();
      flushed = tail.position();
      flushed_at = std::chrono::steady_clock::now();
    }
    if (!busy) std::this_thread::sleep_for(20ms);
  }
  tail.sync();
  result.scanned += tail.scanned();
  result.dispatched += tail.dispatched();
  result.keys += tail.keys();
}

/// A follower leaves the log's lock to the appender, unless there is a crash to finish.
CaughtUp catch_up_to_follow(Store& store, WriteSession& session, const CatchUpJob& job) {
  try {
    return catch_up(store, &session, job);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged || !session.try_take(WriteSession::Role::log)) throw;
  }
  CaughtUp outcome = catch_up(store, &session, job);
  session.give_up(WriteSession::Role::log);
  return outcome;
}

ReputResult reput_and_follow(Store& store, const ReputOptions& options) {
  if (options.topic || options.queue_id) {
    fail(ErrorKind::bad_input, "following works only on all queues, not on selected ones");
  }
  store.require_plain_log();
  WriteSession session(store, {WriteSession::Role::dispatch});
  CaughtUp first = catch_up_to_follow(store, session, {options});
  ReputResult& result = first.result;
  if (!result.problems.empty()) return result;
  follow(store, first.ends.log_end, options, result);

  // If the appender has gone too, the store can be closed, once a last pass has seen it whole.
  if (has_abort_marker(store) && session.try_take(WriteSession::Role::log)) {
    const ReputResult last = catch_up(store, &session, {}).result;
    result.dispatched += last.dispatched;
    result.keys += last.keys;
  } else {
    session.sync_everything();
  }
  return result;
}

}  // namespace

ReputResult reput(const std::filesystem::path& path, const ReputOptions& options,
                  const StoreOptions& store_options) {
  Store store(path, store_options, options.dry_run ? Store::Access::read : Store::Access::write);
  require_readable_queues(store);
  if (options.keep_following && !options.dry_run) return reput_and_follow(store, options);
  std::optional<WriteSession> session;
  if (!options.dry_run) {
    session.emplace(store, std::initializer_list<WriteSession::Role>{WriteSession::Role::log,
                                                                     WriteSession::Role::dispatch});
  }
  ReputResult result = catch_up(store, session ? &*session : nullptr, {options}).result;
  if (options.topic && result.dispatched == 0) warn_if_unknown_topic(store, *options.topic);
  return result;
}

RebuildIndexResult rebuild_index(const std::filesystem::path& path, const IndexShape& shape,
                                 const StoreOptions& store_options) {
  Store store(path, store_options, Store::Access::write);
  const CatchUpJob job{.rebuilds_index = true, .new_geometry = geometry_of(shape)};
  WriteSession session(store, {WriteSession::Role::log, WriteSession::Role::dispatch});
  const ReputResult result = catch_up(store, &session, job).result;
  for (const std::string& problem : result.problems) store.warn(problem);
  return {result.scanned, result.keys, std::ssize(KeyIndex(store).files())};
}

}  // namespace mqstore
