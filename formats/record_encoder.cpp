#include "formats/record_encoder.hpp"

#include "formats/buffer.hpp"
#include "formats/hashes.hpp"
#include "formats/topic_names.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

template <typename Int>
char* put_be(char* out, Int value) {
  store_be(out, value);
  return out + sizeof value;
}

bool needs_v2(const RecordContent& content) { return content.topic.size() > kMaxTopicBytes; }

std::size_t properties_bytes(const RecordContent& content) {
  return content.properties.size() + (content.property_crc ? kPropertyCrcBytes : 0);
}

}  // namespace

RecordContent content_of(const RecordView& record, bool property_crc) {
  const std::size_t kept = record.properties().size() - (property_crc ? kPropertyCrcBytes : 0);
  return {record.topic(),
          record.body(),
          record.properties().substr(0, kept),
          record.flag(),
          record.sys_flag(),
          record.born_timestamp(),
          Host::from_stored(record.born_host()),
          Host::from_stored(record.store_host()),
          record.reconsume_times(),
          record.prepared_offset(),
          property_crc};
}

std::size_t encoded_size(const RecordContent& content) {
  return kMinBytes - 2 * kHostV4Bytes + content.born_host.stored().size() +
         content.store_host.stored().size() + content.body.size() + (needs_v2(content) ? 1 : 0) +
         content.topic.size() + properties_bytes(content);
}

void encode_record(char* out, const RecordContent& content) {
  const std::int32_t flags =
      (content.sys_flag & ~(sys_flag::kBornHostV6 | sys_flag::kStoreHostV6)) |
      (content.born_host.is_v6() ? sys_flag::kBornHostV6 : 0) |
      (content.store_host.is_v6() ? sys_flag::kStoreHostV6 : 0);
  std::fill_n(out, kBornHostAt, 0);
  store_be(out, static_cast<std::int32_t>(encoded_size(content)));
  store_be(out + kMagicAt, needs_v2(content) ? kMagicV2 : kMagicV1);
  store_be(out + kBodyCrcAt, masked_crc32(content.body));
  store_be(out + kFlagAt, content.flag);
  store_be(out + kSysFlagAt, flags);
  store_be(out + kBornTimeAt, content.born_timestamp);

  out = put(out + kBornHostAt, content.born_host.stored());
  out = put_be(out, Timestamp{});
  out = put(out, content.store_host.stored());
  out = put_be(out, content.reconsume_times);
  out = put_be(out, content.prepared_offset);
  out = put_be(out, static_cast<std::int32_t>(content.body.size()));
  out = put(out, content.body);
  out = needs_v2(content) ? put_be(out, static_cast<std::int16_t>(content.topic.size()))
                          : put_be(out, static_cast<std::int8_t>(content.topic.size()));
  out = put(out, content.topic);
  out = put_be(out, static_cast<std::int16_t>(properties_bytes(content)));
  out = put(out, content.properties);
  if (content.property_crc) std::fill_n(out, kPropertyCrcBytes, 0);
}

void place_record(std::span<char> record, const RecordPlace& place, bool property_crc) {
  char* start = record.data();
  store_be(start + kQueueIdAt, place.queue_id);
  store_be(start + kQueueOffsetAt, place.queue_offset.value);
  store_be(start + kLogOffsetAt, place.log_offset.value);
  store_be(start + store_time_at(load_be<std::int32_t>(start + kSysFlagAt)), place.store_timestamp);
  if (property_crc) {
    const std::size_t covered = record.size() - kPropertyCrcBytes;
    write_property_crc(start + covered, {start, covered});
  }
}

void encode_blank(char* out, std::int64_t bytes_left) {
  put_be(put_be(out, static_cast<std::int32_t>(bytes_left)), kBlankMagic);
}

}  // namespace mqstore
