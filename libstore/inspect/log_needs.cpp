#include "libstore/inspect/log_needs.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/pop_checkpoint.hpp"
#include "formats/properties.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_database.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/search.hpp"
#include "libstore/search/store_names.hpp"
#include "libstore/timer/timer_history.hpp"

namespace mqstore {
namespace {

void refuse_doubtful_needs(const Reconciliation& model, bool is_open) {
  const Store& store = model.store;
  const LogFacts& facts = model.facts;
  store.require_known_config();
  require_readable_queues(store);
  model.catalog.value().require_sound_database();
  if (!facts.spans.empty()) store.refuse_damage(describe(facts.spans.front(), model.log));
  if (facts.torn_tail && (!is_open || facts.torn_tail->has_read_error)) {
    store.refuse_damage(describe(*facts.torn_tail, model.log));
  }
  for (const auto& [at, correction] : model.corrections) {
    if (correction.kind != Correction::Kind::rewrite) continue;
    store.refuse_damage(fmt::format("the record at log offset {} has a wrong header", at.value));
  }
  for (const QueueVerdict& queue : model.queues) {
    if (queue.disorder || queue.conflicting > 0 || (queue.has_losses() && !is_open)) {
      store.refuse_damage(
          fmt::format("the queue {} disagrees with the log", describe(queue.key())));
    }
    if (is_rocksdb_transaction_topic(queue.key().topic) && queue.records > 0) {
      fail(ErrorKind::unsupported,
           "{} keeps transactions in rocksdbstore/, so the open ones cannot be counted; let the "
           "broker expire its segments",
           store.root().native());
    }
  }
}

class NeedFinder {
 public:
  using Need = LogNeed::Kind;

  NeedFinder(const QueueViews& queues, const ConsumerOffsets& offsets, const TrimChoices& choices,
             bool reads_log, bool names_groups)
      : queues_(queues),
        model_(queues.source()),
        store_(model_.store),
        offsets_(offsets),
        choices_(choices),
        reads_log_(reads_log),
        names_groups_(names_groups) {}

  std::vector<LogNeed> find() && {
    refuse_doubtful_needs(model_, is_open_);
    check_names();
    add_groups();
    const auto delays = read_delay_positions(store_);
    for (const QueueVerdict& queue : model_.queues) {
      if (queue.is_deleted || queue.first >= queue.end) continue;
      add_undispatched(queue);
      add_queue(queue.key(), delays);
    }
    for_each_pop_in_flight(store_, [this](const PopCheckpoint& popped) { add_popped(popped); });
    add_log_itself();
    std::vector<LogNeed> needs;
    needs.reserve(oldest_.size());
    for (auto& one : oldest_) needs.push_back(std::move(one.second));
    return needs;
  }

 private:
  static bool has(const std::vector<std::string>& names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  }

  KnownNames& known() {
    if (known_) return *known_;
    KnownNames& names = known_.emplace(store_);
    for (const auto& committed : offsets_.by_group()) names.groups.insert(committed.first);
    for (const QueueVerdict& queue : model_.queues) names.topics.insert(queue.key().topic);
    return names;
  }

  void check_names() {
    const auto require = [](const char* kind, const auto& wanted, const NameSet& names) {
      for (const std::string& name : wanted) {
        if (names.contains(name)) continue;
        fail(ErrorKind::bad_input, "{}", no_such_name(kind, name, {names.begin(), names.end()}));
      }
    };
    if (choices_.ignored_groups.empty() && choices_.ignored_topics.empty()) return;
    NameSet groups = known().groups;
    for (const QueueVerdict& queue : model_.queues) {
      if (is_retry_topic(queue.key().topic)) groups.emplace(owner_of(queue.key().topic));
    }
    std::erase_if(groups, is_broker_group);
    require("consumer group", choices_.ignored_groups, groups);
    require("topic", choices_.ignored_topics, known().topics);
  }

  /// The group of a retry or dead-letter topic. If the name fits several, one that is not ignored
  /// comes first, so that the topic is ignored only if all of them are.
  std::string_view owner_of(std::string_view topic) {
    const auto is_kept = [this](auto group) { return !has(choices_.ignored_groups, group); };
    const auto is_known = [this](const PopRetryName& parts) { return known().has(parts); };
    const std::string_view whole = without_retry_prefix(topic);
    const auto pop = split_pop_retry_name(topic, is_known);
    if (!pop || (known().groups.contains(whole) && is_kept(whole))) return whole;
    const auto kept = split_pop_retry_name(
        topic, [&](const PopRetryName& parts) { return is_known(parts) && is_kept(parts.group); });
    return kept.value_or(*pop).group;
  }

