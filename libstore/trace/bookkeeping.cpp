#include "libstore/trace/bookkeeping.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "formats/pop_checkpoint.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/search/message_hashes.hpp"
#include "libstore/search/nearest_names.hpp"

namespace mqstore {
namespace {

/// A consumer may change the invisible time without end.
constexpr std::size_t kMostPopsOfOne = 1000;

/// Where the first damage or stand-in for lost bytes is; kNoLimit if the range has none.
LogOffset first_loss_in(const CommitLog& log, LogRange range) {
  Scanner scanner(log, range.from, range.until);
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) return scanner.damage().begin;
    if (scanner.record().marks_loss()) return scanner.record().log_offset();
  }
  return kNoLimit;
}

/// `ops` are by the log offset of their half message. No part of the log is read twice.
void note_losses_before_ops(const CommitLog& log,
                            const std::multimap<LogOffset, ClosingRecord*>& ops) {
  LogOffset read_until, loss = kNoLimit;
  for (const auto& [half, op] : ops) {
    const LogOffset from = frame_start(log, half), until = frame_start(log, op->at);
    if (loss < from) loss = kNoLimit;
    if (loss == kNoLimit && read_until < until) {
      loss = first_loss_in(log, {std::max(from, read_until), until});
      read_until = std::min(loss, until);
    }
    op->may_follow_lost_commit = loss < until;
  }
}

/// Gives each checkpoint and ack to the messages whose copies it names.
class PopMatcher {
 public:
  explicit PopMatcher(FoundMessages& found) : found_(found) {
    for (MessageHistory& message : found.messages) {
      for (const MessageCopy& copy : message.copies) {
        if (copy.kind != MessageCopy::Kind::queued) continue;
        for (const PlaceInQueue& place : copy.places) {
          copies_[place.queue].emplace(place.offset, Owner{&message, copy.at});
          topics_.insert(place.queue.topic);
        }
      }
    }
  }

  [[nodiscard]] bool is_empty() const { return copies_.empty(); }

  /// Spares parsing most bodies. For any thread.
  [[nodiscard]] bool may_match(std::string_view body) const {
    return std::any_of(topics_.begin(), topics_.end(), [&](const std::string& topic) {
      return body.find(topic) != std::string_view::npos;
    });
  }

  /// `record` is null for a row of kvStore/.
  void add(const PopCheckpoint& pop, const RecordView* record) {
    for_each_period(pop, pop.handed_out, record, [&](MessageHistory& message, PopPeriod& period) {
      if (period.until) return;  // The timer has passed it on, or rolled it.
      period.until = pop.invisible_until;
      if (record != nullptr) period.checkpoint = record->log_offset();
      if (pop.handed_out.size() == 1 && record != nullptr) note_change(message, period);
    });
    if (record == nullptr) return;
    for_each_period(pop, pop.acked, record, [&](MessageHistory& /*message*/, PopPeriod& period) {
      if (!period.ack) period.ack = {record->log_offset(), record->store_timestamp()};
    });
  }

 private:
  struct Owner {
    MessageHistory* message;
    LogOffset copy;
  };

  template <typename Visit>
  void for_each_period(const PopCheckpoint& pop, const std::vector<QueueOffset>& offsets,
                       const RecordView* record, const Visit& visit) {
    const auto queue = copies_.find(pop.queue);
    if (queue == copies_.end()) return;
    for (const QueueOffset offset : offsets) {
      const auto [first, last] = queue->second.equal_range(offset);
      for (auto one = first; one != last; ++one) {
        // An earlier record is about a topic of that name that has since been deleted.
        if (record != nullptr && record->log_offset() < one->second.copy) continue;
        visit(*one->second.message, period_of(*one->second.message, pop, offset));
      }
    }
  }

  PopPeriod& period_of(MessageHistory& message, const PopCheckpoint& pop, QueueOffset offset) {
    PlaceInQueue place{pop.queue, offset};
    for (PopPeriod& known : message.pops) {
      if (known.from == pop.pop_time && known.first == pop.first && known.group == pop.group &&
          known.place == place) {
        return known;
      }
    }
    if (message.pops.size() == kMostPopsOfOne) {
      message.pops.erase(message.pops.begin());
      found_.has_dropped_records = true;
    }
    return message.pops.emplace_back(
        PopPeriod{pop.group, std::move(place), pop.first, pop.pop_time});
  }

  /// To change an invisible time, a broker writes a checkpoint for that one message, and then
  /// acknowledges the old one.
  static void note_change(MessageHistory& message, PopPeriod& next) {
    for (PopPeriod& old : message.pops) {
      if (&old != &next && old.group == next.group && old.place == next.place && !old.ack &&
          !old.is_replaced && old.from <= next.from && next.from <= old.until.value_or(0)) {
        old.is_replaced = next.is_change = true;
      }
    }
  }

  FoundMessages& found_;
  std::map<QueueKey, std::multimap<QueueOffset, Owner>> copies_;
  std::set<std::string> topics_;
};

bool is_pop_record(const RecordView& record) {
  return is_revive_topic(destination_of(record.topic(), record.properties()));
}

