#include "libstore/trace/client_reports.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "formats/text.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostReportsOfOne = 2000;

using MessagesById = std::unordered_multimap<std::string_view, MessageHistory*>;

bool has_word(std::string_view words, std::string_view word) {
  bool found = false;
  for_each_piece(words, ' ', [&](std::string_view one) { found = found || one == word; });
  return found;
}

ClientReport report_of(const TraceEntry& entry, const RecordView& record) {
  return {entry, record.log_offset(), entry.time.value_or(record.store_timestamp())};
}

/// Beyond kMostReportsOfOne, it drops the oldest.
void keep_report(const ClientReport& report, MessageHistory& message, FoundMessages& found) {
  std::vector<ClientReport>& reports = message.reports;
  // A client sends a trace record again if the answer was late.
  const auto is_same = [&](const ClientReport& known) { return known.entry == report.entry; };
  if (std::any_of(reports.begin(), reports.end(), is_same)) return;
  if (reports.size() == kMostReportsOfOne) {
    reports.erase(reports.begin());
    found.has_dropped_records = true;
  }
  reports.push_back(report);
}

bool is_about(const TraceEntry& entry, const MessageHistory& message) {
  // A client leaves its namespace out of the topic.
  return (entry.kind == TraceEntry::Kind::recall || trim(entry.keys) == trim(message.keys)) &&
         message.topic.ends_with(entry.topic);
}

/// Older clients give neither time nor group in a SubAfter, and none gives the retries.
void pair_reports(std::vector<ClientReport>& reports) {
  std::unordered_map<std::string_view, const ClientReport*> started;
  for (ClientReport& report : reports) {
    report.knows_retries = report.entry.kind == TraceEntry::Kind::sub_before;
    if (report.knows_retries) started[report.entry.request] = &report;
  }
  for (ClientReport& report : reports) {
    const auto start = started.find(report.entry.request);
    if (report.entry.kind != TraceEntry::Kind::sub_after || start == started.end()) continue;
    const ClientReport& before = *start->second;
    report.entry.group = before.entry.group;
    report.entry.retries = before.entry.retries;
    report.knows_retries = true;
    const Timestamp ended =
        std::min<Timestamp>(before.time, INT64_MAX - INT32_MAX) + std::max(report.entry.cost_ms, 0);
    report.time = std::max(report.entry.time.value_or(ended), before.time);
  }
  std::stable_sort(reports.begin(), reports.end(), [](const auto& a, const auto& b) {
    return std::tie(a.time, a.entry.retries, a.entry.kind) <
           std::tie(b.time, b.entry.retries, b.entry.kind);
  });
}

}  // namespace

std::int64_t for_each_report_on(std::string_view key, const Match& trace_record,
                                const std::function<void(ClientReport)>& visit) {
  return for_each_trace_entry(trace_record.body(), [&](const TraceEntry& entry) {
    if (entry.msg_id == key || has_word(entry.keys, key))
      visit(report_of(entry, trace_record.record()));
  });
}

void add_client_reports(const std::deque<ClientReport>& reports, FoundMessages& found) {
  MessagesById by_id;
  for (MessageHistory& message : found.messages) by_id.emplace(message.id, &message);
  for (const ClientReport& report : reports) {
    const auto [first, last] = by_id.equal_range(report.entry.msg_id);
    for (auto one = first; one != last; ++one) {
      if (is_about(report.entry, *one->second)) keep_report(report, *one->second, found);
    }
  }
  for (MessageHistory& message : found.messages) pair_reports(message.reports);
}

void find_recalls(const CommitLog& log, FoundMessages& found, DamageReport& damage) {
  const auto is_recall = [](const ClientReport& report) {
    return report.entry.kind == TraceEntry::Kind::recall;
  };
  MessagesById by_id;
  Selection ids;
  for (MessageHistory& message : found.messages) {
    const std::vector<ClientReport>& reports = message.reports;
    if (!message.cancellation || reports.empty() ||
        std::any_of(reports.begin(), reports.end(), is_recall)) {
      continue;
    }
    by_id.emplace(message.id, &message);
    (ids.key.empty() ? ids.key : ids.other_keys.emplace_back()) = message.id;
  }
  if (by_id.empty()) return;
  Search(log, std::move(ids), {}, damage).for_each([&](const Match& match) {
    if (!is_trace_record(match.record().topic(), match.body())) return true;
    for_each_trace_entry(match.body(), [&](const TraceEntry& entry) {
      if (entry.kind != TraceEntry::Kind::recall) return;
      const auto [first, last] = by_id.equal_range(entry.msg_id);
      for (auto one = first; one != last; ++one) {
        keep_report(report_of(entry, match.record()), *one->second, found);
      }
    });
    return true;
  });
}

}  // namespace mqstore
