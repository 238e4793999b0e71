#include "formats/dispatch_facts.hpp"

#include "formats/topic_names.hpp"

namespace mqstore {

DispatchProperties::DispatchProperties(std::string_view encoded) {
  for_each_property(encoded, [this](std::string_view name, std::string_view value) {
    if (name == property::kUniqueKey) {
      unique_key = value;
    } else if (name == property::kTags) {
      tags = value;
    } else if (name == property::kKeys) {
      keys = value;
    } else if (name == property::kDelay) {
      delay = value;
      has_request = true;
    } else if (name == property::kInnerCount) {
      inner_count = value;
    } else if (name == property::kInnerBase) {
      inner_base = value;
    } else if (name == property::kMultiDispatch) {
      multi_names = value;
    } else if (name == property::kMultiOffsets) {
      multi_offsets = value;
    } else if (name == property::kTimerSeconds || name == property::kTimerMs ||
               name == property::kTimerDeliverAt || name == property::kHalfMessage ||
               name == property::kShardingKey) {
      has_request = true;
    }
  });
}

std::optional<Timestamp> due_time_of(const RecordView& record, std::string_view delay,
                                     std::span<const std::int64_t> delays_ms) {
  const std::int64_t level =
      std::min<std::int64_t>(parse_decimal(delay).value_or(0), std::ssize(delays_ms));
  if (record.topic() != topic_name::kSchedule || level <= 0) return std::nullopt;
  // Like Java's, the sum wraps.
  return static_cast<Timestamp>(static_cast<std::uint64_t>(record.store_timestamp()) +
                                delays_ms[level - 1]);
}

bool fans_out(std::string_view topic) {
  return !topic.starts_with(topic_name::kRetryPrefix) &&
         !topic.starts_with(topic_name::kSystemPrefix) && topic != topic_name::kSchedule;
}

std::int32_t fan_out_queue_id(std::string_view name, std::int32_t own_queue_id) {
  return is_lmq(name) ? 0 : own_queue_id;
}

}  // namespace mqstore
