#include "mqstore/trace.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/failure.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/search/miss.hpp"
#include "libstore/trace/bookkeeping.hpp"
#include "libstore/trace/client_reports.hpp"
#include "libstore/trace/time_line.hpp"
#include "libstore/trace/verdicts.hpp"

namespace mqstore {
namespace {

void check_trace_query(const TraceQuery& query) {
  if (query.key.empty() == query.id.empty()) {
    fail(ErrorKind::bad_input, "name the message either by its key (-k) or by its id (--id)");
  }
  if (query.last < 1) fail(ErrorKind::bad_input, "the number of messages must be at least 1");
}

/// Runs `read`. If that fails it warns, since the rest of the answer is still of use.
template <typename Read>
bool try_to_read(const Store& store, const Read& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    store.warn(error.what());
    return false;
  }
}

std::vector<std::string> notes_on(const CommitLog& log, const FoundMessages& found,
                                  const ConsumerOffsets* offsets, const TraceReport& report) {
  const Store& store = log.store();
  std::vector<std::string> notes;
  const auto note_if = [&](bool applies, std::string text) {
    if (applies) notes.push_back(std::move(text));
  };
  const auto any = [](const auto& all, const auto& holds) {
    return std::any_of(all.begin(), all.end(), holds);
  };
  const bool has_groups = any(report.messages, [](const auto& one) { return !one.groups.empty(); });
  const bool has_reports =
      any(found.messages, [](const auto& one) { return !one.reports.empty(); });
  note_if(has_groups,
          "A consumer offset is not proof of processing. It also moves past messages that a reset "
          "or a late start skipped.");
  note_if(has_groups,
          "A group's filter is not stored, so a group may skip a message that is not for it.");
  note_if(offsets == nullptr, "No consumer offsets were read, so groups may be missing.");
  note_if(offsets != nullptr && !has_groups &&
              any(report.messages,
                  [](const auto& one) { return one.state == TracedMessage::State::queued; }),
          "No group has an offset in the topic. A broadcasting group keeps its own.");
  note_if(offsets != nullptr && offsets->source() == ConfigFile::Source::backup,
          "The consumer offsets are from a backup, and may be old.");
  if (!store.is_bare_log() && (store.is_live() || has_abort_marker(store))) {
    notes.push_back(fmt::format(
        "{}, so offsets may be some seconds old, and the last acks and rollbacks may be missing.",
        store.is_live() ? "The store is in use" : "The broker did not stop cleanly"));
  }
  note_if(log.start().value > 0,
          fmt::format("Earlier copies may have expired, like everything before log offset {}.",
                      log.start().value));
  note_if(has_reports,
          "Client events have the clients' times. Some may be lost, or be on another broker.");
  note_if(
      any(found.messages, [](const auto& one) { return one.shares_id && !one.reports.empty(); }),
      "Several messages have one id. It is not known which message each client event belongs to, "
      "so these events do not affect the result.");
  note_if(found.unread_trace_entries > 0, "Some entries of trace records could not be read.");
  note_if(report.selection.damaged_places > 0, "Damaged data was found, so events may be missing.");
  note_if(found.has_dropped_records, "Too many records matched, so early events may be missing.");
  return notes;
}

}  // namespace

TraceReport trace_messages(const std::filesystem::path& path, const TraceQuery& query,
                           const StoreOptions& options) {
  check_trace_query(query);
  const Store store(path, options, Store::Access::read_log);
  TraceVerdicts::Basis basis;
  std::optional<ConsumerOffsets> offsets;
  bool has_read_offsets = true;
  if (!store.is_bare_log()) {
    has_read_offsets = try_to_read(store, [&] { basis.offsets = &offsets.emplace(store); });
    basis.delay_positions = read_delay_positions(store);
  }

  const CommitLog log(store);
  DamageReport damage(log);
  FoundMessages found(log, query, basis.offsets, damage);
  find_op_records(log, found, damage);
  find_cancellations_and_pops(log, found, damage);
  find_recalls(log, found, damage);
  const bool has_read_pops = try_to_read(store, [&] { find_pops_in_database(store, found); });

  const SelectionSummary summary{
      .messages = std::ssize(found.messages),
      .damaged_places = damage.places() + (has_read_offsets ? 0 : 1) + (has_read_pops ? 0 : 1),
      .undecodable_bodies = found.undecodable_bodies};
  TraceReport report{
      .has_more = found.has_more,
      .selection = explain(log, {.topic = query.topic, .key = query.key, .id = query.id}, summary)};
  if (found.messages.empty()) {
    if (found.is_only_mentioned) {
      report.selection.note +=
          "; only trace records or cancellations name it, so it may be on another broker";
    }
    return report;
  }

  basis.last_store_time = probe_last(log).value_or(Probe{}).time;
  basis.may_lack_records = damage.places() > 0 || !has_read_pops;
  TraceVerdicts verdicts(store, basis);
  for (const MessageHistory& history : found.messages) {
    TracedMessage& message =
        report.messages.emplace_back(TracedMessage{history.id, history.topic, history.tags});
    for_each_piece(history.keys, ' ',
                   [&](std::string_view key) { message.keys.emplace_back(key); });
    message.events = time_line_of(history);
    verdicts.judge(history, message);
  }
  report.notes = notes_on(log, found, basis.offsets, report);
  return report;
}

}  // namespace mqstore
