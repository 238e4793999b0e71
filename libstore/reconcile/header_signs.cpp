#include "libstore/reconcile/header_signs.hpp"

#include <algorithm>
#include <bit>

#include "formats/topic_names.hpp"
#include "libstore/reconcile/queue_coverage.hpp"
#include "libstore/reconcile/stand_in_entry.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostStrayEntries = 100'000, kMostNamesCompared = 1000;
constexpr std::int64_t kSlotsBeforeHead = 8;
/// The broker's own topics have no more, and use any of them.
constexpr std::int32_t kMostUsualQueues = 64;

bool has_long_run(const ComparedQueue& queue) {
  return std::any_of(queue.runs.begin(), queue.runs.end(),
                     [](const Run& run) { return run.records > kFewRecords; });
}

bool has_oddity(const ComparedQueue& queue, const LogFacts& facts) {
  const Run* previous = nullptr;
  for (const Run& run : queue.runs) {
    const Claim& first = run.first;
    if (!is_possible(queue.key) || first.offset.value < 0 || run.end.value > kMaxQueueOffset) {
      return true;
    }
    const bool has_damage = !facts.spans.empty() || facts.torn_tail;
    if (has_damage && run.conflicting > 0 && run.conflicting <= kFewRecords) return true;
    const auto explains = [&](LogOffset after, QueueOffset from) {
      return damage_explains(facts, queue, after, first.at, first.offset - from);
    };
    if (previous == nullptr) {
      if (facts.start.value == 0 && !first.confirmed && !explains({-1}, {})) return true;
    } else if (first.offset > previous->end) {
      const bool is_settled = first.confirmed && previous->last.confirmed;
      if (!is_settled && !explains(previous->last.at, previous->end)) return true;
    } else if (first.offset.value != 0 || !first.confirmed || previous->any_confirmed() ||
               previous->records <= kFewRecords) {
      return true;
    }
    previous = &run;
  }
  return false;
}

/// Whether the queue lacks a record just where this one is.
bool lacks_record_at(const ComparedQueue& queue, const Claim& claim, const LogFacts& facts) {
  const auto next = std::partition_point(queue.runs.begin(), queue.runs.end(),
                                         [&](const Run& run) { return run.last.at < claim.at; });
  const bool is_head = next == queue.runs.begin();
  const QueueOffset due = is_head ? QueueOffset{} : std::prev(next)->end;
  if (claim.offset < due) return false;
  if (next != queue.runs.end())
    return claim.at < next->first.at && claim.offset < next->first.offset;
  // Light queues are many and short, and their names differ little.
  if (is_lmq(queue.key.topic) && (is_head || claim.offset != due)) return false;
  return (is_head && facts.start.value > 0) ||
         damage_explains(facts, queue, is_head ? LogOffset{-1} : std::prev(next)->last.at, claim.at,
                         claim.offset - due);
}

/// The same, where later records of the queue show it, and no expiry can be the reason.
bool has_gap_for(const ComparedQueue& queue, const Claim& claim, const LogFacts& facts) {
  if (queue.runs.empty() || claim.at > queue.runs.back().first.at) return false;
  const LogOffset head = queue.runs.front().first.at;
  const bool is_shown = claim.at < head
                            ? facts.start.value == 0 && facts.spans_between({-1}, head).empty()
                            : claim.offset.value > 0;
  return is_shown && lacks_record_at(queue, claim, facts);
}

/// Whether an earlier repair found that the queue lacked this offset.
bool has_stand_in_for(const ComparedQueue& queue, const Claim& claim) {
  const QueueEntry entry = queue.stored->entry(queue.stored->slot_of(bounded(claim.offset)));
  return entry.is_written() && is_of_stand_in(entry, queue.key.topic);
}

/// Finds the queues that have no files and so few records that those may belong elsewhere.
class DoubtFinder {
 public:
  explicit DoubtFinder(const HeaderEvidence& evidence) : evidence_(evidence) {
    for (const ComparedQueue& queue : evidence.model.queues()) {
      by_key_.emplace(queue.key, &queue);
      if (!queue.exists && !has_long_run(queue)) continue;
      const auto [highest, is_new] = highest_ids_.try_emplace(queue.key.topic, queue.key.queue_id);
      highest->second = std::max(highest->second, queue.key.queue_id);
      if (is_new) add_name(queue.key.topic);
    }
    for (const auto& [topic, config] : evidence.topics.topics()) {
      if (!highest_ids_.contains(topic)) add_name(topic);
    }
  }

