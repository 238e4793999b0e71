#include "cli/commands/json_reports.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/check_output.hpp"
#include "cli/commands/stat_overview.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Text from a store may be any bytes. Malformed UTF-8 becomes U+FFFD.
std::string line_of(const Json& json) {
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  // JSON allows DEL and the C1 controls, but a terminal would obey them.
  std::string line;
  for (std::string_view rest = text; !rest.empty();) {
    const char32_t point = take_code_point(rest);
    if (point >= 0x7F && point < 0xA0) {
      line += fmt::format("\\u{:04x}", static_cast<unsigned>(point));
    } else {
      append_code_point(line, point);
    }
  }
  return line + '\n';
}

/// Without its last brace, so that more can follow.
std::string unclosed(const Json& object) {
  const std::string line = line_of(object);
  return line.substr(0, line.rfind('}'));
}

Json or_null(const std::optional<std::int64_t>& number) { return number ? Json(*number) : Json(); }

template <typename Kind>
Json or_null(const std::optional<Position<Kind>>& position) {
  return position ? Json(position->value) : Json();
}

Json json_of(const StoredMessage& message) {
  return {{"topic", message.topic},
          {"queueId", message.queue_id.value_or(0)},
          {"queueOffset", message.queue_offset.value},
          {"commitLogOffset", message.log_offset.value},
          {"storeTimestamp", message.store_timestamp},
          {"msgId", id_of(message)}};
}

Json json_of(const Comparison::OffsetDifference& one) {
  return {{"group", one.group},
          {"topic", one.queue.topic},
          {"queueId", one.queue.queue_id},
          {"a", or_null(one.a)},
          {"b", or_null(one.b)}};
}

Json json_of(const GroupOffset& row) {
  return {{"group", row.group},
          {"topic", row.queue.topic},
          {"queueId", row.queue.queue_id},
          {"minOffset", row.range.min.value},
          {"maxOffset", row.range.max.value},
          {"offset", row.offset.value},
          {"lag", row.lag},
          {"expired", row.expired},
          {"oldestUnconsumedTimestamp", or_null(row.oldest_unconsumed)},
          {"committed", row.committed}};
}

Json json_of(const OffsetChange& row) {
  return {{"group", row.group},
          {"topic", row.queue.topic},
          {"queueId", row.queue.queue_id},
          {"minOffset", row.range.min.value},
          {"maxOffset", row.range.max.value},
          {"oldOffset", or_null(row.before)},
          {"offset", row.after.value}};
}

Json json_of(const OffsetAnswer& answer) {
  return {{"queueId", answer.queue_id},
          {"status", answer.offset ? "SUCCESS" : "QUERY_NOT_FOUND"},
          {"offset", or_null(answer.offset)},
          {"source", answer.offset ? Json(name_of(answer.source)) : Json()},
          {"minOffset", answer.range.min.value},
          {"maxOffset", answer.range.max.value}};
}

Json json_of(const Finding& finding) {
  return {{"severity", name_of(finding.severity)},
          {"code", finding.code},
          {"file", finding.file.native()},
          {"offset", or_null(finding.offset)},
          {"message", finding.message},
          {"fix", finding.fix.empty() ? Json() : Json(finding.fix)}};
}

Json json_of(const RepairAction& action) {
  return {{"code", action.code}, {"file", action.file.native()}, {"message", action.message}};
}

Json json_of(const SendTotals& totals) {
  return {{"sent", totals.sent},
          {"failed", totals.failed},
          {"retried", totals.retried},
          {"unknown", totals.unknown},
          {"notDurable", totals.not_durable}};
}

Json json_of(const QueueSummary& one) {
  return {{"topic", one.queue.topic},         {"queueId", one.queue.queue_id},
          {"minOffset", one.range.min.value}, {"maxOffset", one.range.max.value},
          {"messages", one.messages},         {"bytes", one.bytes}};
}

Json json_of(const TopicTotal& one) {
  return {{"topic", one.topic},
          {"queues", one.queues},
          {"messages", one.messages},
          {"bytes", one.bytes}};
}

Json json_of(const GroupSummary& one) {
  return {{"group", one.group},
          {"lag", one.lag},
          {"oldestUnconsumedTimestamp", or_null(one.oldest_unconsumed)}};
}