  /// The name of a group's pop retry topic can also be that of another group's own retry topic.
  bool is_retry_topic_of_other(std::string_view topic, std::string_view group) {
    return topic.starts_with(topic_name::kRetryPrefix) && without_retry_prefix(topic) != group &&
           known().groups.contains(without_retry_prefix(topic));
  }

  void add(LogNeed need) {
    const auto [place, is_new] =
        oldest_.try_emplace({need.kind, names_groups_ ? need.group : "", need.queue.topic}, need);
    if (!is_new && need.log_offset < place->second.log_offset) place->second = std::move(need);
  }

  /// The queue is needed from `from` on.
  void add(Need kind, const std::string& group, const QueueKey& key, QueueOffset from) {
    const QueueVerdict* queue = find_verdict(std::span(model_.queues), key);
    if (queue == nullptr || queue->is_deleted) return;
    // A crash explains a position beyond the end. Else the queue may have been made again.
    if (from > queue->end && (!is_open_ || queue->remade_after.value >= 0)) from = queue->first;
    if (std::max(from, queue->first) >= queue->end) return;
    LogOffset at = queue->first_record;
    queues_[key].for_each_entry(from, [&](const QueueEntry& entry) {
      at = entry.log_offset;
      return false;
    });
    add({kind, group, key, std::max(at, model_.log.start())});
  }

  void add_groups() {
    for (const auto& committed : offsets_.by_group()) {
      const std::string& group = committed.first;
      if (is_broker_group(group)) continue;
      for (const std::string& topic : offsets_.topics_of(group)) {
        const std::set<std::int32_t> ids = queues_.queue_ids(topic);
        if (!ids.empty() && !is_retry_topic_of_other(topic, group)) consumed_topics_.insert(topic);
        if (has(choices_.ignored_groups, group) || has(choices_.ignored_topics, topic)) continue;
        for (const std::int32_t id : ids) {
          const QueueKey key{topic, id};
          add(Need::group, group, key, offsets_.find(group, key).value_or(QueueOffset{}));
        }
      }
    }
  }

  /// Without its records, a queue that lacks entries would lose its counter.
  void add_undispatched(const QueueVerdict& queue) {
    if (queue.missing > 0) add({Need::dispatch, {}, queue.key(), queue.first_missing.at});
    if (queue.wrong > queue.stale) add(Need::dispatch, {}, queue.key(), queue.first_wrong);
  }

  void add_queue(const QueueKey& key, const std::map<std::int32_t, QueueOffset>& delays) {
    using namespace topic_name;
    const std::string& topic = key.topic;
    if (topic == kSchedule) {
      const auto saved = delays.find(key.queue_id);
      add(Need::delay, {}, key, saved == delays.end() ? QueueOffset{} : saved->second);
    } else if (topic == kHalf || topic == kHalfOp) {
      // Without its next op record, a broker takes ended transactions for open ones.
      add(Need::transaction, {}, key,
          offsets_.find(kTransactionGroup, key).value_or(QueueOffset{}));
    } else if (topic == kTimer) {
      add_timers(key);
    } else if (is_revive_topic(topic)) {
      add_revive_queue(key);
    } else if (!consumed_topics_.contains(topic) && !has(choices_.ignored_topics, topic) &&
               (!is_system_topic(topic) || topic == kCheckedTooOften)) {
      const std::string group(is_retry_topic(topic) ? owner_of(topic) : "");
      if (!group.empty() && has(choices_.ignored_groups, group)) return;
      add(topic.starts_with(kDeadLetterPrefix) ? Need::dead_letters : Need::unconsumed_topic, group,
          key, {});
    }
  }

