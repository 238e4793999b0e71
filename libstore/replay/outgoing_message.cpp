#include "libstore/replay/outgoing_message.hpp"

#include "formats/compression.hpp"
#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/sys_flag.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::replay {
namespace {

/// RocketMQ's mark for a message that comes from another cluster. A proxy does not check its type.
constexpr std::string_view kTransferred = "TRANSFER_FLAG";

std::string_view attribute_or(const SourceTopic& topic, std::string_view name,
                              std::string_view otherwise) {
  const auto found = topic.attributes.find(name);
  return found == topic.attributes.end() ? otherwise : found->second;
}

/// A proxy reads a message's type from the request's header, and refuses one that is not the
/// topic's. A message that was delayed or transactional is no longer so, though its topic is.
void show_type(OutgoingMessage& message, const MessageTraits& traits, const QueueRules& rules,
               Target& target) {
  const bool differs = traits.type != rules.message_type && rules.message_type != "MIXED";
  if ((!differs && traits.sharding_key.empty()) || !target.is_proxy(rules.topic, rules.broker)) {
    return;
  }
  if (!traits.sharding_key.empty()) {
    append_property(message.shared_properties, property::kShardingKey, traits.sharding_key);
  }
  if (differs) {
    append_property(message.shared_properties, kTransferred, "true");
    append_property(message.properties, kTransferred, "true");
  }
}

/// An inner batch is one record, whose codec and tag count for all its messages.
void pack(OutgoingMessage& message, const RecordView& record) {
  message.is_packed = true;
  try {
    message.body = plain_body(record.sys_flag(), record.body(), message.decompressed);
  } catch (const Error& error) {
    fail(ErrorKind::damaged, "the body at log offset {} cannot go into an inner batch: {}",
         record.log_offset().value, error.what());
  }
  message.sys_flag &= ~(sys_flag::kCompressed | sys_flag::kCodecMask);
  if (const auto tags = find_property(message.properties, property::kTags); !tags.empty()) {
    append_property(message.shared_properties, property::kTags, tags);
  }
}

}  // namespace

QueueRules QueueRules::of(const SourceTopic& source, Target& target, const std::string& topic,
                          const std::string& broker) {
  QueueRules rules{topic, broker, std::string(attribute_or(source, "message.type", "NORMAL"))};
  if (const auto has_batch_queues = target.has_batch_queues(topic, broker)) {
    if (*has_batch_queues) rules.packing = Packing::inner_batches;
  } else if (attribute_or(source, "queue.type", "") == "BatchCQ") {
    rules.packing = Packing::one_by_one;
  }
  return rules;
}

bool OutgoingMessage::make(const Match& match, const Routing& routing, const QueueRules& rules,
                           Target& target, std::string_view name_space) {
  const RecordView& record = match.record();
  MessageTraits traits = clean_properties(record.properties(), properties);
  body = record.body();
  sys_flag = clean_sys_flag(record.sys_flag());
  shared_properties.clear();
  is_packed = false;
  stays_retry = !routing.retry_of.empty();

  const auto& pending = match.pending();
  const Timestamp due = pending ? pending->due.value_or(0) : 0;
  const bool is_delayed = due != 0 && due > runtime::now();
  if (is_delayed) {
    const auto delay = target.delay_until(due, rules.topic, rules.broker);
    if (!delay) return false;
    append_property(properties, delay->name, delay->value);
    traits.type = "DELAY";
  }
  if (stays_retry) {
    append_property(properties, property::kRetryTopic,
                    producer::with_namespace(name_space, routing.retry_of));
  } else {
    show_type(*this, traits, rules, target);
  }
  const bool goes_alone = is_delayed || stays_retry;
  if (!goes_alone && rules.packing != QueueRules::Packing::none) pack(*this, record);
  // A broker checks the length only of a single message's properties, and would write a broken
  // record.
  const bool has_room = producer::has_room(properties.size() + shared_properties.size());
  is_packed = is_packed && has_room;
  fits_batch = traits.fits_batch && has_room && !goes_alone &&
               rules.packing != QueueRules::Packing::one_by_one;
  return true;
}

producer::SendRequest OutgoingMessage::start_batch(const producer::SendRequest& empty) const {
  producer::SendRequest batch = empty.start_batch();
  batch.share(shared_properties);
  batch.sys_flag = sys_flag;
  if (is_packed) {  // A key in the header is what makes a broker store the batch as one record.
    append_property(batch.properties, property::kUniqueKey,
                    find_property(properties, property::kUniqueKey));
  }
  return batch;
}

producer::SendRequest OutgoingMessage::alone(const producer::SendRequest& empty,
                                             const RecordView& record) const {
  producer::SendRequest request = empty;
  request.sys_flag = sys_flag;
  request.flag = record.flag();
  request.properties = properties;
  request.body = body;
  if (stays_retry) {
    request.reconsume_times = record.reconsume_times();
    request.max_reconsume_times = INT32_MAX;  // The source has granted this try.
  }
  return request;
}

}  // namespace mqstore::replay
