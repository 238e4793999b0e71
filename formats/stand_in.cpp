#include "formats/stand_in.hpp"

#include "formats/properties.hpp"
#include "formats/topic_names.hpp"

namespace mqstore {
namespace {

/// Every broker has this topic, and nobody consumes it.
constexpr std::string_view kUnconsumedTopic = "SELF_TEST_TOPIC";

}  // namespace

void StandInStyle::add_dup_info(std::string& properties) const {
  if (needs_dup_info && (property_crc || !properties.empty())) {
    append_property(properties, "DUP_INFO", "0_0");
  }
}

StandIn::StandIn(std::string_view topic, QueueKind kind, QueueOffset first, std::int64_t count,
                 const StandInStyle& style)
    : topic_(topic), property_crc_(style.property_crc) {
  // The broker's services stall on a record of theirs that lacks what they read from it.
  if (topic_ == topic_name::kHalfOp) {
    append_property(properties_, property::kTags, "d");
    body_ = "-1";
  } else if (style.is_tagged) {
    append_property(properties_, property::kTags, kLostTag);
    body_ = kLostTag;
  }
  if (topic_ == topic_name::kSchedule || topic_ == topic_name::kTimer ||
      topic_ == topic_name::kHalf) {
    append_property(properties_, property::kRealTopic, kUnconsumedTopic);
    append_property(properties_, property::kRealQueueId, "0");
  }
  if (topic_ == topic_name::kTimer) append_property(properties_, property::kTimerDue, "0");
  // So that it is given up at its first check, and not written again at each.
  if (topic_ == topic_name::kHalf)
    append_property(properties_, "TRANSACTION_CHECK_TIMES", std::to_string(INT32_MAX));
  if (kind == QueueKind::batch) {
    offsets_ = std::min<std::int64_t>(count, INT16_MAX);
    sys_flag_ = sys_flag::kInnerBatch;
    append_property(properties_, property::kInnerCount, std::to_string(offsets_));
    append_property(properties_, property::kInnerBase, std::to_string(first.value));
  }
  style.add_dup_info(properties_);
}

RecordContent StandIn::content() const {
  return {.topic = topic_,
          .body = body_,
          .properties = properties_,
          .flag = kRepairFlag,
          .sys_flag = sys_flag_,
          .property_crc = property_crc_};
}

void StandIn::pad(std::int64_t bytes) {
  const bool is_number = topic_ == topic_name::kHalfOp;
  body_.insert(is_number ? 1 : body_.size(), bytes, is_number ? '0' : ' ');
}

}  // namespace mqstore
