#include "libstore/reconcile/reconciliation.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "formats/dispatch_facts.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/reconcile/header_check.hpp"
#include "libstore/reconcile/queue_coverage.hpp"

namespace mqstore {
namespace {

constexpr int kMostRounds = 6, kSamples = 128;
constexpr std::int64_t kSampledTailBytes = 256 * kKiB;
/// Entries read for an estimate of bytes: in all, in each queue at least, and in one piece.
constexpr std::int64_t kEntryBudget = 200'000, kLeastEntries = 256, kPieceEntries = 128;
/// A producer that takes queues in turn has used every one long before this.
constexpr std::int64_t kEntriesOfBusyQueue = 1000;

/// A .bak of topics.json lacks the newest topics too, but none whose messages are all older than
/// it.
bool ends_before(const std::string& topic, Timestamp time, const QueueModel& model,
                 const CommitLog& log) {
  if (time <= 0) return false;
  LogOffset newest{-1};
  for (const ComparedQueue& queue : model.queues()) {
    if (queue.key.topic != topic || queue.runs.empty()) continue;
    newest = std::max(newest, queue.runs.back().last.at);
  }
  RecordReader records(log);
  const RecordView* record = newest.value >= 0 ? records.at(newest) : nullptr;
  return record != nullptr && record->store_timestamp() < time;
}

struct ScannedChunk {
  DispatchBatch batch;
  std::vector<RecordNote> records;
  std::vector<Damage> damage;
};

[[gnu::flatten]] void read_chunk(CorrectedScanner scanner, const DispatchBatch::Rules& rules,
                                 ScannedChunk& chunk) {
  chunk.batch.clear();
  chunk.records.clear();
  chunk.damage.clear();
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) {
      chunk.damage.push_back(scanner.damage());
    } else {
      chunk.batch.add(scanner.record(), rules);
      for (const auto& place : scanner.left_out_of())
        chunk.batch.leave_out(place.queue, place.offset);
      chunk.records.emplace_back(scanner.record());
    }
  }
}

[[gnu::flatten]] void add_to_facts(const ScannedChunk& chunk, LogFacts& facts) {
  auto damage = chunk.damage.begin();
  for (const RecordNote& record : chunk.records) {
    while (damage != chunk.damage.end() && damage->begin < record.at) facts.add(*damage++);
    facts.add(record);
  }
  while (damage != chunk.damage.end()) facts.add(*damage++);
}

LogFacts no_facts(const CommitLog& log) {
  return {log.start(), [&log](LogOffset at) { return log.segment_at_or_after(at)->end; }};
}

QueueModel::Stored open_queues(const std::optional<QueueCatalog>& catalog,
                               const std::optional<QueueKey>& only) {
  QueueModel::Stored stored;
  if (!catalog) return stored;
  for (auto& [key, files] :
       only ? std::vector{std::pair(*only, catalog->open(*only))} : catalog->open_all()) {
    stored.emplace_back(std::move(key), std::make_unique<ConsumeQueue>(std::move(files)));
  }
  return stored;
}

/// Whether a queue was taken for a simple one before its topic showed itself to hold batches.
bool has_topic_of_both_kinds(const QueueModel& model) {
  std::set<std::string_view> batch_topics;
  for (const ComparedQueue& queue : model.queues()) {
    if (queue.is_batch) batch_topics.insert(queue.key.topic);
  }
  return std::any_of(model.queues().begin(), model.queues().end(), [&](const ComparedQueue& queue) {
    return !queue.is_batch && batch_topics.contains(queue.key.topic);
  });
}

/// The slots whose entries point into the log.
std::pair<std::int64_t, std::int64_t> live_slots(const QueueEntries& queue, LogSpan log) {
  const bool overhangs = queue.entry(queue.end_slot() - 1).log_offset >= log.end;
  const std::int64_t end = overhangs ? queue.first_slot_from(log.end) : queue.end_slot();
  return {std::min(queue.first_slot_from(log.begin), end), end};
}