  [[nodiscard]] QueueOutline::Doubt doubt_about(const ComparedQueue& queue) const {
    using Doubt = QueueOutline::Doubt;
    const auto& [topic, id] = queue.key;
    const TopicConfig* listed = evidence_.topics.find(topic);
    const auto highest = highest_ids_.find(topic);
    if (listed != nullptr || highest != highest_ids_.end()) {
      // Without a list, a topic may have as many queues again as have shown themselves.
      const std::int64_t ids = listed != nullptr
                                   ? std::max(listed->read_queues, listed->write_queues)
                                   : 2 * (std::int64_t{highest->second} + 1);
      if (id < ids || (is_system_topic(topic) && id < kMostUsualQueues)) return Doubt::none;
      const bool is_alone = id < kMaxQueues && !by_key_.contains(QueueRef(topic, id - 1)) &&
                            !by_key_.contains(QueueRef(topic, id + 1));
      return is_alone && id >= kMostUsualQueues ? Doubt::far_queue_id : Doubt::queue_id;
    }
    const auto& restored = evidence_.restore_topics;
    if (std::find(restored.begin(), restored.end(), topic) != restored.end()) return Doubt::none;
    const auto names = names_by_length_.find(topic.size());
    if (names == names_by_length_.end()) return Doubt::none;
    const Claim& claim = queue.runs.front().first;
    const bool would_be_deleted = evidence_.topics.is_authoritative() && !needs_no_listing(topic);
    const bool lacks_its_head =
        claim.offset.value > 0 && evidence_.facts.start.value == 0 && !is_lmq(topic);
    const auto is_its_home = [&](std::string_view name) {
      const bool is_near = bits_between(name, queue.key.topic).has_value();
      if (is_near && (would_be_deleted || lacks_its_head)) return true;
      if (!is_near && !would_be_deleted) return false;
      const auto home = by_key_.find(QueueRef(name, queue.key.queue_id));
      if (home == by_key_.end()) {
        return is_near &&
               (claim.offset.value == 0 || !evidence_.facts.spans_between({-1}, claim.at).empty());
      }
      // A name that is garbled further shows only by the gap that its record has left, or by
      // having none of the earlier records that a deleted topic would have.
      if (!is_near && !lacks_its_head) return has_gap_for(*home->second, claim, evidence_.facts);
      return lacks_record_at(*home->second, claim, evidence_.facts) ||
             (is_near && has_stand_in_for(*home->second, claim));
    };
    return std::any_of(names->second.begin(), names->second.end(), is_its_home) ? Doubt::name
                                                                                : Doubt::none;
  }

 private:
  void add_name(std::string_view topic) {
    auto& names = names_by_length_[topic.size()];
    if (names.size() < kMostNamesCompared) names.push_back(topic);
  }

  const HeaderEvidence& evidence_;
  QueueMap<const ComparedQueue*> by_key_;
  /// Of the topics that surely exist.
  std::map<std::string_view, std::int32_t> highest_ids_;
  std::map<std::size_t, std::vector<std::string_view>> names_by_length_;
};

/// The stretches of live slots that no long or confirmed run accounts for.
std::vector<std::pair<std::int64_t, std::int64_t>> open_slots(const ComparedQueue& queue,
                                                              LogOffset log_start) {
  const QueueEntries& stored = *queue.stored;
  std::vector<std::pair<std::int64_t, std::int64_t>> taken{{queue.end_slot, queue.end_slot}}, open;
  for (const Run& run : queue.runs) {
    if (run.records <= kFewRecords && !run.any_confirmed()) continue;
    // A record that has joined a run from elsewhere takes the slot of another.
    taken.emplace_back(stored.slot_of(run.first.offset) + (run.first.confirmed ? 0 : 1),
                       stored.slot_of(run.end) - (run.last.confirmed ? 0 : 1));
  }
  std::sort(taken.begin(), taken.end());
  std::int64_t slot = stored.first_slot();
  if (log_start.value > 0 && taken.front().first - slot > kSlotsBeforeHead) {
    const std::int64_t near_head = taken.front().first - kSlotsBeforeHead;
    slot = has_expired(stored.entry(near_head), log_start)
               ? near_head
               : std::min(near_head, stored.first_slot_from(log_start));
  }
  for (const auto& [first, end] : taken) {
    if (slot < std::min(first, queue.end_slot))
      open.emplace_back(slot, std::min(first, queue.end_slot));
    slot = std::max(slot, end);
  }
  // So does one that has come to lie inside a run.
  for (const Run& run : queue.runs) {
    if (run.conflicting == 0 || run.conflicting > kFewRecords) continue;
    for (const QueueOffset offset : std::set{run.first_wrong.offset, run.last_wrong.offset}) {
      if (offset <= run.first.offset || offset >= run.last.offset) continue;
      open.emplace_back(stored.slot_of(offset), stored.slot_of(offset) + 1);
    }
  }
  return open;
}

