#include "libstore/write/prepared_records.hpp"

#include <set>

#include "formats/compression.hpp"
#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/write/derived_ids.hpp"

namespace mqstore {
namespace {

/// A broker's recovery takes some of these mistakes for the end of the log.
void check_draft(const MessageDraft& draft, const DispatchProperties& properties) {
  check_topic_name(draft.topic);
  if (draft.queue_id && (*draft.queue_id < 0 || *draft.queue_id >= kMaxQueues)) {
    fail(ErrorKind::bad_input, "queue id {} is not from 0 to {}", *draft.queue_id, kMaxQueues - 1);
  }
  if (!is_utf8(draft.properties)) fail(ErrorKind::bad_input, "a property is not UTF-8");
  if (draft.topic == topic_name::kSchedule && !properties.delay.empty() &&
      !parse_decimal<std::int32_t>(properties.delay)) {
    fail(ErrorKind::bad_input, "in {}, property DELAY must be a level number", draft.topic);
  }
  const bool is_inner_batch = (draft.sys_flag & sys_flag::kInnerBatch) != 0;
  if (is_inner_batch != !properties.inner_count.empty() ||
      (is_inner_batch && parse_decimal<std::int16_t>(properties.inner_count).value_or(0) < 1)) {
    fail(ErrorKind::bad_input,
         "an inner batch needs both sysFlag 0x80 and a property INNER_NUM from 1 to 32767");
  }
}

void check_fan_out(std::string_view names, std::string_view own_topic) {
  std::set<std::string_view> seen{own_topic};
  while (!names.empty()) {
    const std::string_view name = take_until(names, ',');
    if (!is_safe_directory_name(name) || !seen.insert(name).second) {
      fail(ErrorKind::bad_input,
           "INNER_MULTI_DISPATCH names '{}', which is not a valid LMQ name or is listed twice",
           printable(name.substr(0, 80)));
    }
  }
}

/// The most that the properties which depend on position can add to a record.
std::size_t room_for_position(std::string_view names) {
  constexpr std::size_t kNameRoom = 64, kOffsetRoom = 20;
  return kNameRoom + kOffsetRoom * (1 + std::count(names.begin(), names.end(), ','));
}

void check_size(const RecordContent& content, std::size_t growth, const RecordRules& rules) {
  const std::size_t properties_bytes =
      content.properties.size() + growth +
      (content.property_crc ? record_layout::kPropertyCrcBytes : 0);
  if (properties_bytes > kMaxPropertiesBytes) {
    fail(ErrorKind::bad_input, "the properties take {} bytes; the limit is {}", properties_bytes,
         kMaxPropertiesBytes);
  }
  if (std::ssize(content.body) > rules.max_body_bytes) {
    fail(ErrorKind::bad_input,
         "the message is too large: its body has {} bytes, and the limit (maxMessageSize) is {}",
         content.body.size(), rules.max_body_bytes);
  }
  const auto size = static_cast<std::int64_t>(encoded_size(content) + growth);
  if (size + record_layout::kBlankBytes > rules.segment_bytes) {
    fail(ErrorKind::bad_input,
         "the message is too large: its record has {} bytes, and must fit a segment of {}", size,
         rules.segment_bytes);
  }
}

}  // namespace

void PreparedRecords::clear() {
  bytes_.clear();
  items_.clear();
  hints_ = {};
  growth_ = 0;
}

std::string_view PreparedRecords::real_topic(const Item& item) const {
  const std::size_t properties_at = item.topic_at + item.topic_bytes + sizeof(std::int16_t);
  return find_property(record(item).substr(properties_at), property::kRealTopic);
}

void PreparedRecords::choose_body(const MessageDraft& draft, const RecordRules& rules,
                                  RecordContent& content) {
  Compression codec = compression_of(draft.sys_flag);
  // A client unwraps an inner batch without decompressing it first.
  if (codec == Compression::none && rules.compression != Compression::none &&
      draft.body.size() >= kCompressFromBytes && (draft.sys_flag & sys_flag::kNeedsUnwrap) == 0) {
    codec = rules.compression;
    content.sys_flag = (draft.sys_flag & ~sys_flag::kCodecMask) | compression_flags(codec);
  }
  if (codec == Compression::none) return;
  if (draft.body.size() > kMaxPlainBodyBytes) {
    fail(ErrorKind::bad_input, "the message is too large: before compression the limit is {} MiB",
         kMaxPlainBodyBytes / kMiB);
  }
  compress(codec, draft.body, compressed_);
  content.body = compressed_;
}

void PreparedRecords::choose_key(const DispatchProperties& properties,
                                 std::string_view sharding_key, const RecordRules& rules,
                                 Item& item) {
  std::string_view keys = trim(properties.keys);
  if (item.queue_id) {
    hints_.has_queue_id |= rules.by_key;
  } else if (!sharding_key.empty()) {
    item.key_hash = java_hash(sharding_key);
    item.has_sharding_key = true;
  } else if (keys.empty()) {
    hints_.lacks_key = true;
  } else {
    item.key_hash = java_hash(take_until(keys, ' '));
  }
}

void PreparedRecords::add(const MessageDraft& draft, const RecordRules& rules) {
  if (items_.empty()) now_ = rules.fixed_time.value_or(runtime::now());
  const DispatchProperties properties(draft.properties);
  check_draft(draft, properties);

  RecordContent content{
      draft.topic,
      draft.body,
      draft.properties,
      draft.flag,
      draft.sys_flag,
      draft.born_timestamp.value_or(now_),
      draft.born_host.value_or(rules.store_host),
      rules.keep_store_time ? draft.store_host.value_or(rules.store_host) : rules.store_host,
      draft.reconsume_times,
      draft.prepared_offset,
      rules.property_crc};
  choose_body(draft, rules, content);
  if (properties.unique_key.empty()) {
    properties_ = draft.properties;
    append_property(properties_, property::kUniqueKey,
                    rules.fixed_time ? id_placeholder() : runtime::new_unique_key().text());
    content.properties = properties_;
  }

  std::optional<std::int32_t> parking_queue_id;
  std::string_view sharding_key;
  if (properties.has_request && rules.as_broker) {
    const Timestamp arrival = rules.keep_store_time ? draft.store_timestamp.value_or(now_) : now_;
    parking_queue_id = park(content, arrival, *rules.as_broker, parked_properties_);
    hints_.has_too_old_timer |= parking_queue_id && is_too_old_timer(content, *rules.as_broker);
    sharding_key = find_property(draft.properties, property::kShardingKey);
  } else if (properties.has_request && !draft.is_dumped && hints_.ignored_property.empty()) {
    hints_.ignored_property = first_request_of(draft);
  }

  const std::int32_t offsets =
      sys_flag::is_queued(content.sys_flag) ? offsets_taken(content.sys_flag, properties) : 0;
  const bool is_inner_batch = !properties.inner_count.empty();
  const bool has_fan_out = rules.lmq_enabled && offsets > 0 && !properties.multi_names.empty() &&
                           fans_out(content.topic);
  if (has_fan_out) check_fan_out(properties.multi_names, draft.topic);
  const std::size_t growth = has_fan_out || is_inner_batch || parking_queue_id
                                 ? room_for_position(properties.multi_names)
                                 : 0;
  check_size(content, growth, rules);
  growth_ += growth;

  // Filled in place: copying a struct that was just written makes the processor wait for it.
  Item& item = items_.emplace_back();
  item.at = bytes_.size();
  item.size = encoded_size(content);
  if (draft.queue_id) item.queue_id = *draft.queue_id;
  item.offsets_taken = offsets;
  item.is_inner_batch = is_inner_batch;
  item.fans_out = has_fan_out;
  if (rules.keep_store_time) item.store_timestamp = draft.store_timestamp;
  if (parking_queue_id) item.parking_queue_id = *parking_queue_id;
  item.has_id_placeholder = rules.fixed_time && properties.unique_key.empty();
  if (rules.by_key || !sharding_key.empty()) choose_key(properties, sharding_key, rules, item);
  const std::size_t after_topic = sizeof(std::int16_t) + content.properties.size() +
                                  (content.property_crc ? record_layout::kPropertyCrcBytes : 0);
  item.topic_bytes = static_cast<std::uint32_t>(content.topic.size());
  item.topic_at = static_cast<std::uint32_t>(item.size - after_topic - item.topic_bytes);

  encode_record(bytes_.extend(item.size), content);
}

}  // namespace mqstore
