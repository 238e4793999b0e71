#include "libstore/inspect/census.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "libstore/consume/recovered_queue.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/search.hpp"

namespace mqstore {
namespace {

constexpr int kSamples = 128;
constexpr std::int64_t kTailBytes = 256 * kKiB;
/// Queue entries read for an estimate of bytes: in all, in each queue at least, and in one run.
constexpr std::int64_t kEntryBudget = 200'000, kLeastEntries = 256, kRunEntries = 128;

}  // namespace

Census::Census(const CommitLog& log, Effort effort)
    : log_(log), log_end_(find_end_of_log(log)), damage_(log) {
  const Store& store = log.store();
  if (has_file_queues(store)) read_queue_files();
  trusts_queues_ = effort == Effort::quick && log_end_ - log.start() > kSmallLogBytes &&
                   !has_crashed(store) && agrees_with_samples();
  for (auto& [key, queue] : queues_) {
    add_bytes(queue, trusts_queues_ ? std::max(kEntryBudget / std::ssize(queues_), kLeastEntries)
                                    : INT64_MAX);
  }
  for_each_undispatched([this](const RecordView& record) {
    if (!record.is_queued()) {
      unqueued_ += record.is_from_repair() ? 0 : 1;
      return true;
    }
    add_from_log({record.topic(), record.queue_id()}, record.queue_offset(), record);
    if (record.properties().find(property::kMultiOffsets) == std::string_view::npos) return true;
    for_each_fan_out(record, DispatchProperties(record.properties()),
                     [&](std::string_view topic, std::int32_t id, QueueOffset offset) {
                       if (is_lmq(topic)) add_from_log({topic, id}, offset, record);
                     });
    return true;
  });
}

void Census::read_queue_files() {
  for (auto& [key, opened] : QueueCatalog(log_.store()).open_all()) {
    Queue& queue = queues_[key];
    const ConsumeQueue& files = queue.files.emplace(std::move(opened));
    // A broker's recovery cuts off the entries that point past the log.
    std::int64_t end = files.end_slot();
    QueueEntry last = files.entry(end - 1);
    if (last.log_offset >= log_end_)
      last = files.entry((end = files.first_slot_from(log_end_)) - 1);
    const std::int64_t first = std::min(files.first_slot_from(log_.start()), end);
    queue.range = queue.range_in_files = {files.offset_of(first), files.offset_of(end)};
    queue.messages = end - first;
    if (first == end) continue;
    queue.first_in_files = files.entry(first).log_offset;
    queue.end_in_files = std::min(last.log_offset, log_end_) + last.size;
    dispatched_until_ = std::max(dispatched_until_, queue.end_in_files);
  }
}

bool Census::agrees_with(LogRange sample) const {
  Scanner scanner(log_, sample.from, std::min(sample.until, dispatched_until_));
  while (scanner.next() == Scanner::Step::record) {
    const RecordView& record = scanner.record();
    const auto [min, max] = queue({record.topic(), record.queue_id()}).range;
    if (!record.is_queued() || record.queue_offset() < min || record.queue_offset() >= max)
      return false;
  }
  return true;
}

bool Census::agrees_with_samples() const {
  for (const Probe& sample : probe_evenly(log_, kSamples)) {
    if (!agrees_with({sample.position, sample.position + 1})) return false;
  }
  // A queue that lags shows most surely at the end. Beside a writer, some always seem to.
  const std::optional<Probe> tail = probe(log_, dispatched_until_ - kTailBytes);
  return !tail || log_.store().is_live() || agrees_with({tail->position});
}

void Census::add_bytes(Queue& queue, std::int64_t most_entries) {
  if (!queue.files || queue.messages == 0) return;
  const bool samples = queue.messages > most_entries;
  const std::int64_t runs = samples ? most_entries / kRunEntries : 1;
  const std::int64_t length = samples ? kRunEntries : queue.messages;
  const std::int64_t first = queue.files->slot_of(queue.range.min);
  QueueCursor cursor(*queue.files, std::min(length * entry_bytes(queue.files->kind()), 64 * kKiB));
  for (std::int64_t run = 0; run < runs; ++run) {
    const std::int64_t start = first + queue.messages / runs * run;
    for (std::int64_t slot = start; slot < start + length; ++slot) {
      const QueueEntry entry = cursor.at(slot);
      if (!entry.is_written()) slot = queue.files->next_slot_in_files(slot + 1) - 1;
      if (entry.is_written() && !entry.is_blank()) queue.bytes += entry.size;
    }
  }
  if (!samples) return;
  const double mean = static_cast<double>(queue.bytes) / static_cast<double>(runs * length);
  queue.bytes = static_cast<std::int64_t>(std::min(mean * static_cast<double>(queue.messages),
                                                   static_cast<double>(log_end_ - log_.start())));
  estimated_ = true;
}

// Only a record outside the files' stretch of the log extends the queue. One from before a topic
// was deleted and made again does not, though its offset may be higher.
void Census::add_from_log(QueueRef key, QueueOffset offset, const RecordView& record) {
  if (offset.value < 0 || offset.value > kMaxQueueOffset) return;
  auto found = queues_.find(key);
  Queue& queue = found != queues_.end() ? found->second : queues_[key.key()];
  const bool is_newer = record.log_offset() >= queue.end_in_files;
  const bool is_older =
      record.log_offset() < queue.first_in_files && offset < queue.range_in_files.min;
  if (!is_newer && !is_older) return;
  if (queue.messages == 0 || offset < queue.range.min) queue.range.min = offset;
  if (is_newer) {
    const bool is_batch = (record.sys_flag() & sys_flag::kInnerBatch) != 0;
    const std::int32_t taken =
        is_batch ? offsets_taken(record.sys_flag(), DispatchProperties(record.properties())) : 1;
    queue.range.max = std::max(queue.range.max, offset + taken);
  }
  ++queue.messages;
  ++queue.undispatched;
  queue.bytes += record.size();
}

const Census::Queue& Census::queue(QueueRef key) const {
  static const Queue kEmpty;
  const auto found = queues_.find(key);
  return found == queues_.end() ? kEmpty : found->second;
}

void Census::for_each_undispatched(const std::function<bool(const RecordView&)>& visit) {
  Search search(log_, {.include_repairs = true}, {}, damage_);
  if (trusts_queues_) {
    search.start_at(std::min(dispatched_until_, log_end_));
  } else {
    search.pass_over_queued();
  }
  search.for_each([&](const Match& match) {
    return match.record().log_offset() < log_end_ && visit(match.record());
  });
}

}  // namespace mqstore
