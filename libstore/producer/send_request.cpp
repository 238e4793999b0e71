#include "libstore/producer/send_request.hpp"

#include "formats/compression.hpp"
#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/sys_flag.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/producer/route_table.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::producer {
namespace {

constexpr std::string_view kWait = "WAIT";

/// A record's fixed fields and the broker's usual properties, less a batch member's own header.
constexpr std::size_t kStoredMemberOverheadBytes = 128;

/// A broker sets the IPv6 bits but never clears them, so a stray one makes it write a broken
/// record. With a transaction bit it would acknowledge the message and put it in no queue.
constexpr std::int32_t kNeverSentFlags =
    sys_flag::kTransactionMask | sys_flag::kBornHostV6 | sys_flag::kStoreHostV6;
constexpr std::int32_t kCompressionFlags = sys_flag::kCompressed | sys_flag::kCodecMask;

void check_message(const Message& message, const ProducerOptions& options) {
  if (message.body.empty()) {
    fail(ErrorKind::bad_input, "the body is empty, and a RocketMQ message needs at least one byte");
  }
  if (message.body.size() > options.max_body_bytes) {
    fail(ErrorKind::bad_input, "the body has {} bytes; the limit is {}", message.body.size(),
         options.max_body_bytes);
  }
  if (message.queue_id.value_or(0) < 0) fail(ErrorKind::bad_input, "the queue id is negative");
  const auto lmq_names = message.properties.find(property::kMultiDispatch);
  if (lmq_names != message.properties.end() && lmq_names->second.find('/') != std::string::npos) {
    fail(ErrorKind::bad_input, "{} must not hold a '/'", property::kMultiDispatch);
  }
}

void add_properties(Message& message, const ProducerOptions& options, SendRequest& request) {
  std::string& unique_key = message.properties[std::string(property::kUniqueKey)];
  if (unique_key.empty()) unique_key = runtime::new_unique_key().text();
  if (!options.name_space.empty()) message.properties["INSTANCE_ID"] = options.name_space;
  for (const auto& [name, value] : message.properties) {
    if (value.empty() || depends_on_position(name)) continue;
    append_property(request.properties, name, value);
    if (needs_single_send(name, value)) request.may_join_batch = false;
    if (name == kWait) request.wait_for_store = value == "true";
  }
  if (!has_room(request.properties.size())) {
    fail(ErrorKind::bad_input, "the properties have {} bytes; the limit is {}",
         request.properties.size(), kMaxPropertiesBytes - kBrokerPropertiesBytes);
  }
  if (const auto key = message.properties.find(property::kShardingKey);
      key != message.properties.end() && !key->second.empty() &&
      has_room(request.properties.size() +
               encoded_property_size(property::kShardingKey, key->second))) {
    append_property(request.shared_properties, property::kShardingKey, key->second);
  }
  if (!is_utf8(request.properties)) {
    fail(ErrorKind::bad_input, "a property is not valid UTF-8, so a broker would change it");
  }
}

/// Everything but compression.
SendRequest make_plain_request(Message& message, const Destination& to,
                               const ProducerOptions& options) {
  SendRequest request{
      .topic = with_namespace(options.name_space, message.topic),
      .to = to,
      .queue_id = message.queue_id,
      .sys_flag = message.sys_flag & ~(kNeverSentFlags | kCompressionFlags),
      .flag = message.flag,
      .reconsume_times = message.reconsume_times,
      .born_timestamp = message.born_timestamp ? *message.born_timestamp : runtime::now()};
  check_sendable_topic(request.topic);
  check_message(message, options);
  request.may_join_batch = !request.topic.starts_with(topic_name::kRetryPrefix) &&
                           (request.sys_flag & sys_flag::kInnerBatch) == 0;
  add_properties(message, options, request);
  request.body = std::move(message.body);
  return request;
}

}  // namespace

SendRequest SendRequest::start_batch() const {
  SendRequest batch{topic, to, queue_id, sys_flag, 0, reconsume_times, born_timestamp};
  batch.wait_for_store = wait_for_store;
  batch.share(shared_properties);
  return batch;
}

void SendRequest::share(std::string_view encoded) {
  // The broker appends the header's properties to each member's, where they would win.
  shared_properties = encoded;
  properties = encoded;
  append_property(properties, kWait, wait_for_store ? "true" : "false");
}

void SendRequest::add_member(const BatchMember& member) {
  append_batch_member(body, member);
  ++batch_members;
}

