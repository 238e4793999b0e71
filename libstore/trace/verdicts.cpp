// A group is judged by its newest copy: its last retry or dead letter, or else the copy in the
// topic. The first row that fits decides.
//
//   That copy                                                  The group's state
//   has expired, or may be another message's                   unknown
//   is a dead letter                                           dead-letter
//   is a retry that is still delayed                           retrying
//   was popped and not acknowledged                            in-flight; long overdue: unknown
//   was processed, by its client's last report                 consumed
//   is acknowledged or passed, but its client last failed      unknown
//   is acknowledged, or the committed offset has passed it     consumed; after damage: unknown
//   was received, and its client has reported nothing since    in-flight
//   is a retry, or its client last failed                      retrying
//   is in a topic in which the group has an offset             waiting
#include "libstore/trace/verdicts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "formats/topic_names.hpp"
#include "libstore/search/queue_scope.hpp"
#include "libstore/search/store_names.hpp"

namespace mqstore {
namespace {

using MessageState = TracedMessage::State;
using GroupState = GroupVerdict::State;

/// A broker that has run this long after a due time should have acted on it.
constexpr Timestamp kLongPastMs = Timestamp{5} * 60 * 1000;

std::string queue_name(const QueueKey& queue) {
  return fmt::format("{}/{}", queue.topic, queue.queue_id);
}

bool is_from_consumer(const ClientReport& report) {
  return report.entry.kind == TraceEntry::Kind::sub_before ||
         report.entry.kind == TraceEntry::Kind::sub_after;
}

/// The last thing that the group's clients have said of this copy; null if nothing is sure to be.
const TraceEntry* last_report_of(const MessageHistory& history, const std::string& group,
                                 const MessageCopy& copy) {
  const TraceEntry* last = nullptr;
  for (const ClientReport& report : history.reports) {
    // An orderly consumer counts retries of its own, with no new copy.
    const bool is_of_copy =
        report.knows_retries ? report.entry.retries >= copy.reconsume_times : copy.group.empty();
    if (is_from_consumer(report) && report.entry.group == group && is_of_copy) last = &report.entry;
  }
  return history.shares_id ? nullptr : last;
}

/// The group's last pop of this copy; null if there is none.
const PopPeriod* last_pop_of(const MessageHistory& history, const std::string& group,
                             const MessageCopy& copy) {
  const PopPeriod* last = nullptr;
  for (const PopPeriod& pop : history.pops) {
    const bool is_of_copy =
        std::find(copy.places.begin(), copy.places.end(), pop.place) != copy.places.end();
    if (pop.group == group && is_of_copy && (last == nullptr || pop.from >= last->from))
      last = &pop;
  }
  return last;
}

}  // namespace

void TraceVerdicts::judge(const MessageHistory& history, TracedMessage& message) {
  std::tie(message.state, message.reason) = of_message(history);
  const MessageCopy* last = history.furthest_copy();
  if (message.state == MessageState::rolled_back || message.state == MessageState::cancelled ||
      (message.state == MessageState::half && last->kind == MessageCopy::Kind::given_up)) {
    return;
  }
  for (const std::string& group : groups_of(history)) {
    OfGroup verdict{GroupState::waiting, "The message has not reached its topic."};
    if (message.state == MessageState::queued) {
      verdict = of_group(history, group);
    } else if (message.state == MessageState::unknown) {
      verdict = {GroupState::unknown, "No copy was found in its topic."};
    }
    message.groups.push_back({group, verdict.first, std::move(verdict.second)});
  }
}

TraceVerdicts::OfMessage TraceVerdicts::of_message(const MessageHistory& history) {
  using Kind = MessageCopy::Kind;
  const MessageCopy* last = history.furthest_copy();
  if (last != nullptr && last->kind == Kind::queued) {
    const auto view = view_of(last->places.front().queue);
    if (view && !view->holds(last->at)) {
      return {MessageState::queued,
              "It reached its topic, but no consumer can get it there now, as after the topic was "
              "deleted."};
    }
    return {MessageState::queued,
            history.cancellation ? "It reached its topic, although a cancellation names it."
            : last->is_commit    ? "Its transaction was committed, and it reached its topic."
                                 : "It reached its topic."};
  }
  const auto is_retry = [](const MessageCopy& copy) { return !copy.group.empty(); };
  if (last == nullptr || std::any_of(history.copies.begin(), history.copies.end(), is_retry)) {
    return {MessageState::queued,
            "A group has received it, but its copy in the topic was not found."};
  }
  if (last->kind == Kind::rollback) return {MessageState::rolled_back, "It is a rollback record."};
  if (last->is_undecided()) return of_transaction(history, *last);
  if (!history.cancellation) return of_parked(*last);
  if (basis_.may_lack_records && last->due.value_or(0) <= basis_.last_store_time) {
    return {MessageState::unknown, "It was cancelled, but damage may hide a delivery."};
  }
  return {MessageState::cancelled,
          history.cancellation->names_topic
              ? "Its timer was cancelled by topic and id. A 5.5 broker obeys that only with "
                "appendTopicForTimerDeleteKey."
              : "Its timer was cancelled by its id."};
}

TraceVerdicts::OfMessage TraceVerdicts::of_transaction(const MessageHistory& history,
                                                       const MessageCopy& last) const {
  if (history.op) {
    if (history.op->may_follow_lost_commit) {
      return {MessageState::unknown,
              "Its transaction has ended, but a commit may have been in bytes that are lost."};
    }
    return {MessageState::rolled_back,
            "Its transaction has ended with no commit, so no consumer gets it."};
  }
  if (last.kind == MessageCopy::Kind::given_up) {
    return {MessageState::half,
            "The broker has stopped asking its producer to commit or roll back. No consumer gets "
            "it unless it is sent again."};
  }
  if (last.kind == MessageCopy::Kind::prepared) {
    return {MessageState::half, "It is a prepared record, which no queue holds."};
  }
  const PlaceInQueue& place = last.places.front();
  if (place.queue.topic != topic_name::kHalf) {
    return {MessageState::unknown,
            "Its transaction was not committed. Whether it is still open is kept in rocksdbstore/, "
            "which was not read."};
  }
  if (basis_.may_lack_records) {
    return {MessageState::unknown, "Damage may hide the end of its transaction."};
  }
  if (basis_.offsets != nullptr &&
      basis_.offsets->find(kTransactionGroup, place.queue).value_or(place.offset) > place.offset) {
    return {MessageState::unknown,
            "The broker no longer checks its transaction, and no commit or rollback was found."};
  }
  return {MessageState::half, "Its transaction is neither committed nor rolled back."};
}

TraceVerdicts::OfMessage TraceVerdicts::of_parked(const MessageCopy& last) const {
  const PlaceInQueue& place = last.places.front();
  const Timestamp due = last.due.value_or(0);
  const auto position = basis_.delay_positions.find(place.queue.queue_id);
  if (last.kind == MessageCopy::Kind::delay && position != basis_.delay_positions.end() &&
      position->second > place.offset) {
    return {MessageState::unknown,
            "The broker counts its delay as over, but no later copy was found."};
  }
  if (basis_.may_lack_records && due <= basis_.last_store_time) {
    return {MessageState::unknown, "It was due, and damage may hide a later copy."};
  }
  return {MessageState::delayed,
          is_long_past(due) ? "It is overdue; 'mqstore verify' says whether it will be delivered."
                            : "The broker keeps it until it is due."};
}

std::set<std::string> TraceVerdicts::groups_of(const MessageHistory& history) const {
  std::set<std::string> groups, topics{history.topic};
  for (const MessageCopy& copy : history.copies) {
    groups.insert(copy.group);
    for (const PlaceInQueue& place : std::span(copy.places).subspan(1)) {
      topics.insert(place.queue.topic);
    }
  }
  for (const PopPeriod& pop : history.pops) groups.insert(pop.group);
  for (const ClientReport& report : history.reports) {
    if (is_from_consumer(report)) groups.insert(report.entry.group);
  }
  if (basis_.offsets != nullptr) {
    for (const auto& committed : basis_.offsets->by_group()) {
      for (const std::string& topic : topics) {
        if (reads_topic(committed.first, topic)) groups.insert(committed.first);
      }
    }
  }
  groups.erase("");
  return groups;
}

TraceVerdicts::OfGroup TraceVerdicts::of_group(const MessageHistory& history,
                                               const std::string& group) {
  const MessageCopy* last = history.furthest_copy();
  if (last != nullptr && last->kind != MessageCopy::Kind::queued) last = nullptr;
  for (const MessageCopy& copy : history.copies) {
    if (copy.group == group) last = &copy;
  }
  if (last == nullptr) {
    return {GroupState::unknown,
            "Without the copy in the topic, the group's offset tells nothing."};
  }
  if (last->is_shared) {
    return {GroupState::unknown, "Its last copy may be that of another, identical message."};
  }
  if (last->is_parked()) {
    auto [state, reason] = of_parked(*last);
    return {state == MessageState::delayed ? GroupState::retrying : GroupState::unknown,
            fmt::format("The group sent it back for retry {}. {}", last->reconsume_times, reason)};
  }
  if (!last->group.empty() && last->bound_for.starts_with(topic_name::kDeadLetterPrefix)) {
    return {GroupState::dead_letter,
            fmt::format("It is in {}, and is not retried again.", last->bound_for)};
  }
  return of_queued(history, group, *last);
}

TraceVerdicts::OfGroup TraceVerdicts::of_queued(const MessageHistory& history,
                                                const std::string& group, const MessageCopy& copy) {
  const PopPeriod* pop = last_pop_of(history, group, copy);
  if (pop != nullptr && !pop->ack) {
    if (basis_.may_lack_records) {
      return {GroupState::unknown, "It was popped, and damage may hide an ack or a retry."};
    }
    if (is_long_past(pop->until.value_or(0))) {
      return {GroupState::unknown,
              "It was popped and its invisible time is long over, but no ack or retry was found."};
    }
    return {GroupState::in_flight, "It was popped, and has not been acknowledged."};
  }

  const auto read = std::find_if(copy.places.begin(), copy.places.end(), [&](const auto& one) {
    return reads_topic(group, one.queue.topic);
  });
  const PlaceInQueue& place = read != copy.places.end() ? *read : copy.places.front();
  const std::string queue = queue_name(place.queue);
  // It is -1 if there is none.
  const QueueOffset committed =
      basis_.offsets == nullptr
          ? QueueOffset{-1}
          : basis_.offsets->find(group, place.queue).value_or(QueueOffset{-1});
  const bool is_passed = committed > place.offset && committed - copy.offsets_taken >= place.offset;
  const TraceEntry* report = last_report_of(history, group, copy);
  const bool has_ended = report != nullptr && report->kind == TraceEntry::Kind::sub_after;
  if (has_ended && report->succeeded) {
    return {GroupState::consumed,
            is_passed || pop != nullptr
                ? "Its client reported success."
                : "Its client reported success, but no saved offset has passed it, so it may be "
                  "delivered again."};
  }
  if (const auto view = &place == copy.places.data() ? view_of(place.queue) : std::nullopt;
      view && pop == nullptr && (!view->holds(copy.at) || committed > view->range().max)) {
    return {
        GroupState::unknown,
        view->holds(copy.at)
            ? fmt::format("The group's offset, {}, is beyond the end of {}.", committed.value,
                          queue)
            : fmt::format("It is no longer in {}, so the group's offset tells nothing.", queue)};
  }

  if (pop != nullptr || is_passed) {
    const std::string fact = pop != nullptr
                                 ? "It was popped and acknowledged"
                                 : fmt::format("The group's offset in {}, now {}, has passed it",
                                               queue, committed.value);
    if (has_ended) {
      return {GroupState::unknown,
              fact + ", but its client last reported a failure, and no retry was found."};
    }
    if (basis_.may_lack_records)
      return {GroupState::unknown, fact + ", but damage may hide a retry."};
    return {GroupState::consumed, fact + ", and no retry followed."};
  }
  if (report != nullptr && !has_ended) {
    return {GroupState::in_flight, "Its client has received it, and has reported no result."};
  }
  if (basis_.offsets == nullptr) return {GroupState::unknown, "No consumer offsets were read."};
  if (read == copy.places.end() && copy.group.empty()) {
    return {GroupState::unknown, "The group has no offset in this topic."};
  }
  const std::string fact = committed.value < 0
                               ? fmt::format("The group has no offset in {}.", queue)
                               : fmt::format("The group's offset in {}, now {}, has not passed it.",
                                             queue, committed.value);
  if (has_ended) return {GroupState::retrying, "Its client last reported a failure. " + fact};
  if (copy.group.empty()) return {GroupState::waiting, fact};
  return {GroupState::retrying, fmt::format("Retry {} is ready. {}", copy.reconsume_times, fact)};
}

bool TraceVerdicts::reads_topic(const std::string& group, const std::string& topic) const {
  if (basis_.offsets == nullptr || is_broker_group(group)) return false;
  const auto queues = basis_.offsets->by_group().find(group);
  if (queues == basis_.offsets->by_group().end()) return false;
  const auto first = queues->second.lower_bound({topic, INT32_MIN});
  return first != queues->second.end() && first->first.topic == topic;
}

bool TraceVerdicts::is_long_past(Timestamp due) const {
  return due < std::max<Timestamp>(basis_.last_store_time, 0) - kLongPastMs;
}

std::optional<QueueView> TraceVerdicts::view_of(const QueueKey& queue) {
  if (!views_) {
    if (!has_readable_queues(store_)) return std::nullopt;
    return views_.emplace(store_, Reconciliation::Options{Reconciliation::Reading::samples})[queue];
  }
  return (*views_)[queue];
}

}  // namespace mqstore
