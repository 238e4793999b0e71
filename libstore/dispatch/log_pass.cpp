#include "libstore/dispatch/log_pass.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/parallel_scan.hpp"

namespace mqstore {
namespace {

/// STORE/mqstore/rebuild/ for as long as this lives. Whatever a killed run left there is useless.
class Staging {
 public:
  explicit Staging(const Store& store) : path_(store.prepare_own_path("rebuild")) {
    io::remove_path(path_);
    io::make_directory(path_);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    try {
      io::remove_path(path_);
    } catch (const Error&) {  // The next rebuild removes it.
    }
  }
  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

void check_segments(const CommitLog& log) {
  const Store& store = log.store();
  for (const Segment& segment : log.segments()) {
    const std::int64_t expected = segment.end - segment.start;
    if (segment.file_bytes == expected || segment.file_bytes == 0) continue;
    refuse_damage(
        fmt::format("{} has {} bytes, not {}", segment.path.native(), segment.file_bytes, expected),
        store);
  }
  if (!log.segments().empty() || store.has_rocksdb_queues()) return;
  const QueueCatalog catalog(store);
  for (const QueueKey& key : catalog.queues()) {
    if (catalog.open(key).max_offset().value == 0) continue;
    fail(ErrorKind::damaged,
         "{} has queues but no log. If the log lies elsewhere, pass the broker's conf with -c; if "
         "it is lost, see 'mqstore repair'",
         store.root().native());
  }
}

/// A writer may cut the end of the log only if a crash tore it.
void check_end(const CommitLog& log) {
  const Store& store = log.store();
  RecordReader records(log);
  for (const Segment& segment : log.segments()) {
    if (records.at(segment.start) != nullptr || records.defect() != Defect::wrong_offset) continue;
    refuse_damage(fmt::format("{} holds records of another segment", segment.path.native()), store);
  }
  if (store.is_live()) return;
  const bool crashed = has_abort_marker(store);
  const LogOffset end = find_end_of_log(log);
  if (Scanner tail(log, end); !crashed && tail.next() == Scanner::Step::damage) {
    refuse_damage("the store was closed cleanly, yet it has a " + describe(tail.damage(), log),
                  store);
  }
  if (store.has_rocksdb_queues()) return;
  for (const auto& [key, queue] : QueueCatalog(store).open_all()) {
    const QueueEntry last = queue.entry(queue.end_slot() - 1);
    if (!last.is_written() || last.log_offset < end) continue;
    if (crashed && log.segment_at_or_after(last.log_offset) != nullptr) continue;
    refuse_damage(fmt::format("queue {} points at log offset {}, but the log ends at {}",
                              describe(key), last.log_offset.value, end.value),
                  store);
  }
}

class Pass {
 public:
  Pass(const Store& store, const PassPlan& plan) : store_(store), plan_(plan), log_(store) {
    check_segments(log_);
    check_end(log_);
    const bool rebuilds = plan.queues == Treatment::rebuild || plan.index == Treatment::rebuild;
    if (rebuilds) staging_.emplace(store);
    if (plan.queues != Treatment::skip) {
      dispatchers_.push_back(
          &queues_.emplace(log_, plan.queues, plan.scope, staging_ ? staging_->path() : Path()));
    }
    if (plan.index == Treatment::rebuild) {
      const auto geometry =
          plan.new_geometry ? *plan.new_geometry : KeyIndex(store).require_geometry();
      io::make_directory(staged_index());
      dispatchers_.push_back(&index_.emplace(store, staged_index(), geometry));
    } else if (plan.index != Treatment::skip && store.settings().index_enabled) {
      dispatchers_.push_back(&index_.emplace(store, plan.index));
    }
  }

  PassOutcome run() {
    scan();
    if (queues_) finish_queues();
    outcome_.index_level = plan_.index != Treatment::skip;
    if (index_) finish_index(*index_);
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] Path staged_index() const { return staging_.value().path() / "index"; }