Json json_of(const LogNeed& need) {
  const bool has_queue = !need.queue.topic.empty();
  return {{"kind", name_of(need.kind)},
          {"group", need.group.empty() ? Json() : Json(need.group)},
          {"topic", has_queue ? Json(need.queue.topic) : Json()},
          {"queueId", has_queue ? Json(need.queue.queue_id) : Json()},
          {"commitLogOffset", need.log_offset.value}};
}

Json json_of(const Usage::Share& share) {
  return {{"name", share.name}, {"messages", share.messages}, {"bytes", share.bytes}};
}

template <typename Item>
Json json_of(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(json_of(item));
  return array;
}

Json json_of(const Comparison::Side& side) {
  return {{"minCommitLogOffset", side.log_start.value},
          {"maxCommitLogOffset", side.log_end.value},
          {"damagedPlaces", side.damaged_places},
          {"misplaced", side.misplaced},
          {"onlyHere", side.only_here},
          {"messages", json_of(side.examples)},
          {"beforeOther", side.before_other},
          {"afterOther", side.after_other},
          {"forked", side.forked},
          {"unconsumed", side.unconsumed},
          {"waiting", side.waiting},
          {"withoutGroup", side.without_group},
          {"offsetTable", word_for(side.offset_table, {"file", "backup", "absent", "unreadable",
                                                       "rocksdb", "bare-log"})},
          {"live", side.is_live},
          {"readErrors", side.has_read_errors},
          {"committedOffset", or_null(side.committed_end)},
          {"erased", side.erased},
          {"uncommitted", side.uncommitted}};
}

}  // namespace

std::string json_line(const AppendTotals& totals, std::int64_t skipped) {
  return line_of({{"appended", totals.messages}, {"bytes", totals.bytes}, {"skipped", skipped}});
}

std::string json_line(const InDiskAnswer& answer, const HotWindow& window) {
  return line_of({{"found", answer.log_offset.has_value()},
                  {"inDisk", answer.in_disk},
                  {"commitLogOffset", or_null(answer.log_offset)},
                  {"behindBytes", answer.log_offset ? Json(answer.behind_bytes) : Json()},
                  {"thresholdBytes", window.bytes()},
                  {"resident", answer.resident},
                  {"minOffset", answer.range.min.value},
                  {"maxOffset", answer.range.max.value}});
}

std::string json_line(const Comparison& comparison, const std::vector<NextCommand>& commands) {
  Json next = Json::array();
  for (const auto& [line, when] : commands) {
    next.push_back({{"command", line},
                    {"when", word_for(when, {"always", "a-is-master", "b-is-master", "a-is-right",
                                             "b-is-right"})}});
  }
  const Json master = comparison.a.is_master ? "a" : comparison.b.is_master ? "b" : Json();
  return line_of(
      {{"identical", comparison.identical()},
       {"firstDifference", or_null(comparison.first_difference)},
       {"trust", word_for(comparison.trust(), {"either", "a", "b", "neither"})},
       {"storedDifferently", comparison.stored_differently},
       {"a", json_of(comparison.a)},
       {"b", json_of(comparison.b)},
       {"offsets", json_of(comparison.offsets)},
       {"replication", word_for(comparison.replication, {"plain", "controller", "dledger"})},
       {"master", master},
       {"forkOffset", or_null(comparison.fork_offset)},
       {"commonPoint", or_null(comparison.common_point)},
       {"disputedPlaces", comparison.disputed_places},
       {"lostInBoth", comparison.lost_in_both},
       {"limits", limits_of(comparison)},
       {"next", next}});
}

std::string json_line(const CopyResult& result) {
  return line_of({{"copied", result.copied},
                  {"bytes", result.bytes},
                  {"standIns", result.stand_ins},
                  {"uncommitted", result.uncommitted},
                  {"waitingTimers", result.waiting_timers},
                  {"offsetsChanged", result.offsets_changed},
                  {"conf", result.conf.native()},
                  {"settings", result.settings}});
}

std::string json_line(const std::vector<GroupOffset>& rows) {
  return line_of({{"offsets", json_of(rows)}});
}

std::string json_line(const std::vector<OffsetChange>& rows, bool executed) {
  return line_of({{"executed", executed}, {"changes", json_of(rows)}});
}

std::string json_line(const std::vector<OffsetAnswer>& answers) {
  return line_of({{"queues", json_of(answers)}});
}

std::string json_line(const RebuildIndexResult& result) {
  return line_of({{"scanned", result.scanned}, {"keys", result.keys}, {"files", result.files}});
}

