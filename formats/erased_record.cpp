#include "formats/erased_record.hpp"

#include <array>

#include "formats/properties.hpp"
#include "formats/stand_in.hpp"

namespace mqstore {

std::string stand_in_for_erased(const RecordView& record) {
  std::string kept;
  // These give the record its offsets, in its own queue and in light ones.
  for (const std::string_view name :
       {property::kInnerCount, property::kInnerBase, property::kMultiDispatch,
        property::kMultiOffsets, std::string_view("DUP_INFO")}) {
    const std::string_view value = find_property(record.properties(), name);
    if (!value.empty()) kept.append(name).append(1, kNameEnd).append(value).append(1, kValueEnd);
  }
  const auto properties_if = [&](bool is_tagged) {
    const StandIn model(record.topic(), QueueKind::simple, {}, 1, {.is_tagged = is_tagged});
    return std::string(model.content().properties) + kept;
  };
  const std::string tagged = properties_if(true), needed = properties_if(false);
  // The record itself may lack the last separator.
  const std::string bare = needed.substr(0, needed.size() - (record.has_property_crc() ? 0 : 1));
  for (const std::string_view properties : std::array<std::string_view, 3>{tagged, needed, bare}) {
    RecordContent content{.topic = record.topic(),
                          .properties = properties,
                          .flag = kRepairFlag,
                          .sys_flag = record.is_queued() ? record.sys_flag() & sys_flag::kInnerBatch
                                                         : sys_flag::kRollback,
                          .prepared_offset = kErasedMark,
                          .property_crc = record.has_property_crc()};
    if (encoded_size(content) > record.bytes().size()) continue;
    std::string body(kErasedBody), bytes(record.bytes().size(), '\0');
    body.resize(bytes.size() - encoded_size(content), ' ');
    content.body = body;
    encode_record(bytes.data(), content);
    place_record(
        bytes,
        {record.queue_id(), record.queue_offset(), record.log_offset(), record.store_timestamp()},
        content.property_crc);
    return bytes;
  }
  return {};
}

}  // namespace mqstore