/// A cancellation works only on a timer with the same due time.
void note_cancellation(const RecordView& record, MessageHistory& message) {
  const std::string_view name = find_property(record.properties(), property::kTimerCancels);
  const auto due = parse_decimal(find_property(record.properties(), property::kTimerDue));
  const bool names_topic = name == std::string(message.topic).append("+").append(message.id);
  if (message.cancellation || (name != message.id && !names_topic)) return;
  for (const MessageCopy& copy : message.copies) {
    if (copy.kind == MessageCopy::Kind::timer && copy.due == due) {
      message.cancellation = {record.log_offset(), record.store_timestamp(), false, names_topic};
    }
  }
}

/// The timer topic and the revive topics. Nothing if the store has never had a record in them.
std::optional<QueueScope> scope_of_timers_and_pops(const Store& store,
                                                   const std::string& used_topic) {
  if (!has_readable_queues(store)) return QueueScope{};
  const QueueCatalog catalog(store);
  QueueScope::Topics topics{{std::string(topic_name::kTimer), {}}};
  for (const std::string& topic : known_topics(store)) {
    if (is_revive_topic(topic)) topics.try_emplace(topic);
  }
  const bool may_lack_queues = has_crashed(store) || !catalog.kind_of(used_topic);
  const auto has_queue = [&](const auto& topic) {
    return catalog.kind_of(topic.first).has_value();
  };
  if (!may_lack_queues && std::none_of(topics.begin(), topics.end(), has_queue))
    return std::nullopt;
  return QueueScope{.topics = std::move(topics)};
}

}  // namespace

void find_op_records(const CommitLog& log, FoundMessages& found, DamageReport& damage) {
  std::multimap<QueueOffset, std::pair<MessageHistory*, LogOffset>> halves;
  std::set<const MessageHistory*> open;
  LogOffset from = kNoLimit;
  for (MessageHistory& message : found.messages) {
    const MessageCopy* last = message.furthest_copy();
    if (last == nullptr || !last->is_undecided()) continue;
    for (const MessageCopy& copy : message.copies) {
      if (copy.places.front().queue.topic != topic_name::kHalf) continue;
      halves.emplace(copy.places.front().offset, std::pair(&message, copy.at));
      open.insert(&message);
      from = std::min(from, copy.at);
    }
  }
  if (open.empty()) return;
  const QueueScope scope{.topics = QueueScope::Topics{{std::string(topic_name::kHalfOp), {}}},
                         .queue_id = 0};
  Search search(log, {}, scope, damage);
  search.start_at(frame_start(log, from));
  std::multimap<LogOffset, ClosingRecord*> ops;
  search.for_each([&](const Match& match) {
    const RecordView& op = match.record();
    if (op.log_offset() >= found.until) return false;
    for_each_resolved_half(op, [&](QueueOffset offset) {
      const auto [first, last] = halves.equal_range(offset);
      for (auto one = first; one != last; ++one) {
        const auto [message, half] = one->second;
        if (half > op.log_offset() || open.erase(message) == 0) continue;
        message->op = {op.log_offset(), op.store_timestamp()};
        ops.emplace(half, &*message->op);
      }
    });
    return !open.empty();
  });
  note_losses_before_ops(log, ops);
}

void find_cancellations_and_pops(const CommitLog& log, FoundMessages& found, DamageReport& damage) {
  PopMatcher pops(found);
  std::multimap<std::uint64_t, MessageHistory*> timers;
  for (MessageHistory& message : found.messages) {
    const auto is_timer = [](const auto& copy) { return copy.kind == MessageCopy::Kind::timer; };
    if (std::any_of(message.copies.begin(), message.copies.end(), is_timer)) {
      timers.emplace(hash_of_text(message.id), &message);
    }
  }
  if (pops.is_empty() && timers.empty()) return;
  const MessageCopy& oldest = found.messages.front().copies.front();
  const auto scope = scope_of_timers_and_pops(log.store(), oldest.places.front().queue.topic);
  if (!scope && timers.empty()) return;
  Search search(log, {}, scope.value_or(QueueScope{}), damage);
  search.start_at(frame_start(log, oldest.at));
  const auto is_wanted = [&](const RecordView& record) {
    if (record.log_offset() >= found.until) return false;
    const auto target = cancelled_id(record);
    return target ? timers.contains(*target)
                  : is_pop_record(record) && pops.may_match(record.body());
  };
  for_each_wanted(search, is_wanted, [&](const Match& match) {
    const RecordView& record = match.record();
    if (const auto target = cancelled_id(record)) {
      const auto [first, last] = timers.equal_range(*target);
      for (auto one = first; one != last; ++one) note_cancellation(record, *one->second);
    } else if (const auto pop = PopCheckpoint::decode(record.body())) {
      pops.add(*pop, &record);
    }
    return true;
  });
}

void find_pops_in_database(const Store& store, FoundMessages& found) {
  PopMatcher pops(found);
  if (pops.is_empty() || store.is_bare_log()) return;
  for_each_pop_in_flight(store, [&](const PopCheckpoint& pop) { pops.add(pop, nullptr); });
}

}  // namespace mqstore