/// Of the records of `count` entries. Of more than `most_entries` it reads evenly spaced pieces.
std::int64_t estimate_bytes(const QueueEntries& queue, std::int64_t first, std::int64_t count,
                            std::int64_t most_entries) {
  const std::int64_t pieces = count > most_entries ? most_entries / kPieceEntries : 1;
  const std::int64_t length = count > most_entries ? kPieceEntries : count;
  const std::int64_t unit = entry_bytes(queue.kind());
  std::string block(length * unit, '\0');
  std::int64_t bytes = 0;
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    const std::int64_t start = first + count / pieces * piece;
    queue.read(start, block);
    for (std::int64_t n = 0; n < length; ++n) {
      const QueueEntry entry = decode_queue_entry(&block[n * unit], queue.kind(), start + n);
      if (entry.is_written() && !entry.is_blank()) bytes += entry.size;
    }
  }
  const double scale = static_cast<double>(count) / static_cast<double>(pieces * length);
  return static_cast<std::int64_t>(static_cast<double>(bytes) * scale);
}

}  // namespace

QueueKind kind_of_queues(const QueueCatalog& catalog, const TopicTable& topics,
                         std::string_view topic, bool is_inner_batch) {
  if (catalog.database() != nullptr) return QueueKind::simple;
  if (const auto stored = catalog.kind_of(topic)) return *stored;
  // Such records outweigh topics.json, where one flipped bit changes the type.
  return is_inner_batch ? QueueKind::batch : topics.kind_of(topic, false);
}

Reconciliation::Reconciliation(const Store& reconciled, const Options& options)
    : store(reconciled),
      is_live(store.is_live()),
      topics(store, options.only_entries_of ? "" : kTopicsFile),
      catalog(QueueCatalog::if_readable(store)),
      stored_(open_queues(catalog, options.only_entries_of)),
      log(store, options.overlay),
      facts(no_facts(log)) {
  if (catalog || options.assumes_empty_queues) make_model(options);
  read_from = options.read_from ? options.read_from(*this) : log.start();
  if (options.only_entries_of || options.reading != Reading::everything) {
    log_end_ = find_end_of_log(log);
  }
  const Reading reading =
      options.only_entries_of ? Reading::samples : choose_reading(options.reading);
  pass_over_log(options, reading);
  for (int round = 1; round < kMostRounds && (check_last_record() || check_property_crcs());
       ++round) {
    pass_over_log(options, reading);
  }
  if (model && has_topic_of_both_kinds(*model)) pass_over_log(options, reading);
  if (model && !options.only_entries_of) correct_headers(options, reading);
  is_live = is_live || store.is_live();
  if (!model) return;

  const auto& restored = options.restore_topics;
  const auto is_unlisted = [&](const std::string& topic) {
    return !options.only_entries_of && topics.find(topic) == nullptr &&
           (topics.is_authoritative() ||
            (!store.has_rocksdb_config() &&
             ends_before(topic, topics.time_of_backup(), *model, log))) &&
           std::find(restored.begin(), restored.end(), topic) == restored.end();
  };
  const bool are_queues_live =
      options.has_other_dispatcher || (is_live && !options.holds_dispatch_lock);
  const std::vector<DamagedRecord> damaged = damaged_records();
  RecordReader records(log);
  const auto leads_to_record = [&](const QueueEntry& entry) {
    const RecordView* record = entry.is_written() ? records.at(entry.log_offset) : nullptr;
    return record != nullptr && record->size() == entry.size && !record->is_from_repair();
  };
  queues =
      model->judge({facts, is_unlisted, damaged,
                    are_queues_live ? std::optional(CommitLog(store).start()) : std::nullopt,
                    reading != Reading::everything || read_from > log.start(), leads_to_record});
}

