#include "libstore/verify/survey.hpp"

#include <fmt/core.h>

#include "libstore/io/directory.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/reconcile/dispatch_batch.hpp"
#include "libstore/reconcile/label_doubts.hpp"

namespace mqstore::check {
namespace {

constexpr int kMostPasses = 6;

struct Chunk {
  DispatchBatch batch;
  std::vector<RecordNote> records;
  std::vector<Damage> damage;
};

[[gnu::flatten]] void read_chunk(CorrectedScanner scanner, const DispatchBatch::Rules& rules,
                                 Chunk& chunk) {
  chunk.batch.clear();
  chunk.records.clear();
  chunk.damage.clear();
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) {
      chunk.damage.push_back(scanner.damage());
    } else {
      chunk.batch.add(scanner.record(), rules);
      chunk.records.emplace_back(scanner.record());
    }
  }
}

[[gnu::flatten]] void note_log(const Chunk& chunk, LogFacts& facts) {
  auto damage = chunk.damage.begin();
  for (const RecordNote& record : chunk.records) {
    while (damage != chunk.damage.end() && damage->begin < record.at) facts.add(*damage++);
    facts.add(record);
  }
  while (damage != chunk.damage.end()) facts.add(*damage++);
}

void audit_keys(const DispatchBatch& batch, IndexAudit& audit, IndexFacts& facts) {
  for (const auto& request : batch.index_requests()) {
    const auto keys =
        batch.hashes_of(request).first(request.hash_count - (request.ends_with_tag ? 1 : 0));
    if (keys.empty() || audit.check(request.record, keys).keys_present == keys.size()) continue;
    if (facts.records_lacking_keys++ == 0) facts.first_lacking = request.record;
  }
}

std::string_view why_index_is_unchecked(const Survey& survey) {
  if (survey.is_live) return "it is being written";
  if (!survey.index.geometry())
    return "the size of its files does not tell how many slots they have";
  return {};
}

void pass_over_log(Survey& survey) {
  survey.facts = LogFacts(survey.log);
  survey.index_facts = {why_index_is_unchecked(survey)};
  if (survey.tracer) survey.tracer->rewind();
  std::optional<IndexAudit> audit;
  if (survey.index_facts.unchecked.empty()) audit.emplace(survey.index);

  const DispatchBatch::Rules rules(survey.store);
  survey.facts.end = parallel_scan<Chunk>(
      survey.log, {survey.log.start()},
      [&](Scanner& scanner, Chunk& chunk) {
        read_chunk({scanner, survey.corrections}, rules, chunk);
      },
      [&](const Chunk& chunk) {
        note_log(chunk, survey.facts);
        if (survey.tracer) survey.tracer->add(chunk.batch);
        if (audit) audit_keys(chunk.batch, *audit, survey.index_facts);
        return true;
      });
  if (!audit) return;
  audit->finish(survey.facts.end);
  survey.index_facts.flaw = audit->flaw();
  survey.index_facts.repeated_entries = audit->repeated_entries();
  if (!survey.store.settings().index_enabled) survey.index_facts.records_lacking_keys = 0;
}

/// The scanner doubts how a record ends only if no record header follows. One that does follow may
/// be about to be zeroed with the torn tail.
bool doubt_last_record(Survey& survey) {
  if (!survey.facts.torn_tail || !survey.facts.last) return false;
  RecordReader reader(survey.log);
  const LogOffset at = survey.facts.last->at;
  const RecordView* record = reader.at(at);
  return record != nullptr && record->check(record->bytes(), at) != Defect::none &&
         survey.corrections.try_emplace(at, Correction{Correction::Kind::condemn}).second;
}

}  // namespace

Survey::Survey(const Store& surveyed, std::span<const std::string> restore_topics)
    : store(surveyed),
      is_live(store.is_live()),
      has_abort(has_abort_marker(store)),
      checkpoint(read_checkpoint(store)),
      topics(store),
      tracer(store.has_rocksdb_queues() ? nullptr : std::make_unique<QueueTracer>(store, topics)),
      index(store),
      log(store),
      facts(log) {
  for (int pass = 1;; ++pass) {
    pass_over_log(*this);
    if (pass == kMostPasses) break;
    if (!doubt_last_record(*this) && !(tracer && doubt_labels(log, facts, *tracer, corrections)))
      break;
  }
  is_live = is_live || store.is_live();
  segment_bytes = right_segment_bytes(log, facts);
  if (tracer) {
    const auto live_start = is_live ? std::optional(CommitLog(store).start()) : std::nullopt;
    queues = judge_queues(*tracer, {log, facts, topics, restore_topics, live_start});
  }
  file_faults = check_file_sets(log, facts, tracer.get(), is_live);
  // A running broker has its tables in memory, and rewrites these files every few seconds.
  if (!is_live) config = audit_config(store, topics, queues);
}

std::vector<LostMessages> Survey::lost() const {
  std::vector<LostMessages> all;
  for (const QueueVerdict& queue : queues) {
    for (const Hole& hole : queue.holes) {
      if (hole.is_new) all.push_back({queue.key(), hole.first, hole.count});
    }
    if (queue.lost_at_tail > 0) all.push_back({queue.key(), queue.end, queue.lost_at_tail});
  }
  return all;
}

Path Survey::file_at(LogOffset at) const {
  const Segment* next = log.segment_at_or_after(at);
  const LogOffset start = at - at.value % segment_bytes;
  if (next != nullptr && next->start <= at) return next->path;
  const bool in_dledger = next != nullptr && next->is_dledger;
  return (in_dledger ? next->path.parent_path() : store.log_directories().front()) /
         io::FileChain::name_for(start.value);
}

std::string Survey::checkpoint_problem() const {
  if (is_live || !facts.last) return {};
  const auto file = io::status_of(store.checkpoint_path());
  if (!file) return "is missing";
  if (file->size != Checkpoint::kFileBytes) return fmt::format("has {} bytes", file->size);
  const Timestamp earlier = std::min(checkpoint.log_time, checkpoint.queue_time);
  if (earlier - Checkpoint::kRecoveryMarginMs * (earlier > 0 ? 1 : 0) > facts.latest_time ||
      std::max(checkpoint.confirmed, checkpoint.last_dispatched) > facts.end) {
    return "is ahead of the log";
  }
  // With `abort`, zeros are how a writer asks the broker to dispatch everything.
  return checkpoint == Checkpoint{} && !has_abort ? "holds only zeros" : "";
}

}  // namespace mqstore::check