  void add_timers(const QueueKey& key) {
    const TimerFiles files(store_);
    if (files.settings().may_use_rocksdb) {
      fail(
          ErrorKind::unsupported,
          "the timers of {} seem to be in rocksdbstore/, so the waiting ones cannot be counted. If "
          "timerRocksDBEnable is off, pass the broker's conf with -c",
          store_.root().native());
    }
    const TimerCheckpoint& saved = files.checkpoint();
    add(Need::timer, {}, key, saved.queue_offset);
    const Timestamp read_time = files.is_read_time_ahead() ? 0 : saved.read_time;
    files.for_each_slot([&](const TimerSlot& slot) {
      const bool has_fired = slot.tick < read_time / files.settings().precision_ms;
      const auto unit = has_fired || slot.first < 0 ? std::nullopt : files.unit_at(slot.first);
      if (unit && unit->is_valid() && unit->record >= model_.log.start()) {
        add({Need::timer, {}, key, unit->record});
      }
      return true;
    });
    if (!reads_log_) return;
    const LogOffset first = find_verdict(std::span(model_.queues), key)->first_record;
    if (first >= model_.facts.end) return;
    const TimerHistory history(model_.log, {first, model_.facts.end}, files, model_.corrections);
    for (const TimerRecord& timer : history.records) {
      if (!timer.is_to_be_delivered()) continue;
      add({Need::timer, {}, key, timer.at});
      if (is_revive_topic(history.topics[timer.topic])) add_popped(timer.at);
    }
  }

  void add_revive_queue(const QueueKey& key) {
    const QueueOffset last_read = offsets_.find(kReviveGroup, key).value_or(QueueOffset{-1});
    const QueueOffset next = std::min(last_read, QueueOffset{INT64_MAX - 1}) + 1;
    add(Need::pop, {}, key, next);
    if (!reads_log_) return;
    queues_[key].for_each_entry(next, [&](const QueueEntry& entry) {
      add_popped(entry.log_offset);
      return true;
    });
  }

  /// The messages that a checkpoint leads to. Its group's offset has already passed them.
  void add_popped(LogOffset at) {
    const RecordView* record = records_.at(at);
    if (record != nullptr &&
        find_property(record->properties(), property::kTags) != PopCheckpoint::kTag) {
      return;
    }
    const auto popped = record != nullptr ? PopCheckpoint::decode(record->body()) : std::nullopt;
    if (!popped) {
      fail(ErrorKind::damaged,
           "the pop checkpoint at log offset {} cannot be read, so the messages that it needs are "
           "not known; see '{}'",
           at.value, command_for(store_, "verify"));
    }
    add_popped(*popped);
  }

  void add_popped(const PopCheckpoint& popped) {
    if (has(choices_.ignored_groups, popped.group) ||
        has(choices_.ignored_topics, popped.queue.topic)) {
      return;
    }
    add(Need::pop, popped.group, popped.queue, popped.first);
  }

  void add_log_itself() {
    const CommitLog& log = model_.log;
    const LogOffset last = probe_last(log).value_or(Probe{log.start()}).position;
    add({Need::last_segment, {}, {}, last});
    if (model_.commit_point < model_.facts.end) add({Need::dispatch, {}, {}, model_.commit_point});
    if (io::is_present(epoch_path(store_))) {
      const LogOffset confirmed = read_checkpoint(store_).confirmed;
      if (confirmed.value > 0 && confirmed < model_.facts.end) {
        add({Need::dispatch, {}, {}, confirmed});
      }
    }
    if (!choices_.before) return;
    Search(log, {.begin = choices_.before, .include_repairs = true, .limit = 1})
        .for_each([this](const Match& match) {
          add({Need::time, {}, {}, match.record().log_offset()});
          return false;
        });
  }

  const QueueViews& queues_;
  const Reconciliation& model_;
  const Store& store_;
  const ConsumerOffsets& offsets_;
  const TrimChoices& choices_;
  const bool reads_log_, names_groups_, is_open_ = model_.is_live || has_abort_marker(store_);
  RecordReader records_{model_.log};
  std::optional<KnownNames> known_;
  std::set<std::string> consumed_topics_;
  std::map<std::tuple<Need, std::string, std::string>, LogNeed> oldest_;
};

}  // namespace

LogNeeds::LogNeeds(const QueueViews& queues, const ConsumerOffsets& offsets,
                   const TrimChoices& choices, Effort effort) {
  const CommitLog& log = queues.log();
  const bool reads_log =
      effort == Effort::exact || queues.log_end() - log.start() <= kSmallLogBytes;
  held_by = NeedFinder(queues, offsets, choices, reads_log, effort == Effort::exact).find();
  std::stable_sort(held_by.begin(), held_by.end(),
                   [](const LogNeed& a, const LogNeed& b) { return a.log_offset < b.log_offset; });
  for (const Segment& segment : log.segments()) {
    if (segment.end <= held_by.front().log_offset) {
      unneeded.push_back(segment);
      continue;
    }
    kept_from = segment.start;
    std::erase_if(held_by, [&](const LogNeed& need) { return need.log_offset >= segment.end; });
    return;
  }
}

}  // namespace mqstore
