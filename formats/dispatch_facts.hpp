#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "formats/hashes.hpp"
#include "formats/properties.hpp"
#include "formats/queue_entry.hpp"
#include "formats/record.hpp"

// What a broker derives from a record when it dispatches it.
namespace mqstore {

/// The properties that dispatch reads, found in one pass. An absent one is empty.
struct DispatchProperties {
  explicit DispatchProperties(std::string_view encoded);

  std::string_view tags, keys, unique_key, delay, inner_count, inner_base, multi_names,
      multi_offsets;
  /// There is a property that asks for a delay, a timer, a transaction or a queue.
  bool has_request = false;
};

/// How many queue offsets the record takes: more than one for an inner batch.
[[nodiscard]] inline std::int32_t offsets_taken(std::int32_t flags,
                                                const DispatchProperties& properties) {
  if ((flags & sys_flag::kInnerBatch) == 0) return 1;
  return std::max<std::int32_t>(1, parse_decimal<std::int16_t>(properties.inner_count).value_or(1));
}

/// When a record with this DELAY is due; nothing unless it is parked with a level.
[[nodiscard]] std::optional<Timestamp> due_time_of(const RecordView& record, std::string_view delay,
                                                   std::span<const std::int64_t> delays_ms);

/// The record's entry in its own queue. `delays_ms` is messageDelayLevel, level 1 first.
[[nodiscard]] inline QueueEntry queue_entry_for(const RecordView& record,
                                                const DispatchProperties& properties,
                                                std::span<const std::int64_t> delays_ms) {
  const auto due =
      properties.delay.empty() ? std::nullopt : due_time_of(record, properties.delay, delays_ms);
  return {record.log_offset(),
          record.size(),
          due ? *due : java_hash(properties.tags),
          record.queue_offset(),
          offsets_taken(record.sys_flag(), properties),
          record.store_timestamp()};
}

/// Visits the record's index keys in the broker's order, repeats included.
template <typename Visit>
void for_each_key(const DispatchProperties& properties, Visit&& visit) {
  if (!properties.unique_key.empty()) visit(properties.unique_key);
  for_each_piece(properties.keys, ' ', visit);
}

/// Whether records of this topic are also put in the queues that INNER_MULTI_DISPATCH names.
[[nodiscard]] bool fans_out(std::string_view topic);

/// Light queues have only queue 0; other names share the record's queue id.
[[nodiscard]] std::int32_t fan_out_queue_id(std::string_view name, std::int32_t own_queue_id);

/// Visits (topic, queue id, offset) for each further queue of the record.
template <typename Visit>
void for_each_fan_out(const RecordView& record, const DispatchProperties& properties,
                      Visit&& visit) {
  std::string_view names = properties.multi_names, offsets = properties.multi_offsets;
  if (offsets.empty() || !fans_out(record.topic())) return;
  const auto pieces = [](std::string_view list) {  // Java's split drops trailing empty pieces.
    list = list.substr(0, list.find_last_not_of(',') + 1);
    return std::count(list.begin(), list.end(), ',');
  };
  if (pieces(names) != pieces(offsets)) return;
  while (!names.empty()) {
    const std::string_view name = take_until(names, ',');
    const auto offset = parse_decimal(take_until(offsets, ','));
    if (offset && !name.empty() && name.find('/') == std::string_view::npos) {
      visit(name, fan_out_queue_id(name, record.queue_id()), QueueOffset{*offset});
    }
  }
}

}  // namespace mqstore