std::vector<StrayEntry> find_stray_entries(const HeaderEvidence& evidence, RecordReader& records) {
  const auto& queues = evidence.model.queues();
  const LogFacts& facts = evidence.facts;
  QueueMap<const QueueEntries*> stored;
  const auto is_stray = [&](const ComparedQueue& queue, const QueueEntry& entry) {
    const LogOffset at = entry.log_offset;
    if (!entry.is_written() || entry.is_blank() || at < facts.start || at >= facts.end)
      return false;
    const RecordView* record = facts.spans_between(at, at + 1).empty() ? records.at(at) : nullptr;
    if (record == nullptr || record->size() != entry.size || record->is_from_repair()) return false;
    if (!record->is_queued()) return true;
    if (offset_in(*record, queue.key) == entry.queue_offset) return false;
    if (stored.empty()) {
      for (const ComparedQueue& one : queues) stored.emplace(one.key, one.stored.get());
    }
    const auto own = stored.find(QueueRef(record->topic(), record->queue_id()));
    if (own == stored.end()) return true;
    const QueueEntry own_entry = own->second->entry(own->second->slot_of(record->queue_offset()));
    return !own_entry.is_written() || own_entry.is_blank() || own_entry.log_offset != at ||
           own_entry.queue_offset != record->queue_offset();
  };

  std::vector<StrayEntry> found;
  for (std::size_t number = 0; number < queues.size(); ++number) {
    const ComparedQueue& queue = queues[number];
    if (queue.end_slot == 0 || is_lmq(queue.key.topic) || !is_possible(queue.key)) continue;
    QueueCursor cursor(*queue.stored);
    for (const auto& [first, end] : open_slots(queue, facts.start)) {
      for (std::int64_t slot = first; slot < end && found.size() < kMostStrayEntries;
           slot = queue.stored->next_stored_slot(slot + 1)) {
        const QueueEntry entry = cursor.at(slot);
        if (!evidence.corrections.contains(entry.log_offset) && is_stray(queue, entry)) {
          found.push_back({number, entry});
        }
      }
    }
  }
  return found;
}

}  // namespace

std::set<LogOffset> records_of(std::span<const StrayEntry> entries) {
  std::set<LogOffset> records;
  for (const StrayEntry& stray : entries) records.insert(stray.entry.log_offset);
  return records;
}

std::optional<int> bits_between(std::string_view name, std::string_view other) {
  constexpr int kFewBits = 3;
  int bits = 0, bytes = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == other[i]) continue;
    bits += std::popcount(static_cast<unsigned char>(name[i] ^ other[i]));
    if (++bytes > 1 && bits > kFewBits) return std::nullopt;
  }
  return bits;
}

HeaderSigns::HeaderSigns(const HeaderEvidence& evidence, RecordReader& records)
    : has_odd_record(!evidence.facts.unqueued_with_offset.empty()),
      stray_entries(find_stray_entries(evidence, records)) {
  const auto& queues = evidence.model.queues();
  std::optional<DoubtFinder> finder;
  for (std::size_t number = 0; number < queues.size(); ++number) {
    const ComparedQueue& queue = queues[number];
    has_odd_record = has_odd_record || has_oddity(queue, evidence.facts);
    if (queue.exists || queue.runs.empty() || has_long_run(queue)) continue;
    if (!finder) finder.emplace(evidence);
    if (const auto doubt = finder->doubt_about(queue); doubt != QueueOutline::Doubt::none) {
      doubts[number] = doubt;
      has_odd_record = true;
    }
  }
}

}  // namespace mqstore
