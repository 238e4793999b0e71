#include "libstore/trace/time_line.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/topic_names.hpp"

namespace mqstore {
namespace {

using EventKind = TraceEvent::Kind;

EventKind event_kind_of(const MessageCopy& copy) {
  using Kind = MessageCopy::Kind;
  if (!copy.group.empty()) {
    if (copy.is_parked()) return EventKind::sent_back;
    return copy.bound_for.starts_with(topic_name::kDeadLetterPrefix) ? EventKind::dead_letter
                                                                     : EventKind::retry;
  }
  switch (copy.kind) {
    case Kind::queued:
      return copy.is_commit ? EventKind::committed : EventKind::queued;
    case Kind::delay:
      return EventKind::delayed;
    case Kind::timer:
      return copy.is_written_again ? EventKind::rolled : EventKind::timer;
    case Kind::half:
    case Kind::prepared:
      return copy.is_written_again ? EventKind::checked : EventKind::half;
    case Kind::given_up:
      return EventKind::given_up;
    case Kind::rollback:
      break;
  }
  return EventKind::rolled_back;
}

void add_copy_events(const MessageCopy& copy, std::vector<TraceEvent>& events) {
  using Kind = MessageCopy::Kind;
  const bool has_offset = copy.kind != Kind::prepared && copy.kind != Kind::rollback;
  std::string detail;
  if (copy.is_shared) {
    detail = "may be a copy of an identical message";
  } else if (copy.offsets_taken > 1) {
    detail = fmt::format("a batch of {}", copy.offsets_taken);
  }
  for (const PlaceInQueue& place : copy.places) {
    events.push_back({event_kind_of(copy), copy.time, copy.group, place.queue,
                      has_offset ? std::optional(place.offset) : std::nullopt, copy.at,
                      copy.reconsume_times, copy.due, detail});
  }
}

void add_pop_events(const PopPeriod& pop, std::vector<TraceEvent>& events) {
  if (pop.until) {
    events.push_back({.kind = pop.is_change ? EventKind::time_changed : EventKind::popped,
                      .time = pop.from,
                      .group = pop.group,
                      .queue = pop.place.queue,
                      .queue_offset = pop.place.offset,
                      .log_offset = pop.checkpoint,
                      .due = pop.until});
  }
  if (pop.ack && !pop.is_replaced) {
    events.push_back({EventKind::acked, pop.ack->time, pop.group, pop.place.queue, pop.place.offset,
                      pop.ack->at});
  }
}

const char* words_for_result(TraceEntry::Result result) {
  using Result = TraceEntry::Result;
  if (result == Result::timeout) return ", timed out";
  if (result == Result::exception) return ", threw an exception";
  return result == Result::returned_null ? ", returned null" : "";
}

std::string words_for_decision(const TraceEntry& entry) {
  const char* decision = entry.decision == "COMMIT_MESSAGE"     ? "commit"
                         : entry.decision == "ROLLBACK_MESSAGE" ? "rollback"
                                                                : "not yet known";
  return fmt::format("{}{}", decision, entry.answers_check ? ", in answer to a check" : "");
}

TraceEvent event_of_report(const ClientReport& report) {
  const TraceEntry& entry = report.entry;
  TraceEvent event{.time = report.time, .group = entry.group, .log_offset = report.at};
  if (report.knows_retries) event.reconsume_times = entry.retries;
  switch (entry.kind) {
    case TraceEntry::Kind::pub:
      event.kind = EventKind::client_sent;
      event.detail =
          fmt::format("took {} ms{}", entry.cost_ms, entry.succeeded ? "" : ", not SEND_OK");
      break;
    case TraceEntry::Kind::sub_before:
      event.kind = EventKind::client_received;
      break;
    case TraceEntry::Kind::sub_after:
      event.kind = entry.succeeded ? EventKind::client_succeeded : EventKind::client_failed;
      event.detail = fmt::format("took {} ms{}", entry.cost_ms, words_for_result(entry.result));
      break;
    case TraceEntry::Kind::end_transaction:
      event.kind = EventKind::client_decided;
      event.detail = words_for_decision(entry);
      break;
    case TraceEntry::Kind::recall:
      event.kind = EventKind::client_recalled;
      event.detail = entry.succeeded ? "" : "refused";
      break;
  }
  return event;
}

}  // namespace

std::vector<TraceEvent> time_line_of(const MessageHistory& message) {
  std::vector<TraceEvent> events;
  for (const MessageCopy& copy : message.copies) add_copy_events(copy, events);
  if (const auto& op = message.op; op && !op->may_follow_lost_commit) {
    events.push_back({.kind = EventKind::rolled_back, .time = op->time, .log_offset = op->at});
  }
  if (const auto& record = message.cancellation) {
    events.push_back(
        {.kind = EventKind::cancelled, .time = record->time, .log_offset = record->at});
  }
  for (const PopPeriod& pop : message.pops) add_pop_events(pop, events);
  for (const ClientReport& report : message.reports) events.push_back(event_of_report(report));

  // Within one millisecond, sending comes first, and a retry after the attempt before it.
  const auto order = [](const TraceEvent& event) {
    const std::int64_t round = event.kind == EventKind::client_sent
                                   ? INT64_MIN
                                   : event.reconsume_times.value_or(INT64_MAX);
    return std::pair(event.time, round);
  };
  std::stable_sort(events.begin(), events.end(),
                   [&](const TraceEvent& a, const TraceEvent& b) { return order(a) < order(b); });
  return events;
}

}  // namespace mqstore
