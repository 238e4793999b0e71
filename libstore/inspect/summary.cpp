#include "mqstore/summary.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/inspect/group_offsets.hpp"
#include "libstore/inspect/log_needs.hpp"
#include "libstore/io/attributes.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_database.hpp"

namespace mqstore {
namespace {

constexpr int kTrafficPeriods = 48, kTrafficSamples = 480;

std::vector<std::string> layout_of(const Store& store, const StoreSummary& summary) {
  std::vector<std::string> words;
  const auto add_if = [&](bool holds, const char* word) {
    if (holds) words.emplace_back(word);
  };
  const auto is_used = [&](const char* directory) {
    return !io::list_directory(store.root() / directory, store.read_errors()).empty();
  };
  add_if(store.dledger_directory().has_value(), "dledger");
  add_if(store.log_directories().size() > 1, "multi-path");
  add_if(store.has_rocksdb_queues(), "rocksdb-queues");
  add_if(store.settings().writes_queues_twice, "double-write");
  add_if(!why_queues_are_unreadable(store).empty(), "rocksdb-unreadable");
  add_if(store.has_rocksdb_config(), "rocksdb-config");
  add_if(is_used("batchconsumequeue"), "batch-queues");
  add_if(is_used("consumequeue_ext"), "queue-ext");
  add_if(std::any_of(summary.queues.begin(), summary.queues.end(),
                     [](const QueueSummary& one) { return is_lmq(one.queue.topic); }),
         "light-queues");
  add_if(is_used("compaction/compactionLog"), "compaction");
  add_if(is_used("timerlog"), "timer-wheel");
  return words;
}

// Samples lie equally far apart in the log, so each stands for as many bytes as any other.
void add_times(const CommitLog& log, StoreSummary& summary) {
  std::vector<Probe> samples = probe_evenly(log, kTrafficSamples);
  const std::optional<Probe> last = probe_last(log);
  if (samples.empty() || !last) return;
  samples.push_back(*last);
  const auto [first, latest] =
      std::minmax_element(samples.begin(), samples.end(),
                          [](const Probe& a, const Probe& b) { return a.time < b.time; });
  summary.first_time = first->time;
  summary.last_time = latest->time;
  summary.traffic.resize(kTrafficPeriods);
  const auto since_first = [origin = static_cast<double>(first->time)](Timestamp time) {
    return static_cast<double>(time) - origin;
  };
  const double span = since_first(latest->time) + 1;
  for (const Probe& sample : samples) {
    const int period = static_cast<int>(since_first(sample.time) / span * kTrafficPeriods);
    summary.traffic[std::min(period, kTrafficPeriods - 1)] +=
        (summary.log_end - summary.log_start) / std::ssize(samples);
  }
}

bool has_index_keys(const RecordView& record) {
  const DispatchProperties properties(record.properties());
  return !record.is_rollback() && (!properties.unique_key.empty() || !properties.keys.empty());
}

bool finds_index_keys(Scanner& scanner, std::int64_t most_steps) {
  for (; most_steps > 0; --most_steps) {
    const Scanner::Step step = scanner.next();
    if (step == Scanner::Step::end) break;
    if (step == Scanner::Step::record && has_index_keys(scanner.record())) return true;
  }
  return false;
}

/// Records without keys get no index entry, so they are no gap in the index. It reads the first and
/// the last MiB of the gap, and samples between them.
std::int64_t unindexed_bytes(const CommitLog& log, LogRange gap) {
  constexpr std::int64_t kSamples = 64, kRecordsPerSample = 16;
  if (gap.from >= gap.until) return 0;
  const LogOffset head_end = std::min(gap.until, gap.from + kMiB);
  const LogOffset tail_start = std::max(head_end, gap.until - kMiB);
  const auto has_keys = [&log](LogOffset from, LogOffset until, std::int64_t most_steps) {
    if (from >= until) return false;
    Scanner scanner(log, from, until);
    return scanner.seek() && finds_index_keys(scanner, most_steps);
  };
  bool found =
      has_keys(gap.from, head_end, INT64_MAX) || has_keys(tail_start, gap.until, INT64_MAX);
  const std::int64_t step = (tail_start - head_end) / kSamples;
  for (std::int64_t i = 0; i < kSamples && !found; ++i) {
    found = has_keys(head_end + i * step, head_end + (i + 1) * step, kRecordsPerSample);
  }
  return found ? gap.until - gap.from : 0;
}

void add_index(const CommitLog& log, StoreSummary& summary) {
  const KeyIndex index(log.store());
  summary.index_files = std::ssize(index.files());
  LogOffset reached = log.start();
  RecordReader records(log);
  for (const IndexFile& file : index.files()) {
    const RecordView* last = records.at(file.header.end_offset);
    if (last == nullptr || file.header.next_entry < 2) continue;
    const LogOffset begin =
        std::min(std::max(file.header.begin_offset, log.start()), last->log_offset());
    summary.unindexed_bytes += unindexed_bytes(log, {reached, frame_start(log, begin)});
    reached = std::max(reached, last->end());
  }
  summary.unindexed_bytes += unindexed_bytes(log, {reached, summary.log_end});
}

void add_queues(const Reconciliation& source, StoreSummary& summary) {
  summary.messages = source.facts.messages + source.facts.stand_ins + source.facts.erased +
                     source.accepted_records;
  for (const QueueVerdict& queue : source.queues) {
    if (queue.is_deleted) continue;
    summary.queues.push_back({queue.key(), {queue.first, queue.end}, queue.records, queue.bytes});
    if (source.catalog && !is_lmq(queue.key().topic)) summary.undispatched += queue.undispatched;
  }
  summary.bytes_are_estimates = source.bytes_are_estimates;
}

/// Neither number is worth a failure.
void add_disk(const QueueViews& queues, const ConsumerOffsets* offsets, StoreSummary& summary) {
  std::set<Path> directories;
  for (const Segment& segment : queues.log().segments())
    directories.insert(segment.path.parent_path());
  if (directories.empty()) directories.insert(queues.source().store.root());
  try {
    for (const Path& directory : directories) {
      summary.free_bytes =
          std::min(io::disk_space_at(directory).free, summary.free_bytes.value_or(INT64_MAX));
    }
    if (offsets == nullptr) return;
    const LogNeeds needs(queues, *offsets, {}, LogNeeds::Effort::quick);
    summary.trimmable_bytes = 0;
    for (const Segment& segment : needs.unneeded) *summary.trimmable_bytes += segment.file_bytes;
  } catch (const Error&) {
    summary.trimmable_bytes.reset();
  }
}

void add_groups(const ConsumerOffsets& offsets, const QueueViews& queues, bool keeps_offsets,
                StoreSummary& summary) {
  summary.groups.reserve(offsets.by_group().size());
  for (const auto& committed : offsets.by_group()) {
    if (committed.first.empty()) continue;  // No broker writes that, and as a filter it means all.
    GroupSummary& total = summary.groups.emplace_back(GroupSummary{committed.first});
    for (GroupOffset& one : with_lag(offsets, {.group = committed.first}, queues)) {
      ++total.queues;
      total.lag += one.lag;
      if (one.oldest_unconsumed.value_or(INT64_MAX) < total.oldest_unconsumed.value_or(INT64_MAX)) {
        total.oldest_unconsumed = one.oldest_unconsumed;
      }
      if (keeps_offsets) summary.offsets.push_back(std::move(one));
    }
  }
}

StoreSummary summary_of(const Path& store, const StoreOptions& options, bool keeps_offsets) {
  const Store opened(store, options);
  const QueueViews queues(opened,
                          {.reading = Reconciliation::Reading::samples, .estimates_bytes = true});
  const CommitLog& log = queues.log();
  StoreSummary summary{.segments = std::ssize(log.segments()),
                       .segment_bytes = log.segment_bytes(),
                       .log_start = log.start(),
                       .log_end = queues.log_end()};
  if (opened.is_live()) {
    summary.state = StoreSummary::State::live;
  } else if (has_abort_marker(opened)) {
    summary.state = StoreSummary::State::crashed;
  }
  add_times(log, summary);
  add_index(log, summary);
  add_queues(queues.source(), summary);
  summary.layout = layout_of(opened, summary);
  const auto offsets = ConsumerOffsets::if_readable(opened);
  if (offsets) add_groups(*offsets, queues, keeps_offsets, summary);
  add_disk(queues, offsets ? &*offsets : nullptr, summary);
  summary.damaged_places = queues.damaged_places();
  if (const auto& catalog = queues.source().catalog; catalog && catalog->database() != nullptr) {
    summary.damaged_places += catalog->database()->damage().empty() ? 0 : 1;
  }
  return summary;
}

}  // namespace

StoreSummary summarize(const std::filesystem::path& store, const StoreOptions& options) {
  return summary_of(store, options, true);
}

StoreSummary summarize_by_group(const std::filesystem::path& store, const StoreOptions& options) {
  return summary_of(store, options, false);
}

}  // namespace mqstore
