#include "libstore/search/match.hpp"

#include <fmt/core.h>

#include "formats/batch_body.hpp"
#include "formats/compression.hpp"
#include "formats/queue_entry.hpp"
#include "formats/record_encoder.hpp"
#include "mqstore/error.hpp"

namespace mqstore {

std::string_view Match::body() const {
  if (body_) return *body_;
  try {
    body_ = plain_body(record_.sys_flag(), record_.body(), scratch_);
  } catch (const Error& error) {
    body_problem_ = error.what();
    body_ = record_.body();
  }
  return *body_;
}

std::string_view plain_or_stored_body(const RecordView& record, std::string& scratch) try {
  return plain_body(record.sys_flag(), record.body(), scratch);
} catch (const Error&) {
  return record.body();
}

void for_each_member_record(const RecordView& batch, std::string_view plain_body,
                            const std::function<void(const RecordView&)>& visit) {
  using namespace sys_flag;
  RecordContent content{
      .topic = batch.topic(),
      .sys_flag = batch.sys_flag() & ~(kInnerBatch | kNeedsUnwrap | kCompressed | kCodecMask),
      .born_timestamp = batch.born_timestamp(),
      .born_host = Host::from_stored(batch.born_host()),
      .store_host = Host::from_stored(batch.store_host()),
      .reconsume_times = batch.reconsume_times(),
      .prepared_offset = batch.prepared_offset()};
  RecordPlace place{batch.queue_id(), std::min(batch.queue_offset(), {kMaxQueueOffset}),
                    batch.log_offset(), batch.store_timestamp()};
  std::string bytes;
  for (const BatchMember& member : decode_batch_body(plain_body)) {
    content.body = member.body;
    content.properties = member.properties;
    content.flag = member.flag;
    bytes.resize(encoded_size(content));
    encode_record(bytes.data(), content);
    place_record(bytes, place, false);
    if (RecordView record; record.parse(bytes) == Defect::none) visit(record);
    place.queue_offset = place.queue_offset + 1;
  }
}

std::string describe_bad_body(const RecordView& record, std::string_view problem) {
  return fmt::format("the body at log offset {} is used as it is stored: {}",
                     record.log_offset().value, problem);
}

}  // namespace mqstore
