#include "formats/dispatch_facts.hpp"

#include "formats/hashes.hpp"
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
    } else if (name == property::kInnerCount) {
      inner_count = value;
    } else if (name == property::kInnerBase) {
      inner_base = value;
    } else if (name == property::kMultiDispatch) {
      multi_names = value;
    } else if (name == property::kMultiOffsets) {
      multi_offsets = value;
    }
  });
}

std::int32_t offsets_taken(std::int32_t flags, const DispatchProperties& properties) {
  if ((flags & sys_flag::kInnerBatch) == 0) return 1;
  return std::max<std::int32_t>(1, parse_decimal<std::int16_t>(properties.inner_count).value_or(1));
}

QueueEntry queue_entry_for(const RecordView& record, const DispatchProperties& properties,
                           std::span<const std::int64_t> delays_ms) {
  QueueEntry entry{record.log_offset(),
                   record.size(),
                   java_hash(properties.tags),
                   record.queue_offset(),
                   offsets_taken(record.sys_flag(), properties),
                   record.store_timestamp()};
  if (!properties.delay.empty() && record.topic() == topic_name::kSchedule) {
    const std::int64_t level = std::min(parse_decimal(properties.delay).value_or(0),
                                        static_cast<std::int64_t>(delays_ms.size()));
    if (level > 0) {  // The due time; like Java's, the sum wraps.
      entry.tags_code = static_cast<std::int64_t>(
          static_cast<std::uint64_t>(entry.store_timestamp) + delays_ms[level - 1]);
    }
  }
  return entry;
}

bool fans_out(std::string_view topic) {
  return !topic.starts_with(topic_name::kRetryPrefix) &&
         !topic.starts_with(topic_name::kSystemPrefix) && topic != topic_name::kSchedule;
}

std::int32_t fan_out_queue_id(std::string_view name, std::int32_t own_queue_id) {
  return name.starts_with(topic_name::kLightPrefix) ? 0 : own_queue_id;
}

}  // namespace mqstore
