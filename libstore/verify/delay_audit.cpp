#include "libstore/verify/delay_audit.hpp"

#include <algorithm>
#include <deque>

#include "formats/message_identity.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "libstore/verify/record_events.hpp"

namespace mqstore {
namespace {

struct DelayEvent {
  enum class Kind { parked, delivered, loss };

  Kind kind = Kind::loss;
  std::uint64_t identity = 0;
  Timestamp stored = 0;
  std::int32_t queue_id = 0;
  QueueOffset offset;
};

std::optional<DelayEvent> delay_event_of(const RecordView& record) {
  if (record.is_erased()) return std::nullopt;
  if (record.is_from_repair()) return DelayEvent{};
  // A delivered copy keeps this property.
  const std::string_view topic = find_property(record.properties(), property::kRealTopic);
  if (topic == record.topic()) {
    return DelayEvent{DelayEvent::Kind::delivered, identity_of(record, topic),
                      record.store_timestamp()};
  }
  if (record.topic() != topic_name::kSchedule || !record.is_queued()) return std::nullopt;
  return DelayEvent{DelayEvent::Kind::parked, identity_of(record, topic), 0, record.queue_id(),
                    record.queue_offset()};
}

struct DelayLevel {
  struct Message {
    QueueOffset offset;
    std::int64_t losses_before = 0;
    std::optional<Timestamp> delivered{};
  };

  QueueOffset saved, end;
  std::deque<Message> messages;  ///< From `saved` on.
};

/// Whether the queue shows that its message at `offset` was not due before the log's end.
bool is_not_due(const QueueVerdict& queue, QueueOffset offset, const LogFacts& facts) {
  return queue.is_sound() && queue.stored().entry(offset.value).tags_code > facts.latest_time;
}

}  // namespace

DelayAudit::DelayAudit(const Reconciliation& reconciled) {
  std::map<std::int32_t, DelayLevel> levels;
  std::optional<std::map<std::int32_t, QueueOffset>> saved;
  LogOffset from = kNoLimit;
  for (const QueueVerdict& queue : reconciled.queues) {
    if (reconciled.is_live || queue.key().topic != topic_name::kSchedule || queue.disorder)
      continue;
    if (!saved) saved = read_delay_positions(reconciled.store);
    const QueueOffset next = std::max((*saved)[queue.key().queue_id], queue.first);
    if (next >= queue.end || is_not_due(queue, next, reconciled.facts)) continue;
    levels[queue.key().queue_id] = {next, queue.end};
    from = std::min(from, place_of(queue, next));
  }
  if (levels.empty()) return;

  // Of messages that are alike, the oldest is delivered first.
  std::multimap<std::uint64_t, DelayLevel::Message*> waiting;
  std::int64_t losses = 0;
  for_each_event<DelayEvent>(reconciled, from, delay_event_of, [&](const DelayEvent& event) {
    if (event.kind == DelayEvent::Kind::loss) {
      ++losses;
    } else if (event.kind == DelayEvent::Kind::parked) {
      const auto level = levels.find(event.queue_id);
      if (level == levels.end() || event.offset < level->second.saved) return;
      level->second.messages.push_back({event.offset, losses});
      waiting.emplace(event.identity, &level->second.messages.back());
    } else if (const auto oldest = waiting.lower_bound(event.identity);
               oldest != waiting.end() && oldest->first == event.identity) {
      oldest->second->delivered = event.stored;
      waiting.erase(oldest);
    }
  });

  // A level delivers in order. So a message whose copy may be lost went before any later one.
  for (const auto& [queue_id, level] : levels) {
    QueueOffset next = level.saved;
    for (const DelayLevel::Message& message : level.messages) {
      if (message.offset >= level.end) break;
      if (message.delivered) {
        is_stale = is_stale || !may_be_unsaved(reconciled, *message.delivered, kDelayFile);
        next = message.offset + 1;
        ++repeated;
      } else if (message.losses_before == losses) {
        break;
      }
    }
    if (next == level.saved) continue;
    positions.push_back(
        {std::string(kDelayFile), {}, {std::string(topic_name::kSchedule), queue_id}, next});
  }
}

}  // namespace mqstore
