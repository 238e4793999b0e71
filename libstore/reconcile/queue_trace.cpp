#include "libstore/reconcile/queue_trace.hpp"

#include <algorithm>
#include <utility>

#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"

namespace mqstore::check {
namespace {

constexpr std::int64_t kCursorBudgetBytes = 64 * kMiB;
constexpr std::size_t kMostBreaks = 500'000;

}  // namespace

QueueTracer::QueueTracer(const Store& store, const TopicTable& topics)
    : topics_(topics),
      catalog_(store),
      has_ext_files_(io::is_present(store.root() / "consumequeue_ext")) {
  for (auto& [key, files] : catalog_.open_all()) add_trace(std::move(key), std::move(files), true);
  on_disk_ = traces_.size();
  for (QueueTrace& trace : traces_) trace.cursor.limit_block(block_bytes());
}

std::int64_t QueueTracer::block_bytes() const {
  return std::min(64 * kKiB, kCursorBudgetBytes / static_cast<std::int64_t>(on_disk_ + 1));
}

QueueTrace& QueueTracer::add_trace(QueueKey key, ConsumeQueue files, bool has_directory) {
  QueueTrace& trace = traces_.emplace_back(key, std::move(files), has_directory);
  trace.tags_vary = key.topic == topic_name::kSchedule;
  by_key_.emplace(std::move(key), &trace);
  return trace;
}

QueueTrace& QueueTracer::trace_of(QueueRef queue, bool is_batch) {
  if (const auto found = by_key_.find(queue); found != by_key_.end()) return *found->second;
  const TopicConfig* listed = topics_.find(queue.topic);
  const QueueKind by_record = is_batch ? QueueKind::batch : QueueKind::simple;
  const QueueKind kind =
      catalog_.kind_of(queue.topic).value_or(listed != nullptr ? listed->kind : by_record);
  // A queue that a live broker has made since we looked must not be ahead of our view of the log.
  return add_trace(queue.key(), ConsumeQueue({}, kind, catalog_.file_bytes(kind)), false);
}

void QueueTracer::rewind() {
  for (; traces_.size() > on_disk_; traces_.pop_back()) by_key_.erase(traces_.back().key);
  for (QueueTrace& trace : traces_) trace.runs.clear();
  router_ = {};
  runs_ = 0;
}

[[gnu::noinline]] void QueueTracer::start_run(QueueTrace& trace, const Claim& claim) {
  if (++runs_ > traces_.size() + kMostBreaks) {
    fail(ErrorKind::unsupported,
         "the queue offsets in the log break off more than {} times, which is beyond checking; "
         "'mqstore dump' still reads it",
         kMostBreaks);
  }
  trace.runs.push_back({.first = claim});
  trace.next_slot = trace.files.slot_of(claim.offset);
}

void QueueTracer::add(const DispatchBatch& batch) {
  LogOffset previous{-1};
  router_.route(
      batch, [this](QueueRef queue, bool is_batch) { return &trace_of(queue, is_batch); },
      [&](QueueTrace& trace, const DispatchBatch::QueueRequest& request) {
        const LogOffset record = request.entry.log_offset;
        follow(trace, request.entry, std::exchange(previous, record) == record);
      });
}

void QueueTracer::follow(QueueTrace& trace, const QueueEntry& expected, bool fanned_out) {
  const bool in_batch_queue = trace.files.kind() == QueueKind::batch;

  // One below and one above what is possible stand for all that is not, and cannot overflow.
  const QueueOffset offset{
      std::clamp<std::int64_t>(expected.queue_offset.value, -1, kMaxQueueOffset)};
  Claim claim{expected.log_offset, offset, false, fanned_out};
  if (trace.runs.empty() || trace.runs.back().end != offset) start_run(trace, claim);

  Run& run = trace.runs.back();
  const std::int64_t slot = trace.next_slot++;
  if (slot >= trace.files.end_slot()) {
    if (run.missing++ == 0) run.first_missing = claim;
  } else {
    const QueueEntry found = trace.cursor.at(slot);
    claim.confirmed = found.log_offset == expected.log_offset && found.size == expected.size;
    const bool tags_agree = found.tags_code == expected.tags_code || trusts_tags_code(trace, found);
    const bool batch_agrees = !in_batch_queue || (found.queue_offset == offset &&
                                                  found.batch_size == expected.batch_size);
    if (!claim.confirmed || !tags_agree || !batch_agrees) {
      if (run.wrong++ == 0) run.first_wrong = claim;
      run.last_wrong = claim;
    }
  }
  if (run.records++ == 0) run.first = claim;
  run.last = claim;
  run.any_confirmed |= claim.confirmed;
  run.end = offset + (in_batch_queue ? expected.batch_size : 1);
}

}  // namespace mqstore::check