std::string json_line(const ReplayResult& result) {
  Json json = json_of(result.totals);
  json["planned"] = result.plan.messages;
  json["topics"] = result.plan.topics;
  json["alreadySent"] = result.plan.already_sent;
  json["skipped"] = Json::object();
  for (const auto& [reason, count] : result.skipped) json["skipped"][name_of(reason)] = count;
  json["createdTopics"] = result.created_topics;
  if (result.plan.backlogs.empty()) return line_of(json);
  json["backlogs"] = result.plan.backlogs;
  json["createdGroups"] = result.created_groups;
  json["offsets"] = Json::array();
  for (const CarriedOffset& set : result.offsets) {
    json["offsets"].push_back({{"group", set.group},
                               {"topic", set.topic},
                               {"brokerName", set.queue.broker},
                               {"queueId", set.queue.queue_id},
                               {"offset", set.offset.value},
                               {"unknownPassed", set.unknown_passed},
                               {"heldBack", set.held_back}});
  }
  return line_of(json);
}

std::string json_line(const ReputResult& result, bool dry_run) {
  return line_of({{"scanned", result.scanned},
                  {"dispatched", result.dispatched},
                  {"keys", result.keys},
                  {"dryRun", dry_run},
                  {"problems", result.problems},
                  {"unlistedTopics", result.unlisted_topics}});
}

std::string json_line(const ResyncReport& report, bool executed) {
  Json not_compared = Json::array();
  for (const LogSpan& span : report.not_compared) {
    not_compared.push_back({{"begin", span.begin.value}, {"end", span.end.value}});
  }
  return line_of({{"executed", executed},
                  {"forkOffset", or_null(report.fork_offset)},
                  {"discarded", report.discarded},
                  {"savedTo", report.saved_to.empty() ? Json() : Json(report.saved_to.native())},
                  {"copiedBytes", report.copied_bytes},
                  {"neededBytes", report.needed_bytes},
                  {"minOffset", report.log.begin.value},
                  {"maxOffset", report.log.end.value},
                  {"notCompared", not_compared},
                  {"actions", json_of(report.actions)},
                  {"warnings", json_of(report.warnings)}});
}

std::string json_line(const SendTotals& totals, std::int64_t skipped) {
  Json json = json_of(totals);
  json["skipped"] = skipped;
  return line_of(json);
}

std::string json_line(const StoreSummary& summary) {
  return line_of({{"state", word_for(summary.state, {"clean", "crashed", "live"})},
                  {"layout", summary.layout},
                  {"segments", summary.segments},
                  {"segmentBytes", summary.segment_bytes},
                  {"indexFiles", summary.index_files},
                  {"messages", summary.messages},
                  {"minCommitLogOffset", summary.log_start.value},
                  {"maxCommitLogOffset", summary.log_end.value},
                  {"firstTimestamp", or_null(summary.first_time)},
                  {"lastTimestamp", or_null(summary.last_time)},
                  {"undispatchedMessages", summary.undispatched},
                  {"unindexedBytes", summary.unindexed_bytes},
                  {"bytesAreEstimates", summary.bytes_are_estimates},
                  {"freeBytes", or_null(summary.free_bytes)},
                  {"trimmableBytes", or_null(summary.trimmable_bytes)},
                  {"traffic", summary.traffic},
                  {"topics", json_of(topic_totals(summary))},
                  {"queues", json_of(summary.queues)},
                  {"groups", json_of(group_totals(summary))}});
}

std::string json_line(const TraceReport& report) {
  Json messages = Json::array();
  for (const TracedMessage& message : report.messages) {
    Json events = Json::array(), groups = Json::array();
    for (const TraceEvent& event : message.events) {
      const bool has_queue = !event.queue.topic.empty();
      events.push_back({{"kind", name_of(event.kind)},
                        {"timestamp", event.time},
                        {"group", event.group.empty() ? Json() : Json(event.group)},
                        {"topic", has_queue ? Json(event.queue.topic) : Json()},
                        {"queueId", has_queue ? Json(event.queue.queue_id) : Json()},
                        {"queueOffset", or_null(event.queue_offset)},
                        {"commitLogOffset", or_null(event.log_offset)},
                        {"reconsumeTimes", or_null(event.reconsume_times)},
                        {"dueTimestamp", or_null(event.due)},
                        {"detail", event.detail}});
    }
    for (const GroupVerdict& verdict : message.groups) {
      groups.push_back({{"group", verdict.group},
                        {"state", name_of(verdict.state)},
                        {"reason", verdict.reason}});
    }
    messages.push_back({{"msgId", message.msg_id},
                        {"topic", message.topic},
                        {"tags", message.tags.empty() ? Json() : Json(message.tags)},
                        {"keys", message.keys},
                        {"state", name_of(message.state)},
                        {"reason", message.reason},
                        {"events", std::move(events)},
                        {"groups", std::move(groups)}});
  }
  return line_of(
      {{"messages", std::move(messages)}, {"more", report.has_more}, {"notes", report.notes}});
}