std::size_t SendRequest::stored_bytes() const {
  return body.size() +
         batch_members * (kStoredMemberOverheadBytes + topic.size() + shared_properties.size());
}

std::size_t SendRequest::stored_bytes_with(const BatchMember& member) const {
  return stored_bytes() + kBatchMemberOverheadBytes + member.body.size() +
         member.properties.size() + kStoredMemberOverheadBytes + topic.size() +
         shared_properties.size();
}

bool has_room(std::size_t properties_bytes) {
  return properties_bytes <= kMaxPropertiesBytes - kBrokerPropertiesBytes;
}

bool needs_single_send(std::string_view property_name, std::string_view value) {
  if (property_name == property::kDelay) return value != "0";
  return property_name.starts_with("TIMER_") || property_name == property::kHalfMessage ||
         property_name == "PGROUP" || property_name == property::kMultiDispatch ||
         property_name == kPriority || property_name == kLiteTopic;
}

SendRequest make_request(Message& message, const Destination& to, const ProducerOptions& options) {
  SendRequest request = make_plain_request(message, to, options);
  Compression codec = compression_of(message.sys_flag);
  if (codec == Compression::none && request.body.size() >= kCompressFromBytes &&
      (request.sys_flag & sys_flag::kInnerBatch) == 0) {
    codec = options.compression;
  }
  if (codec != Compression::none) {
    const std::string plain = std::move(request.body);
    compress(codec, plain, request.body);
    request.sys_flag |= compression_flags(codec);
  }
  return request;
}

SendRequest make_batch_request(std::vector<Message>& messages, const Destination& to,
                               const ProducerOptions& options) {
  if (messages.empty()) fail(ErrorKind::bad_input, "the batch is empty");
  SendRequest batch;
  for (Message& message : messages) {
    const SendRequest member = make_plain_request(message, to, options);
    if (batch.batch_members == 0) batch = member.start_batch();
    if (!member.may_join_batch) {
      fail(ErrorKind::bad_input,
           "message {} of the batch is delayed or transactional, has a priority, or is for a retry "
           "topic or LMQ; send it alone",
           batch.batch_members + 1);
    }
    if (member.topic != batch.topic || member.queue_id != batch.queue_id ||
        member.wait_for_store != batch.wait_for_store) {
      fail(ErrorKind::bad_input,
           "message {} of the batch differs from the first in topic, queue id or WAIT",
           batch.batch_members + 1);
    }
    if (member.shared_properties != batch.shared_properties) batch.share({});
    batch.add_member({member.flag, member.body, member.properties});
  }
  if (batch.stored_bytes() > options.max_body_bytes) {
    fail(ErrorKind::bad_input, "the batch takes about {} bytes when stored; the limit is {}",
         batch.stored_bytes(), options.max_body_bytes);
  }
  return batch;
}

FrameHeader request_header(const SendRequest& request, const std::string& group,
                           const RouteQueue& queue) {
  const bool batch = request.batch_members != 0;
  return {
      .code = batch ? request_code::kSendBatch : request_code::kSend,
      .fields = {{"a", group},
                 {"b", request.topic},
                 {"c", std::string(kTemplateTopic)},
                 {"d", std::to_string(kAutoCreatedQueues)},
                 {"e", std::to_string(queue.id)},
                 {"f", std::to_string(request.sys_flag)},
                 {"g", std::to_string(request.born_timestamp)},
                 {"h", std::to_string(request.flag)},
                 {"i", request.properties},
                 {"j", std::to_string(request.reconsume_times)},
                 {"k", "false"},  // unit mode
                 {"l",
                  request.max_reconsume_times ? std::to_string(*request.max_reconsume_times) : ""},
                 {"m", batch ? "true" : "false"},
                 {"n", queue.broker},
                 // Proxies up to 5.3.2 look for a batch's broker only under the long name.
                 {"bname", batch ? queue.broker : ""}},
      .flag = request.oneway ? FrameHeader::kOnewayFlag : 0};
}

std::vector<SendResult> split_result(SendResult batch, std::size_t members) {
  const std::string joined_ids = std::exchange(batch.offset_msg_id, {});
  std::string_view ids = joined_ids;
  std::vector<SendResult> results(members, batch);
  if (batch.status == SendStatus::failed) return results;
  for (std::size_t i = 0; i < members; ++i) {
    results[i].queue_offset = batch.queue_offset + static_cast<std::int64_t>(i);
    results[i].offset_msg_id = take_until(ids, ',');
  }
  return results;
}

}  // namespace mqstore::producer
