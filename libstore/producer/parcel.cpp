#include "libstore/producer/parcel.hpp"

#include "formats/compression.hpp"
#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/sys_flag.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/producer/names.hpp"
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
  const auto lmq_enabled = message.properties.find(property::kMultiDispatch);
  if (lmq_enabled != message.properties.end() &&
      lmq_enabled->second.find('/') != std::string::npos) {
    fail(ErrorKind::bad_input, "{} must not hold a '/'", property::kMultiDispatch);
  }
}

void pack_properties(Message& message, const ProducerOptions& options, Parcel& parcel) {
  std::string& unique_key = message.properties[std::string(property::kUniqueKey)];
  if (unique_key.empty()) unique_key = runtime::new_unique_key().text();
  if (!options.name_space.empty()) message.properties["INSTANCE_ID"] = options.name_space;
  for (const auto& [name, value] : message.properties) {
    if (value.empty() || depends_on_position(name)) continue;
    append_property(parcel.properties, name, value);
    if (needs_single_send(name, value)) parcel.may_join_batch = false;
    if (name == kWait) parcel.wait_for_store = value == "true";
  }
  if (parcel.properties.size() > kMaxPropertiesBytes - kBrokerPropertiesBytes) {
    fail(ErrorKind::bad_input, "the properties have {} bytes; the limit is {}",
         parcel.properties.size(), kMaxPropertiesBytes - kBrokerPropertiesBytes);
  }
  if (!is_utf8(parcel.properties)) {
    fail(ErrorKind::bad_input, "a property is not valid UTF-8, so a broker would change it");
  }
}

/// Everything but compression.
Parcel pack_plain(Message& message, const Destination& to, const ProducerOptions& options) {
  Parcel parcel{
      .topic = with_namespace(options.name_space, message.topic),
      .to = to,
      .queue_id = message.queue_id,
      .sys_flag = message.sys_flag & ~(kNeverSentFlags | kCompressionFlags),
      .flag = message.flag,
      .reconsume_times = message.reconsume_times,
      .born_timestamp = message.born_timestamp ? *message.born_timestamp : runtime::now()};
  check_sendable_topic(parcel.topic);
  check_message(message, options);
  parcel.may_join_batch = !parcel.topic.starts_with(topic_name::kRetryPrefix) &&
                          (parcel.sys_flag & sys_flag::kInnerBatch) == 0;
  pack_properties(message, options, parcel);
  parcel.body = std::move(message.body);
  return parcel;
}

}  // namespace

Parcel Parcel::start_batch() const {
  // The broker appends the header's properties to each member's, where they would win.
  Parcel batch{topic, to, queue_id, sys_flag, 0, reconsume_times, born_timestamp};
  batch.wait_for_store = wait_for_store;
  append_property(batch.properties, kWait, wait_for_store ? "true" : "false");
  return batch;
}

void Parcel::add_member(const BatchMember& member) {
  append_batch_member(body, member);
  ++batch_members;
}

std::size_t Parcel::stored_bytes() const {
  return body.size() + batch_members * (kStoredMemberOverheadBytes + topic.size());
}

std::size_t Parcel::stored_bytes_with(const BatchMember& member) const {
  return stored_bytes() + kBatchMemberOverheadBytes + member.body.size() +
         member.properties.size() + kStoredMemberOverheadBytes + topic.size();
}

bool needs_single_send(std::string_view property_name, std::string_view value) {
  if (property_name == property::kDelay) return value != "0";
  return property_name.starts_with("TIMER_") || property_name == "TRAN_MSG" ||
         property_name == "PGROUP" || property_name == property::kMultiDispatch;
}

Parcel pack(Message& message, const Destination& to, const ProducerOptions& options) {
  Parcel parcel = pack_plain(message, to, options);
  Compression codec = compression_of(message.sys_flag);
  if (codec == Compression::none && parcel.body.size() >= kCompressFromBytes &&
      (parcel.sys_flag & sys_flag::kInnerBatch) == 0) {
    codec = options.compression;
  }
  if (codec != Compression::none) {
    const std::string plain = std::move(parcel.body);
    compress(codec, plain, parcel.body);
    parcel.sys_flag |= compression_flags(codec);
  }
  return parcel;
}

Parcel pack_batch(std::vector<Message>& messages, const Destination& to,
                  const ProducerOptions& options) {
  if (messages.empty()) fail(ErrorKind::bad_input, "the batch is empty");
  Parcel batch;
  for (Message& message : messages) {
    const Parcel member = pack_plain(message, to, options);
    if (batch.batch_members == 0) batch = member.start_batch();
    if (!member.may_join_batch) {
      fail(ErrorKind::bad_input,
           "message {} of the batch is delayed, transactional, or for a retry topic or light "
           "queue; send it alone",
           batch.batch_members + 1);
    }
    if (member.topic != batch.topic || member.queue_id != batch.queue_id ||
        member.wait_for_store != batch.wait_for_store) {
      fail(ErrorKind::bad_input,
           "message {} of the batch differs from the first in topic, queue id or WAIT",
           batch.batch_members + 1);
    }
    batch.add_member({member.flag, member.body, member.properties});
  }
  if (batch.stored_bytes() > options.max_body_bytes) {
    fail(ErrorKind::bad_input, "the batch takes about {} bytes when stored; the limit is {}",
         batch.stored_bytes(), options.max_body_bytes);
  }
  return batch;
}

FrameHeader send_request(const Parcel& parcel, const std::string& group, const RouteQueue& queue) {
  const bool batch = parcel.batch_members != 0;
  return {.code = batch ? request_code::kSendBatch : request_code::kSend,
          .fields = {{"a", group},
                     {"b", parcel.topic},
                     {"c", std::string(kTemplateTopic)},
                     {"d", std::to_string(kAutoCreatedQueues)},
                     {"e", std::to_string(queue.id)},
                     {"f", std::to_string(parcel.sys_flag)},
                     {"g", std::to_string(parcel.born_timestamp)},
                     {"h", std::to_string(parcel.flag)},
                     {"i", parcel.properties},
                     {"j", std::to_string(parcel.reconsume_times)},
                     {"k", "false"},  // unit mode
                     {"m", batch ? "true" : "false"},
                     {"n", queue.broker}},
          .flag = parcel.oneway ? FrameHeader::kOnewayFlag : 0};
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
