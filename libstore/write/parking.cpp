#include "libstore/write/parking.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/filter/java_numbers.hpp"
#include "formats/sys_flag.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/timer/timer_files.hpp"

namespace mqstore {
namespace {

/// In the order in which a broker looks for them.
constexpr std::array kTimerRequests{property::kTimerSeconds, property::kTimerMs,
                                    property::kTimerDeliverAt};
constexpr std::int32_t kDefaultLongestTimerSeconds = 3 * 24 * 3600;
/// Far beyond any time in use, and small enough that a thousand times it cannot overflow.
constexpr std::int64_t kLargestTimeValue = std::int64_t{1} << 50;

std::int64_t number_in(const PropertyList& properties, std::string_view name) {
  const auto number = parse_java_long(properties.get(name));
  if (!number) {
    fail(ErrorKind::bad_input, "property {} must be a whole number, not '{}'", name,
         printable(properties.get(name).substr(0, 80)));
  }
  return std::clamp(*number, -kLargestTimeValue, kLargestTimeValue);
}

/// Empty if the message has no timer, or has been on the wheel before.
std::string_view timer_request_in(const PropertyList& properties) {
  if (!properties.get(property::kTimerDue).empty()) return {};
  for (const std::string_view name : kTimerRequests) {
    if (!properties.get(name).empty()) return name;
  }
  return {};
}

/// The value of TIMER_OUT_MS; nothing if the time has come already.
std::optional<Timestamp> slot_time_of(const PropertyList& properties, std::string_view request,
                                      Timestamp arrival, const ParkingRules& rules) {
  if (!rules.has_timer_wheel) {
    fail(ErrorKind::bad_input, "property {} needs timerWheelEnable=true in the conf", request);
  }
  const std::int64_t value = number_in(properties, request);
  const Timestamp now = std::clamp<Timestamp>(arrival, 0, kLargestTimeValue);
  const Timestamp due = request == property::kTimerDeliverAt ? value
                        : request == property::kTimerMs      ? now + value
                                                             : now + value * 1000;
  if (due <= std::max(now, rules.timer_read_time)) {
    if (properties.get(property::kTimerCancels).empty()) return std::nullopt;
    fail(ErrorKind::bad_input, "{} cannot cancel a timer whose time has passed",
         property::kTimerCancels);
  }
  if (due - now > rules.longest_timer_seconds * 1000) {
    fail(ErrorKind::bad_input,
         "{} is {} seconds after the store time, and the limit (timerMaxDelaySec) is {}", request,
         (due - now + 999) / 1000, rules.longest_timer_seconds);
  }
  // An exact multiple goes one step earlier.
  return (due - 1) / rules.timer_precision_ms * rules.timer_precision_ms;
}

void readdress(RecordContent& content, std::string_view topic, PropertyList& properties) {
  if ((content.sys_flag & sys_flag::kInnerBatch) != 0) {
    fail(ErrorKind::bad_input,
         "an inner batch (sysFlag 0x80) can be neither delayed nor part of a transaction");
  }
  properties.set(property::kRealTopic, content.topic);
  properties.set(property::kRealQueueId, {});
  content.topic = topic;
  content.properties = properties.encode();
}

}  // namespace

ParkingRules::ParkingRules(const Store& store) {
  const Settings& settings = store.settings();
  const TimerFiles files(store);
  const TimerSettings& timers = files.settings();
  delay_levels = static_cast<std::int32_t>(settings.delays_ms.size());
  has_timer_wheel = timers.is_enabled;
  timer_precision_ms = timers.precision_ms;
  longest_timer_seconds =
      settings.conf.int32("timerMaxDelaySec").value_or(kDefaultLongestTimerSeconds);
  timer_read_time = files.is_read_time_ahead() ? 0 : files.checkpoint().read_time;
  oldest_timer_fired =
      assumed_start_time() - (TimerSlot::kSlotsBack - TimerSlot::kBlankSlots) * timer_precision_ms;
}

std::optional<std::int32_t> park(RecordContent& content, Timestamp arrival,
                                 const ParkingRules& rules, PropertyList& scratch) {
  if (is_system_topic(content.topic)) return std::nullopt;
  PropertyList& properties = scratch;
  properties.clear();
  for_each_property(content.properties, [&](std::string_view name, std::string_view value) {
    properties.set(name, value);
  });
  const std::int64_t level =
      properties.get(property::kDelay).empty() ? 0 : number_in(properties, property::kDelay);
  const std::string_view timer = timer_request_in(properties);

  if (equal_but_for_case(properties.get(property::kHalfMessage), "true") &&
      (level <= 0 || content.reconsume_times <= 0)) {
    // A broker would park it twice, and lose its real topic.
    if (level > 0 || !timer.empty()) {
      fail(ErrorKind::bad_input, "a half message (TRAN_MSG) cannot be delayed; leave out {}",
           level > 0 ? property::kDelay : timer);
    }
    properties.set("__transactionId__", properties.get(property::kUniqueKey));
    content.sys_flag &= ~sys_flag::kTransactionMask;
    readdress(content, topic_name::kHalf, properties);
    return 0;
  }
  if (!sys_flag::is_queued(content.sys_flag)) return std::nullopt;

  if (level > 0) {
    const auto capped =
        static_cast<std::int32_t>(std::min<std::int64_t>(level, rules.delay_levels));
    const std::string text = std::to_string(capped);
    properties.set(property::kDelay, text);
    for (const std::string_view name : kTimerRequests) properties.set(name, {});
    readdress(content, topic_name::kSchedule, properties);
    return capped - 1;
  }

  if (timer.empty()) return std::nullopt;
  const auto slot_time = slot_time_of(properties, timer, arrival, rules);
  if (!slot_time) return std::nullopt;
  const std::string text = std::to_string(*slot_time);
  properties.set(property::kTimerDue, text);
  readdress(content, topic_name::kTimer, properties);
  return 0;
}

bool is_too_old_timer(const RecordContent& content, const ParkingRules& rules) {
  if (content.topic != topic_name::kTimer) return false;
  const auto due = parse_decimal(find_property(content.properties, property::kTimerDue));
  return due && *due < rules.oldest_timer_fired;
}

std::string_view first_request_of(const MessageDraft& draft) {
  if (is_system_topic(draft.topic)) return {};
  const auto value = [&](std::string_view name) { return find_property(draft.properties, name); };
  if (equal_but_for_case(value(property::kHalfMessage), "true")) return property::kHalfMessage;
  if (parse_java_long(value(property::kDelay)) > 0) return property::kDelay;
  for (const std::string_view name : kTimerRequests) {
    if (!value(name).empty() && value(property::kTimerDue).empty()) return name;
  }
  if (!draft.queue_id && !value(property::kShardingKey).empty()) return property::kShardingKey;
  return {};
}

}  // namespace mqstore
