#include "libstore/search/miss.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/matcher.hpp"
#include "libstore/search/miss_hints.hpp"
#include "libstore/search/nearest_names.hpp"

namespace mqstore {
namespace {

struct Miss {
  std::string why;  ///< Empty if there is no more to say than that nothing matched.
  bool is_damage = false;
};

Miss explain_no_record(const CommitLog& log, LogOffset at) {
  if (at < log.start()) {
    return {fmt::format("log offset {} has expired: the log starts at {}", at.value,
                        log.start().value)};
  }
  if (const LogOffset end = find_end_of_log(log); at >= end) {
    return {fmt::format("log offset {} is beyond the end of the log, which is at {}", at.value,
                        end.value)};
  }
  const LogOffset back = at - 2 * log.store().settings().max_message_bytes;
  const std::optional<Probe> before = back > log.start() ? probe(log, back) : Probe{log.start()};
  Scanner scanner(log, before ? std::min(before->position, at) : at, at + 1);
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage && at < scanner.damage().end) {
      return {describe(scanner.damage(), log), true};
    }
    if (step == Scanner::Step::record && at < scanner.record().end()) {
      return {fmt::format("log offset {} is inside the record that starts at {}", at.value,
                          scanner.record().log_offset().value)};
    }
  }
  return {fmt::format("log offset {} is in the unused end of a segment", at.value)};
}

Miss explain_place(const CommitLog& log, const Selection& selection, LogOffset at) {
  RecordReader records(log);
  const RecordView* record = records.at(at);
  if (record == nullptr) return explain_no_record(log, at);
  if (record->is_from_repair() && !selection.include_repairs) {
    return {fmt::format("the record at log offset {} {}; --all shows it", at.value,
                        record->is_erased() ? "has been erased" : "was written by a repair")};
  }
  if (!selection.at && !has_offset_id(*record, selection.id)) {
    return {fmt::format("that id names another broker than the record at log offset {} does",
                        at.value)};
  }
  return {fmt::format("the record at log offset {} does not meet the other conditions", at.value)};
}

std::string explain_queues(const CommitLog& log, const Selection& selection) {
  const QueueCatalog catalog(log.store());
  std::vector<QueueKey> keys = catalog.queues_of(selection.topic);
  if (keys.empty()) {
    const std::vector<std::string> known = known_topics(log.store());
    const bool listed = std::binary_search(known.begin(), known.end(), selection.topic);
    return known.empty() || listed ? "" : no_such_name("topic", selection.topic, known);
  }
  std::string name = fmt::format("topic '{}'", printable(selection.topic));
  if (selection.pending) return {};
  if (selection.queue_id) {
    const QueueKey key{selection.topic, *selection.queue_id};
    if (!std::binary_search(keys.begin(), keys.end(), key)) {
      return fmt::format("{} has no messages in queue {}; its highest queue id in use is {}", name,
                         key.queue_id, keys.back().queue_id);
    }
    keys = {key};
    name = "queue " + describe(key);
  }
  QueueOffset max;
  bool any_left = false;
  for (const QueueKey& key : keys) {
    const ConsumeQueue queue = catalog.open(key);
    const QueueRange range{queue.min_offset(log.start()), queue.max_offset()};
    max = std::max(max, range.max);
    any_left = any_left || range.min < range.max;
  }
  if (selection.from_offset && *selection.from_offset >= max) {
    return fmt::format("offset {} is beyond the end of {}, whose max offset is {}",
                       selection.from_offset->value, name, max.value);
  }
  return any_left || max.value == 0 ? "" : fmt::format("every message of {} has expired", name);
}

std::string explain_times(const CommitLog& log, const Selection& selection) {
  const auto first = probe(log, log.start()), last = probe_last(log);
  if (!first || !last) return "the log holds no messages";
  if (selection.begin && *selection.begin > last->time) {
    return "that time is beyond the end of the log; 'mqstore stat' shows the times that it covers";
  }
  if (!selection.end || *selection.end >= first->time) return {};
  return fmt::format("that time {}; 'mqstore stat' shows the times that the log covers",
                     log.start().value > 0 ? "has expired" : "is before the first message");
}

Miss explain_miss(const CommitLog& log, const Selection& selection) {
  std::string why;
  if (!selection.topic.empty() && selection.other_topics.empty() &&
      has_readable_queues(log.store()))
    why = explain_queues(log, selection);
  if (const std::string place = say_where_key_is(log, selection); !place.empty()) {
    return {why.empty() ? place : why + ". " + place};
  }
  if (!why.empty()) return {why};
  if (const auto at = selection.at ? selection.at : offset_in_id(selection.id)) {
    return explain_place(log, selection, *at);
  }
  if (selection.begin || selection.end) why = explain_times(log, selection);
  if (!why.empty()) return {why};
  if (!is_look_up(selection)) return {guess_at_mistake(log, selection)};
  why = selection.id.empty()
            ? fmt::format("found no message with key '{}'", printable(selection.key))
            : fmt::format("found no message with id {}", printable(selection.id));
  if (!selection.other_keys.empty()) why += ", or with any other of the keys";
  if (log.start().value > 0) {
    why += fmt::format("; it may have expired, like everything before log offset {}",
                       log.start().value);
  }
  return {why};
}

std::string explain_late_start(const CommitLog& log, const Selection& selection) {
  if (selection.topic.empty() || !selection.queue_id || !selection.from_offset ||
      log.start().value == 0 || !has_readable_queues(log.store())) {
    return {};
  }
  const QueueKey key{selection.topic, *selection.queue_id};
  const QueueOffset min = QueueCatalog(log.store()).open(key).min_offset(log.start());
  if (*selection.from_offset >= min) return {};
  return fmt::format("offset {} has expired: queue {} starts at {}", selection.from_offset->value,
                     describe(key), min.value);
}

}  // namespace

SelectionReport explain(const CommitLog& log, const Selection& selection,
                        const SelectionSummary& summary) {
  if (!selection.other_topics.empty() && !log.store().is_bare_log()) {
    for (const std::string& topic : topics_of(selection)) warn_if_unknown_topic(log.store(), topic);
  }
  if (summary.messages > 0 || selection.limit == 0 || selection.last == 0) {
    return {summary, false, explain_late_start(log, selection)};
  }
  const Miss miss = explain_miss(log, selection);
  SelectionReport report{summary, is_look_up(selection), miss.why};
  if (miss.is_damage && report.damaged_places == 0) report.damaged_places = 1;
  return report;
}

}  // namespace mqstore