void Reconciliation::correct_headers(const Options& options, Reading reading) {
  const auto read_again = [this](const std::function<void(const DispatchBatch&)>& visit) {
    for_each_batch({read_from, facts.end}, [&](const DispatchBatch& batch) {
      visit(batch);
      return true;
    });
  };
  for (int round = 1;; ++round) {
    LogFacts of_what_is_read = facts;
    of_what_is_read.start = read_from;
    HeaderVerdict verdict =
        check_headers({log, of_what_is_read, model.value(), corrections, topics,
                       options.restore_topics, compared_until_, has_crashed(store), read_again},
                      round < kMostRounds);
    for (const StrayEntry& stray : verdict.unproven) {
      unproven_entries_.emplace(model->queues()[stray.queue].key, stray.entry);
    }
    if (verdict.corrections.empty()) return;
    for (auto& [at, correction] : verdict.corrections) corrections[at] = std::move(correction);
    pass_over_log(options, reading);
    if (verdict.is_final) return;
  }
}

void Reconciliation::make_model(const Options& options) {
  // The commit point is saved only now and then, and a broker dispatches nothing beyond it.
  commit_point = committed_end(store);
  const auto confirmed = options.confirms_all ? std::nullopt : confirm_offset(store);
  if (confirmed > LogOffset{}) commit_point = *confirmed;
  RecordReader records(log);
  for (const auto& [key, entries] : stored_) {
    if (commit_point == kNoLimit) break;
    // The records of the newest entries may be lost.
    for (std::int64_t slot = entries->end_slot() - 1; slot >= entries->first_slot(); --slot) {
      const QueueEntry entry = entries->entry(slot);
      if (entry.log_offset < commit_point) break;
      if (is_true_entry(records, key, entry)) commit_point = entry.log_offset + entry.size;
    }
  }
  // A slave confirms what it has received, and that may end inside a record.
  if (commit_point == confirmed) commit_point = boundary_at_or_before(log, commit_point);
  compared_until_ = confirmed ? kNoLimit : commit_point;
  // A queue that a live broker has made since we looked must not be ahead of our view of the log.
  const auto make_empty = [this, batch_topics = std::make_shared<std::set<std::string>>()](
                              std::string_view topic, bool is_inner_batch) {
    // A batch queue may start with a single message.
    if (is_inner_batch) batch_topics->emplace(topic);
    is_inner_batch = batch_topics->contains(std::string(topic));
    const QueueKind kind = catalog ? kind_of_queues(*catalog, topics, topic, is_inner_batch)
                                   : topics.kind_of(topic, is_inner_batch);
    return std::make_unique<ConsumeQueue>(Path(), kind,
                                          catalog ? catalog->file_bytes(kind) : entry_bytes(kind));
  };
  model.emplace(std::move(stored_),
                QueueModel::Rules{make_empty, compared_until_,
                                  io::is_present(store.root() / "consumequeue_ext"),
                                  options.most_entries_kept, confirmed ? commit_point : kNoLimit});
}

void Reconciliation::pass_over_log(const Options& options, Reading reading) {
  facts = no_facts(log);
  accepted_records = 0;
  if (model) model->rewind();
  if (options.on_pass) options.on_pass(*this);
  const LogOffset unread = reading == Reading::samples ? accept_all_entries(options)
                           : reading == Reading::gaps  ? scan_gaps(options)
                                                       : accept_unread_entries();
  facts.end = options.only_entries_of ? log_end_ : scan({unread}, options);
}

LogOffset Reconciliation::scan(LogRange range, const Options& options) {
  const auto rules = DispatchBatch::Rules::of(store);
  std::vector<std::function<void(const ScannedChunk&)>> steps;
  if (model) steps.emplace_back([this](const ScannedChunk& chunk) { model->add(chunk.batch); });
  for (const auto& follow : options.on_batch) {
    steps.emplace_back([&follow](const ScannedChunk& chunk) { follow(chunk.batch); });
  }
  return parallel_scan<ScannedChunk>(
      log, range,
      [&](Scanner& scanner, ScannedChunk& chunk) {
        read_chunk({scanner, corrections}, rules, chunk);
      },
      [&](const ScannedChunk& chunk) {
        add_to_facts(chunk, facts);
        if (options.on_facts) options.on_facts(chunk.batch);
        return true;
      },
      range.from == log.start() && range.until == kNoLimit ? Progress::report : Progress::quiet,
      steps);
}