  void scan() {
    const DispatchBatch::Rules rules(store_);
    std::optional<Damage> damage;
    const LogOffset committed = committed_end(store_);
    outcome_.ends.log_end = parallel_scan<DispatchBatch>(
        log_, {log_.start(), committed},
        [&](Scanner& scanner, DispatchBatch& batch) { batch.fill(scanner, rules); },
        [&](const DispatchBatch& batch) {
          for (Dispatcher* dispatcher : dispatchers_) dispatcher->dispatch(batch);
          const auto records = batch.index_requests();
          outcome_.scanned += std::ssize(records);
          if (!records.empty()) outcome_.ends.last_store_time = records.back().stored;
          damage = batch.damage();
          return !damage;
        });
    if (damage && !damage->is_torn_tail) {
      for (Dispatcher* dispatcher : dispatchers_) dispatcher->flush();
      refuse_damage(describe(*damage, log_), store_);
    }
    outcome_.torn_tail = damage;
    has_uncommitted_ =
        committed != kNoLimit && Scanner(log_, committed).next() == Scanner::Step::record;
    if (has_uncommitted_) {
      store_.warn(
          "the DLedger log goes on past its committed index; the broker dispatches the rest");
    }
  }

  void finish_queues() {
    QueueDispatcher* queues = &queues_.value();
    if (plan_.queues != Treatment::rebuild) outcome_.stale_entries = queues->trim();
    queues->sync();
    outcome_.dispatched = queues->dispatched();
    outcome_.first_lacking = queues->first_lacking();
    outcome_.queue_problems = queues->problems();
    outcome_.unlisted_topics = queues->unlisted_topics();
    if (plan_.queues == Treatment::rebuild) {
      queues->swap_in_rebuilt();
      // Queues without a record in the log were not rebuilt; they keep their expired entries.
      queues = &queues_.emplace(log_, Treatment::extend, plan_.scope);
      outcome_.stale_entries = queues->trim();
      queues->sync();
      if (outcome_.queue_problems.empty()) outcome_.queue_problems = queues->problems();
    }
    queues->for_each_queue([this](const QueueKey& key, const QueueState& state) {
      outcome_.ends.queues[key] = {state.next_offset(), state.kind()};
    });
    const bool lacked = outcome_.dispatched > 0 || outcome_.stale_entries > 0;
    const bool wrote = writes(plan_.queues);
    outcome_.changed_files = wrote && lacked;
    outcome_.queues_level = (wrote || !lacked) && outcome_.queue_problems.empty() &&
                            !plan_.scope.is_narrowed() && !has_uncommitted_;
  }

  void finish_index(IndexDispatcher& index) {
    index.finish(has_uncommitted_ ? find_end_of_log(log_) : outcome_.ends.log_end);
    index.sync();
    outcome_.keys = index.keys();
    outcome_.index_needed_rebuild = index.needs_rebuild();
    const bool wrote = writes(plan_.index);
    outcome_.index_level = !index.needs_rebuild() && (wrote || index.keys() == 0);
    if (plan_.index == Treatment::rebuild) {
      const Path target = io::through_link(store_.index_directory());  // A link stays one.
      io::swap_in(staged_index(), target);
      io::sync_directory(std::filesystem::absolute(target).parent_path());
    }
    outcome_.changed_files |= plan_.index == Treatment::rebuild || (wrote && index.keys() > 0);
  }

  const Store& store_;
  const PassPlan& plan_;
  CommitLog log_;
  std::optional<Staging> staging_;
  std::optional<QueueDispatcher> queues_;
  std::optional<IndexDispatcher> index_;
  std::vector<Dispatcher*> dispatchers_;
  bool has_uncommitted_ = false;
  PassOutcome outcome_;
};

}  // namespace

PassOutcome pass_over_log(const Store& store, const PassPlan& plan) {
  PassOutcome outcome = Pass(store, plan).run();
  if (plan.index == Treatment::extend && outcome.index_needed_rebuild) {
    outcome.keys = Pass(store, {.index = Treatment::rebuild}).run().keys;
    outcome.index_level = outcome.changed_files = true;
  }
  return outcome;
}

void refuse_damage(const std::string& what, const Store& store) {
  fail(ErrorKind::damaged, "{}. The log was left as it is; run 'mqstore repair {}' first", what,
       store.root().native());
}

}  // namespace mqstore
