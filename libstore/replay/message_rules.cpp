#include "libstore/replay/message_rules.hpp"

#include <algorithm>
#include <array>

#include "formats/properties.hpp"
#include "formats/sys_flag.hpp"
#include "formats/topic_names.hpp"
#include "libstore/producer/send_request.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore::replay {
namespace {

bool holds_half_messages(std::string_view topic) {
  return topic == topic_name::kHalf || topic == topic_name::kCheckedTooOften ||
         topic == topic_name::kRocksDbHalf;
}

std::string_view topic_before_retry(std::string_view topic, std::string_view properties,
                                    const Selection& selection) {
  const std::string_view named = find_property(properties, property::kRetryTopic);
  if (!named.empty()) return named;
  // A pop consumer's retries have it only in the name of their topic.
  const NameSet groups = backlog_groups(selection);
  const auto pop = split_pop_retry_name(
      topic, [&](const PopRetryName& parts) { return groups.contains(parts.group); });
  return pop ? pop->topic : std::string_view();
}

std::optional<SkipReason> find_destination(const Match& match, const Selection& selection,
                                           Routing& routing) {
  const RecordView& record = match.record();
  std::string_view& topic = routing.source_topic;
  if (record.is_rollback()) return SkipReason::rolled_back;
  if (!record.is_queued() || holds_half_messages(topic)) return SkipReason::half;

  if (const auto& pending = match.pending()) {
    topic = pending->real_topic;
    routing.queue_id = pending->real_queue_id;
  } else if (topic == topic_name::kSchedule || topic == topic_name::kTimer) {
    return SkipReason::delayed;
  }
  if (is_retry_topic(topic)) {
    if (!match.pending() && selection.unconsumed_by.empty() && selection.topic != topic &&
        std::ranges::count(selection.other_topics, topic) == 0) {
      return SkipReason::retry;
    }
    topic = topic_before_retry(topic, record.properties(), selection);
    routing.is_retry = true;
  }
  if (is_system_topic(topic)) return SkipReason::bookkeeping;
  const bool still_packed = (record.sys_flag() & sys_flag::kInnerBatch) != 0;
  if (topic.empty() || is_retry_topic(topic) || routing.queue_id < 0 || still_packed) {
    return SkipReason::unreadable;
  }
  return std::nullopt;
}

constexpr std::int32_t kMultipleTags = 0x2;

// The copy that a broker delivers after a delay or a commit still holds the properties that asked
// for it, so they go from every record.
constexpr auto kDropped = std::to_array<std::string_view>(
    {// Delays and timers
     "DELAY", "REAL_TOPIC", "REAL_QID", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS",
     "TIMER_OUT_MS", "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES",
     "TIMER_DEL_UNIQKEY", "TIMER_DELAY_LEVEL",
     // Transactions
     "TRAN_MSG", "PGROUP", "__transactionId__", "TRANSACTION_CHECK_TIMES",
     "TRAN_PREPARED_QUEUE_OFFSET", "CHECK_IMMUNITY_TIME_IN_SECONDS",
     // Consumption and its retries
     "RETRY_TOPIC", "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "POP_CK", "1ST_POP_TIME", "MIN_OFFSET",
     "MAX_OFFSET", "CONSUME_START_TIME",
     // How and where it was stored
     "WAIT", "CLUSTER", "MSG_REGION", "TRACE_ON", "DUP_INFO", "INNER_NUM"});

bool is_dropped(std::string_view name) {
  return depends_on_position(name) ||
         std::find(kDropped.begin(), kDropped.end(), name) != kDropped.end();
}

}  // namespace

Routing route_record(const Match& match, const Selection& selection, const ReplayOptions& options) {
  Routing routing{.source_topic = match.record().topic(), .queue_id = match.record().queue_id()};
  routing.skip = find_destination(match, selection, routing);
  const auto& topics = options.topic_map;
  auto mapped = topics.find(match.record().topic());
  if (mapped == topics.end()) mapped = topics.find(routing.source_topic);
  routing.topic = mapped == topics.end() ? routing.source_topic : mapped->second;
  return routing;
}

std::int32_t clean_sys_flag(std::int32_t stored) {
  return stored & (sys_flag::kCompressed | sys_flag::kCodecMask | kMultipleTags);
}

MessageTraits clean_properties(std::string_view stored, std::string& out) {
  out.clear();
  MessageTraits traits;
  bool has_unique_key = false, has_priority = false, has_lite_topic = false;
  for_each_property(stored, [&](std::string_view name, std::string_view value) {
    if (is_dropped(name)) return;
    has_unique_key = has_unique_key || name == property::kUniqueKey;
    has_priority = has_priority || name == producer::kPriority;
    has_lite_topic = has_lite_topic || name == producer::kLiteTopic;
    if (name == property::kShardingKey) traits.sharding_key = value;
    if (producer::needs_single_send(name, value)) traits.fits_batch = false;
    out.append(name.data(), value.data() + value.size());  // The pair, as it lies in `stored`.
    out += kValueEnd;
  });
  if (!has_unique_key) append_property(out, property::kUniqueKey, runtime::new_unique_key().text());
  // Of several, the last counts.
  if (has_lite_topic) traits.type = "LITE";
  if (has_priority) traits.type = "PRIORITY";
  if (!traits.sharding_key.empty()) traits.type = "FIFO";
  return traits;
}

}  // namespace mqstore::replay