void Reconciliation::for_each_batch(LogRange range,
                                    const std::function<bool(const DispatchBatch&)>& visit) const {
  if (range.from >= range.until) return;
  const auto rules = DispatchBatch::Rules::of(store);
  parallel_scan<ScannedChunk>(
      log, range,
      [&](Scanner& scanner, ScannedChunk& chunk) {
        read_chunk({scanner, corrections}, rules, chunk);
      },
      [&](const ScannedChunk& chunk) {
        if (!chunk.records.empty()) {
          store.report_progress(chunk.records.back().at - facts.start, facts.end - facts.start);
        }
        return visit(chunk.batch);
      },
      Progress::quiet);
}

/// The scanner doubts how a record ends only if no record header follows. One that does follow may
/// be about to be zeroed with the torn tail.
bool Reconciliation::check_last_record() {
  if (!facts.torn_tail || !facts.last) return false;
  RecordReader reader(log);
  const LogOffset at = facts.last->at;
  const RecordView* record = reader.at(at);
  return record != nullptr && record->check(record->bytes(), at) != Defect::none &&
         corrections.try_emplace(at, Correction{Correction::Kind::treat_as_damage}).second;
}

/// Damage that begins among a record's properties takes their CRC with it.
bool Reconciliation::check_property_crcs() {
  if (!store.settings().require_property_crc) return false;
  const std::size_t known = corrections.size();
  for (const LogOffset at : facts.cut_property_crcs) {
    corrections.try_emplace(at, Correction{Correction::Kind::treat_as_damage});
  }
  return corrections.size() > known;
}

std::vector<DamagedRecord> Reconciliation::damaged_records() const {
  std::vector<DamagedRecord> found;
  RecordReader reader(log);
  const auto walk = [&](const DamagedSpan& span) {
    RecordView record;
    for (LogOffset at = record_start(log, span.begin); at < span.end;
         at = record_start(log, at + record.size())) {
      if (record.parse(reader.bytes_from(at)) != Defect::none || record.log_offset() != at) return;
      const QueueFields fields = QueueFields::of(record);
      // The topic may itself be what is damaged, so it cannot alone show that a queue existed.
      const bool is_known = fields.offset.value > 0 || topics.find(record.topic()) != nullptr ||
                            (catalog && catalog->kind_of(record.topic()));
      if (!record.is_queued() || !is_possible(fields.queue) || !is_known ||
          fields.offset.value < 0 || fields.offset.value > kMaxQueueOffset) {
        continue;
      }
      const int taken = offsets_taken(record.sys_flag(), DispatchProperties(record.properties()));
      found.push_back(
          {fields.queue, at, {fields.offset, fields.offset + taken}, span.is_torn_tail});
    }
  };
  for (const DamagedSpan& span : facts.spans) walk(span);
  if (facts.torn_tail) walk(*facts.torn_tail);
  return found;
}

std::vector<LostMessages> Reconciliation::lost() const {
  std::vector<LostMessages> all;
  for (const QueueVerdict& queue : queues) {
    for (const Hole& hole : queue.holes) {
      if (hole.is_new || hole.is_unexplained) all.push_back({queue.key(), hole.first, hole.count});
    }
    if (queue.lost_at_tail > 0) all.push_back({queue.key(), queue.end, queue.lost_at_tail});
    // Either such an entry is wrong, or the header of its record is. A repair removes the entry,
    // so the message is listed. More than a few are the files of another queue.
    if (queue.stale == 0 || queue.stale > kFewRecords) continue;
    for (auto [one, end] = unproven_entries_.equal_range(queue.key()); one != end; ++one) {
      const QueueEntry& entry = one->second;
      if (entry.queue_offset < queue.end + queue.lost_at_tail || entry.batch_size <= 0 ||
          entry.queue_offset - queue.end >= kFewRecords * entry.batch_size ||
          entry.log_offset <= queue.last_record) {
        continue;
      }
      all.push_back({queue.key(), entry.queue_offset, entry.batch_size});
    }
  }
  return all;
}

