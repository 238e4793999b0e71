#include "mqstore/reput.hpp"

#include <fmt/core.h>

#include <thread>

#include "formats/failure.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/dispatch/index_shape.hpp"
#include "libstore/dispatch/tail_dispatcher.hpp"
#include "libstore/session/write_session.hpp"

namespace mqstore {
namespace {

using Role = WriteSession::Role;
using namespace std::chrono_literals;

/// Ends a pass that was made with both locks held.
void conclude(WriteSession& session, const Store& store, const PassOutcome& outcome) {
  if (outcome.stale_entries > 0) {
    store.warn(fmt::format("removed {} queue entries whose records are not in the log",
                           outcome.stale_entries));
  }
  const bool mended = session.mend_tail(outcome);
  session.sync_everything();
  if (!mended && !outcome.changed_files && !has_abort_marker(store)) return;
  if (outcome.queues_level && outcome.index_level) {
    session.mark_closed(outcome.ends);
  } else if (outcome.index_level) {
    session.protect_index();
  }
}

ReputResult result_of(PassOutcome outcome) {
  return {outcome.scanned,
          outcome.dispatched,
          outcome.keys,
          std::move(outcome.queue_problems),
          {outcome.unlisted_topics.begin(), outcome.unlisted_topics.end()}};
}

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

ReputResult reput_and_follow(Store& store, const PassPlan& plan, const ReputOptions& options) {
  if (plan.scope.is_narrowed()) fail(ErrorKind::bad_input, "following takes all queues, not some");
  store.require_plain_log();
  WriteSession session(store, {Role::dispatch});
  PassOutcome first = pass_over_log(store, plan);
  const LogOffset end = first.ends.log_end;
  ReputResult result = result_of(std::move(first));
  if (!result.problems.empty()) return result;
  follow(store, end, options, result);

  // If the appender has gone too, the store can be closed, once a last pass has seen it whole.
  if (has_abort_marker(store) && session.try_take(Role::log)) {
    const PassOutcome last = pass_over_log(store, {Treatment::extend, Treatment::extend});
    result.dispatched += last.dispatched;
    result.keys += last.keys;
    conclude(session, store, last);
  } else {
    session.sync_everything();
  }
  return result;
}

/// The files cannot record every shape, and later runs must find it.
void remember_geometry(Store& store, IndexGeometry geometry) {
  store.settings().index_slots = geometry.slots;
  store.settings().index_entries = geometry.entries;
  store.save_settings();
}

}  // namespace

ReputResult reput(const std::filesystem::path& path, const ReputOptions& options,
                  const StoreOptions& store_options) {
  Store store(path, store_options, options.dry_run ? Store::Access::read : Store::Access::write);
  store.require_file_queues();
  PassPlan plan{options.rebuild ? Treatment::rebuild : Treatment::extend,
                Treatment::extend,
                {options.topic, options.queue_id}};
  if (plan.scope.is_narrowed()) plan.index = Treatment::skip;
  if (options.dry_run) {
    plan.queues = options.rebuild ? Treatment::check_rebuild : Treatment::check;
    if (plan.index != Treatment::skip) plan.index = Treatment::check;
    return result_of(pass_over_log(store, plan));
  }
  if (options.keep_following) return reput_and_follow(store, plan, options);

  WriteSession session(store, {Role::log, Role::dispatch});
  PassOutcome outcome = pass_over_log(store, plan);
  conclude(session, store, outcome);
  return result_of(std::move(outcome));
}

RebuildIndexResult rebuild_index(const std::filesystem::path& path, const IndexShape& shape,
                                 const StoreOptions& store_options) {
  Store store(path, store_options, Store::Access::write);
  const PassPlan plan{store.has_rocksdb_queues() ? Treatment::skip : Treatment::check,
                      Treatment::rebuild,
                      {.spare_deleted_topics = true},
                      geometry_of(shape)};
  WriteSession session(store, {Role::log, Role::dispatch});
  PassOutcome outcome = pass_over_log(store, plan);
  if (plan.new_geometry) remember_geometry(store, *plan.new_geometry);
  outcome.stale_entries = 0;  // The queues were only checked.
  conclude(session, store, outcome);
  return {outcome.scanned, outcome.keys, std::ssize(KeyIndex(store).files())};
}

}  // namespace mqstore
