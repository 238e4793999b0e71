#include "cli/commands/stat_overview.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "formats/topic_names.hpp"

namespace mqstore::cli {
namespace {

using State = StoreSummary::State;

/// With the lines above them and a prompt, these fill 24 lines.
constexpr std::size_t kRows = 11, kGroupRows = 4;

Cell state_of(const StoreSummary& summary) {
  if (summary.damaged_places > 0) return {"damaged: run 'mqstore verify'", Style::bad};
  if (summary.state == State::live) return {"live: it is being written now", Style::accent};
  if (summary.state == State::clean) return {"clean", Style::good};
  return {"crashed (not closed cleanly): run 'mqstore verify' first", Style::warning};
}

Cell dispatch_of(const StoreSummary& summary) {
  const auto& layout = summary.layout;
  const bool is_unread =
      std::find(layout.begin(), layout.end(), "rocksdb-unreadable") != layout.end();
  std::string text = is_unread ? "queues not read" : "queues complete";
  if (summary.undispatched > 0) text = "queues lack " + counted(summary.undispatched, "message");
  if (summary.unindexed_bytes == 0) {
    text += ", no gap found in the index";
  } else if (summary.index_files == 0) {
    text += ", no index";
  } else {
    text += fmt::format(", index lacks {} of log", human_size(summary.unindexed_bytes));
  }
  return {text, summary.undispatched > 0 ? Style::warning : Style::plain};
}

std::string traffic_line(const std::vector<std::int64_t>& traffic, double span_ms) {
  const double period_ms = span_ms / static_cast<double>(traffic.size());
  const auto peak = static_cast<double>(*std::max_element(traffic.begin(), traffic.end()));
  return fmt::format("{} peak {}/s", sparkline(traffic),
                     human_size(static_cast<std::int64_t>(peak / period_ms * 1000)));
}

std::string disk_line(const StoreSummary& summary) {
  const std::string free = summary.free_bytes ? human_size(*summary.free_bytes) + " free; " : "";
  if (!summary.trimmable_bytes) return free + "'mqstore trim' would refuse, and says why";
  return free + (summary.trimmable_bytes == 0
                     ? "nothing to trim"
                     : "'mqstore trim' would free " + human_size(*summary.trimmable_bytes));
}

std::vector<Fact> facts_of(const StoreSummary& summary, Timestamp now) {
  std::vector<Fact> facts = {
      {"State", state_of(summary)},
      {"Layout", fmt::format("{} of {}{}{}", counted(summary.segments, "segment"),
                             human_size(summary.segment_bytes), summary.layout.empty() ? "" : ", ",
                             fmt::join(summary.layout, ", "))},
      {"Log", fmt::format("{} in {}, offsets {} to {}", counted(summary.messages, "message"),
                          human_size(summary.log_end - summary.log_start), summary.log_start.value,
                          summary.log_end.value)},
      {"Dispatch", dispatch_of(summary)},
      {"Disk", disk_line(summary)}};
  if (!summary.first_time || !summary.last_time) return facts;
  facts.push_back({"Stored", fmt::format("{} to {} (zone {}; {})", human_time(*summary.first_time),
                                         human_time(*summary.last_time), local_zone(),
                                         human_age(*summary.last_time, now))});
  if (summary.first_time != summary.last_time) {
    const double span_ms =
        static_cast<double>(*summary.last_time) - static_cast<double>(*summary.first_time);
    facts.push_back({"Traffic", Cell(traffic_line(summary.traffic, span_ms), Style::accent)});
  }
  return facts;
}

/// How many of `count` rows to show in `room`, where one row then tells of the rest.
std::size_t shown_of(std::size_t count, std::size_t room) {
  return count <= room ? count : room - 1;
}

std::string topic_table(const std::vector<TopicTotal>& topics, std::size_t room, bool estimated,
                        const Terminal& terminal) {
  if (topics.empty()) return {};
  Table table(terminal, {{"TOPIC"},
                         {"QUEUES", Column::number},
                         {"MESSAGES", Column::number},
                         {estimated ? "~SIZE" : "SIZE", Column::number},
                         {"", Column::bar}});
  const std::size_t shown = shown_of(topics.size(), room);
  TopicTotal rest{
      fmt::format("({} more)", human_count(std::ssize(topics) - static_cast<std::int64_t>(shown)))};
  for (std::size_t i = shown; i < topics.size(); ++i) {
    rest.queues += topics[i].queues;
    rest.messages += topics[i].messages;
    rest.bytes += topics[i].bytes;
  }
  const auto add = [&](const TopicTotal& total, Style style) {
    table.add({Cell(total.topic, style), human_count(total.queues), human_count(total.messages),
               human_size(total.bytes),
               Cell::bar(total.bytes, std::max(topics[0].bytes, rest.bytes))});
  };
  for (std::size_t i = 0; i < shown; ++i) add(topics[i], Style::plain);
  if (shown < topics.size()) add(rest, Style::dim);
  return "\n" + table.take();
}

std::string group_table(const std::vector<GroupSummary>& groups, std::size_t room, Timestamp now,
                        const Terminal& terminal) {
  if (groups.empty()) return {};
  Table table(terminal, {{"GROUP"},
                         {"QUEUES", Column::number},
                         {"LAG", Column::number},
                         {"OLDEST", Column::number},
                         {"", Column::bar}});
  const std::size_t shown = shown_of(groups.size(), room);
  for (std::size_t i = 0; i < shown; ++i) {
    const GroupSummary& total = groups[i];
    table.add({total.group, human_count(total.queues), human_count(total.lag),
               total.oldest_unconsumed ? human_age(*total.oldest_unconsumed, now) : "-",
               Cell::bar(total.lag, groups[0].lag, Style::warning)});
  }
  if (shown < groups.size()) {
    table.add({Cell(fmt::format("({} more)", groups.size() - shown), Style::dim), "", "", "", ""});
  }
  return "\n" + table.take();
}

}  // namespace

std::vector<TopicTotal> topic_totals(const StoreSummary& summary) {
  std::vector<TopicTotal> totals;
  for (const QueueSummary& one : summary.queues) {
    if (is_lmq(one.queue.topic)) continue;
    if (totals.empty() || totals.back().topic != one.queue.topic)
      totals.push_back({one.queue.topic});
    ++totals.back().queues;
    totals.back().messages += one.messages;
    totals.back().bytes += one.bytes;
  }
  std::stable_sort(totals.begin(), totals.end(),
                   [](auto& a, auto& b) { return a.bytes > b.bytes; });
  return totals;
}

std::vector<GroupSummary> group_totals(const StoreSummary& summary) {
  std::vector<GroupSummary> totals = summary.groups;
  std::stable_sort(totals.begin(), totals.end(), [](auto& a, auto& b) { return a.lag > b.lag; });
  return totals;
}

std::string overview_text(const StoreSummary& summary, const Terminal& terminal, bool all) {
  const Timestamp now = current_time();
  const std::vector<TopicTotal> topics = topic_totals(summary);
  const std::vector<GroupSummary> groups = group_totals(summary);
  const std::size_t group_room = all ? groups.size() : std::min(groups.size(), kGroupRows);
  return fact_lines(terminal, facts_of(summary, now)) +
         topic_table(topics, all ? topics.size() : kRows - group_room, summary.bytes_are_estimates,
                     terminal) +
         group_table(groups, group_room, now, terminal);
}

}  // namespace mqstore::cli