// The short cuts.

Reconciliation::Reading Reconciliation::choose_reading(Reading wanted) const {
  if (wanted == Reading::everything || !catalog || log_end_ - log.start() <= kSmallLogBytes) {
    return Reading::everything;
  }
  const auto& all = model.value().queues();
  if (!std::all_of(all.begin(), all.end(), [&](const auto& one) { return has_true_ends(one); })) {
    return Reading::everything;
  }
  if (wanted == Reading::samples && !has_crashed(store) && !has_sign_of_lost_queue() &&
      agrees_with_samples() && !store.has_read_errors()) {
    return wanted;
  }
  const auto is_an_lmq = [](const ComparedQueue& one) { return is_lmq(one.key.topic); };
  const bool has_lmqs =
      store.settings().multi_dispatch || std::any_of(all.begin(), all.end(), is_an_lmq);
  return has_lmqs ? Reading::everything : Reading::gaps;
}

/// Entries that a broker has shifted, or that belong to another queue, show at either end.
bool Reconciliation::has_true_ends(const ComparedQueue& queue) const {
  const auto [first, end] = live_slots(*queue.stored, {log.start(), log_end_});
  RecordReader records(log);
  return first == end || (is_true_entry(records, queue.key, queue.stored->entry(first)) &&
                          is_true_entry(records, queue.key, queue.stored->entry(end - 1)));
}

/// Samples would miss a queue that has few records. These signs do not depend on its size.
bool Reconciliation::has_sign_of_lost_queue() const {
  QueueMap<QueueOffset> ends;
  const QueueKey* before = nullptr;
  for (const ComparedQueue& queue : model.value().queues()) {
    const ConsumeQueue& stored = files_of(queue);
    const std::int64_t slots = stored.end_slot() - stored.first_slot();
    const bool is_next_of_topic = before != nullptr && before->topic == queue.key.topic;
    const bool lacks_sibling = queue.key.queue_id > (is_next_of_topic ? before->queue_id + 1 : 0) &&
                               slots >= kEntriesOfBusyQueue && !is_system_topic(queue.key.topic);
    if (stored.seems_to_lack_files(log.start()) || lacks_sibling) return true;
    ends[queue.key] = stored.max_offset();
    before = &queue.key;
  }
  // A live broker's queues have grown since they were opened.
  if (is_live) return false;
  bool is_one_ahead = false;
  for_each_saved_position(store, [&](const SavedPosition& position) {
    is_one_ahead = is_one_ahead || (position.offset > ends[position.queue] &&
                                    topics.find(position.queue.topic) != nullptr);
  });
  return is_one_ahead;
}

bool Reconciliation::agrees_with_samples() const {
  QueueMap<std::pair<const QueueEntries*, QueueOffset>> stored;
  LogOffset reach = log.start();
  for (const ComparedQueue& queue : model.value().queues()) {
    const std::int64_t end = live_slots(*queue.stored, {log.start(), log_end_}).second;
    stored[queue.key] = {queue.stored.get(), queue.stored->offset_of(end)};
    reach = std::max(reach, queue.stored->entry(end - 1).log_offset);
  }
  const auto has_entries = [&](LogRange sample, bool reads_entry) {
    Scanner scanner(log, sample.from, std::min(sample.until, reach));
    while (scanner.next() == Scanner::Step::record) {
      const RecordView& record = scanner.record();
      const auto found = stored.find(QueueRef(record.topic(), record.queue_id()));
      if (!record.is_queued() || found == stored.end()) return false;
      const auto& [queue, max] = found->second;
      if (record.queue_offset() >= max ||
          (reads_entry &&
           queue->entry(queue->slot_of(record.queue_offset())).log_offset != record.log_offset())) {
        return false;
      }
    }
    return true;
  };
  for (const Probe& sample : probe_evenly(log, kSamples)) {
    if (!has_entries({sample.position, sample.position + 1}, true)) return false;
  }
  // A queue that lags shows most surely at the end. Beside a writer, some always seem to.
  const std::optional<Probe> tail = probe(log, reach - kSampledTailBytes);
  return !tail || is_live || has_entries({tail->position}, false);
}

