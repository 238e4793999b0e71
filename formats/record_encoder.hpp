#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "formats/host.hpp"
#include "mqstore/position.hpp"

namespace mqstore {

/// What a record holds, wherever it lies. The caller has checked the lengths.
struct RecordContent {
  std::string_view topic;       ///< More than 127 bytes make a V2 record.
  std::string_view body;        ///< As it is to be stored.
  std::string_view properties;  ///< Encoded, ending in 0x02.
  std::int32_t flag = 0;
  std::int32_t sys_flag = 0;  ///< The IPv6 bits are taken from the hosts.
  Timestamp born_timestamp = 0;
  Host born_host, store_host;
  std::int32_t reconsume_times = 0;
  std::int64_t prepared_offset = 0;
  bool property_crc = false;
};

/// What a record says about where and when it was stored.
struct RecordPlace {
  std::int32_t queue_id = 0;
  QueueOffset queue_offset;
  LogOffset log_offset;
  Timestamp store_timestamp = 0;
};

/// Borrows from `record`. With `property_crc`, its last bytes are taken to be that CRC's place.
[[nodiscard]] RecordContent content_of(const RecordView& record, bool property_crc);

[[nodiscard]] std::size_t encoded_size(const RecordContent& content);

/// Writes encoded_size() bytes. They become an intact record through place_record().
void encode_record(char* out, const RecordContent& content);

/// Fills in the place of an encoded record, and the property CRC if it was encoded with one.
void place_record(std::span<char> record, const RecordPlace& place, bool property_crc);

/// Writes the kBlankBytes that close a segment with `bytes_left` to go.
void encode_blank(char* out, std::int64_t bytes_left);

}  // namespace mqstore