std::string json_line(const TrimReport& report, const TrimChoices& choices, bool executed) {
  const bool moves = !choices.move_to.empty();
  return line_of({{"executed", executed},
                  {"segments", report.segments},
                  {"bytes", report.bytes},
                  {"otherFiles", report.other_files},
                  {"otherBytes", report.other_bytes},
                  {"minCommitLogOffset", report.log_start.value},
                  {"neededBytes", report.needed_bytes},
                  {"beforeTimestamp", or_null(choices.before)},
                  {"movedTo", moves ? Json(choices.move_to.native()) : Json()},
                  {"undoable", moves},
                  {"heldBy", json_of(report.held_by)}});
}

std::string json_line(const Usage& usage) {
  Usage::Share total = usage.rest;
  for (const Usage::Share& share : usage.shares) {
    total.messages += share.messages;
    total.bytes += share.bytes;
  }
  return line_of(
      {{"messages", total.messages}, {"bytes", total.bytes}, {"shares", json_of(usage.shares)}});
}

std::string json_line(const VerifyReport& report) {
  const Json restart{{"brokerVersion", report.restart.broker_version},
                     {"versionAssumed", report.restart.is_version_assumed},
                     {"starts", report.restart.starts},
                     {"discardsMessages", report.restart.discards_messages},
                     {"harmsTimers", !report.restart.timer_harm.empty()}};
  return line_of({{"ok", report.ok()},
                  {"messages", report.messages},
                  {"lostMessages", count_messages(report.lost)},
                  {"findings", json_of(report.findings)},
                  {"unchecked", unchecked_in(report)},
                  {"readFrom", report.log.begin.value},
                  {"restart", restart},
                  {"logDirectories", report.log_directories},
                  {"conf", report.conf.empty() ? Json() : Json(report.conf.native())}});
}

void print_json(Console& console, const EraseReport& report, const EraseChoices& choices,
                bool executed) {
  console.print(unclosed({{"executed", executed},
                          {"erased", report.erased},
                          {"undoable", !choices.shred},
                          {"neededBytes", report.needed_bytes},
                          {"cleaned", report.cleaned},
                          {"notCleaned", json_of(report.not_cleaned)}}) +
                R"(,"records":[)");
  const char* separator = "";
  for (const ErasedRecord& record : report.records) {
    console.print(separator +
                  unclosed({{"topic", record.queue.topic},
                            {"queueId", record.queue.queue_id},
                            {"queueOffset", record.queue_offset.value},
                            {"commitLogOffset", record.log_offset.value},
                            {"reason", name_of(record.reason)}}) +
                  '}');
    separator = ",";
  }
  console.print("]}\n");
}

void print_json(Console& console, const RepairReport& report, bool executed) {
  console.print(unclosed({{"executed", executed},
                          {"actions", json_of(report.actions)},
                          {"unmended", json_of(report.unmended)},
                          {"healed", report.healed},
                          {"warnings", json_of(report.warnings)}}) +
                R"(,"lost":[)");
  const char* separator = "";
  for (const LostMessages& lost : report.lost) {
    const std::string queue =
        unclosed({{"topic", lost.queue.topic}, {"queueId", lost.queue.queue_id}});
    const auto text_or_null = [](const std::string& text) {
      return text.empty() ? Json() : Json(text);
    };
    const std::string known = unclosed({{"realTopic", text_or_null(lost.real_topic)},
                                        {"storedFrom", or_null(lost.stored_from)},
                                        {"storedUntil", or_null(lost.stored_until)},
                                        {"msgId", text_or_null(lost.msg_id)},
                                        {"keys", lost.keys}})
                                  .substr(1);
    for (std::int64_t i = 0; i < lost.count; ++i, separator = ",") {
      console.print(fmt::format(R"({}{},"queueOffset":{},{}}})", separator, queue,
                                lost.first.value + i, known));
    }
  }
  console.print("]}\n");
}

}  // namespace mqstore::cli