void Reconciliation::accept(std::size_t queue, const AcceptedEntries& entries) {
  if (entries.count == 0) return;
  model.value().accept(queue, entries);
  if (!is_lmq(model.value().queues()[queue].key.topic)) accepted_records += entries.count;
}

/// Returns where the last record with an entry ends.
LogOffset Reconciliation::accept_all_entries(const Options& options) {
  const auto& all = model.value().queues();
  const std::int64_t budget = std::max(kEntryBudget / (std::ssize(all) + 1), kLeastEntries);
  std::vector<AcceptedEntries> found(all.size());
  runtime::for_each_in_parallel(all.size(), store.thread_count(), [&](std::size_t number) {
    const QueueEntries& queue = *all[number].stored;
    const auto [first, end] = live_slots(queue, {log.start(), log_end_});
    if (first == end) return;
    found[number] = {queue.entry(first), queue.entry(end - 1), end - first, 0, end};
    if (!options.estimates_bytes) return;
    found[number].bytes =
        std::min(estimate_bytes(queue, first, end - first, budget), log_end_ - log.start());
  });
  LogOffset reach = log.start();
  for (std::size_t number = 0; number < all.size(); ++number) {
    const AcceptedEntries& entries = found[number];
    if (entries.count == 0) continue;
    bytes_are_estimates |= options.estimates_bytes && entries.count > budget;
    accept(number, entries);
    reach = std::max(reach, entries.last.log_offset + entries.last.size);
  }
  return reach;
}

/// Returns where the scan must start.
LogOffset Reconciliation::accept_unread_entries() {
  if (!model || read_from == log.start()) return read_from;
  const auto is_plausible = [this](const QueueEntry& entry) {
    return entry.log_offset >= log.start() && entry.log_offset < read_from &&
           entry.queue_offset.value >= 0 && entry.queue_offset.value < kMaxQueueOffset;
  };
  for (std::size_t number = 0; number < model->queues().size(); ++number) {
    const QueueEntries& queue = *model->queues()[number].stored;
    const auto [first, end] = live_slots(queue, {log.start(), read_from});
    if (first == end) continue;
    const AcceptedEntries entries{queue.entry(first), queue.entry(end - 1), end - first, 0, end};
    if (is_plausible(entries.first) && is_plausible(entries.last)) accept(number, entries);
  }
  return read_from;
}

/// Returns where the last scan must start.
LogOffset Reconciliation::scan_gaps(const Options& options) {
  std::vector<QueueCoverage::Queue> stored;
  for (const ComparedQueue& queue : model.value().queues()) {
    stored.emplace_back(&queue.key, queue.stored.get());
  }
  QueueCoverage coverage(log, stored);
  LogOffset position = log.start();
  while (position < log_end_) {
    const Segment& segment = *log.segment_at_or_after(position);
    const LogOffset until =
        std::min({position + QueueCoverage::kWindowBytes, segment.end, log_end_});
    std::vector<AcceptedEntries> found(stored.size());
    bool are_consecutive = true;
    const auto add = [&](std::size_t number, std::int64_t slot, const QueueEntry& entry) {
      AcceptedEntries& entries = found[number];
      if (entries.count++ == 0) {
        entries.first = entry;
      } else if (entry.queue_offset != entries.last.next_offset() ||
                 entry.log_offset <= entries.last.log_offset) {
        are_consecutive = false;
      }
      entries.last = entry;
      entries.bytes += entry.size;
      entries.end_slot = slot + 1;
    };
    const LogOffset reach =
        segment.start <= position ? coverage.cover({position, until}, add) : position;
    if (reach > position && are_consecutive) {
      for (std::size_t number = 0; number < found.size(); ++number) accept(number, found[number]);
      position = reach;
    }
    if (until == log_end_) break;
    if (position < until) position = scan({position, until}, options);
    store.report_progress(position - log.start(), log_end_ - log.start());
    if (position < until) break;
  }
  return position;
}

}  // namespace mqstore
