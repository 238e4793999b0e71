#include "libstore/dispatch/queue_dispatcher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/runtime/pipeline.hpp"

namespace mqstore {
namespace {

// Shared by all queues. With more of them, each reads and writes in smaller pieces.
constexpr std::int64_t kReadBudgetBytes = 48 * kMiB, kMostBufferedEntries = 2'500'000;

/// A file of length 0 was being created when its writer was killed, and can simply be finished.
std::string problem_with_files(const io::FileChain& files, std::int64_t file_bytes) {
  if (!files.strays().empty()) return fmt::format("{} is no queue file", files.strays().front());
  for (const auto& link : files.links()) {
    if (link.size == file_bytes || link.size == 0) continue;
    return fmt::format("{} has {} bytes, not {}", files.path_of(link).native(), link.size,
                       file_bytes);
  }
  return {};
}

}  // namespace

QueueDispatcher::QueueDispatcher(const CommitLog& log, Treatment treatment, DispatchScope scope,
                                 Path staging)
    : store_(log.store()),
      treatment_(treatment),
      scope_(std::move(scope)),
      staging_(std::move(staging)),
      catalog_(store_),
      topics_(store_),
      shared_{RecordReader(log)},
      unsynced_(treatment == Treatment::extend && io::is_present(target_root(QueueKind::simple))
                    ? target_root(QueueKind::simple)
                    : store_.root()) {
  // Asked now, before the first file of ours could be taken for evidence.
  for (const QueueKind kind : {QueueKind::simple, QueueKind::batch}) {
    std::ignore = catalog_.file_bytes(kind);
  }
}

Path QueueDispatcher::target_root(QueueKind kind) const {
  const Path root = store_.queue_root(kind);
  return treatment_ == Treatment::rebuild ? staging_ / root.filename() : root;
}

bool QueueDispatcher::is_deleted(const std::string& topic) const {
  return topics_.is_authoritative() && topics_.find(topic) == nullptr && !needs_no_listing(topic) &&
         !catalog_.kind_of(topic);
}

std::unique_ptr<QueueState> QueueDispatcher::open(const QueueKey& key, bool is_inner_batch) {
  if (!scope_.covers(key) || (scope_.spare_deleted_topics && is_deleted(key.topic))) return nullptr;
  const TopicConfig* config = topics_.find(key.topic);
  const QueueKind kind =
      config != nullptr ? config->kind
                        : catalog_.kind_of(key.topic).value_or(is_inner_batch ? QueueKind::batch
                                                                              : QueueKind::simple);
  const std::int64_t file_bytes = catalog_.file_bytes(kind);
  const bool has_place = is_safe_directory_name(key.topic) && key.queue_id >= 0;
  const Path directory = has_place ? queue_directory(target_root(kind), key) : Path();

  ConsumeQueue existing(treatment_ == Treatment::check_rebuild ? Path() : directory, kind,
                        file_bytes);
  std::string problem = has_place ? problem_with_files(existing.files(), file_bytes)
                                  : "a record names it, but no directory can have that name";
  std::optional<QueueWriter> writer;
  if (writes(treatment_)) writer.emplace(directory, kind, file_bytes, unsynced_);
  auto state = std::make_unique<QueueState>(key, std::move(existing), std::move(writer), shared_);
  state->stop(std::move(problem));
  return state;
}

QueueState* QueueDispatcher::state_of(QueueRef queue, bool is_inner_batch) {
  if (const auto found = queues_.find(queue); found != queues_.end()) return found->second.get();
  const QueueKey key = queue.key();
  return queues_.emplace(key, open(key, is_inner_batch)).first->second.get();
}

void QueueDispatcher::offer(QueueState& state, const QueueEntry& entry) {
  if (!state.offer(entry)) return;
  ++entries_since_flush_;
  if (last_dispatched_ != entry.log_offset) ++dispatched_;
  last_dispatched_ = entry.log_offset;
  if (!first_lacking_) first_lacking_ = entry.log_offset;
}

void QueueDispatcher::dispatch(const DispatchBatch& batch) {
  shared_.read_block_bytes = std::min(64 * kKiB, kReadBudgetBytes / (std::ssize(queues_) + 1));
  router_.route(
      batch,
      [this](QueueRef queue, bool is_inner_batch) { return state_of(queue, is_inner_batch); },
      [this](QueueState& state, const DispatchBatch::QueueRequest& request) {
        if (request.entry.batch_size == 1 || state.kind() == QueueKind::batch) {
          return offer(state, request.entry);
        }
        QueueEntry single = request.entry;
        single.batch_size = 1;
        offer(state, single);
      });
  if (entries_since_flush_ >= kMostBufferedEntries) flush();
  unsynced_.sync_ahead();
}

void QueueDispatcher::flush() {
  std::vector<QueueState*> unflushed;
  for (const auto& [key, state] : queues_) {
    if (state && state->has_buffered_entries()) unflushed.push_back(state.get());
  }
  runtime::for_each_in_parallel(unflushed.size(), store_.thread_count(),
                                [&](std::size_t n) { unflushed[n]->flush(); });
  entries_since_flush_ = 0;
}

void QueueDispatcher::sync() {
  flush();
  unsynced_.sync();
}

std::int64_t QueueDispatcher::trim() {
  for (const QueueKey& key : catalog_.queues()) state_of(key, false);
  std::int64_t stale = 0;
  for (const auto& [key, state] : queues_) {
    if (state) stale += state->trim();
  }
  return stale;
}

void QueueDispatcher::swap_in_rebuilt() {
  for_each_queue([this](const QueueKey& key, const QueueState& state) {
    if (!state.has_entries() || !state.problem().empty()) return;
    const Path root = store_.queue_root(state.kind());
    if (io::make_directory(root, io::Links::follow)) unsynced_.add_directory(store_.root());
    if (io::make_directory(root / key.topic)) unsynced_.add_directory(root);
    io::swap_in(queue_directory(target_root(state.kind()), key), queue_directory(root, key));
    unsynced_.add_directory(root / key.topic);
  });
  unsynced_.sync();
}

void QueueDispatcher::for_each_queue(
    const std::function<void(const QueueKey&, const QueueState&)>& visit) const {
  for (const auto& [key, state] : queues_) {
    if (state) visit(key, *state);
  }
}

std::vector<std::string> QueueDispatcher::problems() const {
  std::vector<std::string> sentences;
  for_each_queue([&](const QueueKey& key, const QueueState& state) {
    if (state.problem().empty()) return;
    sentences.push_back(fmt::format("queue {}: {}", describe(key), state.problem()));
  });
  std::sort(sentences.begin(), sentences.end());
  return sentences;
}

std::set<std::string> QueueDispatcher::unlisted_topics() const {
  std::set<std::string> names;
  if (store_.has_rocksdb_config()) return names;
  for_each_queue([&](const QueueKey& key, const QueueState& state) {
    if (state.has_entries() && topics_.find(key.topic) == nullptr && !needs_no_listing(key.topic)) {
      names.insert(key.topic);
    }
  });
  return names;
}

}  // namespace mqstore
