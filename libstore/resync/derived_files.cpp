#include "libstore/resync/derived_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/queue/queues_end.hpp"
#include "libstore/repair/queue_database_rebuilder.hpp"
#include "libstore/repair/queue_rebuilder.hpp"
#include "libstore/repair/timer_repair.hpp"
#include "libstore/resync/dledger_peer.hpp"
#include "libstore/resync/head_check.hpp"
#include "libstore/resync/index_tail.hpp"
#include "libstore/verify/diagnosis.hpp"

namespace mqstore {
namespace {

/// Those that a slave pulls from its master.
constexpr std::array<std::string_view, 7> kPulledTables{kTopicsFile,
                                                        kGroupsFile,
                                                        kOffsetsFile,
                                                        kLmqOffsetsFile,
                                                        kDelayFile,
                                                        "messageRequestMode.json",
                                                        "topicQueueMapping.json"};

constexpr std::int64_t kReadForEstimateBytes = 64 * kMiB;

bool is_wanted(const QueueVerdict& queue) {
  return !queue.is_deleted && is_possible(queue.key()) && queue.end.value > 0;
}

const QueueVerdict* timer_queue(const Reconciliation& reconciled) {
  return find_verdict(std::span(reconciled.queues), {std::string(topic_name::kTimer), 0});
}

/// Nothing if neither the file nor its .bak is usable.
std::optional<std::string> text_of_table(const Store& store, std::string_view name) {
  const ConfigFile file(store, name);
  using Source = ConfigFile::Source;
  if (file.source() == Source::file && !file.is_in_database() && !store.is_live())
    return io::read_file(file.path(), INT32_MAX);
  const bool is_usable = file.source() == Source::file || file.source() == Source::backup;
  return is_usable ? std::optional(file.print()) : std::nullopt;
}

/// Moves the positions in the store's tables back to the ends of their queues, where `wants` a
/// file.
template <typename Wants>
void pull_back(const Store& store, const ConfigFacts& facts, const Wants& wants,
               ConfigTexts& texts) {
  std::vector<SavedPosition> positions;
  for (const PositionAhead& one : facts.positions_ahead) {
    if (wants(one.file)) positions.push_back({one.file, one.group, one.queue, one.max});
  }
  put_positions(store, positions, texts);
}

}  // namespace

DerivedFiles::DerivedFiles(const LogPair& pair, const std::vector<Segment>& future_log,
                           LogOffset changed_from, bool only_estimates)
    : pair_(pair),
      replica_(pair.replica),
      master_(pair.master),
      own_queues_(replica_),
      only_estimates_(only_estimates) {
  const LogOffset start = future_log.front().start;
  // A database of queues is made as a whole.
  LogOffset from =
      replica_.has_queue_database() ? LogOffset{} : std::min(changed_from, pair.dispatched);
  if (from > pair.master_span.begin) {
    from = std::min({from, end_of_queues(master_, start), end_of_index(replica_, start),
                     committed_end(master_)});
  }
  reconcile(future_log, from > pair.master_span.begin ? pair.boundary_before(from) : start);
  if (!is_whole() && (!takes_head() || (!is_estimate() && needs_unread_log()))) {
    reconcile(future_log, start);
  }
}

bool DerivedFiles::takes_head() {
  if (head_.begin == head_.end) return true;
  const bool is_too_long = only_estimates_ && head_.end - head_.begin > kReadForEstimateBytes;
  if (is_estimate() || is_too_long || master_.dledger_directory() ||
      head_.end >= model_->read_from || !can_add_index_head(replica_, head_, model_->read_from)) {
    return false;
  }
  const auto keys = check_head(*model_, head_);
  keys_ += keys.value_or(0);
  for (const QueueVerdict& queue : model_->queues) {
    if (gets_head(queue)) entries_ += entries_in(queue.stored(), {head_.begin, model_->read_from});
  }
  return keys.has_value();
}

bool DerivedFiles::gets_head(const QueueVerdict& queue) const {
  return head_.begin < head_.end && entries_in(queue.stored(), head_) > 0;
}

void DerivedFiles::reconcile(const std::vector<Segment>& future_log, LogOffset from) {
  rebuilds_from_ = from;
  const LogOffset start = future_log.front().start;
  head_ = {start, from > start ? std::max(start, pair_.replica_span.begin) : start};
  if (const LogOffset last = pair_.master_span.end - kReadForEstimateBytes;
      only_estimates_ && last > std::max(from, pair_.master_span.begin)) {
    from = std::max(from, pair_.boundary_before(last));
  }
  model_.reset();
  model_ = std::make_unique<Reconciliation>(
      master_,
      Reconciliation::Options{.read_from = [from](const Reconciliation&) { return from; },
                              .on_pass = [this](const Reconciliation&) { entries_ = keys_ = 0; },
                              .on_batch = {[this](const DispatchBatch& batch) {
                                entries_ += std::ssize(batch.queue_requests());
                                keys_ += std::ssize(batch.hashes());
                              }},
                              .overlay = &future_log,
                              .confirms_all = !takes_epochs()});
}

std::optional<std::int64_t> DerivedFiles::kept_slots(const QueueVerdict& queue,
                                                     const ConsumeQueue& own) const {
  const LogOffset from = model_->read_from, start = head_.end;
  const auto& files = own.files().members();
  const auto has_wrong_size = [&](const auto& file) {
    return file.size != own_queues_.file_bytes(own.kind());
  };
  if (is_whole() || queue.disorder || queue.remade_after >= from || files.empty() ||
      own.seems_to_lack_files(start) || !own.files().strays().empty() ||
      std::any_of(files.begin(), files.end(), has_wrong_size)) {
    return std::nullopt;
  }
  const std::int64_t kept = own.first_slot_from(from);
  const QueueEntry ours = own.entry(kept - 1);
  const QueueEntry theirs = queue.stored().entry(queue.stored().first_slot_from(from) - 1);
  const bool is_same = ours.is_written() && !ours.is_blank() && ours.size == theirs.size &&
                       ours.log_offset == theirs.log_offset &&
                       ours.queue_offset == theirs.queue_offset;
  const QueueOffset first = gets_head(queue) ? queue.stored().min_offset(start) : queue.first;
  return is_same && own.min_offset(start) <= first ? std::optional(kept) : std::nullopt;
}

bool DerivedFiles::needs_unread_log() const {
  const auto lacks_entries = [this](const QueueVerdict& queue) {
    if (!is_wanted(queue)) return false;
    if (queue.wrong > 0 && !model_->is_live) return true;
    if (queue.missing > 0 && queue.first_missing.offset > queue.stored().max_offset() &&
        queue.stored().end_slot() == 0 && model_->facts.start.value == 0) {
      return true;
    }
    if (gets_head(queue) && queue.disorder) return true;
    const bool has_only_head =
        gets_head(queue) && entries_in(queue.stored(), {head_.end, model_->read_from}) == 0;
    return queue.first_record < model_->read_from && !has_only_head &&
           !kept_slots(queue, own_queues_.open(queue.key(), queue.kind()));
  };
  // A queue that the master has lost, and not deleted, may have records there.
  const auto is_lost = [this](const QueueKey& key) {
    const QueueVerdict* queue = find_verdict(std::span(model_->queues), key);
    if (queue != nullptr && queue->first_record < model_->read_from) return false;
    const ConsumeQueue own = own_queues_.open(key);
    return (model_->topics.find(key.topic) != nullptr || needs_no_listing(key.topic)) &&
           own.first_slot_from(model_->facts.start) < own.first_slot_from(model_->read_from);
  };
  const std::vector<QueueKey> own = own_queues_.queues();
  return std::any_of(model_->queues.begin(), model_->queues.end(), lacks_entries) ||
         std::any_of(own.begin(), own.end(), is_lost);
}

bool DerivedFiles::are_sound() const {
  if (future_epochs(kNoLimit) != epochs_before(pair_.replica_epochs, model_->facts.end))
    return false;
  for (const QueueVerdict& queue : model_->queues) {
    if (is_wanted(queue) && own_queues_.open(queue.key()).max_offset() < queue.end) return false;
  }
  const Survey survey(replica_,
                      {.read_from = [this](const Reconciliation&) { return model_->read_from; }},
                      is_whole());
  if (survey.config.is_absent && io::is_present(table_path(master_, kTopicsFile))) return false;
  const Diagnosis diagnosis(survey);
  return std::none_of(diagnosis.faults().begin(), diagnosis.faults().end(), [](const Fault& fault) {
    // These positions are the master's, and a slave goes on pulling them.
    Remedy remedy = fault.remedy;
    remedy.moves_delays = remedy.moves_transactions = false;
    remedy.rebuilds_timers &= fault.finding.severity == Severity::error;
    return remedy != Remedy{};
  });
}

bool DerivedFiles::takes_epochs() const {
  return !pair_.master_epochs.empty() &&
         replica_.settings().conf.flag("enableControllerMode").value_or(true);
}

Epochs DerivedFiles::future_epochs(LogOffset fork) const {
  return takes_epochs() ? epochs_before(pair_.master_epochs, model_->facts.end)
                        : epochs_before(pair_.replica_epochs, std::min(fork, model_->facts.end));
}

bool DerivedFiles::has_timers() const {
  const QueueVerdict* queue = timer_queue(*model_);
  if (queue != nullptr && is_wanted(*queue)) return true;
  if (!TimerFiles::exist(replica_)) return false;
  const TimerFiles own(replica_);
  return own.checkpoint().queue_offset.value != 0 || own.checkpoint().flushed != 0 ||
         own.is_read_time_ahead() || own.find_obstacle();
}

bool DerivedFiles::has_rocksdb_timers() const {
  return TimerFiles(master_).settings().may_use_rocksdb ||
         TimerFiles(replica_).settings().may_use_rocksdb;
}

void DerivedFiles::describe(ResyncReport& report) const {
  const auto add = [&](const char* code, Path file, std::string message) {
    report.actions.push_back({code, std::move(file), std::move(message)});
  };
  const auto warn = [&](Path file, std::string message) {
    report.warnings.push_back(
        {Severity::warning, "not-copied", std::move(file), std::nullopt, std::move(message)});
  };
  const std::string from =
      (head_.begin < head_.end ? fmt::format("before log offset {} and ", head_.end.value) : "") +
      fmt::format("from log offset {} on", rebuilds_from_.value);
  const auto in_all = [this](std::int64_t count) {
    const LogOffset end = model_->facts.end;
    if (!is_estimate() || end <= model_->read_from) return count;
    return count * ((end - rebuilds_from_) / kKiB) / ((end - model_->read_from) / kKiB + 1);
  };
  if (is_estimate()) {
    report.warnings.push_back(
        {Severity::note, "not-checked", replica_.root(), model_->read_from.value,
         fmt::format("the plan has not checked the master's log before offset {}. The resync does "
                     "so before it changes the replica, and stops at damage",
                     model_->read_from.value)});
  }
  add("rebuild-queues", replica_.queue_home(QueueKind::simple),
      "make the queues match the new log, " + from);
  // They are written in the journal and in the store, and the old bytes are saved.
  const int copies = pair_.is_replica_empty() ? 2 : 3;
  report.needed_bytes += copies * in_all(entries_) * entry_bytes(QueueKind::simple);
  if (replica_.settings().index_enabled) {
    add("rebuild-index", replica_.index_directory(), "rebuild the key index (IndexFile), " + from);
    const KeyIndex index(replica_);
    const IndexGeometry geometry = index.require_geometry();
    const std::int64_t last =
        is_whole() || index.files().empty() ? 0 : index.files().back().header.next_entry;
    report.needed_bytes +=
        copies *
        (geometry.entry_at(in_all(keys_) + std::min<std::int64_t>(last, geometry.entries)));
  }
  if (has_timers() && has_rocksdb_timers()) {
    warn(replica_.root() / "rocksdbstore", "the timers seem to be in RocksDB, and are not changed");
  } else if (has_timers()) {
    add("rebuild-timers", TimerFiles::log_directory(replica_),
        "rebuild the timer log and wheel; start the broker within six days, or else repair");
  }
  if (io::is_present(table_path(master_, kTopicsFile))) {
    add("take-tables", replica_.root() / "config",
        "take the master's topics, groups, consumer offsets and delay offsets");
  }
  if (!io::list_directory(master_.root() / "compaction" / "compactionLog").empty()) {
    warn(replica_.root() / "compaction", "the compacted logs are not copied");
  }
  const Epochs epochs = future_epochs(report.fork_offset.value_or(kNoLimit));
  if (epochs != pair_.replica_epochs) {
    add("take-epochs", epoch_path(replica_),
        epochs.empty()
            ? "remove the epochs, which do not fit the new log"
            : fmt::format("list the epochs of the new log, up to epoch {}", epochs.back().number));
  }
  if (!pair_.replica_dledger.empty()) {
    add("rebuild-dledger-index", pair_.replica_dledger / "index",
        "make DLedger's index and checkpoint fit the new log; the node keeps its term and vote");
    if (!io::is_present(pair_.replica_dledger / "currterm")) {
      warn(pair_.replica_dledger / "currterm",
           "the node has no term and vote of its own, and a peer's must not be copied; start it "
           "only while the others have a leader");
    }
  }
  add("close-store", replica_.checkpoint_path(),
      "leave the checkpoint as a clean shutdown would, with no abort file");
}

void DerivedFiles::remove_other_queues(JournalDraft& draft) const {
  for (const QueueKind kind : kQueueKinds) {
    const Path root = replica_.queue_root(kind);
    std::set<Path> wanted;
    for (const QueueVerdict& queue : model_->queues) {
      if (!is_wanted(queue) || queue.kind() != kind) continue;
      wanted.insert({root / queue.key().topic, queue_directory(root, queue.key())});
    }
    for (const auto& topic : io::list_directory(root)) {
      const Path directory = root / topic.name;
      if (!wanted.contains(directory)) {
        if (topic.is_directory) draft.remove(directory);
        continue;
      }
      for (const auto& id : io::list_directory(directory)) {
        if (!wanted.contains(directory / id.name)) draft.remove(directory / id.name);
      }
    }
  }
}

Timestamp DerivedFiles::stage_queues_and_index(JournalDraft& draft) const {
  const Reconciliation& reconciled = *model_;
  const bool has_files = !replica_.has_rocksdb_queues();
  if (has_files) remove_other_queues(draft);
  std::optional<QueueDatabaseRebuilder> database;
  if (replica_.has_queue_database()) {
    const auto is_rebuilt = [](const QueueVerdict& one) { return is_wanted(one) && !one.disorder; };
    database.emplace(reconciled, replica_, draft, is_rebuilt, true);
  }
  io::SyncSet synced_on_publishing;
  QueueMap<QueueRebuilder> queues;
  for (const QueueVerdict& queue : reconciled.queues) {
    if (!has_files || !is_wanted(queue)) continue;
    const ConsumeQueue own = own_queues_.open(queue.key(), queue.kind());
    const std::int64_t kept = gets_head(queue) ? -1 : kept_slots(queue, own).value_or(-1);
    if (kept == own.content_end_slot() && own.max_offset() == queue.end) continue;
    queues.try_emplace(
        queue.key(), reconciled, queue, draft, synced_on_publishing, true,
        QueueRebuilder::Replica{queue_directory(replica_.queue_root(queue.kind()), queue.key()),
                                own_queues_.file_bytes(queue.kind()), kept >= 0 ? &own : nullptr,
                                std::max<std::int64_t>(kept, 0)});
  }
  IndexTail index(replica_, reconciled.log, reconciled.read_from, draft);
  QueueFeeder feeder(queues);
  const auto dispatch = [&](LogRange range, auto& keys) {
    reconciled.for_each_batch(range, [&](const DispatchBatch& batch) {
      keys.dispatch(batch);
      if (database) database->add(batch);
      feeder.add(batch);
      return true;
    });
  };
  if (head_.begin < head_.end) {
    IndexHead index_head(replica_, head_, draft);
    dispatch({head_.begin, head_.end}, index_head);
    index_head.finish();
  }
  for (const QueueVerdict& queue : reconciled.queues) {
    if (!is_wanted(queue) || !gets_head(queue)) continue;
    const ConsumeQueue own = own_queues_.open(queue.key(), queue.kind());
    const std::int64_t end = kept_slots(queue, own).value_or(0);
    QueueRebuilder& rebuilder = queues.at(queue.key());
    QueueCursor cursor(own);
    for (std::int64_t slot = own.first_slot_from(head_.end); slot < end; ++slot) {
      feeder.add(rebuilder, cursor.at(slot));
    }
  }
  dispatch({reconciled.read_from, std::min(reconciled.facts.end, reconciled.commit_point)}, index);
  for (const QueueVerdict& queue : reconciled.queues) {
    if (const auto found = queues.find(queue.key()); found != queues.end()) found->second.finish();
  }
  if (database) database->finish();
  return index.finish();
}

void DerivedFiles::stage_timers(JournalDraft& draft, ConfigTexts& texts) const {
  if (!has_timers() || has_rocksdb_timers()) return;
  const QueueVerdict* queue = timer_queue(*model_);
  const TimerFiles theirs(master_), ours(replica_);
  TimerHistory history;
  if (queue != nullptr && !queue->queue->runs.empty()) {
    history = {model_->log,
               {queue->queue->runs.front().first.at, model_->facts.end},
               theirs,
               model_->corrections};
  }
  const bool has_own_settings =
      TimerFiles::exist(replica_) || !replica_.options().broker_conf.empty();
  const TimerRebuild rebuild(has_own_settings ? ours : theirs, history, assumed_start_time());
  rebuild.add_config(texts, queue != nullptr ? queue->end : QueueOffset{});
  stage_timer_files(replica_, rebuild, draft);
}

/// A slave serves no topic that its table lacks, and the master's may be old or absent.
void DerivedFiles::list_topics(ConfigTexts& texts) const {
  const std::string name(kTopicsFile);
  TopicTable topics(texts.contains(name) ? master_ : replica_);
  for (const TopicFault& fault : audit_config(replica_, topics, model_->queues).topics) {
    if (fault.kind != TopicFault::Kind::unlisted) continue;
    topics.ensure(fault.topic, fault.queues, fault.queue_kind);
  }
  if (topics.update_document()) texts[name] = topics.file().print();
}

ConfigTexts DerivedFiles::tables() const {
  ConfigTexts texts;
  const ConfigFacts ours = audit_config(replica_, model_->topics, model_->queues);
  for (const TableFault& table : ours.tables)
    texts[table.name] = text_of_table(master_, table.name);
  const bool converts = master_.has_rocksdb_config() || replica_.has_rocksdb_config();
  const std::string their_offsets = ConsumerOffsets::file_name(master_);
  for (const std::string_view name : kPulledTables) {
    const bool has_offsets = name == kOffsetsFile || name == kLmqOffsetsFile;
    if (converts && has_offsets && name != their_offsets) continue;
    if (auto text = text_of_table(master_, name)) texts[std::string(name)] = std::move(text);
  }
  // A running master has gone on since its end was taken.
  const ConfigFacts theirs = audit_config(master_, model_->topics, model_->queues);
  const auto is_taken = [&](const std::string& file) { return texts.contains(file); };
  pull_back(master_, theirs, is_taken, texts);
  if (const auto taken = texts.find(their_offsets); converts && taken != texts.end()) {
    std::optional<std::string> text = std::move(texts.extract(taken).mapped());
    if (text) text = offsets_as_in(replica_, *text);
    texts[ConsumerOffsets::file_name(replica_)] = std::move(text);
  }
  pull_back(replica_, ours, std::not_fn(is_taken), texts);
  list_topics(texts);
  // An old .bak would bring back the positions of a fork.
  for (const auto& [name, text] : ConfigTexts(texts)) {
    if (name != kTimerFile) texts[name + ".bak"] = text;
  }
  return texts;
}

void DerivedFiles::stage_epochs(JournalDraft& draft, LogOffset fork) const {
  const Epochs epochs = future_epochs(fork);
  for (const Path& file : {epoch_backup_path(replica_), epoch_path(replica_)}) {
    epochs.empty() ? draft.remove(file) : draft.write(file, encode_epochs(epochs));
  }
}

void DerivedFiles::stage(JournalDraft& draft, LogOffset fork) const {
  const LogFacts& facts = model_->facts;
  if (replica_.dledger_directory()) stage_dledger_files(replica_, *model_, draft);
  const Timestamp index_time = stage_queues_and_index(draft);
  ConfigTexts texts = tables();
  stage_timers(draft, texts);
  draft.write(texts);
  stage_epochs(draft, fork);
  // What the master has not confirmed is left to the broker to dispatch.
  const LogOffset confirmed =
      takes_epochs() ? std::min(facts.end, model_->commit_point) : facts.end;
  draft.write(replica_.checkpoint_path(),
              encode_checkpoint(Checkpoint::closed(model_->closing_time(), index_time, confirmed)));
  draft.remove(replica_.abort_path());
}

}  // namespace mqstore
